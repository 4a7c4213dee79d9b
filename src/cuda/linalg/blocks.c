/* The irreducible blocks of matrices: see blocks.cu. */
#include "cuda/kernel.h"
#include "cuda/linalg/blocks_job.h"
#include "plans/linalg/blocks_formulas.h"

/* One of the host's threads is far faster than one of the GPU's, which wins only by their number. */
bool gpu_supports_blocks(int device, const ty_blocks_plan *plan) {
  enum { SMALL_ORDER = 8, LARGE_BATCH = 1024 };
  (void)device;
  return plan->n <= SMALL_ORDER || plan->batches >= LARGE_BATCH;
}

/* A block is one warp, so that a modest batch spreads over the card. */
ty_status gpu_blocks(const ty_queue *queue, const ty_blocks_plan *plan) {
  gpu_key key = gpu_key_of(GPU_KERNEL_search_blocks, 0, TY_INT32);
  gpu_block_search job = {*plan};
  key.warps = 1;
  TY_TRY(ty_scratch(plan->batches * room_to_find_blocks(plan->n) * (int64_t)sizeof *job.room, &job.room));
  return gpu_launch(queue, key, ty_ceil_div(plan->batches, GPU_WARP), &job);
}
