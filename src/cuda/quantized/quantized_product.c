/* A few rows times a quantised matrix. For more, it is quicker for the operation to dequantise slabs for cuBLAS. */
#include "cuda/kernel.h"

enum { MOST_ROWS_ON_TENSOR_CORES = 3 * TY_MOST_PROJECTED_ROWS, MOST_ROWS = 4 };

static ty_projections_plan rows_from(const ty_quantized_product_plan *plan, int64_t first) {
  ty_quantized_product_plan part = *plan;
  part.m = ty_min(plan->m - first, TY_MOST_PROJECTED_ROWS);
  part.x += first * plan->x_step * ty_size_of(plan->dtype);
  part.result += first * plan->n * ty_size_of(plan->dtype);
  return ty_projections_of(&part);
}

static bool suits_tensor_cores(int device, const ty_quantized_product_plan *plan) {
  ty_projections_plan rows = rows_from(plan, 0);
  return gpu_supports_projections(device, &rows);
}

bool gpu_supports_quantized_product(int device, const ty_quantized_product_plan *plan) {
  return plan->m <= MOST_ROWS || (plan->m <= MOST_ROWS_ON_TENSOR_CORES && suits_tensor_cores(device, plan));
}

ty_status gpu_quantized_product(const ty_queue *queue, const ty_quantized_product_plan *plan) {
  if (!suits_tensor_cores(queue->device, plan))
    return gpu_launch(queue, gpu_key_of(GPU_KERNEL_multiply_quantized, plan->weights.format, plan->dtype),
                      ty_strips_for(plan->n) * plan->m, plan);
  for (int64_t first = 0; first < plan->m; first += TY_MOST_PROJECTED_ROWS) {
    ty_projections_plan rows = rows_from(plan, first);
    TY_TRY(gpu_projections(queue, &rows));
  }
  return TY_OK;
}
