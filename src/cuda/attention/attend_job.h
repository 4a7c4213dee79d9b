/* What the host passes to the kernels of attention. */
#pragma once

#include "cuda/kernels/parameters.h"
#include "cuda/tensor_map.h"
#include "plans/attention/attend_gradient.h"

/* A kernel's operation is a kind of mask, with any of the flags. */
enum { GPU_NO_MASK, GPU_BOOL_MASK, GPU_ADDED_MASK, GPU_WIDE_MASK }; /* the last is added too, and is float32 */
enum { GPU_MASK_KINDS = 4, GPU_MASKS_KEYS = 4 /* alike for all queries */, GPU_DROPS = 8 };
enum { GPU_HAS_BOUNDS = 16 }; /* a length or a window */

/* The rows of scores that a warp holds, and the most columns of two gradients that it has registers for. */
enum { GPU_WARP_ROWS = 16, GPU_MOST_GRADIENT_COLUMNS = 128 };

typedef struct {
  ty_batched q, k, v, mask, result, length;
  char *statistics, *partials;
  gpu_fault_sink *fault;
  const char *blame;
  const char *seed;
  double scale;
  gpu_divisor batch_sizes[TY_BATCH_AXES - 1], batches, queries_in_batch, runs;
  int queries, keys, head_dim, value_head_dim, window;
  float float_scale, kept_factor;
  ty_uint32 threshold; /* of dropout */
  bool causal;
} gpu_attention;

/* The keys of a query are shared among blocks in runs, whose lengths are multiples of this. */
enum { GPU_SHORTEST_RUN = 256 };

/* A unit is one query of up to GPU_MOST_HEADS heads that share their keys. A warp takes GPU_WARP_KEYS keys at a time.
 */
enum { GPU_MOST_HEADS = 8, GPU_WARP_KEYS = 16 };

typedef struct {
  gpu_attention attention;
  gpu_divisor units_in_group; /* for each query */
  int group_size;
} gpu_grouped_attention;

/* Two columns of one head's result, over some of the keys. */
typedef struct __attribute__((aligned(16))) {
  float peak, sum, first, second;
} gpu_result_part;

/* What the gradient needs of a query. `expected` is the result times its gradient, which is the mean gradient of the
 * query's probabilities. */
typedef struct {
  float peak, inverse_sum, expected, unused;
} gpu_query_terms;

typedef struct {
  gpu_attention forward;
  ty_batched gradient, of_q, of_k, of_v;
  gpu_query_terms *terms;
  int first_column; /* of the gradients of k and v */
} gpu_attention_gradient;

/* ---- On Hopper ---- */

/* A warpgroup holds that many rows of scores. */
enum { GPU_GROUP_ROWS = 64, GPU_HOPPER_TILE = 128 };

/* A block works on one tile of a batch after another. Batches go in sets that fit the cache, and within a set the tiles
 * go by rank, with the most work first. */
typedef struct {
  gpu_divisor set_size, last_set_size, tiles_in_set;
  int tiles, full_sets, count;
} gpu_tile_order;

typedef struct {
  gpu_tensor_map q, k, v;
  gpu_attention attention;
  gpu_tile_order order;
  int *tickets; /* how many tiles have been taken, after each block's first; NULL if they are dealt out in turn */
} gpu_hopper_attention;

/* A probability is exp2(score * log2(e) - offset). A huge peak would swamp the rest of an offset, so it is kept apart,
 * and first taken from the score. The other peaks are 0. */
typedef struct {
  float offsets[GPU_GROUP_ROWS], expected[GPU_GROUP_ROWS], peaks[GPU_GROUP_ROWS];
  int has_peaks, unused[3];
} gpu_query_block;

typedef struct {
  gpu_tensor_map q, k, v, gradient;
  gpu_attention_gradient all;
  gpu_tile_order order;
  gpu_query_block *blocks;
  float *sums;  /* the gradient of q so far, in parts of GPU_GROUP_ROWS by GPU_PANEL */
  int *turns;   /* for each part, how many tiles of keys it has had */
  int *tickets; /* how many tiles have been taken */
  gpu_divisor blocks_in_batch;
  int query_tiles;
} gpu_hopper_gradient;
