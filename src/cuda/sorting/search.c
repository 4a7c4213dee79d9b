/* Binary searches: see search.cu. */
#include "cuda/kernel.h"

ty_status gpu_search(const ty_queue *queue, const ty_search_plan *plan) {
  gpu_key key = {GPU_KERNEL_search, plan->wanted, plan->math, 2, {plan->sorted_dtype, plan->values_dtype}, .steps = 4};
  key.wide = (plan->length - 1) * plan->step >= INT32_MAX || plan->length >= INT32_MAX;
  return gpu_launch(queue, key, ty_ceil_div(plan->rows * plan->count, GPU_THREADS * key.steps), plan);
}
