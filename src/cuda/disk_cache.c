/* Compiled kernels under $XDG_CACHE_HOME/tycho: a file for each, which holds a checksum and then the binary. A file is
 * renamed into place, so processes can share the folder, and anyone may empty it at any time. */
#include "cuda/compiler.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum { LARGEST_FILE = 256 << 20 };

/* 128-bit FNV-1a. */
gpu_hash gpu_hash_more(gpu_hash hash, const void *bytes, size_t size) {
  const gpu_hash basis = (gpu_hash)0x6c62272e07bb0142 << 64 | 0x62b821756295c58d, prime = (gpu_hash)1 << 88 | 0x13b;
  hash ^= basis;
  for (size_t i = 0; i < size; i++) hash = (hash ^ ((const unsigned char *)bytes)[i]) * prime;
  return hash ^ basis;
}

static bool path_of(gpu_hash key, const char *suffix, char path[PATH_MAX]) {
  const char *base = secure_getenv("XDG_CACHE_HOME"), *below = "";
  if (!base || base[0] != '/') {
    base = secure_getenv("HOME");
    below = "/.cache";
  }
  return base && base[0] == '/' &&
         snprintf(path, PATH_MAX, "%s%s/tycho/%016" PRIx64 "%016" PRIx64 "%s", base, below, (uint64_t)(key >> 64),
                  (uint64_t)key, suffix) < PATH_MAX;
}

/* It covers the key, so that a whole file under the wrong name is a miss too. */
static gpu_hash checksum_of(gpu_hash key, const gpu_binary *binary) {
  return gpu_hash_more(key, binary->bytes, binary->size);
}

static bool read_checked(int file, gpu_hash key, gpu_binary *binary) {
  struct stat facts;
  gpu_hash checksum;
  if (fstat(file, &facts) != 0 || facts.st_size <= (off_t)sizeof checksum || facts.st_size > LARGEST_FILE) return false;
  binary->size = (size_t)facts.st_size - sizeof checksum;
  binary->bytes = malloc(binary->size);
  struct iovec parts[] = {{&checksum, sizeof checksum}, {binary->bytes, binary->size}};
  if (binary->bytes && readv(file, parts, 2) == facts.st_size && checksum == checksum_of(key, binary)) return true;
  free(binary->bytes);
  return false;
}

bool gpu_cache_read(gpu_hash key, gpu_binary *binary) {
  char path[PATH_MAX];
  int file = path_of(key, "", path) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
  if (file < 0) return false;
  bool found = read_checked(file, key, binary);
  close(file);
  return found;
}

static void make_folders_of(char *path) {
  for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    mkdir(path, S_IRWXU);
    *slash = '/';
  }
}

void gpu_cache_write(gpu_hash key, const gpu_binary *binary) {
  char path[PATH_MAX], temporary[PATH_MAX];
  if (!path_of(key, "", path) || !path_of(key, ".XXXXXX", temporary)) return;
  make_folders_of(path);
  int file = mkostemp(temporary, O_CLOEXEC);
  if (file < 0) return;
  gpu_hash checksum = checksum_of(key, binary);
  struct iovec parts[] = {{&checksum, sizeof checksum}, {binary->bytes, binary->size}};
  bool complete = writev(file, parts, 2) == (ssize_t)(sizeof checksum + binary->size);
  if (close(file) != 0 || !complete || rename(temporary, path) != 0) unlink(temporary);
}
