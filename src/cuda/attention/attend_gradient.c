/* Chooses the kernels for attention's gradient. */
#include "cuda/attention/attention.h"

bool gpu_supports_attend_gradient(int device, const ty_attend_gradient_plan *plan) {
  const ty_attend_plan *forward = &plan->forward;
  return gpu_tiles_suit(device, forward) &&
         ty_attention_batches(forward) * ty_max(ty_max(forward->queries, forward->keys), GPU_GROUP_ROWS) <=
             GPU_LONGEST_ATTENTION;
}

ty_status gpu_attend_gradient(const ty_queue *queue, const ty_attend_gradient_plan *plan) {
  gpu_attention_gradient job = {.gradient = plan->gradient, plan->of_q, plan->of_k, plan->of_v};
  TY_TRY(gpu_attention_job(queue->device, &plan->forward, &job.forward));
  if (gpu_hopper_suits(queue->device, &plan->forward, plan)) return gpu_attend_back_on_hopper(queue, plan, &job);
  return gpu_attend_back_in_tiles(queue, plan, &job);
}
