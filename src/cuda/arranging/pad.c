/* Padding or rolling: see pad.cu. */
#include "cuda/arranging/pad_job.h"
#include "cuda/kernel.h"

/* Long rows are copied faster in pieces, which move in packs or in tiles, unless launches take most of the time. */
bool gpu_supports_pad(int device, const ty_pad_plan *plan) {
  enum { SHORT_ROW = 512, FEW_ELEMENTS = 1 << 21 };
  const ty_padded_axis *row = &plan->axes[0];
  (void)device;
  return plan->count <= FEW_ELEMENTS || row->padded_size * ty_size_of(plan->dtype) <= SHORT_ROW;
}

ty_status gpu_pad(const ty_queue *queue, const ty_pad_plan *plan) {
  enum { MOST_IN_PACK = 8 };
  int size = ty_size_of(plan->dtype);
  gpu_padding job = {*plan};
  gpu_key key = gpu_key_of(GPU_KERNEL_pad, plan->edge, gpu_bits_dtype(size));
  key.axes = (uint8_t)plan->ndim;
  key.width = (uint8_t)gpu_alignment((uintptr_t)plan->result / size, (int)ty_min(GPU_WORD / size, MOST_IN_PACK));
  key.steps = MOST_IN_PACK / key.width;
  for (int axis = 0; axis < plan->ndim; axis++) job.padded_sizes[axis] = gpu_divisor_of(plan->axes[axis].padded_size);
  return gpu_launch(queue, key, ty_ceil_div(plan->count, GPU_THREADS * MOST_IN_PACK), &job);
}
