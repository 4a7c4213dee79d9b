/* What the host passes to the kernels of pooling. */
#pragma once

#include "cuda/kernels/parameters.h"
#include "plans/convolution/windows.h"

/* What is done with a window. If windows tile the image, each can spread its gradient alone. */
enum { GPU_TAKE_MEAN, GPU_TAKE_MAXIMUM, GPU_NOTE_MAXIMUM, GPU_SPREAD_MAXIMUM };

/* A thread takes one element of planes of `height` by `width`. */
typedef struct {
  const char *source, *guide;
  char *result;
  int *maxima; /* where each window has it, in its plane */
  ty_int64 count;
  gpu_divisor height, width, down_stride, across_stride;
  ty_slide down, across;
  bool counts_padding;
} gpu_pooling;
