/* QR for a batch of small matrices. The libraries can form Q only for one at a time. */
#include "cuda/kernel.h"
#include "cuda/linalg/reflections_job.h"

ty_status gpu_factor_by_reflections(const ty_queue *queue, const ty_factor_plan *plan) {
  gpu_kernel_id kernel =
      ty_is_complex(plan->dtype) ? GPU_KERNEL_factor_by_complex_reflections : GPU_KERNEL_factor_by_reflections;
  gpu_key key = gpu_key_of(kernel, 0, ty_real_dtype(plan->dtype));
  gpu_reflections job = {plan->a, plan->b, plan->values, plan->batches, plan->m, plan->n, plan->columns};
  return gpu_launch(queue, key, ty_ceil_div(plan->batches, GPU_THREADS / GPU_WARP), &job);
}
