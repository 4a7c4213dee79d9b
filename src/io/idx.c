/* IDX, the format of MNIST: two zero bytes, a type, the number of dimensions, their sizes, then the elements, all
 * big-endian. zlib reads plain and gzipped files alike, and pipes. */
#include "io/formats.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <zlib.h>

enum { FIRST_TYPE = 0x08, READ_BUFFER = 1 << 17 };

static const ty_dtype TYPES[] = {TY_UINT8, TY_INT8, TY_DEFAULT_DTYPE, TY_INT16, TY_INT32, TY_FLOAT32, TY_FLOAT64};

static ty_status read_stream(ty_source *source, char *bytes, int64_t size, int64_t *got) {
  int code;
  *got = (int64_t)gzfread(bytes, 1, (size_t)size, source->stream);
  gzerror(source->stream, &code);
  switch (code) {
  case Z_OK: return TY_OK;
  case Z_ERRNO: return ty_system_error(errno);
  case Z_MEM_ERROR: return TY_NO_HOST_MEMORY();
  case Z_BUF_ERROR: return TY_BAD_FILE("the gzipped file is cut off");
  default: return TY_BAD_FILE("the gzipped data is corrupt");
  }
}

static ty_status read_header(ty_source *source, ty_encoding *encoding) {
  uint8_t start[TY_SIGNATURE_BYTES];
  uint32_t sizes[TY_MAX_DIMS] = {0};
  TY_TRY(ty_read(source, start, 4, "header"));
  int type = start[2] - FIRST_TYPE, ndim = start[3];
  if (start[0] != 0 || start[1] != 0 || type < 0 || type >= TY_COUNT_OF(TYPES) || TYPES[type] == TY_DEFAULT_DTYPE)
    return ty_wrong_format("named .npy, .npz, .safetensors or .json, and not an IDX file", start,
                           4 + (int64_t)gzfread(start + 4, 1, sizeof start - 4, source->stream));
  if (ty_check_ndim(ndim) != TY_OK) return TY_FILE_ERROR;
  *encoding = (ty_encoding){{ndim}, TYPES[type], ty_size_of(TYPES[type]), .big_endian = true};
  TY_TRY(ty_read(source, sizes, ndim * (int64_t)sizeof *sizes, "sizes"));
  for (int axis = 0; axis < ndim; axis++) encoding->shape.sizes[axis] = __builtin_bswap32(sizes[axis]);
  return TY_OK;
}

/* Checks the size first, so that a damaged header is not reported as a lack of memory. */
static ty_status check_room_for(gzFile file, const char *path, const ty_encoding *encoding) {
  int64_t size;
  struct stat status;
  TY_TRY(ty_encoded_size(encoding, &size));
  if (stat(path, &status) != 0 || !S_ISREG(status.st_mode)) return TY_OK;
  if (size / (gzdirect(file) ? 1 : TY_DEFLATE_BEST_RATIO) <= status.st_size) return TY_OK;
  return TY_BAD_FILE("the file is cut off: its %" PRId64 " bytes cannot hold a %s %s tensor", (int64_t)status.st_size,
                     ty_shape_text(&encoding->shape).text, ty_dtype_name(encoding->dtype));
}

static ty_status read_tensor(ty_loader *loader, gzFile file) {
  ty_source source = {read_stream, INT64_MAX, .stream = file};
  ty_encoding encoding = {0};
  gzbuffer(file, READ_BUFFER);
  TY_TRY(read_header(&source, &encoding));
  TY_TRY(check_room_for(file, loader->path, &encoding));
  TY_TRY(ty_loader_add(loader, NULL, &source, &encoding));
  return ty_check_at_end(&source);
}

ty_status ty_read_idx(ty_loader *loader, ty_source *unopened) {
  (void)unopened;
  gzFile file = gzopen(loader->path, "rbe");
  if (!file) return ty_system_error(errno);
  ty_status status = read_tensor(loader, file);
  gzclose(file);
  return status;
}
