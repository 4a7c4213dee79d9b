/* A file in the making, which takes its path only once it is whole and on the disk. */
#pragma once

#include "io/elements.h"

#include <limits.h>

typedef struct {
  int descriptor;
  int64_t position, size, size_limit;
  char path[PATH_MAX];      /* with symbolic links followed */
  char temporary[PATH_MAX]; /* empty while the file has no name */
} ty_atomic_file;

/* ty_atomic_file_close must follow, also after a failure. */
ty_status ty_atomic_file_open(const char *path, ty_atomic_file *file);
ty_status ty_atomic_file_write(ty_atomic_file *file, const void *bytes, int64_t size);
ty_status ty_atomic_file_write_elements(ty_atomic_file *file, const ty_tensor *tensor, const ty_encoding *encoding);
ty_status ty_atomic_file_publish(ty_atomic_file *file);
/* A file that was not published leaves nothing behind. */
void ty_atomic_file_close(ty_atomic_file *file);

/* All of that, for a file of these bytes. */
TY_FOR_BACKENDS ty_status ty_save_bytes(const char *path, const void *bytes, int64_t size);

/* The path of `name` in the folder that holds `path`. `result`, of PATH_MAX bytes, may be `path`. */
ty_status ty_path_beside(const char *path, const char *name, char *result);
