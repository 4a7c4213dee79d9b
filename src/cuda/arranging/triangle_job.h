/* What the host passes to the kernel of a triangle. */
#pragma once

#include "cuda/kernels/parameters.h"

typedef struct {
  const char *data;
  char *result;
  ty_int64 count, first_cut; /* `count` is in packs */
  gpu_divisor packs, rows;   /* of a row, and of a matrix */
} gpu_cutting;
