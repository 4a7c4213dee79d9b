/* What the host passes to the kernel that pads. */
#pragma once

#include "cuda/kernels/parameters.h"
#include "plans/arranging/pad.h"

typedef struct {
  ty_pad_plan plan;
  gpu_divisor padded_sizes[TY_PADDED_AXES];
} gpu_padding;
