/* Sampling by weight: each position runs a race whose time is exponential, and the soonest is drawn. */
#include "ops/compose.h"
#include "ops/random.h"

#include <inttypes.h>
#include <math.h>

typedef struct {
  ty_draw draw;
  int64_t count;
  bool replacement;
} sampling;

static const int64_t LAST_DIM = -1;

static ty_status extreme(ty_reduction which, const ty_tensor *tensor, double *value) {
  ty_tensor *reduced;
  ty_scalar scalar;
  TY_TRY(ty_reduce(which, tensor, NULL, 0, false, TY_DEFAULT_DTYPE, NULL, &reduced));
  TY_TRY(ty_item(reduced, &scalar));
  *value = ty_scalar_real(scalar);
  return TY_OK;
}

static ty_status check_weights(const ty_tensor *weights, const sampling *s) {
  double lowest, highest, fewest;
  ty_tensor *positive;
  TY_TRY(extreme(TY_MIN, weights, &lowest));
  TY_TRY(extreme(TY_MAX, weights, &highest));
  if (!(lowest >= 0) || isinf(highest))
    return TY_REFUSE("weights must be finite and not negative, got %g", lowest >= 0 ? highest : lowest);
  TY_TRY(TY_APPLY(gt, &positive, TY_TENSOR(weights), TY_NUMBER(ty_integer(0))));
  TY_TRY(ty_reduce(TY_SUM, positive, &LAST_DIM, 1, false, TY_DEFAULT_DTYPE, NULL, &positive));
  TY_TRY(extreme(TY_MIN, positive, &fewest));
  if (fewest == 0) return TY_REFUSE("the weights of a row are all zero");
  if (!s->replacement && fewest < (double)s->count)
    return TY_REFUSE("cannot draw %" PRId64 " without replacement from %.0f positive weights", s->count, fewest);
  return TY_OK;
}

/* The negated logarithm of each time, so that a weight of 0 never wins. */
static ty_status race(const ty_job *job, const ty_tensor *weights, ty_tensor **scores) {
  const sampling *s = job->call->arguments;
  ty_tensor *times;
  TY_TRY(ty_uniform_from(s->draw, &weights->shape, job->device, &times));
  TY_TRY(TY_APPLY_INTO(maximum, times, TY_TENSOR(times), TY_NUMBER(ty_real(0x1p-54))));
  TY_TRY(TY_APPLY_INTO(log, times, TY_TENSOR(times)));
  TY_TRY(TY_APPLY_INTO(neg, times, TY_TENSOR(times)));
  TY_TRY(TY_APPLY_INTO(log, times, TY_TENSOR(times)));
  TY_TRY(ty_cast(weights, TY_FLOAT64, scores));
  TY_TRY(TY_APPLY(log, scores, TY_TENSOR(*scores)));
  return TY_APPLY_INTO(sub, *scores, TY_TENSOR(*scores), TY_TENSOR(times));
}

static ty_status draw_with_replacement(ty_job *job, int64_t count) {
  ty_tensor repeated = *ty_input(job, 0), *scores;
  ty_insert_axis(&repeated, ty_ndim(&repeated) - 1, count, 0);
  TY_TRY(race(job, &repeated, &scores));
  return ty_reduce(TY_ARGMAX, scores, &LAST_DIM, 1, false, TY_DEFAULT_DTYPE, job->result, NULL);
}

static ty_status draw_without_replacement(ty_job *job, int64_t count) {
  ty_tensor *scores, *best, *winners, *taken;
  TY_TRY(race(job, ty_input(job, 0), &scores));
  TY_TRY(ty_temporary(job, &scores->shape, TY_BOOL, &taken));
  for (int64_t place = 1; place <= count; place++) {
    TY_TRY(ty_select(job->result, LAST_DIM, place, &winners));
    TY_TRY(ty_reduce(TY_ARGMAX, scores, &LAST_DIM, 1, false, TY_DEFAULT_DTYPE, winners, NULL));
    TY_TRY(ty_reduce(TY_MAX, scores, &LAST_DIM, 1, true, TY_DEFAULT_DTYPE, NULL, &best));
    TY_TRY(TY_APPLY_INTO(eq, taken, TY_TENSOR(scores), TY_TENSOR(best)));
    TY_TRY(TY_APPLY_INTO(where, scores, TY_TENSOR(taken), TY_NUMBER(ty_real(-INFINITY)), TY_TENSOR(scores)));
  }
  return TY_OK;
}

static ty_status multinomial(ty_job *job) {
  const sampling *s = job->call->arguments;
  const ty_tensor *weights = ty_input(job, 0);
  ty_shape shape = weights->shape;
  if (shape.ndim < 1 || shape.ndim > 2 || shape.sizes[shape.ndim - 1] == 0)
    return TY_REFUSE("expected a vector or a matrix of weights, got shape %s", ty_shape_text(&shape).text);
  if (s->count < 0) return TY_REFUSE("the count must not be negative, got %" PRId64, s->count);
  shape.sizes[shape.ndim - 1] = s->count;
  TY_TRY(ty_prepare_result(job, &shape, TY_INT64));
  if (ty_numel(job->result) == 0) return TY_OK;
  TY_TRY(check_weights(weights, s));
  return s->replacement ? draw_with_replacement(job, s->count) : draw_without_replacement(job, s->count);
}

ty_status ty_multinomial(ty_generator *generator, const ty_tensor *weights, int64_t count, bool replacement,
                         ty_tensor **result) {
  static const ty_op op = {"multinomial", multinomial};
  sampling s = {ty_begin_draw(generator), count, replacement};
  return ty_end_draw(s.draw, ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(weights)), .arguments = &s}, result));
}
