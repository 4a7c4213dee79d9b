/* A draft has no name while it is written, so a killed process leaves no litter. File systems that cannot do that, such
 * as NFS, get a hidden name from the start. */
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

static ty_status choose_temporary(ty_draft *draft) {
  uint64_t random;
  char name[32];
  TY_TRY(checked((int)getrandom(&random, sizeof random, 0)));
  snprintf(name, sizeof name, ".tycho-%016" PRIx64, random);
  return ty_path_beside(draft->path, name, draft->temporary);
}

/* ---- Opening ---- */

static ty_status create(ty_draft *draft, mode_t mode) {
  char folder[PATH_MAX];
  TY_TRY(ty_path_beside(draft->path, ".", folder));
  if (access(OWN_DESCRIPTORS, F_OK) == 0) draft->descriptor = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
  if (draft->descriptor >= 0) return TY_OK;
  TY_TRY(choose_temporary(draft));
  draft->descriptor = open(draft->temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
  return checked(draft->descriptor);
}

static ty_status create_in_place_of(ty_draft *draft, const struct stat *old) {
  if (S_ISDIR(old->st_mode)) return ty_system_error(EISDIR);
  if (!S_ISREG(old->st_mode)) return TY_BAD_FILE("not a regular file");
  TY_TRY(checked(faccessat(AT_FDCWD, draft->path, W_OK, AT_EACCESS)));
  TY_TRY(create(draft, S_IRUSR | S_IWUSR));
  /* Only root may give a file away, and some file systems have neither owners nor modes. */
  if (fchown(draft->descriptor, old->st_uid, old->st_gid) != 0) (void)!fchown(draft->descriptor, -1, old->st_gid);
  fchmod(draft->descriptor, old->st_mode & ACCESSPERMS);
  return TY_OK;
}

ty_status ty_draft_open(const char *path, ty_draft *draft) {
  struct rlimit limit;
  struct stat old;
  *draft = (ty_draft){.descriptor = -1, .size_limit = INT64_MAX};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < INT64_MAX) draft->size_limit = (int64_t)limit.rlim_cur;
  TY_TRY(ty_path_beside("", path, draft->path));
  TY_TRY(follow_links(draft->path));
  if (stat(draft->path, &old) == 0) return create_in_place_of(draft, &old);
  return errno == ENOENT ? create(draft, DEFFILEMODE) : ty_system_error(errno);
}

/* ---- Writing ---- */

ty_status ty_draft_write(ty_draft *draft, const void *bytes, int64_t size) {
  /* Writing past the limit would raise a signal that ends the process. */
  if (size > draft->size_limit - draft->position) return ty_system_error(EFBIG);
  for (const char *next = bytes, *end = next + size; next < end;) {
    ssize_t written = pwrite(draft->descriptor, next, (size_t)(end - next), draft->position);
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) return ty_system_error(errno);
    next += written;
    draft->position += written;
  }
  draft->size = ty_max(draft->size, draft->position);
  return TY_OK;
}

static ty_status write_pieces(ty_draft *draft, ty_encoder *encoder) {
  for (;;) {
    const char *bytes;
    int64_t size;
    TY_TRY(ty_encode_piece(encoder, &bytes, &size));
    if (size == 0) return TY_OK;
    TY_TRY(ty_draft_write(draft, bytes, size));
  }
}

ty_status ty_draft_write_elements(ty_draft *draft, const ty_tensor *tensor, const ty_encoding *encoding) {
  ty_encoder encoder = {tensor, encoding};
  ty_status status = write_pieces(draft, &encoder);
  ty_free(&encoder.scratch);
  return status;
}

/* ---- Finishing ---- */

/* A link cannot replace a file, so a rename still has to follow. */
static ty_status give_name(ty_draft *draft) {
  char own[sizeof OWN_DESCRIPTORS + 16];
  snprintf(own, sizeof own, OWN_DESCRIPTORS "/%d", draft->descriptor);
  TY_TRY(choose_temporary(draft));
  return checked(linkat(AT_FDCWD, own, AT_FDCWD, draft->temporary, AT_SYMLINK_FOLLOW));
}

ty_status ty_draft_publish(ty_draft *draft) {
  /* A full disk may show only now. */
  if (fsync(draft->descriptor) != 0 && errno != EINVAL) return ty_system_error(errno);
  if (!draft->temporary[0]) TY_TRY(give_name(draft));
  TY_TRY(checked(rename(draft->temporary, draft->path)));
  draft->temporary[0] = '\0';
  return TY_OK;
}

void ty_draft_close(ty_draft *draft) {
  if (draft->descriptor >= 0) close(draft->descriptor);
  if (draft->temporary[0]) unlink(draft->temporary);
}
