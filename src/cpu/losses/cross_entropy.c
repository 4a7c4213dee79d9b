/* Cross entropy, a piece of a row or a few short rows at a time, with the loops of softmax. The pieces are added up in
 * float64.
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

enum { PIECE = 1024, MOST_ROWS = 64, LOGITS_PER_THREAD = 1 << 13, ROW_COST = 32, FEW_LOGITS = 256 };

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
  ty_row_statistics statistics[MOST_ROWS];
  ty_row_block block;
} piece;

typedef struct {
  const char *logits;
  double peak, sum; /* of the exponentials of the logits less the peak */
} softmax;

static double weight_of(const cross_entropy_job *job, int64_t column) {
  return job->plan->weights ? ty_load_float(ty_math_dtype(job->plan->dtype), job->plan->weights, column) : 1;
}

static bool is_label(const ty_cross_entropy_plan *plan, int64_t label) { return label >= 1 && label <= plan->classes; }

static bool counts(const ty_cross_entropy_plan *plan, int64_t label) {
  return label != plan->ignored_label && is_label(plan, label);
}

static const char *logits_at(const ty_cross_entropy_plan *plan, int64_t index, int64_t column) {
  return plan->logits + (index * plan->logits_step + column) * ty_size_of(plan->dtype);
}

/* Of `height` rows, which are adjacent and whole if they are several. */
static void load_piece(const cross_entropy_job *job, int64_t index, int64_t height, int64_t first, piece *p) {
  static const ty_normalize_plan rule = {TY_SOFTMAX};
  int64_t width = ty_min(PIECE, job->plan->classes - first);
  job->loops->from[job->plan->dtype](height * width, p->logits, logits_at(job->plan, index, first));
  memset(p->logits + height * width * ty_size_of(job->math), 0, TY_ROW_SLACK_BYTES);
  p->block = (ty_row_block){&rule, width, height, p->logits, NULL, NULL, p->results, p->logits, p->results};
  p->block.keeps_exponentials =
      job->plan->of_logits && width == job->plan->classes && width * ty_size_of(job->math) >= TY_ROW_SLACK_BYTES;
  p->block.statistics = p->statistics;
}

/* The peak stays finite, so that a piece of only -inf adds nothing. */
static void find_softmaxes(const cross_entropy_job *job, int64_t index, int64_t height, softmax *rows, piece *p) {
  const ty_cross_entropy_plan *plan = job->plan;
  for (int64_t y = 0; y < height; y++)
    rows[y] = (softmax){logits_at(plan, index + y, 0), job->math == TY_FLOAT64 ? -DBL_MAX : -FLT_MAX};
  for (int64_t first = 0; first < plan->classes; first += PIECE) {
    load_piece(job, index, height, first, p);
    job->loops->normalize[TY_FIND_CENTRES](&p->block);
    for (int64_t y = 0; y < height; y++) {
      double *centre = &p->statistics[y].centre;
      if (first > 0 && *centre > rows[y].peak) rows[y].sum *= exp(rows[y].peak - *centre);
      *centre = rows[y].peak = *centre > rows[y].peak ? *centre : rows[y].peak;
    }
    job->loops->normalize[TY_FIND_SPREADS](&p->block);
    for (int64_t y = 0; y < height; y++) rows[y].sum += p->statistics[y].sum;
  }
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

static void write_gradients(const cross_entropy_job *job, int64_t index, int64_t height, const softmax *rows,
                            piece *p) {
  const ty_cross_entropy_plan *plan = job->plan;
  const int64_t *labels = job->labels + index;
  double own[MOST_ROWS], spread[MOST_ROWS], per_class = plan->smoothing / (double)plan->classes;
  for (int64_t y = 0; y < height; y++) {
    double scale =
        ty_load_float(plan->loss_dtype, plan->gradient, plan->reduction == TY_LOSS_EACH ? index + y : 0) / job->divisor;
    own[y] = scale * (1 - plan->smoothing) * (counts(plan, labels[y]) ? weight_of(job, labels[y] - 1) : 1);
    spread[y] = scale * per_class;
    p->statistics[y] = (ty_row_statistics){rows[y].peak, rows[y].sum / (own[y] + spread[y] * job->all_weights)};
  }
  for (int64_t first = 0; first < plan->classes; first += PIECE) {
    if (plan->classes > PIECE) load_piece(job, index, height, first, p);
    int64_t width = p->block.width;
    job->loops->normalize[TY_RESCALE](&p->block);
    for (int64_t y = 0; y < height; y++) {
      if (labels[y] > first && labels[y] <= first + width) subtract(job, p, y * width + labels[y] - 1 - first, own[y]);
      for (int64_t i = 0; i < width && plan->smoothing > 0; i++)
        subtract(job, p, y * width + i, spread[y] * weight_of(job, first + i));
    }
    char *target = plan->of_logits + (index * plan->of_logits_step + first) * ty_size_of(plan->dtype);
    ty_conversion(job->math, plan->dtype)(height * width, target, p->results);
  }
}

static void fill_row(const cross_entropy_job *job, int64_t index, double value) {
  const ty_cross_entropy_plan *plan = job->plan;
  if (plan->losses) job->losses[index] = value;
  for (int64_t i = 0; plan->of_logits && i < plan->classes; i++)
    ty_store_float(plan->dtype, plan->of_logits, index * plan->of_logits_step + i, value);
}

static void take_together(const cross_entropy_job *job, int64_t index, int64_t height) {
  const ty_cross_entropy_plan *plan = job->plan;
  const int64_t *labels = job->labels + index;
  softmax rows[MOST_ROWS];
  piece p;
  if (height > 1 || counts(plan, *labels)) {
    find_softmaxes(job, index, height, rows, &p);
    for (int64_t y = 0; y < height && plan->losses; y++)
      if (counts(plan, labels[y])) job->losses[index + y] = loss_of(job, &rows[y], labels[y]);
    if (plan->of_logits) write_gradients(job, index, height, rows, &p);
  }
  for (int64_t y = 0; y < height; y++)
    if (!counts(plan, labels[y])) fill_row(job, index + y, labels[y] == plan->ignored_label ? 0 : NAN);
}

static void take_rows(void *context, int64_t begin, int64_t end) {
  const cross_entropy_job *job = context;
  const ty_cross_entropy_plan *plan = job->plan;
  bool are_adjacent = plan->logits_step == plan->classes && plan->of_logits_step == plan->classes;
  int64_t most = are_adjacent ? ty_min(ty_max(PIECE / plan->classes, 1), MOST_ROWS) : 1;
  for (int64_t index = begin; index < end; index += most) take_together(job, index, ty_min(most, end - index));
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
  /* For a few logits, float64 costs no more time. */
  ty_dtype math = plan->rows * plan->classes <= FEW_LOGITS ? TY_FLOAT64 : ty_math_dtype(plan->dtype);
  cross_entropy_job job = {plan, math, ty_loops_for(math)};
  TY_TRY(read_labels(&job));
  for (int64_t column = 0; column < plan->classes && plan->smoothing > 0; column++)
    job.all_weights += weight_of(&job, column);
  if (plan->losses) TY_TRY(ty_scratch(plan->rows * ty_size_of(TY_FLOAT64), &job.losses));
  ty_parallel(plan->rows, LOGITS_PER_THREAD / (plan->classes + ROW_COST), take_rows, &job);
  if (plan->losses) store_losses(&job);
  return TY_OK;
}
