/* Shares rope among the threads, by tokens: see rope_loops.h. */
#include "base/threads.h"
#include "cpu/cpu.h"
#include "cpu/floats.h"
#include "cpu/loops.h"
#include "devices/stream.h"

typedef struct {
  const ty_rope_plan *plan;
  double *frequencies;
  bool is_unsorted; /* so equal places need not be neighbours */
} rope_job;

/* -1 if a later token has the same place, as the last write stays. */
static int64_t place_to_write(const rope_job *job, int64_t row) {
  int64_t place = ty_place_of_token(job->plan, row);
  int64_t rows = job->plan->batches * job->plan->tokens, end = job->is_unsorted ? rows : ty_min(row + 2, rows);
  for (int64_t later = row + 1; later < end; later++)
    if (ty_place_of_token(job->plan, later) == place) return -1;
  return place;
}

static void turn_tokens(void *context, int64_t begin, int64_t end) {
  const rope_job *job = context;
  const ty_rope_plan *plan = job->plan;
  const ty_loops *loops = ty_loops_for(ty_math_dtype(plan->dtype));
  for (int64_t row = begin; row < end; row++)
    loops->turn_token(plan, job->frequencies, row, plan->index ? place_to_write(job, row) : -1);
}

ty_status ty_cpu_rope(const ty_queue *queue, const ty_rope_plan *plan) {
  (void)queue;
  int64_t rows = plan->batches * plan->tokens, row_bytes = 0;
  rope_job job = {plan};
  for (int64_t row = 0; plan->index && row < rows; row++) {
    if (plan->blame && ty_place_of_token(plan, row) < 0)
      return ty_fault_error(&(ty_fault){TY_FAULT_POSITION, plan->index[row], plan->places}, false);
    job.is_unsorted |= row > 0 && ty_place_of_token(plan, row) < ty_place_of_token(plan, row - 1);
  }
  TY_TRY(ty_scratch((plan->pairs + 1) * (int64_t)sizeof(double), &job.frequencies));
  for (int64_t pair = 0; pair < plan->pairs; pair++)
    job.frequencies[pair] = plan->frequencies ? ty_load_float(plan->frequency_dtype, plan->frequencies, pair)
                                              : pow(plan->base, -(double)pair / (double)plan->pairs);
  for (int64_t i = 0; i < plan->part_count; i++)
    row_bytes += plan->parts[i].heads * plan->head_dim * ty_size_of(plan->dtype);
  ty_parallel(rows, ty_ceil_div(TY_BYTES_PER_THREAD, ty_max(row_bytes, 1)), turn_tokens, &job);
  return TY_OK;
}
