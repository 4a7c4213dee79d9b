/* What the host passes to the kernels of a reduction. */
#pragma once

#include "cuda/kernels/parameters.h"

/* A unit is an output, or a pack of neighbouring ones. Its LANES threads share one run of the folded axis. */
typedef struct {
  const char *data;
  const ty_int64 *given_positions;
  char *values;
  ty_int64 *positions;
  double divisor;
  ty_int64 outer_stride, inner_stride, along_stride, outer_step, inner_step;
  ty_int64 length, outputs, units;
  gpu_divisor inner_units, blocks_per_run;
  int run_length;
} gpu_reduction;
