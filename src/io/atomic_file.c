/* An atomic file has no name while it is written, so a killed process leaves no litter. File systems that cannot do
 * that, such as NFS, get a hidden name from the start. */
#include "io/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define OWN_DESCRIPTORS "/proc/self/fd"

enum { MOST_LINKS = 40 };

static ty_status checked(int outcome) { return outcome < 0 ? ty_system_error(errno) : TY_OK; }

/* ---- Paths ---- */

ty_status ty_path_beside(const char *path, const char *name, char *result) {
  const char *slash = strrchr(path, '/');
  size_t folder = slash && name[0] != '/' ? (size_t)(slash - path) + 1 : 0, size = strlen(name) + 1;
  if (folder + size > PATH_MAX) return ty_system_error(ENAMETOOLONG);
  memmove(result, path, folder);
  memcpy(result + folder, name, size);
  return TY_OK;
}

/* Not realpath, as the last link may point to a file that is yet to be made. */
static ty_status follow_links(char *path) {
  for (int links = 0; links < MOST_LINKS; links++) {
    char target[PATH_MAX];
    ssize_t length = readlink(path, target, sizeof target - 1);
    if (length < 0) return TY_OK;
    target[length] = '\0';
    TY_TRY(ty_path_beside(path, target, path));
  }
  return ty_system_error(ELOOP);
}

static ty_status choose_temporary(ty_atomic_file *file) {
  uint64_t random;
  char name[32];
  TY_TRY(checked((int)getrandom(&random, sizeof random, 0)));
  snprintf(name, sizeof name, ".tycho-%016" PRIx64, random);
  return ty_path_beside(file->path, name, file->temporary);
}

/* ---- Opening ---- */

static ty_status create(ty_atomic_file *file, mode_t mode) {
  char folder[PATH_MAX];
  TY_TRY(ty_path_beside(file->path, ".", folder));
  if (access(OWN_DESCRIPTORS, F_OK) == 0) file->descriptor = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
  if (file->descriptor >= 0) return TY_OK;
  TY_TRY(choose_temporary(file));
  file->descriptor = open(file->temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
  return checked(file->descriptor);
}

static ty_status create_in_place_of(ty_atomic_file *file, const struct stat *old) {
  if (S_ISDIR(old->st_mode)) return ty_system_error(EISDIR);
  if (!S_ISREG(old->st_mode)) return TY_BAD_FILE("not a regular file");
  TY_TRY(checked(faccessat(AT_FDCWD, file->path, W_OK, AT_EACCESS)));
  TY_TRY(create(file, S_IRUSR | S_IWUSR));
  /* Only root may give a file away, and some file systems have neither owners nor modes. */
  if (fchown(file->descriptor, old->st_uid, old->st_gid) != 0) (void)!fchown(file->descriptor, -1, old->st_gid);
  fchmod(file->descriptor, old->st_mode & ACCESSPERMS);
  return TY_OK;
}

ty_status ty_atomic_file_open(const char *path, ty_atomic_file *file) {
  struct rlimit limit;
  struct stat old;
  *file = (ty_atomic_file){.descriptor = -1, .size_limit = INT64_MAX};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < INT64_MAX) file->size_limit = (int64_t)limit.rlim_cur;
  TY_TRY(ty_path_beside("", path, file->path));
  TY_TRY(follow_links(file->path));
  if (stat(file->path, &old) == 0) return create_in_place_of(file, &old);
  return errno == ENOENT ? create(file, DEFFILEMODE) : ty_system_error(errno);
}

/* ---- Writing ---- */

ty_status ty_atomic_file_write(ty_atomic_file *file, const void *bytes, int64_t size) {
  /* Writing past the limit would raise a signal that ends the process. */
  if (size > file->size_limit - file->position) return ty_system_error(EFBIG);
  for (const char *next = bytes, *end = next + size; next < end;) {
    ssize_t written = pwrite(file->descriptor, next, (size_t)(end - next), file->position);
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) return ty_system_error(errno);
    next += written;
    file->position += written;
  }
  file->size = ty_max(file->size, file->position);
  return TY_OK;
}

static ty_status write_pieces(ty_atomic_file *file, ty_encoder *encoder) {
  for (;;) {
    const char *bytes;
    int64_t size;
    TY_TRY(ty_encode_piece(encoder, &bytes, &size));
    if (size == 0) return TY_OK;
    TY_TRY(ty_atomic_file_write(file, bytes, size));
  }
}

ty_status ty_atomic_file_write_elements(ty_atomic_file *file, const ty_tensor *tensor, const ty_encoding *encoding) {
  ty_encoder encoder = {tensor, encoding};
  ty_status status = write_pieces(file, &encoder);
  ty_free(&encoder.scratch);
  return status;
}

/* ---- Finishing ---- */

/* A link cannot replace a file, so a rename still has to follow. */
static ty_status give_name(ty_atomic_file *file) {
  char own[sizeof OWN_DESCRIPTORS + 16];
  snprintf(own, sizeof own, OWN_DESCRIPTORS "/%d", file->descriptor);
  TY_TRY(choose_temporary(file));
  return checked(linkat(AT_FDCWD, own, AT_FDCWD, file->temporary, AT_SYMLINK_FOLLOW));
}

ty_status ty_atomic_file_publish(ty_atomic_file *file) {
  /* A full disk may show only now. */
  if (fsync(file->descriptor) != 0 && errno != EINVAL) return ty_system_error(errno);
  if (!file->temporary[0]) TY_TRY(give_name(file));
  TY_TRY(checked(rename(file->temporary, file->path)));
  file->temporary[0] = '\0';
  return TY_OK;
}

void ty_atomic_file_close(ty_atomic_file *file) {
  if (file->descriptor >= 0) close(file->descriptor);
  if (file->temporary[0]) unlink(file->temporary);
}

ty_status ty_save_bytes(const char *path, const void *bytes, int64_t size) {
  ty_atomic_file file;
  ty_status status = ty_atomic_file_open(path, &file);
  if (status == TY_OK) status = ty_atomic_file_write(&file, bytes, size);
  if (status == TY_OK) status = ty_atomic_file_publish(&file);
  ty_atomic_file_close(&file);
  return status;
}
