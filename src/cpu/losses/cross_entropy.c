/* Cross entropy, in float64 and a piece of a row at a time.
 *
 * A row's target gives (1 - smoothing) times its label's weight to the label, and smoothing / classes times each
 * class's weight to that class. The loss is the sum of target * -log(softmax). */
#include "base/threads.h"
#include "cpu/cpu.h"
#include "cpu/floats.h"
#include "cpu/loops.h"
#include "devices/stream.h"

#include <math.h>

enum { PIECE = 512, LOGITS_PER_THREAD = 1 << 12, ROW_COST = 16 };

typedef struct {
  const ty_cross_entropy_plan *plan;
  const ty_loops *doubles;
  int64_t *labels;
  double *losses;
  double divisor, all_weights;
} cross_entropy_job;

typedef struct {
  const char *logits;
  double peak, sum; /* of the exponentials of the logits less the peak */
} softmax;

static double weight_of(const ty_cross_entropy_plan *plan, int64_t column) {
  return plan->weights ? ty_load_float(plan->dtype, plan->weights, column) : 1;
}

static bool is_label(const ty_cross_entropy_plan *plan, int64_t label) { return label >= 1 && label <= plan->classes; }

static int64_t load_piece(const cross_entropy_job *job, const softmax *row, int64_t first, double *piece) {
  int64_t count = ty_min(PIECE, job->plan->classes - first);
  job->doubles->from[job->plan->dtype](count, piece, row->logits + first * ty_size_of(job->plan->dtype));
  return count;
}

static int64_t load_exponentials(const cross_entropy_job *job, const softmax *row, int64_t first, double *piece) {
  int64_t count = load_piece(job, row, first, piece);
  for (int64_t i = 0; i < count; i++) piece[i] -= row->peak;
  job->doubles->map[TY_OP_exp](count, piece, piece, NULL, NULL, NULL);
  return count;
}

static double fold_piece(const cross_entropy_job *job, int fold, double *piece, int64_t count) {
  double folded;
  job->doubles->fold_rows(fold, &folded, NULL, &(ty_grid){(char *)piece, sizeof *piece}, (ty_extent){count, 1});
  return folded;
}

static softmax softmax_of(const cross_entropy_job *job, int64_t index) {
  const ty_cross_entropy_plan *plan = job->plan;
  softmax row = {plan->logits + index * plan->classes * ty_size_of(plan->dtype), -INFINITY, 0};
  double piece[PIECE];
  for (int64_t first = 0; first < plan->classes; first += PIECE)
    row.peak = fmax(row.peak, fold_piece(job, TY_FOLD_MAX, piece, load_piece(job, &row, first, piece)));
  for (int64_t first = 0; first < plan->classes; first += PIECE)
    row.sum += fold_piece(job, TY_FOLD_SUM, piece, load_exponentials(job, &row, first, piece));
  return row;
}

static double loss_of(const cross_entropy_job *job, int64_t index) {
  const ty_cross_entropy_plan *plan = job->plan;
  int64_t label = job->labels[index];
  if (label == plan->ignored_label) return 0;
  if (!is_label(plan, label)) return NAN;
  softmax row = softmax_of(job, index);
  double log_sum = log(row.sum), spread = 0;
  for (int64_t column = 0; column < plan->classes && plan->smoothing > 0; column++)
    spread += weight_of(plan, column) * (row.peak - ty_load_float(plan->dtype, row.logits, column) + log_sum);
  double own = weight_of(plan, label - 1) * (row.peak - ty_load_float(plan->dtype, row.logits, label - 1) + log_sum);
  return (1 - plan->smoothing) * own + plan->smoothing / (double)plan->classes * spread;
}

static void find_losses(void *context, int64_t begin, int64_t end) {
  const cross_entropy_job *job = context;
  for (int64_t index = begin; index < end; index++) job->losses[index] = loss_of(job, index);
}

static void write_gradient(const cross_entropy_job *job, int64_t index) {
  const ty_cross_entropy_plan *plan = job->plan;
  int64_t label = job->labels[index], start = index * plan->classes;
  bool is_ignored = label == plan->ignored_label;
  if (is_ignored || !is_label(plan, label)) {
    for (int64_t i = 0; i < plan->classes; i++)
      ty_store_float(plan->dtype, plan->result, start + i, is_ignored ? 0 : NAN);
    return;
  }
  softmax row = softmax_of(job, index);
  double scale = ty_load_float(plan->dtype, plan->gradient, plan->reduction == TY_LOSS_EACH ? index : 0) / job->divisor;
  double own = (1 - plan->smoothing) * weight_of(plan, label - 1), spread = plan->smoothing / (double)plan->classes;
  double mass = (own + spread * job->all_weights) / row.sum, piece[PIECE];
  for (int64_t first = 0; first < plan->classes; first += PIECE) {
    for (int64_t i = 0, count = load_exponentials(job, &row, first, piece); i < count; i++) {
      double target = spread * weight_of(plan, first + i) + (first + i == label - 1 ? own : 0);
      ty_store_float(plan->dtype, plan->result, start + first + i, scale * (mass * piece[i] - target));
    }
  }
}

static void write_gradients(void *context, int64_t begin, int64_t end) {
  for (int64_t index = begin; index < end; index++) write_gradient(context, index);
}

static ty_status read_labels(cross_entropy_job *job) {
  const ty_cross_entropy_plan *plan = job->plan;
  TY_TRY(ty_scratch(plan->rows * ty_size_of(TY_INT64), &job->labels));
  ty_loops_for(TY_INT64)->from[plan->label_dtype](plan->rows, job->labels, plan->labels);
  for (const int64_t *label = job->labels; label < job->labels + plan->rows; label++) {
    if (*label == plan->ignored_label) continue;
    if (is_label(plan, *label))
      job->divisor += weight_of(plan, *label - 1);
    else if (plan->blame)
      return ty_fault_error(&(ty_fault){TY_FAULT_LABEL, *label, plan->classes}, false);
  }
  if (plan->reduction != TY_LOSS_MEAN) job->divisor = 1;
  return TY_OK;
}

ty_status ty_cpu_cross_entropy(const ty_queue *queue, const ty_cross_entropy_plan *plan) {
  (void)queue;
  cross_entropy_job job = {plan, ty_loops_for(TY_FLOAT64)};
  int64_t grain = LOGITS_PER_THREAD / (plan->classes + ROW_COST);
  TY_TRY(read_labels(&job));
  if (plan->gradient) {
    for (int64_t column = 0; column < plan->classes; column++) job.all_weights += weight_of(plan, column);
    ty_parallel(plan->rows, grain, write_gradients, &job);
    return TY_OK;
  }
  TY_TRY(ty_scratch(plan->rows * ty_size_of(TY_FLOAT64), &job.losses));
  ty_parallel(plan->rows, grain, find_losses, &job);
  bool each = plan->reduction == TY_LOSS_EACH;
  if (!each) job.losses[0] = fold_piece(&job, TY_FOLD_SUM, job.losses, plan->rows) / job.divisor;
  for (int64_t i = 0; i < (each ? plan->rows : 1); i++) ty_store_float(plan->dtype, plan->result, i, job.losses[i]);
  return TY_OK;
}
