/* Cross entropy: see cross_entropy.cu. */
#include "cuda/kernel.h"
#include "cuda/losses/cross_entropy_job.h"

/* A thread loads MOST_STEPS packs at a time. A short row has too few whole packs to pay for finding them. */
enum { MOST_STEPS = 4, FEWEST_PACKS = 16, MOST_LANES = 512, TOTAL_LANES = 1024 };

static ty_status launch_total(const ty_queue *queue, gpu_key key, int given, gpu_cross_entropy_job *job) {
  key.operation = (uint16_t)given;
  key.width = key.steps = 1;
  key.lane_bits = (uint8_t)gpu_bits_for(job->rows > TOTAL_LANES ? TOTAL_LANES : GPU_THREADS);
  return gpu_launch(queue, gpu_key_for(GPU_KERNEL_total_cross_entropy, key), 1, job);
}

static gpu_key key_for(const ty_cross_entropy_plan *plan) {
  int given = (plan->losses ? GPU_LOSSES : 0) | (plan->of_logits ? GPU_LOSS_GRADIENT : 0);
  int width = GPU_WORD / ty_size_of(plan->dtype);
  gpu_key key = {GPU_KERNEL_cross_entropy_of_rows,
                 (uint16_t)given,
                 ty_math_dtype(plan->dtype),
                 3,
                 {plan->dtype, plan->label_dtype, plan->loss_dtype}};
  bool lie_alike = !plan->of_logits || (((uintptr_t)plan->of_logits - (uintptr_t)plan->logits) % GPU_WORD == 0 &&
                                        (plan->of_logits_step - plan->logits_step) % width == 0);
  key.width = (uint8_t)(lie_alike && plan->classes >= FEWEST_PACKS * width ? width : 1);
  key.steps = MOST_STEPS;
  key.lane_bits = (uint8_t)gpu_bits_for(ty_min(ty_ceil_div(plan->classes, key.width * MOST_STEPS), MOST_LANES));
  return key;
}

ty_status gpu_cross_entropy(const ty_queue *queue, const ty_cross_entropy_plan *plan) {
  bool each = plan->reduction == TY_LOSS_EACH;
  gpu_key key = key_for(plan);
  gpu_cross_entropy_job job = {plan->logits,
                               plan->labels,
                               plan->weights,
                               plan->gradient,
                               plan->losses,
                               plan->of_logits,
                               .blame = plan->blame,
                               .rows = plan->rows,
                               .classes = plan->classes,
                               .ignored_label = plan->ignored_label,
                               .logits_step = plan->logits_step,
                               .of_logits_step = plan->of_logits_step,
                               .gradient_step = each,
                               .smoothing = plan->smoothing,
                               .is_mean = plan->reduction == TY_LOSS_MEAN};
  TY_TRY(gpu_fault_sink_of(queue->device, &job.fault));
  if (plan->losses && !each) TY_TRY(ty_scratch(plan->rows * ty_size_of(key.math), &job.terms));
  if (plan->of_logits && job.is_mean) {
    TY_TRY(ty_scratch(sizeof *job.divisor, &job.divisor));
    TY_TRY(launch_total(queue, key, GPU_LOSS_GRADIENT, &job));
  }
  TY_TRY(gpu_launch(queue, key, ty_ceil_div(plan->rows, gpu_block_size(&key) >> key.lane_bits), &job));
  return plan->losses && !each ? launch_total(queue, key, GPU_LOSSES, &job) : TY_OK;
}
