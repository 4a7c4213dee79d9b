/* Launching pooling, batch normalization and cross entropy. */
#include "cuda/kernel.h"

static gpu_key key_of(gpu_kernel_id kernel, int operation, ty_dtype dtype) {
  return (gpu_key){(uint8_t)kernel, (uint8_t)operation, ty_math_dtype(dtype), 1, {dtype}};
}

/* ---- Pooling ---- */

static bool tiles_its_axis(const ty_slide *slide) {
  return slide->stride == slide->size && slide->dilation == 1 && slide->padding == 0 &&
         slide->output * slide->size >= slide->input;
}

static int64_t windows_in(const ty_pool_plan *plan) { return plan->planes * plan->down.output * plan->across.output; }

static ty_status launch_pooling(const ty_queue *queue, const ty_pool_plan *plan, gpu_kernel_id kernel, int operation,
                                int *maxima) {
  bool by_window = kernel == GPU_KERNEL_pool_windows;
  int64_t elements = plan->planes * plan->down.input * plan->across.input;
  gpu_pooling job = {plan->source,
                     plan->guide,
                     plan->result,
                     maxima,
                     by_window ? windows_in(plan) : elements,
                     gpu_divisor_of(by_window ? plan->down.output : plan->down.input),
                     gpu_divisor_of(by_window ? plan->across.output : plan->across.input),
                     gpu_divisor_of(plan->down.stride),
                     gpu_divisor_of(plan->across.stride),
                     plan->down,
                     plan->across,
                     plan->counts_padding};
  gpu_key key = key_of(kernel, operation, plan->dtype);
  key.wide = ty_max(elements, windows_in(plan)) > INT32_MAX - GPU_THREADS;
  return gpu_launch(queue, key, ty_ceil_div(job.count, GPU_THREADS), &job);
}

ty_status gpu_pool(const ty_queue *queue, const ty_pool_plan *plan) {
  int operation = plan->guide ? GPU_TAKE_MAXIMUM : GPU_TAKE_MEAN, *maxima = NULL;
  if (!plan->spreads) return launch_pooling(queue, plan, GPU_KERNEL_pool_windows, operation, NULL);
  if (plan->guide && tiles_its_axis(&plan->down) && tiles_its_axis(&plan->across))
    return launch_pooling(queue, plan, GPU_KERNEL_pool_windows, GPU_SPREAD_MAXIMUM, NULL);
  if (plan->guide) {
    TY_TRY(ty_scratch(windows_in(plan) * (int64_t)sizeof *maxima, &maxima));
    TY_TRY(launch_pooling(queue, plan, GPU_KERNEL_pool_windows, GPU_NOTE_MAXIMUM, maxima));
  }
  return launch_pooling(queue, plan, GPU_KERNEL_spread_windows, operation, maxima);
}

/* ---- Batch normalization ---- */

enum { ENOUGH_BLOCKS = 1024, SHORTEST_RUN = 2 * GPU_THREADS, CHANNEL_WIDTH = 4, SUMS_BYTES = 4 * sizeof(double) };

ty_status gpu_batch_norm(const ty_queue *queue, const ty_batch_norm_plan *plan) {
  const ty_channels *all = &plan->job;
  int size = ty_size_of(plan->dtype);
  uint64_t starts =
      ((uintptr_t)all->x | (uintptr_t)all->gradient | (uintptr_t)all->result) / size | (uint64_t)all->area;
  gpu_key key = key_of(GPU_KERNEL_sum_channels, all->gradient != NULL, plan->dtype);
  key.width = (uint8_t)gpu_alignment(starts, (int)ty_min(CHANNEL_WIDTH, GPU_WORD / size));
  key.lane_bits = (uint8_t)gpu_bits_for(GPU_THREADS);

  int64_t packs = all->area / key.width, wanted_runs = ty_min(ty_ceil_div(ENOUGH_BLOCKS, all->channels), GPU_THREADS);
  int64_t run_length = ty_ceil_div(all->images * packs, wanted_runs * SHORTEST_RUN) * SHORTEST_RUN;
  int64_t runs = ty_ceil_div(all->images * packs, run_length), blocks = all->channels * runs;
  gpu_channels job = {*all, NULL, run_length, gpu_divisor_of(runs), gpu_divisor_of(packs)};
  if (all->is_training) {
    TY_TRY(ty_scratch(blocks * SUMS_BYTES, &job.sums));
    TY_TRY(gpu_launch(queue, key, blocks, &job));
  }
  return gpu_launch(queue, gpu_key_for(GPU_KERNEL_map_channels, key), blocks, &job);
}

/* ---- Cross entropy ---- */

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
