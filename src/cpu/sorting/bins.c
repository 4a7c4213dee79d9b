/* Histograms and interpolation. Both convert a batch of elements to double, and then find the bin of each. */
#include "base/threads.h"
#include "cpu/cpu.h"
#include "cpu/loops.h"

#include <math.h>
#include <string.h>

#include "plans/sorting/bin_formulas.h"

enum { BATCH = 512, ELEMENTS_PER_THREAD = 16 << 10 };

static int64_t read_batch(ty_dtype dtype, const char *data, ty_span rest, double *batch) {
  int64_t count = ty_min(BATCH, rest.end - rest.begin);
  ty_conversion(dtype, TY_FLOAT64)(count, batch, data + rest.begin * ty_size_of(dtype));
  return count;
}

/* ---- Histograms ---- */

/* Without `counts` it writes the labels. */
static void put_in_bins(const ty_histogram_plan *plan, ty_span span, int64_t *counts) {
  const ty_bins bins = bins_between(plan->edges, plan->bins);
  double batch[BATCH];
  for (int64_t bin = 0; span.begin < span.end; span.begin += BATCH) {
    for (int64_t i = 0, count = read_batch(plan->dtype, plan->data, span, batch); i < count; i++) {
      bool is_inside = is_in_a_bin(bins, batch[i]);
      if (is_inside) bin = bin_of(bins, batch[i], bin);
      if (counts)
        counts[bin] += is_inside;
      else
        plan->labels[span.begin + i] = (is_inside ? bin : bins.count) + 1;
    }
  }
}

static void label_range(void *context, int64_t begin, int64_t end) {
  put_in_bins(context, (ty_span){begin, end}, NULL);
}

typedef struct {
  const ty_histogram_plan *plan;
  int64_t share, pitch;
  int64_t *counts; /* a row for each worker */
} counting_job;

static void count_shares(void *context, int64_t begin, int64_t end) {
  const counting_job *job = context;
  int64_t *counts = memset(job->counts + begin * job->pitch, 0, (size_t)((end - begin) * job->pitch) * sizeof *counts);
  put_in_bins(job->plan, (ty_span){begin * job->share, ty_min(end * job->share, job->plan->count)}, counts);
}

/* The rows are a few cache lines apart, as the workers would otherwise contend for one. */
static ty_status count_in_parts(const ty_histogram_plan *plan, int64_t workers) {
  enum { GAP = 16 };
  counting_job job = {plan, ty_ceil_div(plan->count, workers), plan->bins + GAP};
  TY_TRY(ty_scratch(workers * job.pitch * (int64_t)sizeof *job.counts, &job.counts));
  ty_parallel(workers, 1, count_shares, &job);
  for (int64_t worker = 0; worker < workers; worker++)
    for (int64_t bin = 0; bin < plan->bins; bin++) plan->counts[bin] += job.counts[worker * job.pitch + bin];
  return TY_OK;
}

ty_status ty_cpu_histogram(const ty_queue *queue, const ty_histogram_plan *plan) {
  (void)queue;
  int64_t workers = ty_min(ty_threads(), plan->count / ty_max(ELEMENTS_PER_THREAD, plan->bins));
  if (plan->labels) return ty_parallel(plan->count, ELEMENTS_PER_THREAD, label_range, (void *)plan), TY_OK;
  if (workers > 1) return count_in_parts(plan, workers);
  put_in_bins(plan, (ty_span){0, plan->count}, plan->counts);
  return TY_OK;
}

/* ---- Interpolation ---- */

static void interpolate_range(void *context, int64_t begin, int64_t end) {
  const ty_interp_plan plan = *(const ty_interp_plan *)context;
  const ty_bins bins = bins_between(plan.xp, plan.points - 1);
  double batch[BATCH];
  for (int64_t bin = 0; begin < end; begin += BATCH) {
    int64_t count = read_batch(plan.dtype, plan.data, (ty_span){begin, end}, batch);
    for (int64_t i = 0; i < count; i++) batch[i] = interpolated_at(&plan, bins, batch[i], &bin);
    ty_conversion(TY_FLOAT64, plan.result_dtype)(count, plan.result + begin * ty_size_of(plan.result_dtype), batch);
  }
}

ty_status ty_cpu_interp(const ty_queue *queue, const ty_interp_plan *plan) {
  (void)queue;
  ty_parallel(plan->count, ELEMENTS_PER_THREAD, interpolate_range, (void *)plan);
  return TY_OK;
}
