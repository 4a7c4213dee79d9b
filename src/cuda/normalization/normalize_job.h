/* What the host passes to the kernels of softmax and the norms. */
#pragma once

#include "cuda/kernels/parameters.h"

typedef struct {
  gpu_rows rows;
  const char *weight, *bias;
  double epsilon;
  char *of_tiles, *of_rows; /* moments, where rows are split */
} gpu_normalization;

/* The columns that a block of add_up_parameters takes. */
enum { GPU_PARAMETER_COLUMNS = 8 };

typedef struct {
  gpu_rows rows;
  const char *gradient, *weight;
  double epsilon, share_of_one; /* the last is 1 / length */
  char *partial_sums;           /* for each block, a row for the weight and one for the bias */
  char *weight_gradient, *bias_gradient;
  int blocks;
} gpu_row_gradient;
