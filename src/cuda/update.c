/* Optimisers' steps and clipping. */
#include "cuda/kernel.h"

_Static_assert(sizeof(ty_update_list) <= 4096, "the list must fit a kernel's parameters");

ty_status gpu_update(const ty_queue *queue, const ty_update_plan *plan) {
  gpu_key key = {GPU_KERNEL_update_arrays, (uint8_t)plan->rule, ty_math_dtype(plan->dtype), 1, {plan->dtype}};
  key.lane_bits = (uint8_t)gpu_bits_for(GPU_THREADS);
  return gpu_launch(queue, key, plan->list.chunks, (void *)&plan->list);
}
