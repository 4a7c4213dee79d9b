/* A file in the making, which takes its path only once it is whole and on the disk. */
#pragma once

#include "io/elements.h"

#include <limits.h>

typedef struct {
  int descriptor;
  int64_t position, size, size_limit;
  char path[PATH_MAX];      /* with symbolic links followed */
  char temporary[PATH_MAX]; /* empty while the draft has no name */
} ty_draft;

/* ty_draft_close must follow, also after a failure. */
ty_status ty_draft_open(const char *path, ty_draft *draft);
ty_status ty_draft_write(ty_draft *draft, const void *bytes, int64_t size);
ty_status ty_draft_write_elements(ty_draft *draft, const ty_tensor *tensor, const ty_encoding *encoding);
ty_status ty_draft_publish(ty_draft *draft);
/* A draft that was not published leaves nothing behind. */
void ty_draft_close(ty_draft *draft);

/* The path of `name` in the folder that holds `path`. `result`, of PATH_MAX bytes, may be `path`. */
ty_status ty_path_beside(const char *path, const char *name, char *result);
