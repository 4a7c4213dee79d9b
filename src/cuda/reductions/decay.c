/* Decaying sums. Columns are cut into runs, whose ends are decaying sums in their turn: see decay.cu. */
#include "cuda/kernel.h"
#include "cuda/reductions/decay_job.h"

enum { RUN_LENGTH = 16 };

ty_status gpu_decay(const ty_queue *queue, const ty_decay_plan *plan) {
  ty_around_axis sizes = plan->sizes, of_ends = {sizes.outer, ty_ceil_div(sizes.along, RUN_LENGTH), sizes.inner};
  gpu_decay_job job = {*plan, .units = of_ends.outer * of_ends.along * of_ends.inner, gpu_divisor_of(sizes.inner),
                       gpu_divisor_of(of_ends.along)};
  int64_t blocks = ty_ceil_div(job.units, GPU_THREADS);
  gpu_key key = gpu_key_of(GPU_KERNEL_decay_runs, 0, plan->dtype);
  key.steps = RUN_LENGTH;
  if (of_ends.along > 1) {
    TY_TRY(ty_scratch(2 * job.units * (int64_t)sizeof *job.end_sums, &job.end_sums));
    job.end_levels = job.end_sums + job.units;
    job.plan.sums = NULL;
    TY_TRY(gpu_launch(queue, key, blocks, &job));
    char *ends = (char *)job.end_sums;
    TY_TRY(gpu_decay(queue, &(ty_decay_plan){TY_FLOAT64, false, of_ends, ends, (char *)job.end_levels, ends}));
    job.plan.sums = plan->sums;
  }
  return gpu_launch(queue, key, blocks, &job);
}
