/* Pooling: see pool.cu. */
#include "cuda/convolution/pool_job.h"
#include "cuda/kernel.h"

/* A kernel is compiled for the side of a small square window, so that all its loads are in flight together. */
enum { LARGEST_UNROLLED = 3 };

static bool tiles_its_axis(const ty_slide *slide) {
  return slide->stride == slide->size && slide->dilation == 1 && slide->padding == 0 &&
         slide->output * slide->size >= slide->input;
}

static int64_t windows_in(const ty_pool_plan *plan) { return plan->planes * plan->down.output * plan->across.output; }

static int width_for(const ty_pool_plan *plan) {
  int size = ty_size_of(plan->dtype);
  uint64_t starts = ((uintptr_t)plan->source | (uintptr_t)plan->guide | (uintptr_t)plan->result) / size;
  return plan->has_channels_last ? gpu_alignment(starts | (uint64_t)plan->channels, GPU_WORD / size) : 1;
}

static ty_status launch_pooling(const ty_queue *queue, const ty_pool_plan *plan, gpu_kernel_id kernel, int operation,
                                int *maxima) {
  bool by_window = kernel == GPU_KERNEL_pool_windows;
  int64_t elements = plan->planes * plan->down.input * plan->across.input;
  int width = width_for(plan);
  gpu_pooling job = {plan->source,
                     plan->guide,
                     plan->result,
                     maxima,
                     (by_window ? windows_in(plan) : elements) / width,
                     gpu_divisor_of(plan->has_channels_last ? plan->channels / width : 1),
                     gpu_divisor_of(by_window ? plan->down.output : plan->down.input),
                     gpu_divisor_of(by_window ? plan->across.output : plan->across.input),
                     gpu_divisor_of(plan->down.stride),
                     gpu_divisor_of(plan->across.stride),
                     plan->down,
                     plan->across,
                     plan->counts_padding};
  gpu_key key = gpu_key_of(kernel, operation, plan->dtype);
  key.width = (uint8_t)width;
  key.columns = plan->has_channels_last;
  if (by_window && plan->down.size == plan->across.size && plan->down.size <= LARGEST_UNROLLED)
    key.tile = (uint8_t)plan->down.size;
  key.wide = ty_max(elements, windows_in(plan)) > INT32_MAX - GPU_THREADS;
  return gpu_launch(queue, key, ty_ceil_div(job.count, GPU_THREADS), &job);
}

ty_status gpu_pool(const ty_queue *queue, const ty_pool_plan *plan) {
  int operation = plan->guide ? GPU_FOLLOW_MAXIMUM : GPU_TAKE_MEAN, *maxima = NULL;
  if (!plan->spreads && plan->source == plan->guide) operation = GPU_TAKE_MAXIMUM;
  if (!plan->spreads) return launch_pooling(queue, plan, GPU_KERNEL_pool_windows, operation, NULL);
  if (plan->guide && tiles_its_axis(&plan->down) && tiles_its_axis(&plan->across))
    return launch_pooling(queue, plan, GPU_KERNEL_pool_windows, GPU_SPREAD_MAXIMUM, NULL);
  if (plan->guide) {
    TY_TRY(ty_scratch(windows_in(plan) * (int64_t)sizeof *maxima, &maxima));
    TY_TRY(launch_pooling(queue, plan, GPU_KERNEL_pool_windows, GPU_NOTE_MAXIMUM, maxima));
  }
  return launch_pooling(queue, plan, GPU_KERNEL_spread_windows, operation, maxima);
}
