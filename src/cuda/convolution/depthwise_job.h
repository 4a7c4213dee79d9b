/* What the host passes to the kernels of depthwise convolution. */
#pragma once

#include "cuda/kernels/parameters.h"
#include "plans/convolution/windows.h"
#include "plans/normalization/channels.h"

/* The most packs of a pixel that a block takes, and the most pixels in a strip. */
enum { GPU_DEPTHWISE_PACKS = 16, GPU_STRIP = 8 };

/* A strip is a few pixels, one below the other, of the image that is written or, for the weight, of the output. A block
 * takes a tile of `lanes` packs of channels, and `workers` strips at a time. Without COLUMNS, which is with channels
 * last, a tile is one channel. */
typedef struct {
  const char *input, *weight, *output; /* the one that is written is `result` */
  char *result;
  int channels, strips, workers;
  int rounds; /* how many strips a thread takes */
  ty_slide down, across;
  gpu_divisor tiles, lanes, width, strips_down, across_stride;
  ty_channels norm;
} gpu_depthwise;
