/* What the host passes to the kernels of batch normalization. */
#pragma once

#include "cuda/kernels/parameters.h"
#include "plans/normalization/channels.h"

/* A block takes one run of the packs of a channel. */
typedef struct {
  ty_channels all;
  char *sums; /* of each run */
  ty_int64 run_length;
  gpu_divisor runs, packs; /* of one image */
} gpu_channels;
