/* Like kernels/parameters.h, this is compiled both as C and by NVRTC. */
#pragma once

/* CUDA's CUtensorMap, which only the driver and the copy engine read. */
typedef struct __attribute__((aligned(128))) {
  char opaque[128];
} gpu_tensor_map;

/* The halves that fill one swizzled row of a tile. */
enum { GPU_PANEL = 64 };
