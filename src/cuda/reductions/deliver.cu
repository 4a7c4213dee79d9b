/* What becomes of finished folds. */
#include "cuda/reductions/fold.cu"
#include "cuda/reductions/reduce_job.h"

typedef fused<gpu_reduction> job_type;

FORMULA T value_of(const job_type &job, partial total) {
  T value = total.value;
#if T_IS_FLOAT
  if (SPREAD && !SPLIT) value = larger(value - total.second * (total.second / job.spread_count), 0);
  if (job.divisor != 0) value = (T)(value / job.divisor);
  if (LENGTH || job.takes_root) value = sqrt(value);
  if (LENGTH) value /= total.second;
#endif
  return value;
}

/* For N neighbours along the inner axis from number `first` on, whose run began at `start`. */
template <int N> FORMULA void deliver(const job_type &job, ty_int64 first, ty_int64 start, const partial (&totals)[N]) {
#if AFTER
  /* Every load comes before the first store, which the compiler could not move it past. */
  after::inputs<1> given[N];
  UNROLLED for (int i = 0; i < N; i++) after::load(given[i], job.after, first + i * job.inner_step);
  UNROLLED for (int i = 0; i < N; i++) {
    after::finish(given[i], job.after, first + i * job.inner_step, value_of(job, totals[i]));
  }
#else
  UNROLLED for (int i = 0; i < N; i++) {
    ty_int64 output = first + i * job.inner_step;
    position_type position = totals[i].position;
    if (job.values) ((RESULT::stored *)job.values)[output] = written(RESULT(), value_of(job, totals[i]));
    if (SPREAD && SPLIT)
      ((T *)job.values)[gridDim.x / job.blocks_per_run.value * job.outputs + output] = totals[i].second;
    if (GIVEN_POSITIONS)
      job.positions[output] = position;
    else if (POSITIONS)
      job.positions[output] = start + (position == NO_POSITION ? 0 : position) + 1;
  }
#endif
}
