/* What the host passes to the kernels of a reduction. */
#pragma once

#include "cuda/kernels/parameters.h"

typedef struct {
  ty_uint64 start; /* an address, or the bytes of a value */
  ty_int64 outer_stride, inner_stride;
} gpu_term_operand;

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
  bool takes_root;
  ty_int64 spread_count; /* the elements of a spread, over all its passes */
  gpu_term_operand of_term[GPU_OPERANDS - 2];
} gpu_reduction;
