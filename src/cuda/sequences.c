/* Kernels that fill a vector: with a fill, or with the indices of a mask. */
#include "cuda/kernel.h"

enum { FILL_STEPS = 4, RANDOM_GROUP_BYTES = 16 };
/* Every block adds up the counts of those before it, so there must not be many. */
enum { MOST_COMPACTION_BLOCKS = 2048 };

ty_status gpu_fill(const ty_queue *queue, const ty_fill_plan *plan) {
  gpu_key key = {GPU_KERNEL_fill, (uint8_t)plan->rule, ty_math_dtype(plan->dtype), 1, {plan->dtype}};
  bool makes_groups = plan->rule == TY_UNIFORM || plan->rule == TY_NORMAL || plan->rule == TY_DROPOUT;
  key.width = (uint8_t)(makes_groups ? RANDOM_GROUP_BYTES / ty_size_of(key.math) : 1);
  key.steps = FILL_STEPS;
  return gpu_launch(queue, key, ty_ceil_div(plan->fill.count, GPU_THREADS * FILL_STEPS * key.width),
                    &(gpu_fill_job){plan->fill, plan->data});
}

ty_status gpu_compact(const ty_queue *queue, const ty_compact_plan *plan) {
  const int64_t chunk = GPU_THREADS * GPU_COMPACTION_STEPS;
  int64_t span = ty_ceil_div(plan->count, chunk * MOST_COMPACTION_BLOCKS) * chunk;
  int64_t blocks = ty_ceil_div(plan->count, span);
  gpu_compaction job = {plan->mask, plan->count, span, NULL, (ty_int64 *)plan->indices, plan->capacity};
  if (blocks > 1) {
    TY_TRY(ty_scratch(blocks * (int64_t)sizeof(ty_int64), &job.block_counts));
    TY_TRY(gpu_launch(queue, (gpu_key){GPU_KERNEL_count_true, TY_FOLD_SUM, TY_INT64}, blocks - 1, &job));
  }
  return gpu_launch(queue, (gpu_key){GPU_KERNEL_list_true, TY_FOLD_SUM, TY_INT64}, blocks, &job);
}
