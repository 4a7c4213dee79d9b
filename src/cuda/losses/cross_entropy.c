/* Cross entropy: see cross_entropy.cu. */
#include "cuda/kernel.h"
#include "cuda/losses/cross_entropy_job.h"

enum { CLASSES_PER_LANE = 4, TOTAL_LANES = 1024 };

static ty_status launch_total(const ty_queue *queue, gpu_key key, gpu_cross_entropy_job *job) {
  key.lane_bits = (uint8_t)gpu_bits_for(job->rows > TOTAL_LANES ? TOTAL_LANES : GPU_THREADS);
  return gpu_launch(queue, gpu_key_for(GPU_KERNEL_total_cross_entropy, key), 1, job);
}

ty_status gpu_cross_entropy(const ty_queue *queue, const ty_cross_entropy_plan *plan) {
  bool each = plan->reduction == TY_LOSS_EACH;
  int stage = plan->gradient ? GPU_LOSS_GRADIENT : each ? GPU_LOSSES : GPU_LOSS_TERMS;
  gpu_key key = {GPU_KERNEL_cross_entropy_of_rows,
                 (uint8_t)stage,
                 ty_math_dtype(plan->dtype),
                 2,
                 {plan->dtype, plan->label_dtype}};
  key.lane_bits = (uint8_t)gpu_bits_for(ty_min(ty_ceil_div(plan->classes, CLASSES_PER_LANE), GPU_THREADS));
  gpu_cross_entropy_job job = {plan->logits,
                               plan->labels,
                               plan->weights,
                               plan->gradient,
                               plan->result,
                               .blame = plan->blame,
                               .rows = plan->rows,
                               .classes = plan->classes,
                               .ignored_label = plan->ignored_label,
                               .gradient_step = each,
                               .smoothing = plan->smoothing,
                               .is_mean = plan->reduction == TY_LOSS_MEAN};
  TY_TRY(gpu_fault_sink_of(queue->device, &job.fault));
  if (stage == GPU_LOSS_TERMS) TY_TRY(ty_scratch(plan->rows * ty_size_of(key.math), &job.terms));
  if (stage == GPU_LOSS_GRADIENT && job.is_mean) {
    TY_TRY(ty_scratch(sizeof *job.divisor, &job.divisor));
    TY_TRY(launch_total(queue, key, &job));
  }
  TY_TRY(gpu_launch(queue, key, ty_ceil_div(plan->rows, GPU_THREADS >> key.lane_bits), &job));
  return stage == GPU_LOSS_TERMS ? launch_total(queue, key, &job) : TY_OK;
}
