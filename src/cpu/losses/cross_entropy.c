/* Cross entropy, a piece of a row at a time, with the loops of softmax. The pieces are added up in float64.
 *
 * A row's target gives (1 - smoothing) times its label's weight to the label, and smoothing / classes times each
 * class's weight to that class. The loss is the sum of target * -log(softmax). */
#include "base/threads.h"
#include "cpu/cpu.h"
#include "cpu/floats.h"
#include "cpu/loops.h"
#include "devices/stream.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { PIECE = 1024, LOGITS_PER_THREAD = 1 << 13, ROW_COST = 32 };

typedef struct {
  const ty_cross_entropy_plan *plan;
  ty_dtype math;
  const ty_loops *loops;
  int64_t *labels;
  double *losses;
  double divisor, all_weights;
} cross_entropy_job;

/* In the math dtype. */
typedef struct {
  _Alignas(64) char logits[PIECE * sizeof(double) + TY_ROW_SLACK_BYTES];
  _Alignas(64) char results[PIECE * sizeof(double) + TY_ROW_SLACK_BYTES];
  ty_row_statistics statistics;
  ty_row_block block;
} piece;

typedef struct {
  const char *logits;
  double peak, sum; /* of the exponentials of the logits less the peak */
} softmax;

static double weight_of(const cross_entropy_job *job, int64_t column) {
  return job->plan->weights ? ty_load_float(job->math, job->plan->weights, column) : 1;
}

static bool is_label(const ty_cross_entropy_plan *plan, int64_t label) { return label >= 1 && label <= plan->classes; }

static void load_piece(const cross_entropy_job *job, const softmax *row, int64_t first, piece *p) {
  static const ty_normalize_plan rule = {TY_SOFTMAX};
  int64_t count = ty_min(PIECE, job->plan->classes - first);
  job->loops->from[job->plan->dtype](count, p->logits, row->logits + first * ty_size_of(job->plan->dtype));
  memset(p->logits + count * ty_size_of(job->math), 0, TY_ROW_SLACK_BYTES);
  p->block = (ty_row_block){&rule, count, 1, p->logits, NULL, NULL, p->results, p->logits, p->results};
  p->block.statistics = &p->statistics;
}

/* The peak stays finite, so that a piece of only -inf adds nothing. */
static softmax softmax_of(const cross_entropy_job *job, int64_t index, piece *p) {
  const ty_cross_entropy_plan *plan = job->plan;
  softmax row = {plan->logits + index * plan->logits_step * ty_size_of(plan->dtype),
                 job->math == TY_FLOAT64 ? -DBL_MAX : -FLT_MAX};
  for (int64_t first = 0; first < plan->classes; first += PIECE) {
    load_piece(job, &row, first, p);
    job->loops->normalize[TY_FIND_CENTRES](&p->block);
    if (first > 0 && p->statistics.centre > row.peak) row.sum *= exp(row.peak - p->statistics.centre);
    p->statistics.centre = row.peak = fmax(row.peak, p->statistics.centre);
    job->loops->normalize[TY_FIND_SPREADS](&p->block);
    row.sum += p->statistics.sum;
  }
  return row;
}

static double loss_of(const cross_entropy_job *job, const softmax *row, int64_t label) {
  const ty_cross_entropy_plan *plan = job->plan;
  double log_sum = log(row->sum), spread = 0;
  for (int64_t column = 0; column < plan->classes && plan->smoothing > 0; column++)
    spread += weight_of(job, column) * (row->peak - ty_load_float(plan->dtype, row->logits, column) + log_sum);
  double own = weight_of(job, label - 1) * (row->peak - ty_load_float(plan->dtype, row->logits, label - 1) + log_sum);
  return (1 - plan->smoothing) * own + plan->smoothing / (double)plan->classes * spread;
}

static void subtract(const cross_entropy_job *job, piece *p, int64_t i, double target) {
  ty_store_float(job->math, p->results, i, ty_load_float(job->math, p->results, i) - target);
}

static void write_gradient(const cross_entropy_job *job, const softmax *row, int64_t index, piece *p) {
  const ty_cross_entropy_plan *plan = job->plan;
  int64_t label = job->labels[index] - 1;
  double scale = ty_load_float(plan->loss_dtype, plan->gradient, plan->reduction == TY_LOSS_EACH ? index : 0);
  double own = scale / job->divisor * (1 - plan->smoothing) * weight_of(job, label);
  double spread = scale / job->divisor * plan->smoothing / (double)plan->classes;
  ty_convert_loop *store = plan->dtype == TY_FLOAT16    ? job->loops->to_float16
                           : plan->dtype == TY_BFLOAT16 ? job->loops->to_bfloat16
                                                        : job->loops->from[job->math];
  p->statistics = (ty_row_statistics){row->peak, row->sum / (own + spread * job->all_weights)};
  for (int64_t first = 0; first < plan->classes; first += PIECE) {
    if (plan->classes > PIECE) load_piece(job, row, first, p);
    int64_t count = p->block.width;
    job->loops->normalize[TY_RESCALE](&p->block);
    if (label >= first && label < first + count) subtract(job, p, label - first, own);
    for (int64_t i = 0; i < count && plan->smoothing > 0; i++) subtract(job, p, i, spread * weight_of(job, first + i));
    store(count, plan->of_logits + (index * plan->of_logits_step + first) * ty_size_of(plan->dtype), p->results);
  }
}

static void fill_row(const cross_entropy_job *job, int64_t index, double value) {
  const ty_cross_entropy_plan *plan = job->plan;
  if (plan->losses) job->losses[index] = value;
  for (int64_t i = 0; plan->of_logits && i < plan->classes; i++)
    ty_store_float(plan->dtype, plan->of_logits, index * plan->of_logits_step + i, value);
}

static void take_rows(void *context, int64_t begin, int64_t end) {
  const cross_entropy_job *job = context;
  const ty_cross_entropy_plan *plan = job->plan;
  piece p;
  for (int64_t index = begin; index < end; index++) {
    int64_t label = job->labels[index];
    if (label == plan->ignored_label || !is_label(plan, label)) {
      fill_row(job, index, label == plan->ignored_label ? 0 : NAN);
      continue;
    }
    softmax row = softmax_of(job, index, &p);
    if (plan->losses) job->losses[index] = loss_of(job, &row, label);
    if (plan->of_logits) write_gradient(job, &row, index, &p);
  }
}

static ty_status read_labels(cross_entropy_job *job) {
  const ty_cross_entropy_plan *plan = job->plan;
  TY_TRY(ty_scratch(plan->rows * ty_size_of(TY_INT64), &job->labels));
  ty_loops_for(TY_INT64)->from[plan->label_dtype](plan->rows, job->labels, plan->labels);
  for (const int64_t *label = job->labels; label < job->labels + plan->rows; label++) {
    if (*label == plan->ignored_label) continue;
    if (is_label(plan, *label))
      job->divisor += weight_of(job, *label - 1);
    else if (plan->blame)
      return ty_fault_error(&(ty_fault){TY_FAULT_LABEL, *label, plan->classes}, false);
  }
  if (plan->reduction != TY_LOSS_MEAN) job->divisor = 1;
  return TY_OK;
}

static void store_losses(const cross_entropy_job *job) {
  const ty_cross_entropy_plan *plan = job->plan;
  if (plan->reduction == TY_LOSS_EACH) {
    for (int64_t i = 0; i < plan->rows; i++) ty_store_float(plan->loss_dtype, plan->losses, i, job->losses[i]);
    return;
  }
  double total;
  ty_grid all = {(char *)job->losses, sizeof total};
  ty_loops_for(TY_FLOAT64)->fold_rows(TY_FOLD_SUM, &total, NULL, &all, (ty_extent){plan->rows, 1});
  ty_store_float(plan->loss_dtype, plan->losses, 0, total / job->divisor);
}

ty_status ty_cpu_cross_entropy(const ty_queue *queue, const ty_cross_entropy_plan *plan) {
  (void)queue;
  cross_entropy_job job = {plan, ty_math_dtype(plan->dtype), ty_loops_for(ty_math_dtype(plan->dtype))};
  TY_TRY(read_labels(&job));
  for (int64_t column = 0; column < plan->classes && plan->smoothing > 0; column++)
    job.all_weights += weight_of(&job, column);
  if (plan->losses) TY_TRY(ty_scratch(plan->rows * ty_size_of(TY_FLOAT64), &job.losses));
  ty_parallel(plan->rows, LOGITS_PER_THREAD / (plan->classes + ROW_COST), take_rows, &job);
  if (plan->losses) store_losses(&job);
  return TY_OK;
}
