/* Adding by index. Threads share out the target, so that each of its elements gets its terms in their order. */
#include "cpu/cpu.h"
#include "cpu/loops.h"
#include "cpu/threads.h"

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

ty_status ty_cpu_accumulate(const ty_queue *queue, const ty_accumulate_plan *plan) {
  (void)queue;
  ty_around_axis sizes = plan->sizes;
  int64_t slice_bytes = sizes.inner * ty_size_of(plan->dtype), bytes = sizes.along * slice_bytes;
  int64_t useful = ty_min(slice_bytes / LEAST_SHARED_BYTES, bytes / TY_BYTES_PER_THREAD);
  accumulate_job job = {plan, ty_max(ty_min(useful, ty_ceil_div(ty_threads(), sizes.outer)), 1)};
  ty_parallel(sizes.outer * job.parts, TY_BYTES_PER_THREAD * job.parts / bytes, add_parts, &job);
  return TY_OK;
}
