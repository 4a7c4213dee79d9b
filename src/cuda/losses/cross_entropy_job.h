/* What the host passes to the kernels of cross entropy. */
#pragma once

#include "cuda/kernels/parameters.h"

/* What a kernel gives. It may give both. */
enum { GPU_LOSSES = 1, GPU_LOSS_GRADIENT = 2 };

typedef struct {
  const char *logits, *labels, *weights, *gradient;
  char *losses, *of_logits;
  char *terms;     /* the losses of the rows, where they are yet to be added up; or NULL */
  double *divisor; /* of the gradient of a mean; or NULL */
  gpu_fault_sink *fault;
  const char *blame;
  ty_int64 rows, classes, ignored_label, logits_step, of_logits_step, gradient_step;
  double smoothing;
  bool is_mean;
} gpu_cross_entropy_job;
