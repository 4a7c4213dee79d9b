/* Complex products: see complex_product.cu. */
#include "cuda/kernel.h"

/* A longer line would keep its one thread busy for longer than multiplying by halves takes. */
bool gpu_supports_complex_product(int device, const ty_complex_product_plan *plan) {
  enum { LONGEST_LINE = 256 };
  return (void)device, plan->sizes.along <= LONGEST_LINE;
}

ty_status gpu_complex_product(const ty_queue *queue, const ty_complex_product_plan *plan) {
  gpu_key key = gpu_key_of(GPU_KERNEL_multiply_complex_lines, plan->is_running, ty_real_dtype(plan->result_dtype));
  key.math = ty_real_dtype(plan->dtype);
  return gpu_launch(queue, key, ty_ceil_div(plan->sizes.outer * plan->sizes.inner, GPU_THREADS), plan);
}
