/* The operation dequantises slabs of rows, and multiplies by those. */
#include "cuda/kernel.h"

bool gpu_supports_quantized_product(int device, const ty_quantized_product_plan *plan) {
  return (void)device, (void)plan, false;
}

ty_status gpu_quantized_product(const ty_queue *queue, const ty_quantized_product_plan *plan) {
  return (void)queue, (void)plan, TY_REFUSE("the GPU cannot run the plan quantized_product");
}
