/* Sampling by weight, in float64 and on the weights' device. */
#include "ops/compose.h"
#include "ops/random/random.h"

#include <inttypes.h>
#include <math.h>

typedef struct {
  ty_draw draw;
  int64_t count;
  bool replacement;
} sampling;

static const int64_t LAST_DIM = -1;

/* Of all the weights, and of the positive ones in a row. */
enum { LOWEST, HIGHEST, FEWEST, EXTREMES };

static ty_status check_extremes(const void *elements, const void *context) {
  const sampling *s = context;
  const double *extremes = elements, lowest = extremes[LOWEST], highest = extremes[HIGHEST], fewest = extremes[FEWEST];
  if (!(lowest >= 0) || isinf(highest))
    return TY_REFUSE("weights must be finite and not negative, got %g", lowest >= 0 ? highest : lowest);
  if (fewest == 0) return TY_REFUSE("the weights of a row are all zero");
  if (!s->replacement && fewest < (double)s->count)
    return TY_REFUSE("cannot draw %" PRId64 " without replacement from %.0f positive weights", s->count, fewest);
  return TY_OK;
}

static ty_status check_weights(const ty_job *job, const ty_tensor *weights, const sampling *s) {
  ty_tensor *positive, *extremes, *one;
  TY_TRY(TY_APPLY(gt, &positive, TY_TENSOR(weights), TY_NUMBER(ty_integer(0))));
  TY_TRY(ty_reduce(TY_SUM, positive, &LAST_DIM, 1, false, TY_FLOAT64, NULL, &positive));
  TY_TRY(ty_temporary(job, &(ty_shape){1, {EXTREMES}}, TY_FLOAT64, &extremes));
  for (int i = 0; i < EXTREMES; i++) {
    TY_TRY(ty_select(extremes, 1, i + 1, &one));
    TY_TRY(ty_reduce(i == HIGHEST ? TY_MAX : TY_MIN, i == FEWEST ? positive : weights, NULL, 0, false, TY_DEFAULT_DTYPE,
                     one, NULL));
  }
  return ty_inspect(extremes, check_extremes, s, sizeof *s);
}

/* Each position runs a race whose time is exponential with its weight as the rate, and the soonest are drawn. */
static ty_status draw_without_replacement(ty_job *job, const ty_tensor *weights, const sampling *s) {
  ty_tensor *scores, *best;
  TY_TRY(ty_uniform_from(s->draw, &weights->shape, job->device, &scores));
  TY_TRY(TY_APPLY_INTO(race_score, scores, TY_TENSOR(weights), TY_TENSOR(scores)));
  if (s->count == 1) return ty_reduce(TY_ARGMAX, scores, &LAST_DIM, 1, true, TY_DEFAULT_DTYPE, NULL, &job->result);
  return ty_topk(scores, s->count, LAST_DIM, true, &best, &job->result);
}

/* The running totals of each row, scaled so that they cannot overflow. A weight of 0 must get no room between its
 * neighbours, whatever the rounding, so the weights are scaled to whole numbers. */
static ty_status running_totals(const ty_tensor *weights, ty_tensor **totals) {
  ty_tensor *largest, *scaled;
  TY_TRY(ty_reduce(TY_MAX, weights, &LAST_DIM, 1, true, TY_DEFAULT_DTYPE, NULL, &largest));
  TY_TRY(ty_cast(largest, TY_FLOAT64, &largest));
  TY_TRY(TY_APPLY(div, &scaled, TY_TENSOR(weights), TY_TENSOR(largest)));
  double whole = 0x1p62 / (double)weights->shape.sizes[ty_ndim(weights) - 1];
  TY_TRY(TY_APPLY_INTO(mul, scaled, TY_TENSOR(scaled), TY_NUMBER(ty_real(whole))));
  return ty_cumsum(scaled, LAST_DIM, TY_INT64, NULL, totals);
}

/* Searches for the first running total that is above a uniform number. */
static ty_status draw_with_replacement(ty_job *job, const ty_tensor *weights, const ty_shape *shape,
                                       const sampling *s) {
  int64_t length = weights->shape.sizes[ty_ndim(weights) - 1];
  ty_tensor *totals, *total, *targets;
  TY_TRY(running_totals(weights, &totals));
  TY_TRY(ty_narrow(totals, LAST_DIM, length, 1, &total));
  TY_TRY(ty_uniform_from(s->draw, shape, job->device, &targets));
  TY_TRY(TY_APPLY_INTO(mul, targets, TY_TENSOR(targets), TY_TENSOR(total)));
  TY_TRY(ty_cast(targets, TY_INT64, &targets));
  TY_TRY(ty_narrow(totals, LAST_DIM, 1, length - 1, &totals));
  return ty_searchsorted(totals, (ty_operand)TY_TENSOR(targets), true, &job->result);
}

static ty_status multinomial(ty_job *job) {
  const sampling *s = job->call->arguments;
  const ty_tensor *weights = ty_input(job, 0);
  ty_shape shape = weights->shape;
  if (shape.ndim < 1 || shape.ndim > 2 || shape.sizes[shape.ndim - 1] == 0)
    return TY_REFUSE("expected a vector or a matrix of weights, got shape %s", ty_shape_text(&shape).text);
  if (s->count < 0) return TY_REFUSE("the count must not be negative, got %" PRId64, s->count);
  shape.sizes[shape.ndim - 1] = s->count;
  if (s->count == 0 || ty_numel(weights) == 0) return ty_prepare_result(job, &shape, TY_INT64);
  TY_TRY(check_weights(job, weights, s));
  return s->replacement && s->count > 1 ? draw_with_replacement(job, weights, &shape, s)
                                        : draw_without_replacement(job, weights, s);
}

ty_status ty_multinomial(ty_generator *generator, const ty_tensor *weights, int64_t count, bool replacement,
                         ty_tensor **result) {
  static const ty_op op = {"multinomial", multinomial};
  sampling s = {ty_begin_draw(generator), count, replacement};
  return ty_end_draw(s.draw, ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(weights)), .arguments = &s}, result));
}
