/* Rows of a quantised matrix, as floats: see dequantize.cu. */
#include "cuda/kernel.h"
#include "cuda/quantized/dequantize_job.h"

ty_status gpu_dequantize(const ty_queue *queue, const ty_dequantize_plan *plan) {
  int64_t across = ty_ceil_div(plan->columns, TY_WIDEST_BLOCK);
  gpu_dequantize_job job = {*plan, gpu_divisor_of(across)};
  if (plan->locator.blame) TY_TRY(gpu_fault_sink_of(queue->device, &job.fault));
  return gpu_launch(queue, gpu_key_of(GPU_KERNEL_dequantize, plan->weights.format, plan->dtype),
                    ty_strips_for(plan->rows) * across, &job);
}
