/* Softmax along columns: see softmax_columns.cu. */
#include "cuda/kernel.h"

ty_status gpu_softmax_columns(const ty_queue *queue, const ty_softmax_columns_plan *plan) {
  enum { WIDEST_PACK = 8 };
  int size = ty_size_of(plan->dtype);
  uint64_t starts = (uintptr_t)plan->data | (uintptr_t)plan->gradient | (uintptr_t)plan->result;
  gpu_kernel_id kernel = plan->gradient ? GPU_KERNEL_differentiate_columns : GPU_KERNEL_softmax_columns;
  gpu_key key = gpu_key_of(kernel, plan->rule, plan->dtype);
  key.width = (uint8_t)(gpu_alignment(starts | (uint64_t)(plan->sizes.inner * size), WIDEST_PACK) / size);
  return gpu_launch(queue, key, ty_ceil_div(plan->sizes.outer * plan->sizes.inner / key.width, GPU_THREADS), plan);
}

/* A thread has whole columns, so they must be short, or else many. */
bool gpu_supports_softmax_columns(int device, const ty_softmax_columns_plan *plan) {
  enum { SHORT = 32, LONGEST = 256, MANY = 1 << 17 };
  (void)device;
  return plan->sizes.along <= (plan->sizes.outer * plan->sizes.inner >= MANY ? LONGEST : SHORT);
}
