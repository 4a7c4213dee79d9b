/* What the host passes to the kernels of products. */
#pragma once

#include "cuda/kernels/parameters.h"

/* Steps are in elements. */
typedef struct {
  char *data;
  ty_int64 row_step, column_step, batch_step;
} gpu_matrix;

/* The side of a thread's part of a tile. */
enum { GPU_PRODUCT_SQUARE = 4 };
enum { GPU_PLAIN_ROW, GPU_LAYER_NORMED_ROW, GPU_RMS_NORMED_ROW };

typedef struct {
  const char *weight, *bias;
  double epsilon, share_of_one; /* element, in a mean over the row */
  int length;
} gpu_row_norm;

/* A long inner size is shared out in runs, whose sums a second launch adds up. */
enum { GPU_WHOLE_PRODUCT, GPU_PARTIAL_SUMS, GPU_TOTAL_OF_SUMS };

typedef struct {
  gpu_matrix a, b, c;
  const char *bias;
  gpu_row_norm norm;
  char *partial_sums;
  ty_uint64 alpha, beta;
  ty_int64 m, n, k, bias_step, runs, run_length;
  gpu_divisor tiles_across, tiles_down, batches;
} gpu_product_job;
