/* Ranges and random numbers: see fill.cu. */
#include "cuda/kernel.h"

enum { FILL_STEPS = 4, RANDOM_GROUP_BYTES = 16 };

ty_status gpu_fill(const ty_queue *queue, const ty_fill_plan *plan) {
  gpu_key key = {GPU_KERNEL_fill, (uint8_t)plan->rule, ty_math_dtype(plan->dtype), 1, {plan->dtype}};
  bool makes_groups = plan->rule == TY_UNIFORM || plan->rule == TY_NORMAL || plan->rule == TY_DROPOUT;
  key.width = (uint8_t)(makes_groups ? RANDOM_GROUP_BYTES / ty_size_of(key.math) : 1);
  key.steps = FILL_STEPS;
  return gpu_launch(queue, key, ty_ceil_div(plan->fill.count, GPU_THREADS * FILL_STEPS * key.width), plan);
}
