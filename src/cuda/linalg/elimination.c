/* LU for a batch of small matrices. The batched routine of cuBLAS gives wrong factors after a pivot of zero. */
#include "cuda/kernel.h"
#include "cuda/linalg/elimination_job.h"

ty_status gpu_factor_by_elimination(const ty_queue *queue, const ty_factor_plan *plan) {
  gpu_kernel_id kernel =
      ty_is_complex(plan->dtype) ? GPU_KERNEL_factor_by_complex_elimination : GPU_KERNEL_factor_by_elimination;
  gpu_key key = gpu_key_of(kernel, 0, ty_real_dtype(plan->dtype));
  key.warps = plan->n <= 8 ? 1 : plan->n <= 32 ? 4 : 16;
  return gpu_launch(queue, key, plan->batches, &(gpu_elimination){plan->a, plan->pivots, plan->info, plan->m, plan->n});
}
