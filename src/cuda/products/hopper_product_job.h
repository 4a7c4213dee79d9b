/* What the host passes to Hopper's product. */
#pragma once

#include "cuda/kernels/parameters.h"
#include "cuda/tensor_map.h"

/* A block makes a tile of the result. Two blocks, one below the other, are a pair and share their part of b. */
enum { GPU_HOPPER_ROWS = 128, GPU_HOPPER_COLUMNS = 192, GPU_HOPPER_DEPTH = 64, GPU_PAIR = 2 };
/* The halves that a thread gives its chain at a time. */
enum { GPU_HOPPER_WIDTH = 8 };
enum { GPU_HOPPER_WARPS = 16, GPU_HOPPER_SHARED_KIB = 212 };
/* Pairs go down a band of this many before they go across, so that the cache holds both factors' parts. */
enum { GPU_HOPPER_BAND = 8 };

typedef struct {
  gpu_tensor_map a, b;
  const char *bias;
  int m, n, k;
  int tiles, tiles_down; /* of pairs */
  gpu_divisor tiles_in_band;
} gpu_hopper_product;
