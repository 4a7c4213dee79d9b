/* What the host passes to the kernels of pooling. */
#pragma once

#include "cuda/kernels/parameters.h"
#include "plans/convolution/windows.h"

/* What is done with a window. To follow a maximum is to take the source where the guide has it. If windows tile the
 * image, each can spread its gradient alone. */
enum { GPU_TAKE_MEAN, GPU_TAKE_MAXIMUM, GPU_FOLLOW_MAXIMUM, GPU_NOTE_MAXIMUM, GPU_SPREAD_MAXIMUM };

/* A thread takes one element of planes of `height` by `width`. In COLUMNS, which is with channels last, a plane is a
 * whole image, each pixel has `packs`, and a thread takes one of those. */
typedef struct {
  const char *source, *guide;
  char *result;
  int *maxima; /* where each window has it, in its plane */
  ty_int64 count;
  gpu_divisor packs, height, width, down_stride, across_stride;
  ty_slide down, across;
  bool counts_padding;
} gpu_pooling;
