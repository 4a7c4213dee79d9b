/* What the host and the kernel of projections agree on. */
#pragma once

#include "cuda/products/product_job.h"
#include "plans/quantized/formats.h"

/* The format of weights that are not quantised. */
enum { GPU_DENSE = TY_QUANTIZED_FORMAT_COUNT };

/* A warp takes a strip in *stages* of so many columns, which have 2 to 4 KiB. */
FORMULA int gpu_stage_columns(int format, int dense_columns) {
  return format == GPU_DENSE ? dense_columns : format == TY_Q8_0 ? 128 : 256;
}

FORMULA int gpu_stage_bytes(int format, int dense_columns) {
  int columns = gpu_stage_columns(format, dense_columns);
  return format == GPU_DENSE ? columns * TY_STRIP_ROWS * 2 : (int)ty_strip_bytes(format, columns);
}

typedef struct {
  const char *weights, *bias;
  char *result;
  ty_int64 strip_bytes;
  int n, first_strip; /* among those of all parts */
} gpu_projection;

/* Blocks take `units_each` strips, or pairs of them, and the first `units_left` blocks take one more. */
typedef struct {
  gpu_projection parts[3];
  const char *x;
  ty_int64 x_step;
  gpu_row_norm norm;
  int m, k, units_each, units_left, slot_bytes;
  int held_step; /* from one row of x to the next in shared memory, in elements */
} gpu_projections_job;
