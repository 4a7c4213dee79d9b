/* What the kernels of distances are given. */
#pragma once

#include "plans/products/cdist.h"

enum { GPU_CDIST_SIDE = 64 };

/* With several runs, each leaves its totals in an array like the distances. */
typedef struct {
  ty_cdist_plan plan;
  int64_t runs, run_length;
  double *totals;
} gpu_cdist_job;
