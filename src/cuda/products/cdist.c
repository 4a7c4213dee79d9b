/* Distances between rows: see cdist.cu. */
#include "cuda/kernel.h"

ty_status gpu_cdist(const ty_queue *queue, const ty_cdist_plan *plan) {
  enum { SIDE = 16 };
  _Static_assert(SIDE * SIDE == GPU_THREADS, "a thread for each distance of a tile");
  int64_t tiles = plan->batches * ty_ceil_div(plan->rows, SIDE) * ty_ceil_div(plan->other_rows, SIDE);
  return gpu_launch(queue, gpu_key_of(GPU_KERNEL_cdist, 0, plan->dtype), tiles, (void *)plan);
}
