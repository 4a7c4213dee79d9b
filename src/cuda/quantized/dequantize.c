/* Rows of a quantised matrix, as floats: see dequantize.cu. */
#include "cuda/kernel.h"
#include "cuda/quantized/dequantize_job.h"

ty_status gpu_dequantize(const ty_queue *queue, const ty_dequantize_plan *plan) {
  gpu_dequantize_job job = {*plan, gpu_divisor_of(plan->columns / 4)};
  if (plan->locator.blame) TY_TRY(gpu_fault_sink_of(queue->device, &job.fault));
  return gpu_launch(queue, gpu_key_of(GPU_KERNEL_dequantize, plan->weights.format, plan->dtype),
                    ty_ceil_div(plan->rows * plan->columns / 4, GPU_THREADS), &job);
}
