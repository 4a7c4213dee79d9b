/* What the host passes to the kernels of LU. */
#pragma once

#include "cuda/kernels/parameters.h"

typedef struct {
  char *a;
  ty_int32 *pivots, *info;
  int m, n;
} gpu_elimination;
