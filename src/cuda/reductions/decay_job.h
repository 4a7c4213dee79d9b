/* What the host passes to the kernel of decaying sums. */
#pragma once

#include "cuda/kernels/parameters.h"
#include "plans/reductions/decay.h"

/* A unit is one run of a column. Runs are numbered in the direction of the sums. */
typedef struct {
  ty_decay_plan plan;            /* without `sums`, the kernel writes the ends, and otherwise starts from them */
  double *end_sums, *end_levels; /* of each unit; NULL if a column is one run */
  ty_int64 units;
  gpu_divisor inner, runs;
} gpu_decay_job;
