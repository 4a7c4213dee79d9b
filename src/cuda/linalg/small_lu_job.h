/* What the host passes to the kernel that solves small systems. */
#pragma once

#include "cuda/kernels/parameters.h"
#include "plans/linalg/factor.h"

typedef struct {
  ty_factor_plan plan;
  int target_exponent, highest_side_exponent;
  double epsilon;
} gpu_small_systems;
