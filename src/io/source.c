/* Files are read, not mapped: a mapped file that another process cuts short would kill this one. */
#include "io/source.h"

#include "base/threads.h"
#include "core/dispatch.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

ty_status ty_system_error(int code) { return code == ENOMEM ? TY_NO_HOST_MEMORY() : TY_BAD_FILE("%s", strerror(code)); }

/* ---- Files. One thread copies from the page cache at a fraction of what memory can carry. ---- */

enum { BYTES_PER_READER = 256 << 10 };

typedef struct {
  const ty_source *source;
  char *bytes;
  _Atomic int64_t got;
  atomic_int error;
} shared_read;

static void read_range(void *context, int64_t begin, int64_t end) {
  shared_read *job = context;
  const ty_source *file = job->source;
  uLong crc = 0;
  for (int64_t next = begin; next < end;) {
    int64_t size = file->checksum ? ty_min(end - next, TY_CHECKSUM_PIECE) : end - next;
    ssize_t got = pread(file->descriptor, job->bytes + next, (size_t)size, file->position + next);
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) job->error = errno;
    if (got <= 0) return;
    if (file->checksum) crc = crc32(crc, (const Bytef *)job->bytes + next, (uInt)got);
    next += got;
    job->got += got;
  }
  if (!file->checksum) return;
  /* A CRC is linear, so each range adds its own, shifted past the bytes that follow it. */
  file->checksum->value ^= (uint32_t)crc32_combine(crc, 0, ty_bytes_left(file) - end);
  file->checksum->bytes += end - begin;
}

static ty_status read_file(ty_source *source, char *bytes, int64_t size, int64_t *got) {
  shared_read job = {source, bytes};
  ty_parallel(size, BYTES_PER_READER, read_range, &job);
  *got = job.got;
  return job.error ? ty_system_error(job.error) : TY_OK;
}

static ty_status measure(ty_source *source) {
  struct stat status;
  if (fstat(source->descriptor, &status) != 0) return ty_system_error(errno);
  if (S_ISDIR(status.st_mode)) return ty_system_error(EISDIR);
  if (!S_ISREG(status.st_mode)) return TY_BAD_FILE("not a regular file");
  source->size = status.st_size;
  return source->size > 0 ? TY_OK : TY_BAD_FILE("the file is empty");
}

ty_source ty_source_of(int descriptor, int64_t size) { return (ty_source){read_file, size, .descriptor = descriptor}; }

ty_status ty_open_source(const char *path, ty_source *source) {
  /* Opening a named pipe would otherwise wait for its writer. */
  *source = ty_source_of(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), 0);
  if (source->descriptor < 0) return ty_system_error(errno);
  ty_status status = measure(source);
  if (status != TY_OK) close(source->descriptor);
  return status;
}

/* ---- Any source ---- */

static ty_status cut_off(int64_t present, int64_t size, const char *what) {
  return TY_BAD_FILE("the file is cut off: it has %" PRId64 " of the %" PRId64 " bytes of its %s", present, size, what);
}

ty_status ty_check_holds(const ty_source *source, int64_t size, const char *what) {
  if (size <= ty_bytes_left(source)) return TY_OK;
  if (!source->is_stream) return cut_off(ty_bytes_left(source), size, what);
  return TY_BAD_FILE("the file is cut off: it cannot unpack to the %" PRId64 " bytes of its %s", size, what);
}

ty_status ty_read(ty_source *source, void *bytes, int64_t size, const char *what) {
  int64_t got = 0;
  TY_TRY(ty_check_holds(source, size, what));
  if (size > 0) TY_TRY(source->read(source, bytes, size, &got));
  source->position += got;
  return got == size ? TY_OK : cut_off(got, size, what);
}

ty_status ty_peek(const ty_source *file, void *bytes, int64_t size, int64_t *got) {
  ty_source copy = *file;
  *got = ty_min(size, ty_bytes_left(file));
  return ty_read(&copy, bytes, *got, "start");
}

ty_status ty_read_rest(ty_source *source, char **bytes, int64_t *size) {
  *size = ty_bytes_left(source);
  TY_TRY(ty_host_scratch(*size + TY_PADDING_BYTES, bytes));
  (*bytes)[*size] = 0;
  return ty_read(source, *bytes, *size, "contents");
}

ty_status ty_check_at_end(ty_source *source) {
  char byte;
  int64_t got;
  TY_TRY(source->read(source, &byte, 1, &got));
  return got == 0 ? TY_OK : TY_BAD_FILE("the file goes on after its tensor");
}
