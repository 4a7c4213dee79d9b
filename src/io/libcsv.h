/* The part of libcsv's interface that Tycho uses. These numbers and this struct belong to its ABI. */
#pragma once

#include <stddef.h>

enum { CSV_STRICT = 1, CSV_EPARSE = 1 };

typedef struct {
  int state, quoted;
  size_t spaces;
  unsigned char *entry;
  size_t entry_length, entry_capacity;
  int status;
  unsigned char options, quote, delimiter;
  void *is_space, *is_terminator;
  size_t block_size;
  void *allocators[3];
} csv_parser;

typedef void csv_cell_callback(void *bytes, size_t length, void *context);

/* X(result, name after "csv_", parameters) */
#define TY_LIBCSV_FUNCTIONS(X)                                                                                         \
  X(int, init, (csv_parser * parser, unsigned char options))                                                           \
  X(size_t, parse,                                                                                                     \
    (csv_parser * parser, const void *bytes, size_t length, csv_cell_callback *on_cell, void *on_row, void *context))  \
  X(void, free, (csv_parser * parser))
