/* Pooling: see pool.cu. */
#include "cuda/convolution/pool_job.h"
#include "cuda/kernel.h"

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
  gpu_key key = gpu_key_of(kernel, operation, plan->dtype);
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
