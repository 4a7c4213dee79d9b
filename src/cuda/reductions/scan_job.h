/* What the host passes to the kernels of a scan. */
#pragma once

#include "cuda/kernels/parameters.h"

typedef struct {
  gpu_rows rows;
  ty_uint64 *turns, *boards; /* zeros, where rows are split: a counter, and a board for each row */
  ty_int64 board_words;
} gpu_row_scan;

/* A unit is one run of a pack of columns. */
typedef struct {
  const char *data;
  char *result, *totals;
  ty_int64 *positions;
  ty_int64 along, inner, units;
  gpu_divisor packs, runs;
  int run_length;
} gpu_column_scan;
