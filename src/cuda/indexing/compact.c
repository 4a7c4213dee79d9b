/* The indices of a mask's true elements: see compact.cu. */
#include "cuda/indexing/compact_job.h"
#include "cuda/kernel.h"

/* Every block adds up the counts of those before it, so there must not be many. */
enum { MOST_COMPACTION_BLOCKS = 2048 };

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
