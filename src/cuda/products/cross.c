/* Cross products: see cross.cu. */
#include "cuda/kernel.h"

ty_status gpu_cross(const ty_queue *queue, const ty_cross_plan *plan) {
  return gpu_launch(queue, gpu_key_of(GPU_KERNEL_cross, 0, plan->dtype),
                    ty_ceil_div(plan->outer * plan->inner, GPU_THREADS), plan);
}
