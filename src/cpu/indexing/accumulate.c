/* Adding by index. Threads share out the target, so that each of its elements gets its terms in their order. Where a
 * narrow float would drift, or be rounded twice, its sums are made in float64. */
#include "base/threads.h"
#include "cpu/cpu.h"
#include "cpu/indexing/positions.h"
#include "cpu/loops.h"

enum { LEAST_SHARED_BYTES = 64, SHORT_SLICE = 8, PLACES_PER_TERM = 8, BATCH_ELEMENTS = 2048 };

/* ---- In the target's own dtype ---- */

/* A task is one of the `parts` of an outer index. */
typedef struct {
  const ty_accumulate_plan *plan;
  int64_t parts;
} accumulate_job;

static ty_span share_of(int64_t size, int64_t part, int64_t parts) {
  int64_t each = ty_ceil_div(size, parts);
  return (ty_span){ty_min(part * each, size), ty_min((part + 1) * each, size)};
}

static void add_parts(void *context, int64_t begin, int64_t end) {
  const accumulate_job *job = context;
  const ty_accumulate_plan *plan = job->plan;
  const ty_loops *loops = plan->fold == TY_FOLD_SUM ? ty_loops_for_wrapping(plan->dtype) : ty_loops_for(plan->dtype);
  ty_target_part part = {{begin, end}, {0, plan->locator.size}, {0, plan->sizes.inner}};
  if (job->parts == 1) {
    loops->accumulate(plan, &part);
    return;
  }
  for (int64_t task = begin; task < end; task++) {
    part.outer = (ty_span){task / job->parts, task / job->parts + 1};
    if (plan->index_per_element)
      part.inner = share_of(plan->sizes.inner, task % job->parts, job->parts);
    else
      part.along = share_of(plan->locator.size, task % job->parts, job->parts);
    loops->accumulate(plan, &part);
  }
}

static void add_directly(const ty_accumulate_plan *plan) {
  ty_around_axis sizes = plan->sizes;
  int64_t slice_bytes = sizes.inner * ty_size_of(plan->dtype), bytes = sizes.along * slice_bytes;
  int64_t useful = ty_min(slice_bytes / LEAST_SHARED_BYTES, bytes / TY_BYTES_PER_THREAD);
  accumulate_job job = {plan, ty_max(ty_min(useful, ty_ceil_div(ty_threads(), sizes.outer)), 1)};
  ty_parallel(sizes.outer * job.parts, TY_BYTES_PER_THREAD * job.parts / bytes, add_parts, &job);
}

/* ---- In a float64 copy of the target, a few outer indices at a time ---- */

typedef struct {
  const ty_accumulate_plan *plan;
  int64_t places, terms; /* of one outer index */
  int64_t workers, batch;
  double *sums;
  float *widened; /* NULL unless the terms are halves */
} widening_job;

typedef struct {
  char *to;
  const char *from;
  ty_dtype to_dtype, from_dtype;
} conversion;

static void convert_range(void *context, int64_t begin, int64_t end) {
  const conversion *c = context;
  ty_convert_loop *loop = c->to_dtype == TY_FLOAT16    ? ty_loops_for(c->from_dtype)->to_float16
                          : c->to_dtype == TY_BFLOAT16 ? ty_loops_for(c->from_dtype)->to_bfloat16
                                                       : ty_loops_for(c->to_dtype)->from[c->from_dtype];
  loop(end - begin, c->to + begin * ty_size_of(c->to_dtype), c->from + begin * ty_size_of(c->from_dtype));
}

static void convert(int64_t count, void *to, ty_dtype to_dtype, const void *from, ty_dtype from_dtype) {
  ty_parallel(count, TY_BYTES_PER_THREAD / sizeof(double), convert_range,
              &(conversion){to, from, to_dtype, from_dtype});
}

static void add_batch(const widening_job *job, int64_t worker, int64_t outer, int64_t count) {
  const ty_accumulate_plan *plan = job->plan;
  char *target = plan->target + outer * job->places * ty_size_of(plan->dtype);
  ty_accumulate_plan wide = *plan;
  wide.dtype = TY_FLOAT64;
  wide.source_dtype = TY_FLOAT32;
  wide.sizes.outer = count;
  wide.target = (char *)(job->sums + worker * job->batch * job->places);
  wide.source += outer * job->terms * ty_size_of(plan->source_dtype);
  wide.indices += plan->index_per_element ? outer * job->terms : 0;
  if (job->widened) {
    float *widened = job->widened + worker * job->batch * job->terms;
    convert(count * job->terms, widened, TY_FLOAT32, wide.source, plan->source_dtype);
    wide.source = (const char *)widened;
  }
  convert(count * job->places, wide.target, TY_FLOAT64, target, plan->dtype);
  add_directly(&wide);
  convert(count * job->places, target, plan->dtype, wide.target, TY_FLOAT64);
}

static void add_batches(void *context, int64_t begin, int64_t end) {
  const widening_job *job = context;
  for (int64_t worker = begin; worker < end; worker++) {
    ty_span share = share_of(job->plan->sizes.outer, worker, job->workers);
    for (int64_t outer = share.begin; outer < share.end; outer += job->batch)
      add_batch(job, worker, outer, ty_min(job->batch, share.end - outer));
  }
}

/* With one worker, its steps have the threads to share. */
static ty_status add_widened(const ty_accumulate_plan *plan) {
  ty_around_axis sizes = plan->sizes;
  widening_job job = {plan, plan->locator.size * sizes.inner, sizes.along * sizes.inner};
  int64_t useful = sizes.outer * job.terms / (TY_BYTES_PER_THREAD / (int64_t)sizeof(double));
  job.workers = ty_max(ty_min(ty_min(ty_threads(), sizes.outer), useful), 1);
  job.batch = ty_min(ty_ceil_div(BATCH_ELEMENTS, ty_max(job.places, job.terms)), sizes.outer);
  TY_TRY(ty_scratch(job.workers * job.batch * job.places * (int64_t)sizeof *job.sums, &job.sums));
  if (ty_is_half(plan->source_dtype))
    TY_TRY(ty_scratch(job.workers * job.batch * job.terms * (int64_t)sizeof *job.widened, &job.widened));
  ty_parallel(job.workers, 1, add_batches, &job);
  return TY_OK;
}

/* ---- Sorted by their places, so that the terms of each can be added at once ---- */

static void add_groups(void *context, int64_t begin, int64_t end) {
  const ty_sorted_terms *sorted = context;
  int64_t count = sorted->sizes.along;
  for (int64_t outer = begin / count; outer * count < end; outer++) {
    ty_span terms = {ty_max(begin - outer * count, 0), ty_min(end - outer * count, count)};
    ty_loops_for(TY_FLOAT64)->add_groups(sorted, outer, terms);
  }
}

/* `sizes` are those of the index. */
static void list_places(const ty_accumulate_plan *plan, ty_around_axis sizes, int64_t *places) {
  const int64_t *index = plan->indices;
  for (int64_t outer = 0; outer < sizes.outer; outer++)
    for (int64_t along = 0; along < sizes.along; along++)
      for (int64_t inner = 0; inner < sizes.inner; inner++) {
        int64_t place = ty_place_of(plan->locator.fault, plan->locator.size, *index++);
        *places++ = place < 0 ? -1 : (outer * plan->locator.size + place) * sizes.inner + inner;
      }
}

static ty_status add_sorted(const ty_accumulate_plan *plan) {
  ty_around_axis sizes = plan->sizes;
  int64_t *unsorted, *places, *order;
  if (plan->index_per_element) sizes = (ty_around_axis){1, sizes.outer * sizes.along * sizes.inner, 1};
  TY_TRY(ty_scratch(3 * sizes.along * (int64_t)sizeof *unsorted, &unsorted));
  places = unsorted + sizes.along, order = places + sizes.along;
  list_places(plan, plan->index_per_element ? plan->sizes : (ty_around_axis){1, sizes.along, 1}, unsorted);
  TY_TRY(ty_cpu_sort(
      NULL, &(ty_sort_plan){TY_INT64, false, 1, sizes.along, sizes.along, (char *)unsorted, (char *)places, order}));
  ty_parallel(sizes.outer * sizes.along, TY_BYTES_PER_THREAD / (sizes.inner * (int64_t)sizeof(float)), add_groups,
              &(ty_sorted_terms){plan, sizes, places, order});
  return TY_OK;
}

ty_status ty_cpu_accumulate(const ty_queue *queue, const ty_accumulate_plan *plan) {
  (void)queue;
  ty_around_axis sizes = plan->sizes;
  TY_TRY(ty_check_index(&plan->locator, plan->indices));
  bool may_drift = plan->fold == TY_FOLD_SUM && plan->dtype == TY_FLOAT32 && sizes.along > TY_FEW_TERMS;
  if (!ty_is_half(plan->dtype) && !may_drift) return add_directly(plan), TY_OK;
  bool is_dense = plan->locator.size / PLACES_PER_TERM <= sizes.along;
  return is_dense && (plan->index_per_element || sizes.inner < SHORT_SLICE) ? add_widened(plan) : add_sorted(plan);
}
