/* What the host passes to the kernels of cross entropy. */
#pragma once

#include "cuda/kernels/parameters.h"

enum { GPU_LOSSES, GPU_LOSS_TERMS, GPU_LOSS_GRADIENT };

typedef struct {
  const char *logits, *labels, *weights, *gradient;
  char *result, *terms;
  double *divisor; /* of the gradient of a mean; or NULL */
  gpu_fault_sink *fault;
  const char *blame;
  ty_int64 rows, classes, ignored_label, gradient_step;
  double smoothing;
  bool is_mean;
} gpu_cross_entropy_job;
