/* What the host passes to the kernels of convolution on tensor cores. */
#pragma once

#include "cuda/kernels/parameters.h"
#include "plans/convolution/windows.h"
#include "plans/normalization/channels.h"

/* A block takes this many pixels of the output. */
enum { GPU_CONVOLVED_PIXELS = 128 };

/* All arrays have channels last. */
typedef struct {
  const char *input, *weight;
  char *output;
  int pixels, filters, depth; /* the pixels of all the output, and the weights of one filter */
  ty_slide down, across;
  gpu_divisor channels, filter_width, output_width, output_height, filter_tiles;
  ty_channels norm;
} gpu_convolution;

/* Copies two arrays, and adds zeros to each pixel up to whole packs. Indices count those. */
typedef struct {
  struct {
    const char *from;
    char *to;
    int count;
  } arrays[2];
  int channels;
  gpu_divisor packs; /* of a pixel */
} gpu_channel_padding;
