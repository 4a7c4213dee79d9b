/* Histograms and interpolation: see bins.cu. */
#include "cuda/kernel.h"

enum { STEPS = 4, ELEMENTS_IN_BLOCK = STEPS * GPU_THREADS };
/* The most that a block counts in shared memory. */
enum { FEW_BINS = 8192, BLOCKS_PER_MULTIPROCESSOR = 8 };

static gpu_key key_for(gpu_kernel_id kernel, ty_dtype result_dtype, ty_dtype dtype) {
  return (gpu_key){kernel, 0, TY_FLOAT64, 2, {result_dtype, dtype}, .steps = STEPS};
}

ty_status gpu_histogram(const ty_queue *queue, const ty_histogram_plan *plan) {
  int64_t blocks = ty_ceil_div(plan->count, ELEMENTS_IN_BLOCK);
  if (plan->labels || plan->bins > FEW_BINS)
    return gpu_launch(queue, key_for(GPU_KERNEL_put_in_bins, TY_INT64, plan->dtype), blocks, plan);
  /* A block should have more elements than bins, and its counts have 32 bits. */
  gpu_key key = key_for(GPU_KERNEL_count_in_few_bins, TY_INT64, plan->dtype);
  key.shared_kib = (uint8_t)ty_max((int64_t)sizeof(uint32_t) << gpu_bits_for(plan->bins) >> 10, 4);
  blocks = ty_min(blocks, (int64_t)gpu_multiprocessors(queue->device) * BLOCKS_PER_MULTIPROCESSOR);
  blocks = ty_max(ty_min(blocks, plan->count / (2 * plan->bins)), ty_ceil_div(plan->count, INT32_MAX));
  return gpu_launch(queue, key, blocks, plan);
}

ty_status gpu_interp(const ty_queue *queue, const ty_interp_plan *plan) {
  return gpu_launch(queue, key_for(GPU_KERNEL_interp, plan->result_dtype, plan->dtype),
                    ty_ceil_div(plan->count, ELEMENTS_IN_BLOCK), plan);
}
