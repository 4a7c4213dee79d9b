/* Adding by index. Threads share out the target, so that each of its elements gets its terms in their order. */
#include "base/threads.h"
#include "cpu/cpu.h"
#include "cpu/loops.h"

enum { LEAST_SHARED_BYTES = 128 };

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
  const ty_loops *loops = ty_loops_for_wrapping(plan->dtype);
  ty_target_part part = {{begin, end}, {0, plan->target_along}, {0, plan->sizes.inner}};
  if (job->parts == 1) {
    loops->accumulate(plan, &part);
    return;
  }
  for (int64_t task = begin; task < end; task++) {
    part.outer = (ty_span){task / job->parts, task / job->parts + 1};
    if (plan->index_per_element)
      part.inner = share_of(plan->sizes.inner, task % job->parts, job->parts);
    else
      part.along = share_of(plan->target_along, task % job->parts, job->parts);
    loops->accumulate(plan, &part);
  }
}

/* ---- Many float32 terms are sorted by their places, so that those of each can be added in float64 ---- */

/* Where each element has its own index, every element is a slice. */
typedef struct {
  const ty_accumulate_plan *plan;
  ty_around_axis sizes;
  const int64_t *places, *order; /* `order` counts from 1 */
} sorted_terms;

static void add_group(const sorted_terms *sorted, int64_t outer, ty_span group) {
  enum { STRIP = 256 };
  int64_t inner = sorted->sizes.inner;
  float *target =
      (float *)sorted->plan->target + (outer * sorted->plan->target_along + sorted->places[group.begin]) * inner;
  const float *source = (const float *)sorted->plan->source + outer * sorted->sizes.along * inner;
  for (int64_t first = 0; first < inner; first += STRIP) {
    double sums[STRIP];
    int64_t width = ty_min(STRIP, inner - first);
    for (int64_t i = 0; i < width; i++) sums[i] = target[first + i];
    for (int64_t j = group.begin; j < group.end; j++) {
      const float *terms = source + (sorted->order[j] - 1) * inner + first;
      for (int64_t i = 0; i < width; i++) sums[i] += terms[i];
    }
    for (int64_t i = 0; i < width; i++) target[first + i] = (float)sums[i];
  }
}

/* A group belongs to the thread that has its first term. */
static void add_groups(void *context, int64_t begin, int64_t end) {
  const sorted_terms *sorted = context;
  const int64_t *places = sorted->places, count = sorted->sizes.along;
  for (int64_t task = begin; task < end; task++) {
    ty_span group = {task % count, task % count + 1};
    if (places[group.begin] < 0 || (group.begin > 0 && places[group.begin - 1] == places[group.begin])) continue;
    while (group.end < count && places[group.end] == places[group.begin]) group.end++;
    add_group(sorted, task / count, group);
  }
}

static ty_status list_elements(const ty_accumulate_plan *plan, int64_t count, int64_t **places) {
  ty_around_axis sizes = plan->sizes;
  TY_TRY(ty_scratch(count * (int64_t)sizeof **places, places));
  for (int64_t i = 0; i < count; i++) {
    int64_t slice = i / (sizes.along * sizes.inner) * plan->target_along + plan->indices[i];
    (*places)[i] = plan->indices[i] < 0 ? -1 : slice * sizes.inner + i % sizes.inner;
  }
  return TY_OK;
}

static ty_status add_sorted(const ty_accumulate_plan *plan) {
  ty_around_axis sizes = plan->sizes;
  int64_t *unsorted = (int64_t *)plan->indices, *places, *order;
  if (plan->index_per_element) sizes = (ty_around_axis){1, sizes.outer * sizes.along * sizes.inner, 1};
  if (plan->index_per_element) TY_TRY(list_elements(plan, sizes.along, &unsorted));
  TY_TRY(ty_scratch(sizes.along * (int64_t)sizeof *places, &places));
  TY_TRY(ty_scratch(sizes.along * (int64_t)sizeof *order, &order));
  TY_TRY(ty_cpu_sort(
      NULL, &(ty_sort_plan){TY_INT64, false, 1, sizes.along, sizes.along, (char *)unsorted, (char *)places, order}));
  ty_parallel(sizes.outer * sizes.along, TY_BYTES_PER_THREAD / (sizes.inner * (int64_t)sizeof(float)), add_groups,
              &(sorted_terms){plan, sizes, places, order});
  return TY_OK;
}

ty_status ty_cpu_accumulate(const ty_queue *queue, const ty_accumulate_plan *plan) {
  (void)queue;
  ty_around_axis sizes = plan->sizes;
  if (plan->dtype == TY_FLOAT32 && plan->source && sizes.along > TY_FEW_TERMS) return add_sorted(plan);
  int64_t slice_bytes = sizes.inner * ty_size_of(plan->dtype), bytes = sizes.along * slice_bytes;
  int64_t useful = ty_min(slice_bytes / LEAST_SHARED_BYTES, bytes / TY_BYTES_PER_THREAD);
  accumulate_job job = {plan, ty_max(ty_min(useful, ty_ceil_div(ty_threads(), sizes.outer)), 1)};
  ty_parallel(sizes.outer * job.parts, TY_BYTES_PER_THREAD * job.parts / bytes, add_parts, &job);
  return TY_OK;
}
