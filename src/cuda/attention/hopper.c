/* Launches attend_hopper.cu and gradient_hopper.cu. */
#include "cuda/attention/attention.h"

enum { LARGEST_HEAD_DIM = 2 * GPU_PANEL, WARPS = 12, SHARED_KIB = 227 };
/* What the tiles of a set of batches read again and again should stay in the cache. */
enum { CACHED_BYTES = 24 << 20 };

/* The copy engine takes no steps backwards, and none of a terabyte. */
static bool can_be_mapped(const ty_batched *array, int64_t rows) {
  uint64_t steps = (uint64_t)array->row_step;
  for (int axis = 0; axis < TY_BATCH_AXES; axis++) steps |= (uint64_t)array->batch_steps[axis];
  return steps < (uint64_t)1 << 38 && (array->row_step > 0 || rows == 1);
}

/* The kernels look for the peak before they scale the scores, so the scale must be positive. */
bool gpu_hopper_suits(int device, const ty_attend_plan *plan, const ty_attend_gradient_plan *backward) {
  return ty_is_half(plan->dtype) && gpu_head_dim_of(plan) <= LARGEST_HEAD_DIM && plan->scale > 0x1p-60 &&
         plan->scale <= 1 && can_be_mapped(&plan->q, plan->queries) && can_be_mapped(&plan->k, plan->keys) &&
         can_be_mapped(&plan->v, plan->keys) && (!backward || can_be_mapped(&backward->gradient, plan->queries)) &&
         gpu_has_whole_words(plan, backward) && gpu_is_hopper(device);
}

static ty_status map_array(gpu_tensor_map *map, const ty_attend_plan *plan, const ty_batched *array, int64_t rows,
                           int64_t columns, int tile_rows) {
  gpu_tiled_array tiled = {array->data, {columns, rows}, {array->row_step}, GPU_PANEL, tile_rows};
  for (int axis = 0; axis < TY_BATCH_AXES; axis++) {
    tiled.sizes[2 + axis] = array->batch_steps[axis] ? plan->batches[axis] : 1;
    tiled.steps[1 + axis] = array->batch_steps[axis];
  }
  return gpu_map_halves(&tiled, map);
}

static gpu_key key_for(gpu_kernel_id kernel, const ty_attend_plan *plan) {
  gpu_key key = gpu_attention_key(kernel, plan);
  key.steps = (uint8_t)(ty_round_up(gpu_head_dim_of(plan), GPU_PANEL) / 16);
  key.warps = WARPS, key.shared_kib = SHARED_KIB;
  return key;
}

static gpu_tile_order order_of(const ty_attend_plan *plan, int64_t rows, int64_t set_size) {
  int64_t batches = ty_attention_batches(plan), tiles = ty_ceil_div(rows, GPU_HOPPER_TILE);
  set_size = ty_min(ty_max(set_size, 1), batches);
  return (gpu_tile_order){gpu_divisor_of(set_size),         gpu_divisor_of(ty_max(batches % set_size, 1)),
                          gpu_divisor_of(set_size * tiles), (int)tiles,
                          (int)(batches / set_size),        (int)(batches * tiles)};
}

ty_status gpu_attend_on_hopper(const ty_queue *queue, const ty_attend_plan *plan) {
  int64_t blocks = gpu_multiprocessors(queue->device), tiles = ty_ceil_div(plan->queries, GPU_HOPPER_TILE);
  /* A set that takes two rounds gives each block a long tile and a short one. */
  int64_t set_size = plan->causal ? 2 * blocks / tiles : 1;
  if (plan->causal && set_size > 0) blocks = ty_ceil_div(set_size * tiles, 2);
  gpu_hopper_attention job = {.attention = gpu_attention_job(plan), order_of(plan, plan->queries, set_size)};
  TY_TRY(map_array(&job.q, plan, &plan->q, plan->queries, plan->head_dim, GPU_HOPPER_TILE));
  TY_TRY(map_array(&job.k, plan, &plan->k, plan->keys, plan->head_dim, GPU_HOPPER_TILE));
  TY_TRY(map_array(&job.v, plan, &plan->v, plan->keys, plan->value_head_dim, GPU_HOPPER_TILE));
  gpu_key key = key_for(GPU_KERNEL_attend_on_hopper, plan);
  return gpu_launch(queue, key, ty_min(blocks, job.order.count), &job);
}

ty_status gpu_attend_back_on_hopper(const ty_queue *queue, const ty_attend_gradient_plan *plan,
                                    const gpu_attention_gradient *all) {
  const ty_attend_plan *forward = &plan->forward;
  gpu_key key = key_for(GPU_KERNEL_attend_back_on_hopper, forward);
  int64_t head_dim = 16 * (int64_t)key.steps, batches = ty_attention_batches(forward);
  key.tile = head_dim > GPU_PANEL ? GPU_GROUP_ROWS : 2 * GPU_GROUP_ROWS;
  int64_t queries = ty_round_up(forward->queries, key.tile), blocks = batches * queries / GPU_GROUP_ROWS;
  int64_t sum_bytes = queries * head_dim * (int64_t)sizeof(float);
  gpu_hopper_gradient job = {.all = *all,
                             order_of(forward, forward->keys, CACHED_BYTES / (2 * sum_bytes)),
                             .blocks_in_batch = gpu_divisor_of(queries / GPU_GROUP_ROWS),
                             (int)(queries / key.tile)};
  TY_TRY(ty_scratch(blocks * (int64_t)sizeof *job.blocks, &job.blocks));
  TY_TRY(ty_scratch((2 * blocks + 1) * (int64_t)sizeof(int), &job.turns));
  if (job.order.tiles > 1) TY_TRY(ty_scratch(batches * sum_bytes, &job.sums));
  job.tickets = job.turns + 2 * blocks;
  TY_TRY(map_array(&job.q, forward, &forward->q, forward->queries, forward->head_dim, key.tile));
  TY_TRY(map_array(&job.k, forward, &forward->k, forward->keys, forward->head_dim, GPU_HOPPER_TILE));
  TY_TRY(map_array(&job.v, forward, &forward->v, forward->keys, forward->value_head_dim, GPU_HOPPER_TILE));
  TY_TRY(map_array(&job.gradient, forward, &plan->gradient, forward->queries, forward->value_head_dim, key.tile));
  gpu_key for_terms = gpu_key_of(GPU_KERNEL_find_query_terms, 0, forward->dtype);
  for_terms.steps = key.steps;
  TY_TRY(gpu_launch(queue, for_terms, blocks, &job));
  return gpu_launch(queue, key, ty_min(gpu_multiprocessors(queue->device), job.order.count), &job);
}
