/* What the host passes to the kernels of resizing. */
#pragma once

#include "cuda/kernels/parameters.h"
#include "plans/convolution/taps.h"

/* The bits of a kernel's OPERATION. */
enum { GPU_KEEPS_DOWN = 1, GPU_KEEPS_ACROSS = 2, GPU_CLAMPS_ACROSS = 4, GPU_CLAMPS_DOWN = 8 };

/* The tables of both axes, or in TRANSPOSED the transposes of the `plain` ones. */
typedef struct {
  ty_resized_axis axes[2];
  ty_tap_table tables[2], plain[2];
} gpu_tap_tables;

/* A thread takes one place in results of `height` by `width` pixels, of `packs` each. It does so in STEPS images, which
 * lie `groups` apart. Picking needs only the axes, and mixing only the tables. */
typedef struct {
  const char *source;
  char *result;
  ty_int64 threads, images, groups, source_height, source_width;
  gpu_divisor packs, width, height;
  ty_resized_axis down, across;
  ty_tap_table rows, columns;
} gpu_resampling;
