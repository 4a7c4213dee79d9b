/* What the host passes to the kernel of rope. */
#pragma once

#include "cuda/kernels/parameters.h"
#include "plans/attention/rope.h"

typedef struct {
  ty_rope_plan plan;
  gpu_divisor tokens, warps, slots;    /* in a batch, for a token, and in a row */
  ty_int64 first_warps[TY_ROPE_PARTS]; /* of each part, among those of a token */
  double ratio, log2_ratio;            /* of one frequency to that before, if they are the powers of a base */
  gpu_fault_sink *fault;
  bool has_float32_frequencies;
} gpu_rope_job;
