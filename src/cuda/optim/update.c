/* Optimisers' steps and clipping. */
#include "cuda/kernel.h"
#include "cuda/optim/update_job.h"

_Static_assert(sizeof(ty_update_list) <= 4096, "the list must fit a kernel's parameters");

ty_status gpu_update(const ty_queue *queue, const ty_update_plan *plan) {
  gpu_key key = {GPU_KERNEL_update_arrays,
                 (uint8_t)plan->rule,
                 ty_math_dtype(plan->dtype),
                 2,
                 {plan->dtype, ty_gradient_dtype(plan)}};
  key.lane_bits = (uint8_t)gpu_bits_for(GPU_THREADS);
  if (!plan->list.steps) return gpu_launch(queue, key, plan->list.chunks, (void *)&plan->list);
  const ty_int64 *alarm;
  TY_TRY(gpu_fault_alarm(queue->device, &alarm));
  if (plan->rule == TY_UPDATE_COUNT) {
    key.kernel = GPU_KERNEL_count_step;
    const double *squares = plan->list.loss_scale ? plan->list.squares : NULL;
    return gpu_launch(queue, key, 1, &(gpu_step_count){plan->list.steps, alarm, squares});
  }
  ty_update_list list = plan->list;
  list.alarm = alarm;
  return gpu_launch(queue, key, list.chunks, &list);
}
