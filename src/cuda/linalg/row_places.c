/* Where pivoting has taken each row: see row_places.cu. */
#include "cuda/kernel.h"

ty_status gpu_row_places(const ty_queue *queue, const ty_row_places_plan *plan) {
  return gpu_launch(queue, gpu_key_of(GPU_KERNEL_follow_rows, 0, TY_INT32),
                    ty_ceil_div(plan->batches * plan->rows, GPU_THREADS), plan);
}
