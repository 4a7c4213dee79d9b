/* QR for a batch of small matrices. The libraries can form Q only for one at a time. */
#include "cuda/kernel.h"
#include "cuda/linalg/reflections_job.h"

ty_status gpu_factor_by_reflections(const ty_queue *queue, const ty_factor_plan *plan) {
  gpu_key key = {GPU_KERNEL_factor_by_reflections, .math = plan->dtype, 1, {plan->dtype}};
  gpu_reflections job = {plan->a, plan->b, plan->values, plan->batches, plan->m, plan->n, plan->columns};
  return gpu_launch(queue, key, ty_ceil_div(plan->batches, GPU_THREADS / GPU_WARP), &job);
}
