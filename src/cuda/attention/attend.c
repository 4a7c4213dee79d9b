/* Chooses a kernel for attention. Many queries that cannot use tensor cores are left to cuBLAS. */
#include "cuda/attention/attend_job.h"
#include "cuda/kernel.h"

enum { LARGEST_TILED_HEAD_DIM = 128, TILE_STEP = 16, LONGEST = 1 << 30 };
/* In attend_by_query, each query reads all the keys. That pays if there are few queries, or so few scores that launches
 * cost more than the reading. */
enum { FEW_QUERIES = 4, FEW_SCORES = 1 << 17 };
enum { FEWEST_LANES = 4, ENOUGH_BLOCKS = 1024, SHORTEST_RUN = 256, MOST_RUNS = 64 };
/* Up to this many keys, one block is faster than several and a second launch that merges their runs. */
enum { LONGEST_UNSPLIT = 2 * SHORTEST_RUN };
/* How many packs of keys a thread loads at once. Blocks that each have a multiprocessor have registers for twice that.
 */
enum { PACKS_AHEAD = 4, FEW_BLOCKS = 128 };

static bool has_whole_words(const ty_attend_plan *plan) {
  const ty_batched *arrays[] = {&plan->q, &plan->k, &plan->v, &plan->result};
  uint64_t addresses = 0, steps = (uint64_t)(plan->head_dim | plan->value_head_dim);
  for (int i = 0; i < TY_COUNT_OF(arrays); i++) {
    addresses |= (uintptr_t)arrays[i]->data;
    steps |= (uint64_t)arrays[i]->row_step;
    for (int axis = 0; axis < TY_BATCH_AXES; axis++) steps |= (uint64_t)arrays[i]->batch_steps[axis];
  }
  return gpu_alignment(addresses | steps * (uint64_t)ty_size_of(plan->dtype), GPU_WORD) == GPU_WORD;
}

static ty_status attend_by_query(const ty_queue *queue, gpu_key key, gpu_attention *job) {
  int64_t packs = ty_max(job->head_dim, job->value_head_dim) / key.width,
          rows = (int64_t)job->batches.value * job->queries;
  key.lane_bits = (uint8_t)gpu_bits_for(ty_min(ty_max(packs, FEWEST_LANES), GPU_WARP));
  key.steps = (uint8_t)ty_ceil_div(packs, 1 << key.lane_bits);
  int64_t slots = (int64_t)key.steps * key.width << key.lane_bits;
  key.ragged = ty_min(job->head_dim, job->value_head_dim) < slots;
  int64_t wanted_runs = job->keys <= LONGEST_UNSPLIT ? 1 : ty_min(ty_ceil_div(ENOUGH_BLOCKS, rows), MOST_RUNS);
  job->run_length = (int)(ty_ceil_div(job->keys, wanted_runs * SHORTEST_RUN) * SHORTEST_RUN);
  int64_t runs = ty_ceil_div(job->keys, job->run_length);
  int64_t partial_bytes = (2 + slots) * ty_size_of(key.math);
  key.tile = (uint8_t)ty_max(1, (rows * runs <= FEW_BLOCKS ? 2 * PACKS_AHEAD : PACKS_AHEAD) / key.steps);
  job->runs = gpu_divisor_of(runs);
  if (runs > 1) TY_TRY(ty_scratch(rows * runs * partial_bytes, &job->partials));
  TY_TRY(gpu_launch(queue, key, rows * runs, job));
  return runs > 1 ? gpu_launch(queue, gpu_key_for(GPU_KERNEL_merge_attention, key), rows, job) : TY_OK;
}

static int64_t head_dim_of(const ty_attend_plan *plan) { return ty_max(plan->head_dim, plan->value_head_dim); }
static int64_t batches_of(const ty_attend_plan *plan) { return plan->batches[0] * plan->batches[1] * plan->batches[2]; }

static bool suits_tiles(int device, const ty_attend_plan *plan) {
  return plan->queries > FEW_QUERIES && ty_is_half(plan->dtype) && has_whole_words(plan) &&
         head_dim_of(plan) <= LARGEST_TILED_HEAD_DIM && gpu_has_tensor_cores(device);
}

bool gpu_supports_attend(int device, const ty_attend_plan *plan) {
  int64_t rows = batches_of(plan) * plan->queries;
  bool by_query = head_dim_of(plan) <= GPU_THREADS && (plan->queries <= FEW_QUERIES || rows * plan->keys <= FEW_SCORES);
  return !plan->dropout.seed && (by_query || suits_tiles(device, plan)) && ty_max(rows, plan->keys) <= LONGEST;
}

ty_status gpu_attend(const ty_queue *queue, const ty_attend_plan *plan) {
  int64_t head_dim = head_dim_of(plan), batches = batches_of(plan);
  bool is_packed = has_whole_words(plan), in_tiles = suits_tiles(queue->device, plan);
  gpu_attention job = {plan->q,
                       plan->k,
                       plan->v,
                       plan->mask,
                       plan->result,
                       plan->statistics,
                       .scale = plan->scale,
                       .batch_sizes = {gpu_divisor_of(plan->batches[0]), gpu_divisor_of(plan->batches[1])},
                       .batches = gpu_divisor_of(batches),
                       .queries_in_batch = gpu_divisor_of(plan->queries),
                       .queries = (int)plan->queries,
                       .keys = (int)plan->keys,
                       .head_dim = (int)plan->head_dim,
                       .value_head_dim = (int)plan->value_head_dim,
                       .causal = plan->causal};
  int added = plan->mask_dtype == plan->dtype ? GPU_ADDED_MASK : GPU_WIDE_MASK;
  int mask = !plan->mask.data ? GPU_NO_MASK : plan->mask_dtype == TY_BOOL ? GPU_BOOL_MASK : added;
  gpu_key key = {GPU_KERNEL_attend_by_query, (uint8_t)mask, ty_math_dtype(plan->dtype), 1, {plan->dtype}};
  key.width = (uint8_t)(is_packed ? GPU_WORD / ty_size_of(plan->dtype) : 1);
  if (!in_tiles) return attend_by_query(queue, key, &job);
  key.steps = (uint8_t)ty_ceil_div(head_dim, TILE_STEP);
  return gpu_launch(queue, gpu_key_for(GPU_KERNEL_attend_in_tiles, key),
                    batches * ty_ceil_div(plan->queries, GPU_TILE_QUERIES), &job);
}
