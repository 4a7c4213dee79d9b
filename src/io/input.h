/* The file that is being loaded, which may be gzipped or a pipe. Its first bytes say what format it has. */
#pragma once

#include "io/source.h"

#include <zlib.h>

enum { TY_START_BYTES = 4096 };

typedef struct {
  ty_source source; /* from the first byte on, with gzip undone */
  uint8_t start[TY_START_BYTES];
  int64_t start_size;
  int descriptor;
  int64_t packed_size;
  gzFile stream; /* NULL for a plain file */
} ty_input_file;

/* ty_close_input must follow, also after a failure. A pipe is waited for if the caller `takes_pipes`. */
ty_status ty_open_input(const char *path, bool takes_pipes, ty_input_file *input);
/* Gathers a stream in memory, so that the source has a size and a descriptor, and can be read anywhere. */
ty_status ty_make_seekable(ty_input_file *input);
void ty_close_input(ty_input_file *input);
