/* What the host passes to the kernels of an optimiser's step. */
#pragma once

#include "cuda/kernels/parameters.h"
#include "plans/optim/update_list.h"

typedef struct {
  ty_int64 *steps;
  const ty_int64 *alarm;
  const double *squares; /* of the gradients of a scaled loss, or NULL */
} gpu_step_count;
