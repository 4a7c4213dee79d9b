/* Softmax along columns: see column_loops.h. */
#include "base/threads.h"
#include "cpu/cpu.h"
#include "cpu/loops.h"

/* Strips start at multiples of this, so that their number does not decide which columns share a vector. */
enum { NARROWEST_STRIP = 64, FEWEST_COLUMNS = 16, SHORT = 1024 };

typedef struct {
  const ty_softmax_columns_plan *plan;
  int64_t width, across;
} column_job;

static void take_strips(void *context, int64_t begin, int64_t end) {
  const column_job *job = context;
  ty_around_axis sizes = job->plan->sizes;
  for (int64_t strip = begin; strip < end; strip++) {
    int64_t column = strip % job->across * job->width, first = strip / job->across * sizes.along * sizes.inner + column;
    ty_loops_for(ty_math_dtype(job->plan->dtype))
        ->softmax_columns(job->plan, first, ty_min(job->width, sizes.inner - column));
  }
}

ty_status ty_cpu_softmax_columns(const ty_queue *queue, const ty_softmax_columns_plan *plan) {
  (void)queue;
  ty_around_axis sizes = plan->sizes;
  int64_t shares = ty_ceil_div(ty_threads(), sizes.outer);
  column_job job = {
      plan, ty_min(ty_ceil_div(sizes.inner, shares * NARROWEST_STRIP) * NARROWEST_STRIP, TY_MOST_SOFTMAX_COLUMNS)};
  job.across = ty_ceil_div(sizes.inner, job.width);
  int64_t strip_bytes = sizes.along * ty_min(job.width, sizes.inner) * ty_size_of(ty_math_dtype(plan->dtype));
  ty_parallel(sizes.outer * job.across, TY_BYTES_PER_THREAD / 4 / strip_bytes, take_strips, &job);
  return TY_OK;
}

/* A few long columns are better transposed, as threads can then share them. */
bool ty_cpu_supports_softmax_columns(const ty_softmax_columns_plan *plan) {
  return plan->sizes.inner >= (plan->sizes.along > SHORT ? 2 * NARROWEST_STRIP : FEWEST_COLUMNS);
}
