/* Shares attention and its gradient among the threads, in blocks of queries: see attend_loops.h. */
#include "base/threads.h"
#include "cpu/attention/attention.h"
#include "cpu/cpu.h"
#include "devices/stream.h"

#include <stdatomic.h>
#include <string.h>

/* Fewer queries would leave most of each vector empty. They go in runs, or else the operation composes them of
 * products. Those are faster on few keys, or where many batches share theirs. */
enum { FEWEST_QUERIES = 5, MOST_QUERIES_OF_RUNS = 64, FEWEST_KEYS_OF_RUNS = 32 };
enum { SCORES_PER_THREAD = 1 << 12, ENOUGH_TASKS = 32, MOST_RUNS = 8, CACHE_LINE = 64 };

/* Each worker has buffers of its own, and takes tasks until none is left. */
typedef struct attention_job {
  const ty_attend_gradient_plan *plan;
  void (*run)(const struct attention_job *job, int64_t worker, int64_t task);
  int64_t blocks, runs; /* in a batch */
  int64_t tasks, workers, pitch, buffer_bytes, total_bytes;
  char *buffers, *totals;
  _Atomic int64_t next_task;
} attention_job;

static void take_tasks(void *context, int64_t begin, int64_t end) {
  attention_job *job = context;
  (void)end;
  for (int64_t task; (task = job->next_task++) < job->tasks;) job->run(job, begin, task);
}

ty_status ty_aligned_scratch(int64_t bytes, char **address) {
  TY_TRY(ty_scratch(bytes + CACHE_LINE, address));
  *address += -(uintptr_t)*address % CACHE_LINE;
  return TY_OK;
}

static ty_status prepare_workers(attention_job *job, int64_t most_keys) {
  const ty_attend_plan *plan = &job->plan->forward;
  int64_t batches = ty_attention_batches(plan), size = ty_size_of(ty_math_dtype(plan->dtype));
  job->tasks = batches * job->runs;
  job->workers = ty_min(ty_min(ty_threads(), job->tasks), 1 + batches * plan->queries * most_keys / SCORES_PER_THREAD);
  job->pitch = ty_round_up(ty_max(plan->head_dim, plan->value_head_dim), TY_ROW_ALIGNMENT) | TY_ROW_ALIGNMENT;
  job->buffer_bytes = ty_attention_buffer_size(job->pitch) * size;
  job->total_bytes = plan->keys * job->pitch * size;
  return ty_aligned_scratch(job->workers * job->buffer_bytes, &job->buffers);
}

/* The last queries go first, as causal attention gives them the most to do. */
static ty_attention_block block_at(const attention_job *job, int64_t worker, int64_t batch, int64_t from_end) {
  return (ty_attention_block){job->plan, batch, (job->blocks - 1 - from_end) * TY_BLOCK_QUERIES, job->pitch,
                              job->buffers + worker * job->buffer_bytes};
}

static const ty_loops *loops_of(const attention_job *job) {
  return ty_loops_for(ty_math_dtype(job->plan->forward.dtype));
}

/* ---- Forward ---- */

static void attend_block(const attention_job *job, int64_t worker, int64_t task) {
  ty_attention_block block = block_at(job, worker, task / job->blocks, task % job->blocks);
  loops_of(job)->attend_block(&block);
}

static bool suits_runs(const ty_attend_plan *plan) {
  return plan->queries < FEWEST_QUERIES && !plan->dropout.seed &&
         (ty_has_bounds(plan) ||
          (ty_group_size(plan) * plan->queries <= MOST_QUERIES_OF_RUNS && plan->keys >= FEWEST_KEYS_OF_RUNS));
}

static bool suits_blocks(const ty_attend_plan *plan) { return plan->queries >= FEWEST_QUERIES || ty_has_bounds(plan); }

bool ty_cpu_supports_attend(const ty_attend_plan *plan) { return suits_runs(plan) || suits_blocks(plan); }

/* Checks the lengths, and finds the most keys that the queries of one batch see between them. */
static ty_status count_keys(const ty_attend_plan *plan, int64_t *most_keys) {
  const int64_t *lengths = (const int64_t *)plan->length.data;
  *most_keys = lengths ? 0 : plan->keys;
  for (int64_t batch = 0; lengths && batch < ty_attention_batches(plan); batch++) {
    int64_t length = lengths[ty_batch_start(plan, &plan->length, batch)], usable = ty_usable_length(length, plan->keys);
    if (usable != length && plan->blame) return ty_fault_error(&(ty_fault){TY_FAULT_LENGTH, length, plan->keys}, false);
    *most_keys = ty_max(*most_keys, usable);
  }
  if (plan->window) *most_keys = ty_min(*most_keys, plan->window + plan->queries - 1);
  return TY_OK;
}

ty_status ty_cpu_attend(const ty_queue *queue, const ty_attend_plan *plan) {
  (void)queue;
  int64_t blocks = ty_ceil_div(plan->queries, TY_BLOCK_QUERIES), most_keys;
  TY_TRY(count_keys(plan, &most_keys));
  if (suits_runs(plan)) return ty_attend_in_runs(plan, most_keys);
  attention_job job = {&(ty_attend_gradient_plan){*plan}, attend_block, blocks, blocks};
  TY_TRY(prepare_workers(&job, most_keys));
  ty_parallel(job.workers, 1, take_tasks, &job);
  return TY_OK;
}

/* ---- Backward. A task is a run of a batch's blocks, which add to the same totals for k and v. Few batches have
 * several runs each, however many threads there are, so that the sums have one order. ---- */

static void store_totals(const attention_job *job, int64_t batch, char *totals) {
  const ty_attend_plan *plan = &job->plan->forward;
  int64_t size = ty_size_of(ty_math_dtype(plan->dtype));
  for (int64_t run = 1; run < job->runs; run++)
    loops_of(job)->map[TY_OP_add](2 * job->total_bytes / size, totals, totals, totals + 2 * run * job->total_bytes,
                                  NULL, NULL);
  ty_attention_block block = block_at(job, 0, batch, 0);
  ty_store_attention_rows(&block, (ty_attention_rows){&job->plan->of_k, 0, plan->keys, plan->head_dim}, totals);
  ty_store_attention_rows(&block, (ty_attention_rows){&job->plan->of_v, 0, plan->keys, plan->value_head_dim},
                          totals + job->total_bytes);
}

static void attend_run_backward(const attention_job *job, int64_t worker, int64_t task) {
  char *totals = job->totals + 2 * (job->runs > 1 ? task : worker) * job->total_bytes;
  memset(totals, 0, 2 * (size_t)job->total_bytes);
  for (int64_t from_end = task % job->runs; from_end < job->blocks; from_end += job->runs) {
    ty_attention_block block = block_at(job, worker, task / job->runs, from_end);
    block.of_k = totals, block.of_v = totals + job->total_bytes;
    loops_of(job)->attend_block_backward(&block);
  }
  if (job->runs == 1) store_totals(job, task, totals);
}

static void join_runs(void *context, int64_t begin, int64_t end) {
  const attention_job *job = context;
  for (int64_t batch = begin; batch < end; batch++)
    store_totals(job, batch, job->totals + 2 * batch * job->runs * job->total_bytes);
}

bool ty_cpu_supports_attend_gradient(const ty_attend_gradient_plan *plan) { return suits_blocks(&plan->forward); }

ty_status ty_cpu_attend_gradient(const ty_queue *queue, const ty_attend_gradient_plan *plan) {
  (void)queue;
  int64_t blocks = ty_ceil_div(plan->forward.queries, TY_BLOCK_QUERIES), batches = ty_attention_batches(&plan->forward);
  attention_job job = {plan, attend_run_backward, blocks,
                       ty_min(ty_ceil_div(ENOUGH_TASKS, batches), ty_min(ty_ceil_div(blocks, 2), MOST_RUNS))};
  TY_TRY(prepare_workers(&job, plan->forward.keys));
  TY_TRY(ty_aligned_scratch(2 * (job.runs > 1 ? job.tasks : job.workers) * job.total_bytes, &job.totals));
  ty_parallel(job.workers, 1, take_tasks, &job);
  if (job.runs > 1) ty_parallel(batches, 1, join_runs, &job);
  return TY_OK;
}
