/* Chooses a kernel for attention, and launches that for few queries. What none suits is left to cuBLAS. */
#include "cuda/attention/attention.h"

/* In attend_by_query, each query reads all the keys. That pays if there are few queries, or so few scores that launches
 * cost more than the reading. */
enum { FEW_QUERIES = 4, FEW_SCORES = 1 << 17 };
enum { FEWEST_LANES = 4, ENOUGH_BLOCKS = 1024, MOST_RUNS = 64 };
/* Up to this many keys, one block is faster than several and a second launch that merges their runs. */
enum { LONGEST_UNSPLIT = 2 * GPU_SHORTEST_RUN };
/* How many packs of keys a thread loads at once. Blocks that each have a multiprocessor have registers for twice that.
 */
enum { PACKS_AHEAD = 4, FEW_BLOCKS = 128 };

/* With a length, many runs may have no keys, so there are only as many as start at once. The number of queries must not
 * choose the kernels then. */
static int64_t runs_for(const ty_attend_plan *plan) {
  int64_t batches = ty_attention_batches(plan), keys = gpu_most_keys(plan);
  int64_t wanted = ty_ceil_div(ENOUGH_BLOCKS, batches * plan->queries);
  if (plan->length.data) wanted = ty_max(FEW_BLOCKS / (batches * plan->queries), batches < ENOUGH_BLOCKS ? 2 : 1);
  if (keys <= LONGEST_UNSPLIT) return 1;
  return ty_ceil_div(keys, ty_ceil_div(keys, ty_min(wanted, MOST_RUNS) * GPU_SHORTEST_RUN) * GPU_SHORTEST_RUN);
}

static ty_status attend_by_query(const ty_queue *queue, const ty_attend_plan *plan) {
  gpu_attention job;
  TY_TRY(gpu_attention_job(queue->device, plan, &job));
  gpu_key key = gpu_attention_key(GPU_KERNEL_attend_by_query, plan);
  key.operation &= ~GPU_MASKS_KEYS;
  key.width = (uint8_t)(gpu_has_whole_words(plan, NULL) ? GPU_WORD / ty_size_of(plan->dtype) : 1);
  int64_t packs = ty_max(job.head_dim, job.value_head_dim) / key.width, rows = (int64_t)job.batches.value * job.queries;
  key.lane_bits = (uint8_t)gpu_bits_for(ty_min(ty_max(packs, FEWEST_LANES), GPU_WARP));
  key.steps = (uint8_t)ty_ceil_div(packs, 1 << key.lane_bits);
  int64_t slots = (int64_t)key.steps * key.width << key.lane_bits;
  key.ragged = ty_min(job.head_dim, job.value_head_dim) < slots;
  int64_t runs = runs_for(plan), blocks = plan->length.data ? ty_attention_batches(plan) : rows * runs;
  int64_t partial_bytes = (2 + slots) * ty_size_of(key.math);
  key.tile = (uint8_t)ty_max(1, (blocks <= FEW_BLOCKS ? 2 * PACKS_AHEAD : PACKS_AHEAD) / key.steps);
  job.runs = gpu_divisor_of(runs);
  if (runs > 1) TY_TRY(ty_scratch(rows * runs * partial_bytes, &job.partials));
  TY_TRY(gpu_launch(queue, key, rows * runs, &job));
  return runs > 1 ? gpu_launch(queue, gpu_key_for(GPU_KERNEL_merge_attention, key), rows, &job) : TY_OK;
}

/* Products would read all the keys, whatever the bounds. */
static bool suits_by_query(const ty_attend_plan *plan) {
  return gpu_head_dim_of(plan) <= GPU_THREADS && !plan->dropout.seed &&
         (plan->queries <= FEW_QUERIES || ty_has_bounds(plan) ||
          ty_attention_batches(plan) * plan->queries * plan->keys <= FEW_SCORES);
}

bool gpu_supports_attend(int device, const ty_attend_plan *plan) {
  return (suits_by_query(plan) || gpu_tiles_suit(device, plan)) &&
         ty_max(ty_attention_batches(plan) * plan->queries, plan->keys) <= GPU_LONGEST_ATTENTION;
}

ty_status gpu_attend(const ty_queue *queue, const ty_attend_plan *plan) {
  if (plan->queries <= FEW_QUERIES && gpu_groups_suit(queue->device, plan)) return gpu_attend_by_group(queue, plan);
  bool prefers_tiles = plan->queries > FEW_QUERIES && (ty_is_half(plan->dtype) || ty_has_bounds(plan)) &&
                       gpu_tiles_suit(queue->device, plan);
  if (suits_by_query(plan) && !prefers_tiles) return attend_by_query(queue, plan);
  return gpu_hopper_suits(queue->device, plan, NULL) ? gpu_attend_on_hopper(queue, plan)
                                                     : gpu_attend_in_tiles(queue, plan);
}
