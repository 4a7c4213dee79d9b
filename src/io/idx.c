/* IDX, the format of MNIST: two zero bytes, a type, the number of dimensions, their sizes, then the elements, all
 * big-endian. zlib reads plain and gzipped files alike. */
#include "core/dispatch.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

enum { FIRST_TYPE = 0x08, DEFLATE_BEST_RATIO = 1032, READ_BUFFER = 1 << 17 };

static const ty_dtype TYPES[] = {TY_UINT8, TY_INT8, TY_DEFAULT_DTYPE, TY_INT16, TY_INT32, TY_FLOAT32, TY_FLOAT64};

#define BAD_FILE(...) TY_FAIL(TY_FILE_ERROR, __VA_ARGS__)

static ty_status check_stream(gzFile file) {
  int code;
  gzerror(file, &code);
  switch (code) {
  case Z_OK: return TY_OK;
  case Z_ERRNO: return BAD_FILE("%s", strerror(errno));
  case Z_MEM_ERROR: return TY_NO_HOST_MEMORY();
  case Z_BUF_ERROR: return BAD_FILE("the gzipped file is cut off");
  default: return BAD_FILE("the gzipped data is corrupt");
  }
}

static ty_status read_exactly(gzFile file, void *bytes, size_t size, const char *what) {
  size_t got = size > 0 ? gzfread(bytes, 1, size, file) : 0;
  if (got == size) return TY_OK;
  TY_TRY(check_stream(file));
  return BAD_FILE("the file is cut off: it has %zu of the %zu bytes of its %s", got, size, what);
}

static ty_status read_header(gzFile file, ty_shape *shape, ty_dtype *dtype) {
  uint8_t magic[4];
  uint32_t sizes[TY_MAX_DIMS] = {0};
  TY_TRY(read_exactly(file, magic, sizeof magic, "header"));
  int type = magic[2] - FIRST_TYPE;
  if (magic[0] != 0 || magic[1] != 0 || type < 0 || type >= TY_COUNT_OF(TYPES) || TYPES[type] == TY_DEFAULT_DTYPE)
    return BAD_FILE("not an IDX file: it starts with the bytes %02x %02x %02x %02x", magic[0], magic[1], magic[2],
                    magic[3]);
  *dtype = TYPES[type];
  shape->ndim = magic[3];
  TY_TRY(ty_check_ndim(shape->ndim));
  TY_TRY(read_exactly(file, sizes, (size_t)shape->ndim * sizeof *sizes, "sizes"));
  for (int axis = 0; axis < shape->ndim; axis++) shape->sizes[axis] = __builtin_bswap32(sizes[axis]);
  return TY_OK;
}

/* So that a damaged header is not taken for a lack of memory. */
static ty_status check_room_for(gzFile file, const char *path, const ty_shape *shape, ty_dtype dtype) {
  int64_t numel;
  struct stat status;
  TY_TRY(ty_shape_numel(shape, &numel));
  if (stat(path, &status) != 0 || !S_ISREG(status.st_mode)) return TY_OK;
  if (numel * ty_size_of(dtype) / (gzdirect(file) ? 1 : DEFLATE_BEST_RATIO) <= status.st_size) return TY_OK;
  return BAD_FILE("the file is cut off: its %" PRId64 " bytes cannot hold a %s %s tensor", (int64_t)status.st_size,
                  ty_shape_text(shape).text, ty_dtype_name(dtype));
}

static void reverse_each_element(char *bytes, int64_t count, int size) {
  for (char *element = bytes; size > 1 && count-- > 0; element += size) {
    for (int low = 0, high = size - 1; low < high; low++, high--) {
      char kept = element[low];
      element[low] = element[high];
      element[high] = kept;
    }
  }
}

static ty_status read_tensor(ty_job *job, gzFile file, const char *path) {
  ty_shape shape;
  ty_dtype dtype;
  ty_tensor *on_host;
  bool stays = job->device.kind == TY_CPU;
  gzbuffer(file, READ_BUFFER);
  TY_TRY(read_header(file, &shape, &dtype));
  TY_TRY(check_room_for(file, path, &shape, dtype));
  TY_TRY(ty_empty(&shape, dtype, stays ? job->call->arena : NULL, &on_host));
  TY_TRY(read_exactly(file, ty_address(on_host), (size_t)ty_nbytes(on_host), "elements"));
  /* Reading on also makes zlib verify the checksum. */
  if (gzgetc(file) != -1) return BAD_FILE("the file goes on after its %s tensor", ty_shape_text(&shape).text);
  TY_TRY(check_stream(file));
  reverse_each_element(ty_address(on_host), ty_numel(on_host), ty_size_of(dtype));
  job->result = on_host;
  return stays ? TY_OK : ty_clone(on_host, dtype, job->call->arena, false, &job->result);
}

static ty_status load(ty_job *job) {
  const char *path = job->call->arguments;
  gzFile file = gzopen(path, "rbe");
  if (!file && errno == ENOMEM) return TY_NO_HOST_MEMORY();
  if (!file) return BAD_FILE("%s: %s", path, strerror(errno));
  ty_status status = read_tensor(job, file, path);
  gzclose(file);
  return status == TY_OK ? TY_OK : TY_FAIL(status, "%s: %s", path, ty_error_message());
}

ty_status ty_load_idx(const char *path, ty_arena *arena, ty_tensor **result) {
  static const ty_op op = {"load", load, TY_UNMANAGED};
  return ty_dispatch(&(ty_call){&op, .arena = arena, .arguments = path}, result);
}
