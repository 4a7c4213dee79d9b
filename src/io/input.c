#include "io/input.h"

#include "core/dispatch.h"
#include "io/formats.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STREAM_BUFFER = 128 << 10, ALWAYS_UNPACKED = 256 << 20, GREATEST_RATIO = 100 };

/* ---- Streams. zlib reads plain and gzipped ones alike. ---- */

static ty_status unpack(gzFile stream, void *bytes, int64_t size, int64_t *got) {
  int code;
  *got = (int64_t)gzfread(bytes, 1, (size_t)size, stream);
  gzerror(stream, &code);
  switch (code) {
  case Z_OK: return TY_OK;
  case Z_ERRNO: return ty_system_error(errno);
  case Z_MEM_ERROR: return TY_NO_HOST_MEMORY();
  case Z_BUF_ERROR: return TY_BAD_FILE("the gzipped file is cut off");
  default: return TY_BAD_FILE("the gzipped data is corrupt");
  }
}

/* The start has already left the stream. */
static ty_status read_stream(ty_source *source, char *bytes, int64_t size, int64_t *got) {
  ty_input_file *input = source->stream;
  int64_t known = ty_max(ty_min(input->start_size - source->position, size), 0);
  if (known > 0) memcpy(bytes, input->start + source->position, (size_t)known);
  TY_TRY(unpack(input->stream, bytes + known, size - known, got));
  *got += known;
  return TY_OK;
}

static ty_status open_stream(ty_input_file *input) {
  input->stream = gzdopen(input->descriptor, "rb");
  if (!input->stream) return TY_NO_HOST_MEMORY();
  input->descriptor = -1;
  gzbuffer(input->stream, STREAM_BUFFER);
  int64_t most;
  if (input->packed_size == 0 || __builtin_mul_overflow(input->packed_size, TY_DEFLATE_BEST_RATIO, &most))
    most = INT64_MAX;
  input->source = (ty_source){read_stream, most, .is_stream = true, .stream = input};
  TY_TRY(unpack(input->stream, input->start, TY_START_BYTES, &input->start_size));
  return input->start_size > 0 ? TY_OK : TY_BAD_FILE("the file is empty");
}

ty_status ty_open_input(const char *path, bool takes_pipes, ty_input_file *input) {
  struct stat status;
  *input = (ty_input_file){.descriptor = -1};
  if (takes_pipes && stat(path, &status) == 0 && S_ISFIFO(status.st_mode)) {
    input->descriptor = open(path, O_RDONLY | O_CLOEXEC);
    return input->descriptor < 0 ? ty_system_error(errno) : open_stream(input);
  }
  TY_TRY(ty_open_source(path, &input->source));
  ty_source file = input->source;
  input->descriptor = file.descriptor;
  input->packed_size = file.size;
  input->start_size = ty_min(file.size, TY_START_BYTES);
  TY_TRY(ty_read(&file, input->start, input->start_size, "start"));
  /* The size that safetensors starts with can be any number. */
  bool is_gzipped = TY_STARTS_WITH(input->start, input->start_size, "\x1f\x8b") &&
                    !ty_is_safetensors(input->start, input->start_size);
  return is_gzipped ? open_stream(input) : TY_OK;
}

/* ---- Gathering a stream ---- */

/* Even a file in memory may not outgrow the process's limit, and the write that tried would kill it. */
static ty_status append(int descriptor, int64_t position, const char *bytes, int64_t size) {
  struct rlimit limit;
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && (rlim_t)(position + size) > limit.rlim_cur) return ty_system_error(EFBIG);
  for (ssize_t written; size > 0; bytes += written, size -= written)
    if ((written = write(descriptor, bytes, (size_t)size)) < 0) return ty_system_error(errno);
  return TY_OK;
}

ty_status ty_make_seekable(ty_input_file *input) {
  if (!input->source.is_stream) return TY_OK;
  char *piece;
  TY_TRY(ty_host_scratch(STREAM_BUFFER, &piece));
  input->descriptor = memfd_create("unpacked", MFD_CLOEXEC);
  if (input->descriptor < 0) return ty_system_error(errno);
  ty_source *source = &input->source;
  for (int64_t got = 1; got > 0; source->position += got) {
    if (source->position > ALWAYS_UNPACKED && source->position / GREATEST_RATIO > input->packed_size &&
        !gzdirect(input->stream))
      return TY_BAD_FILE("it unpacks to over %d MiB and over %d times its size, which is the limit; gunzip it first",
                         ALWAYS_UNPACKED >> 20, GREATEST_RATIO);
    TY_TRY(read_stream(source, piece, STREAM_BUFFER, &got));
    TY_TRY(append(input->descriptor, source->position, piece, got));
  }
  *source = ty_source_of(input->descriptor, source->position);
  return TY_OK;
}

void ty_close_input(ty_input_file *input) {
  if (input->stream) gzclose(input->stream);
  if (input->descriptor >= 0) close(input->descriptor);
}
