/* Histograms and interpolation. Both convert a batch of elements to double, and then find the bin of each. */
#include "base/threads.h"
#include "cpu/cpu.h"
#include "cpu/loops.h"

#include <math.h>
#include <string.h>

#include "plans/sorting/bin_formulas.h"

enum { BATCH = 512, ELEMENTS_PER_THREAD = 16 << 10 };

typedef struct {
  int64_t count, bins[BATCH];
  double values[BATCH];
} batch;

/* They take each step together, so that their loads wait at the same time. They search only between their own extremes,
 * which are close if the elements are in order. */
static void search_missed(ty_bins bins, batch *b, int count, const int *missed) {
  double least = INFINITY, greatest = -INFINITY;
  for (int i = 0; i < count; i++) {
    double x = b->values[missed[i]];
    least = x < least ? x : least, greatest = x > greatest ? x : greatest;
  }
  int64_t first = bin_of(bins, least);
  for (int i = 0; i < count; i++) b->bins[missed[i]] = first;
  for (int64_t open = bin_of(bins, greatest) - first + 1; open > 1; open -= open / 2)
    for (int i = 0; i < count; i++)
      b->bins[missed[i]] = advanced(bins, b->bins[missed[i]], open / 2, b->values[missed[i]]);
}

/* Takes the first elements of the span, and gives each what bin_of would. */
static void read_batch(ty_bins bins, ty_dtype dtype, const char *data, ty_span span, batch *b) {
  int missed[BATCH] = {0}, misses = 0;
  b->count = ty_min(BATCH, span.end - span.begin);
  ty_conversion(dtype, TY_FLOAT64)(b->count, b->values, data + span.begin * ty_size_of(dtype));
  for (int i = 0, count = bins.count > 0 ? (int)b->count : 0; i < count; i++) {
    double x = b->values[i];
    int64_t guess = b->bins[i] = guess_bin(bins, x);
    missed[misses] = i;
    misses += is_in_a_bin(bins, x) & !is_in_bin(bins, guess, x);
  }
  if (misses > 0) search_missed(bins, b, misses, missed);
}

/* ---- Histograms ---- */

/* Without `counts` it writes the labels. */
static void put_in_bins(const ty_histogram_plan *plan, ty_span span, int64_t *counts) {
  const ty_bins bins = bins_between(plan->edges, plan->bins);
  for (batch b; span.begin < span.end; span.begin += BATCH) {
    read_batch(bins, plan->dtype, plan->data, span, &b);
    for (int64_t i = 0; i < b.count; i++) {
      bool is_inside = is_in_a_bin(bins, b.values[i]);
      if (counts)
        counts[b.bins[i]] += is_inside;
      else if (plan->labels)
        plan->labels[span.begin + i] = (is_inside ? b.bins[i] : bins.count) + 1;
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

/* Ascending elements need no search, as they meet the lines one after the other. Gives whether it could take all of the
 * batch in that way. */
static bool follow_lines(const ty_interp_plan *plan, ty_bins bins, ty_span span, batch *b) {
  int64_t count = b->count = ty_min(BATCH, span.end - span.begin), done = 0;
  double *x = b->values;
  ty_conversion(plan->dtype, TY_FLOAT64)(count, x, plan->data + span.begin * ty_size_of(plan->dtype));
  int64_t first = bins.count > 0 ? bin_of(bins, x[0]) : 0, last = ty_min(first + 4 * count, bins.count);
  for (int64_t bin = first; bin < last && done < count && x[done] >= plan->xp[bin]; bin++) {
    double start = plan->xp[bin], end = plan->xp[bin + 1], width = end - start;
    double base = plan->fp[bin], rise = plan->fp[bin + 1] - base;
    if (!(width < INFINITY && fabs(rise) < INFINITY)) return false;
    for (; done < count && x[done] >= start && x[done] < end; done++)
      x[done] = x[done] == start ? base : base + (x[done] - start) / width * rise;
  }
  return done == count;
}

static void interpolate_range(void *context, int64_t begin, int64_t end) {
  const ty_interp_plan plan = *(const ty_interp_plan *)context;
  const ty_bins bins = bins_between(plan.xp, plan.points - 1);
  for (batch b = {0}; begin < end; begin += BATCH) {
    if (!follow_lines(&plan, bins, (ty_span){begin, end}, &b)) {
      read_batch(bins, plan.dtype, plan.data, (ty_span){begin, end}, &b);
      for (int64_t i = 0; i < b.count; i++) b.values[i] = interpolated_at(&plan, bins, b.values[i], b.bins[i]);
    }
    char *result = plan.result + begin * ty_size_of(plan.result_dtype);
    ty_conversion(TY_FLOAT64, plan.result_dtype)(b.count, result, b.values);
  }
}

ty_status ty_cpu_interp(const ty_queue *queue, const ty_interp_plan *plan) {
  (void)queue;
  ty_parallel(plan->count, ELEMENTS_PER_THREAD, interpolate_range, (void *)plan);
  return TY_OK;
}
