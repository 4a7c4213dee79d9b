/* The step of one group of an optimiser's parameters. The groups share a step count and a norm. */
#pragma once

#include "base/base.h"
#include "tycho_training.h"

/* The tensors are 0-d float64, or NULL. */
typedef struct {
  double rate_scale;
  bool counts;              /* it adds 1 to the steps, as only the last group does */
  const ty_tensor *squares; /* of the gradients of all groups, which are read as if clipped to `largest_norm` */
  double largest_norm;
  const ty_tensor *loss_scale; /* divides the gradients. With it, no step is taken unless `squares` is finite. */
} ty_group_step;

/* As ty_optimize, but there may be no parameters. */
TY_FOR_BACKENDS ty_status ty_optimize_group(const ty_optimizer *optimizer, const ty_group_step *group,
                                            ty_tensor *const *parameters, const ty_tensor *const *gradients,
                                            ty_tensor *const *moments, int count);
/* Refuses tensors that cannot be written, or that overlap. */
TY_FOR_BACKENDS ty_status ty_check_parameters(const ty_tensor *const *tensors, int count);
/* Of all their elements, as a 0-d float64. */
TY_FOR_BACKENDS ty_status ty_sum_of_squares(const ty_tensor *const *tensors, int count, ty_tensor **result);
