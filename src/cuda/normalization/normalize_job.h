/* What the host passes to the kernels of softmax and the norms. */
#pragma once

#include "cuda/kernels/parameters.h"

typedef struct {
  gpu_rows rows;
  const char *weight, *bias;
  double epsilon;
  char *of_tiles, *of_rows; /* moments, where rows are split */
} gpu_normalization;
