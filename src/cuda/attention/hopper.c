/* Launches attend_hopper.cu and gradient_hopper.cu. */
#include "cuda/attention/attention.h"

enum { LARGEST_HEAD_DIM = 2 * GPU_PANEL, WARPS_IN_GROUP = 4, SHARED_KIB = 227 };
/* What the tiles of a set of batches read again and again should stay in the cache. */
enum { CACHED_BYTES = 24 << 20 };
/* In the gradient, a tile of keys should start about that many turns after the one before it. Any sooner it would wait
 * for that one's sums, and any later they would have left the cache. */
enum { LAG = 3 };

/* The copy engine takes no steps backwards, and none of a terabyte. */
static bool can_be_mapped(const ty_batched *array, int64_t rows) {
  uint64_t steps = (uint64_t)array->row_step;
  for (int axis = 0; axis < TY_BATCH_AXES; axis++) steps |= (uint64_t)array->batch_steps[axis];
  return steps < (uint64_t)1 << 38 && (array->row_step > 0 || rows == 1);
}

/* The kernels look for the peak before they scale the scores, so the scale must be positive. With bounds, tiles of keys
 * start anywhere, which masks and dropout do not allow. */
bool gpu_hopper_suits(int device, const ty_attend_plan *plan, const ty_attend_gradient_plan *backward) {
  if (ty_has_bounds(plan) && (backward || plan->mask.data || plan->dropout.seed)) return false;
  return ty_is_half(plan->dtype) && gpu_head_dim_of(plan) <= LARGEST_HEAD_DIM && plan->scale > 0x1p-60 &&
         plan->scale < 0x1p60 && can_be_mapped(&plan->q, plan->queries) && can_be_mapped(&plan->k, plan->keys) &&
         can_be_mapped(&plan->v, plan->keys) && (!backward || can_be_mapped(&backward->gradient, plan->queries)) &&
         gpu_has_whole_words(plan, backward) && gpu_is_hopper(device);
}

static ty_status map_array(int device, gpu_tensor_map *map, const ty_attend_plan *plan, const ty_batched *array,
                           int64_t rows, int64_t columns, int tile_rows) {
  gpu_tiled_array tiled = {array->data, {columns, rows}, {array->row_step}, GPU_PANEL, tile_rows};
  for (int axis = 0; axis < TY_BATCH_AXES; axis++) {
    tiled.sizes[2 + axis] = array->batch_steps[axis] ? plan->batches[axis] : 1;
    tiled.steps[1 + axis] = array->batch_steps[axis];
  }
  return gpu_map_halves(device, &tiled, map);
}

/* A block has one more warpgroup than those that compute. */
static gpu_key key_for(gpu_kernel_id kernel, const ty_attend_plan *plan, int groups) {
  gpu_key key = gpu_attention_key(kernel, plan);
  key.steps = (uint8_t)(ty_round_up(gpu_head_dim_of(plan), GPU_PANEL) / 16);
  key.warps = (uint8_t)(WARPS_IN_GROUP * (groups + 1)), key.shared_kib = SHARED_KIB;
  return key;
}

/* The sets are about equal, so that the last has enough short tiles to even out the blocks' work. */
static gpu_tile_order order_of(const ty_attend_plan *plan, int64_t tiles, int64_t largest_set) {
  int64_t batches = ty_attention_batches(plan),
          set_size = ty_ceil_div(batches, ty_ceil_div(batches, ty_max(largest_set, 1)));
  return (gpu_tile_order){gpu_divisor_of(set_size),         gpu_divisor_of(ty_max(batches % set_size, 1)),
                          gpu_divisor_of(set_size * tiles), (int)tiles,
                          (int)(batches / set_size),        (int)(batches * tiles)};
}

/* More warpgroups hide each other's waits, but need more registers than wide heads, dropout or a whole mask leave.
 * Their larger tiles also waste more at the ends and on the diagonal. */
static int warpgroups_for(const ty_attend_plan *plan, int64_t multiprocessors) {
  static const double relative_times[] = {[2] = 1, [3] = 0.86, [4] = 0.93};
  if (gpu_head_dim_of(plan) > GPU_PANEL || plan->dropout.seed || (plan->mask.data && plan->mask.row_step != 0))
    return 2;
  if (ty_has_bounds(plan)) return 3; /* so that a new number of queries needs no new kernel */
  int best = 0;
  double times[TY_COUNT_OF(relative_times)];
  for (int groups = 2; groups < TY_COUNT_OF(times); groups++) {
    int64_t queries = (int64_t)groups * GPU_GROUP_ROWS,
            tiles = ty_attention_batches(plan) * ty_ceil_div(plan->queries, queries);
    int64_t keys = plan->keys - (plan->causal ? (ty_min(plan->queries, plan->keys) - queries) / 2 : 0);
    times[groups] = relative_times[groups] * (double)(ty_ceil_div(tiles, multiprocessors) * queries) * (double)keys;
    if (!best || times[groups] < times[best]) best = groups;
  }
  return best;
}

ty_status gpu_attend_on_hopper(const ty_queue *queue, const ty_attend_plan *plan) {
  int64_t multiprocessors = gpu_multiprocessors(queue->device);
  int groups = warpgroups_for(plan, multiprocessors), queries = groups * GPU_GROUP_ROWS;
  gpu_key key = key_for(GPU_KERNEL_attend_on_hopper, plan, groups);
  key.tile = groups < 4 ? GPU_HOPPER_TILE : GPU_HOPPER_TILE / 2;
  int64_t likely_keys = plan->length.data ? plan->queries : plan->keys;
  int64_t batch_bytes =
      ty_ceil_div(likely_keys * (plan->head_dim + plan->value_head_dim) * ty_size_of(plan->dtype), ty_group_size(plan));
  gpu_tile_order order =
      order_of(plan, ty_ceil_div(plan->queries, queries), plan->causal ? CACHED_BYTES / batch_bytes : 1);
  gpu_hopper_attention job = {.order = order};
  TY_TRY(gpu_attention_job(queue->device, plan, &job.attention));
  TY_TRY(map_array(queue->device, &job.q, plan, &plan->q, plan->queries, plan->head_dim, queries));
  TY_TRY(map_array(queue->device, &job.k, plan, &plan->k, plan->keys, plan->head_dim, key.tile));
  TY_TRY(map_array(queue->device, &job.v, plan, &plan->v, plan->keys, plan->value_head_dim, key.tile));
  int64_t blocks = ty_min(multiprocessors, job.order.count);
  if (plan->length.data || (plan->causal && job.order.count > blocks)) { /* the tiles differ in their work */
    TY_TRY(ty_scratch(sizeof *job.tickets, &job.tickets));
    TY_TRY(gpu_launch(queue, gpu_key_of(GPU_KERNEL_clear_tickets, GPU_HAS_BOUNDS, TY_FLOAT32), 1, &job));
  }
  return gpu_launch(queue, key, blocks, &job);
}

ty_status gpu_attend_back_on_hopper(const ty_queue *queue, const ty_attend_gradient_plan *plan,
                                    const gpu_attention_gradient *all) {
  const ty_attend_plan *forward = &plan->forward;
  gpu_key key = key_for(GPU_KERNEL_attend_back_on_hopper, forward, 2);
  int64_t head_dim = 16 * (int64_t)key.steps, batches = ty_attention_batches(forward);
  key.tile = head_dim > GPU_PANEL ? GPU_GROUP_ROWS : 2 * GPU_GROUP_ROWS;
  int64_t queries = ty_round_up(forward->queries, key.tile), blocks = batches * queries / GPU_GROUP_ROWS;
  int64_t sum_bytes = queries * head_dim * (int64_t)sizeof(float);
  int64_t blocks_at_once = gpu_multiprocessors(queue->device);
  int64_t mean_turns = ty_ceil_div(queries, (forward->causal ? 2 : 1) * (int64_t)key.tile);
  gpu_tile_order order =
      order_of(forward, ty_ceil_div(forward->keys, GPU_HOPPER_TILE), ty_ceil_div(LAG * blocks_at_once, mean_turns));
  gpu_hopper_gradient job = {
      .all = *all, order, .blocks_in_batch = gpu_divisor_of(queries / GPU_GROUP_ROWS), (int)(queries / key.tile)};
  TY_TRY(ty_scratch(blocks * (int64_t)sizeof *job.blocks, &job.blocks));
  TY_TRY(ty_scratch((2 * blocks + 1) * (int64_t)sizeof(int), &job.turns));
  if (job.order.tiles > 1) TY_TRY(ty_scratch(batches * sum_bytes, &job.sums));
  job.tickets = job.turns + 2 * blocks;
  TY_TRY(map_array(queue->device, &job.q, forward, &forward->q, forward->queries, forward->head_dim, key.tile));
  TY_TRY(map_array(queue->device, &job.k, forward, &forward->k, forward->keys, forward->head_dim, GPU_HOPPER_TILE));
  TY_TRY(
      map_array(queue->device, &job.v, forward, &forward->v, forward->keys, forward->value_head_dim, GPU_HOPPER_TILE));
  TY_TRY(map_array(queue->device, &job.gradient, forward, &plan->gradient, forward->queries, forward->value_head_dim,
                   key.tile));
  gpu_key for_terms = gpu_key_of(GPU_KERNEL_find_query_terms, 0, forward->dtype);
  for_terms.steps = key.steps;
  TY_TRY(gpu_launch(queue, for_terms, blocks, &job));
  return gpu_launch(queue, key, ty_min(blocks_at_once, job.order.count), &job);
}
