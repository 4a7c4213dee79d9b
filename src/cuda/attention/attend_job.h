/* What the host passes to the kernels of attention. */
#pragma once

#include "cuda/kernels/parameters.h"
#include "plans/attention/attend.h"

enum { GPU_NO_MASK, GPU_BOOL_MASK, GPU_ADDED_MASK, GPU_WIDE_MASK }; /* the last is added too, and is float32 */
enum { GPU_TILE_QUERIES = 128 };

typedef struct {
  ty_batched q, k, v, mask, result;
  char *statistics, *partials;
  double scale;
  gpu_divisor batch_sizes[TY_BATCH_AXES - 1], batches, queries_in_batch, runs;
  int queries, keys, head_dim, value_head_dim, run_length;
  bool causal;
} gpu_attention;
