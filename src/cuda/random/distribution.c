/* Draws and their slopes: see distribution.cu. */
#include "cuda/kernel.h"
#include "cuda/random/distribution_job.h"

enum { STEPS_OF_LARGE = 4, LEAST_LARGE_COUNT = 1 << 20 };

ty_status gpu_distribution(const ty_queue *queue, const ty_distribution_plan *plan) {
  gpu_distribution_job job = {*plan};
  gpu_key key = {GPU_KERNEL_distribution, plan->rule, plan->math, (uint8_t)(1 + plan->parameter_count), {plan->dtype}};
  for (int i = 0; i < plan->parameter_count; i++) {
    const ty_parameter *parameter = &plan->parameters[i];
    key.dtypes[i + 1] = parameter->data ? parameter->dtype : plan->math;
    key.accesses[i + 1] = !parameter->data ? GPU_VALUE : parameter->step ? GPU_FLAT : GPU_REPEATED;
  }
  /* A thread that wrote more than a word would leave gaps in each of its warp's stores. */
  key.width =
      (uint8_t)ty_min(TY_DRAWS_PER_COUNTER(plan->rule, ty_size_of(plan->math)), GPU_WORD / ty_size_of(plan->dtype));
  key.steps = plan->fill.count >= LEAST_LARGE_COUNT ? STEPS_OF_LARGE : 1;
  TY_TRY(gpu_fault_sink_of(queue->device, &job.fault));
  return gpu_launch(queue, key, ty_ceil_div(plan->fill.count, (int64_t)GPU_THREADS * key.steps * key.width), &job);
}
