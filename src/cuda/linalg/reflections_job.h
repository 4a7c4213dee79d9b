/* What the host passes to the kernels of QR. */
#pragma once

#include "cuda/kernels/parameters.h"

typedef struct {
  char *a, *q, *taus;
  ty_int64 batches;
  int m, n, columns;
} gpu_reflections;
