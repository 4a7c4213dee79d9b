/* Launches attend_groups.cu and merge_groups.cu. */
#include "cuda/attention/attention.h"

enum { LARGEST_CLUSTER = 8, MOST_RUNS = 64, MOST_WARPS = 8 };
/* A block's tiles. So many bytes on their way let half of the multiprocessors use all the memory's bandwidth. */
enum { SHARED_KIB = 64 };
/* A cluster merges its sums with no second launch. Several are worth one only if a block could have so much to read. */
enum { BYTES_FOR_RUNS = 1 << 20 };

/* Few keys would leave most warps idle. */
bool gpu_groups_suit(int device, const ty_attend_plan *plan) {
  return (plan->length.data || plan->keys > GPU_SHORTEST_RUN) && ty_is_half(plan->dtype) && !plan->mask.data &&
         !plan->dropout.seed && gpu_tiles_suit(device, plan) && gpu_has_whole_words(plan, NULL);
}

/* It depends on neither the number of queries nor that of keys. `units` is for one query. */
static gpu_key key_for(int device, const ty_attend_plan *plan, int64_t units) {
  int64_t head_dim = ty_max(1 << gpu_bits_for(gpu_head_dim_of(plan)), GPU_PANEL);
  int64_t tiles = SHARED_KIB * 1024L / (2 * head_dim * GPU_WARP_KEYS * ty_size_of(plan->dtype));
  gpu_key key = gpu_attention_key(GPU_KERNEL_attend_by_group, plan);
  key.steps = (uint8_t)(head_dim / GPU_PANEL);
  key.ragged = ty_min(plan->head_dim, plan->value_head_dim) < head_dim;
  key.tile_rows = (uint8_t)(1 << gpu_bits_for(ty_min(ty_group_size(plan), GPU_MOST_HEADS)));
  key.warps = (uint8_t)ty_min(tiles, MOST_WARPS), key.width = (uint8_t)(tiles / key.warps);
  key.shared_kib = SHARED_KIB;
  int64_t cluster = gpu_is_hopper(device) ? ty_min(gpu_multiprocessors(device) / units, LARGEST_CLUSTER) : 1;
  for (key.tile = 1; 2L * key.tile <= cluster;) key.tile *= 2;
  return key;
}

/* How many clusters share the keys of a unit. */
static int64_t runs_for(int device, const ty_attend_plan *plan, int64_t units, int64_t cluster) {
  int64_t keys = gpu_most_keys(plan), room = gpu_multiprocessors(device) / (units * cluster);
  int64_t bytes = keys / cluster * (plan->head_dim + plan->value_head_dim) * ty_size_of(plan->dtype);
  if (room < 2 || (cluster > 1 && (room < 3 || bytes <= BYTES_FOR_RUNS))) return 1;
  return ty_min(ty_min(room, MOST_RUNS), ty_ceil_div(keys, cluster * GPU_SHORTEST_RUN));
}

ty_status gpu_attend_by_group(const ty_queue *queue, const ty_attend_plan *plan) {
  int64_t group_size = ty_group_size(plan), units_in_group = ty_ceil_div(group_size, GPU_MOST_HEADS);
  int64_t units = ty_attention_batches(plan) / group_size * units_in_group;
  gpu_key key = key_for(queue->device, plan, units);
  int64_t runs = runs_for(queue->device, plan, units, key.tile);
  int64_t parts = units * plan->queries * key.tile_rows * key.steps * GPU_PANEL / 2;
  gpu_grouped_attention job = {.units_in_group = gpu_divisor_of(units_in_group), (int)group_size};
  TY_TRY(gpu_attention_job(queue->device, plan, &job.attention));
  job.attention.runs = gpu_divisor_of(runs);
  if (runs > 1) TY_TRY(ty_scratch(parts * runs * (int64_t)sizeof(gpu_result_part), &job.attention.partials));
  TY_TRY(gpu_launch(queue, key, units * plan->queries * runs * key.tile, &job));
  key.kernel = GPU_KERNEL_merge_groups, key.warps = key.tile = 1, key.shared_kib = 0;
  /* A cache may grow until it needs the second kernel, and no token should wait for the compiler then. */
  return runs > 1 || (plan->length.data && gpu_is_rehearsing()) ? gpu_launch(queue, key, parts / GPU_WARP, &job)
                                                                : TY_OK;
}
