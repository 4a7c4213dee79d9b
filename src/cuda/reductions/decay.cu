/* Decaying sums. A thread takes one run of a column. It reads all of that first, so the sums may replace the terms. */
#include "cuda/reductions/decay_job.h"
#include "plans/reductions/decay_formulas.h"

KERNEL(decay_runs, gpu_decay_job, job) {
  const ty_decay_plan &plan = job.plan;
  ty_uint64 unit = (ty_uint64)blockIdx.x * GPU_THREADS + threadIdx.x, outer = unit;
  if (unit >= job.units) return;
  ty_int64 along = plan.sizes.along, inner = plan.sizes.inner;
  ty_int64 column = peel(outer, job.inner), start = peel(outer, job.runs) * STEPS;
  ty_int64 first = (outer * along + (plan.backwards ? along - 1 - start : start)) * inner + column;
  ty_int64 step = plan.backwards ? -inner : inner;
  int length = (int)min(along - start, (ty_int64)STEPS);

  T terms[STEPS], levels[STEPS];
  UNROLLED for (int i = 0; i < STEPS; i++) {
    if (i >= length) break;
    terms[i] = ((const T *)plan.terms)[first + i * step];
    levels[i] = ((const T *)plan.levels)[first + i * step];
  }
  ty_decaying own = {};
  if (plan.sums && start > 0) own = {job.end_sums[unit - inner], job.end_levels[unit - inner]};
  UNROLLED for (int i = 0; i < STEPS; i++) {
    if (i >= length) break;
    own = with_term(own, terms[i], levels[i]);
    if (plan.sums) ((T *)plan.sums)[first + i * step] = (T)own.sum;
  }
  if (!plan.sums) job.end_sums[unit] = own.sum, job.end_levels[unit] = own.level;
}
