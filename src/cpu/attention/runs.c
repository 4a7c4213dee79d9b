/* Shares attention for few queries among the threads, in runs of keys: see run_loops.h. Runs start at the first key
 * that is seen, so neither the threads nor the size of a cache change a result. */
#include "base/threads.h"
#include "cpu/attention/attention.h"
#include "plans/scratch.h"

/* A unit is the queries that go together, and has `runs` tasks. */
typedef struct {
  ty_attend_gradient_plan plan;
  const ty_loops *loops;
  int64_t group_size, units_in_group, units, runs, workers;
  int64_t pitch, buffer_bytes, partial_bytes;
  char *buffers, *partials;
} run_job;

/* With all its keys. */
static ty_attention_run unit_at(const run_job *job, int64_t worker, int64_t unit) {
  const ty_attend_plan *plan = &job->plan.forward;
  ty_attention_run run = {{&job->plan, unit / job->units_in_group * job->group_size, 0, job->pitch,
                           job->buffers + worker * job->buffer_bytes},
                          unit % job->units_in_group * TY_RUN_QUERIES};
  run.count = ty_min(TY_RUN_QUERIES, job->group_size * plan->queries - run.first);
  int64_t length = ty_attention_length(&run.block);
  run.keys = (ty_span){ty_max(ty_keys_seen_by(plan, length, 0).begin, 0), length};
  run.partials = job->partials + (job->runs > 1 ? unit * job->runs : worker) * job->partial_bytes;
  return run;
}

static void merge_unit(const run_job *job, const ty_attention_run *unit) {
  job->loops->merge_runs(unit, ty_ceil_div(unit->keys.end - unit->keys.begin, TY_RUN_KEYS), job->partial_bytes);
}

/* Each worker takes neighbouring runs, so that it reads one stream. */
static void take_runs(void *context, int64_t begin, int64_t end) {
  const run_job *job = context;
  int64_t tasks = job->units * job->runs;
  for (int64_t task = begin * tasks / job->workers; task < end * tasks / job->workers; task++) {
    ty_attention_run run = unit_at(job, begin, task / job->runs);
    run.keys.begin += task % job->runs * TY_RUN_KEYS;
    run.keys.end = ty_min(run.keys.end, run.keys.begin + TY_RUN_KEYS);
    run.partials += task % job->runs * job->partial_bytes;
    if (run.keys.begin < run.keys.end) job->loops->attend_run(&run);
    if (job->runs == 1) merge_unit(job, &run);
  }
}

static void merge_units(void *context, int64_t begin, int64_t end) {
  const run_job *job = context;
  for (int64_t unit = begin * job->units / job->workers; unit < end * job->units / job->workers; unit++) {
    ty_attention_run run = unit_at(job, begin, unit);
    merge_unit(job, &run);
  }
}

ty_status ty_attend_in_runs(const ty_attend_plan *plan, int64_t most_keys) {
  enum { BYTES_PER_WORKER = TY_BYTES_PER_THREAD / 4 };
  int64_t size = ty_size_of(ty_math_dtype(plan->dtype));
  run_job job = {{*plan}, ty_loops_for(ty_math_dtype(plan->dtype)), ty_group_size(plan)};
  int64_t queries = job.group_size * plan->queries;
  job.units_in_group = ty_ceil_div(queries, TY_RUN_QUERIES);
  job.units = ty_attention_batches(plan) / job.group_size * job.units_in_group;
  job.runs = ty_max(ty_ceil_div(most_keys, TY_RUN_KEYS), 1);
  job.pitch = ty_round_up(ty_max(plan->head_dim, plan->value_head_dim), TY_ROW_ALIGNMENT);
  job.workers = ty_min(ty_min(ty_threads(), job.units * job.runs),
                       1 + job.units * most_keys * 2 * job.pitch * size / BYTES_PER_WORKER);
  job.buffer_bytes = (TY_RUN_QUERIES + TY_RUN_KEYS) * job.pitch * size;
  job.partial_bytes = ty_min(queries, TY_RUN_QUERIES) * (job.pitch + TY_ROW_ALIGNMENT) * size;
  int64_t partials_bytes = (job.runs > 1 ? job.units * job.runs : job.workers) * job.partial_bytes;
  TY_TRY(ty_aligned_scratch(job.workers * job.buffer_bytes + partials_bytes, &job.buffers));
  job.partials = job.buffers + job.workers * job.buffer_bytes;
  ty_parallel(job.workers, 1, take_runs, &job);
  if (job.runs > 1) ty_parallel(job.workers, partials_bytes < TY_BYTES_PER_THREAD ? job.workers : 1, merge_units, &job);
  return TY_OK;
}
