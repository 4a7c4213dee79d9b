/* Reductions that take several passes. All steps are in the math dtype, and only the result is rounded to a half. */
#include "ops/compose.h"
#include "ops/fold.h"

#include <math.h>

typedef struct {
  const ty_job *job;
  const ty_tensor *tensor;
  ty_axes axes;
  ty_dtype math;
  double parameter;
} statistic;

typedef struct {
  ty_op op;
  /* Gives a temporary that keeps all dimensions. */
  ty_status (*compute)(const statistic *s, ty_tensor **result);
  const char *parameter_name;
} statistic_op;

typedef struct {
  const int64_t *dims;
  int count;
  bool keepdim;
  double parameter;
} statistic_arguments;

static double count_of(const statistic *s) { return (double)ty_folded_count(&s->tensor->shape, s->axes); }

static ty_status fold(const statistic *s, int kind, const ty_tensor *terms, ty_tensor **result) {
  ty_shape shape = ty_folded_shape(&terms->shape, s->axes, true);
  TY_TRY(ty_temporary(s->job, &shape, s->math, result));
  if (ty_numel(terms) == 0) return ty_run_fill(s->job, *result, ty_integer(0));
  return ty_fold(s->job, &(ty_folding){kind, s->math}, terms, s->axes, *result);
}

/* op(tensor, other), for each element. */
static ty_status terms_by(const statistic *s, ty_op_id op, const ty_tensor *other, ty_tensor **terms) {
  TY_TRY(ty_temporary(s->job, &s->tensor->shape, s->math, terms));
  return ty_run_in_target_dtype(s->job, op, *terms, s->tensor, other);
}

#define UPDATE(name, tensor, number) TY_APPLY_INTO(name, tensor, TY_TENSOR(tensor), TY_NUMBER(ty_real(number)))

/* Deviations from the mean, as the mean of the squares would lose a small spread around a large value. So would the
 * rounding of a large mean, which is why it is taken of the distances from the first element. */
static ty_status variance(const statistic *s, ty_tensor **result) {
  ty_tensor first = *s->tensor, *mean, *deviations;
  first.shape = ty_folded_shape(&first.shape, s->axes, true);
  TY_TRY(terms_by(s, TY_OP_sub, &first, &deviations));
  TY_TRY(fold(s, TY_FOLD_SUM, deviations, &mean));
  TY_TRY(UPDATE(div, mean, count_of(s)));
  TY_TRY(ty_run_in_target_dtype(s->job, TY_OP_sub, deviations, deviations, mean));
  TY_TRY(UPDATE(pow, deviations, 2));
  TY_TRY(fold(s, TY_FOLD_SUM, deviations, result));
  return UPDATE(div, *result, fmax(count_of(s) - s->parameter, 0));
}

static ty_status deviation(const statistic *s, ty_tensor **result) {
  TY_TRY(variance(s, result));
  return TY_APPLY_INTO(sqrt, *result, TY_TENSOR(*result));
}

/* The largest element is taken out first, so that no exponential overflows; an infinite one needs no help. */
static ty_status logsumexp(const statistic *s, ty_tensor **result) {
  ty_tensor *largest, *infinite, *terms;
  TY_TRY(fold(s, TY_FOLD_MAX, s->tensor, &largest));
  TY_TRY(TY_APPLY(isinf, &infinite, TY_TENSOR(largest)));
  TY_TRY(ty_masked_fill(largest, infinite, (ty_operand)TY_NUMBER(ty_integer(0)), largest, NULL));
  TY_TRY(terms_by(s, TY_OP_sub, largest, &terms));
  TY_TRY(TY_APPLY_INTO(exp, terms, TY_TENSOR(terms)));
  TY_TRY(fold(s, TY_FOLD_SUM, terms, result));
  TY_TRY(TY_APPLY_INTO(log, *result, TY_TENSOR(*result)));
  return TY_APPLY_INTO(add, *result, TY_TENSOR(*result), TY_TENSOR(largest));
}

/* In float64, where the powers of a narrower float neither overflow nor vanish. */
static ty_status root_of_powers(statistic s, ty_tensor **result) {
  ty_tensor *powers;
  bool squares = s.parameter == 2;
  s.math = TY_FLOAT64;
  TY_TRY(terms_by(&s, squares ? TY_OP_mul : TY_OP_abs, squares ? s.tensor : NULL, &powers));
  if (!squares) TY_TRY(UPDATE(pow, powers, s.parameter));
  TY_TRY(fold(&s, TY_FOLD_SUM, powers, result));
  return squares ? TY_APPLY_INTO(sqrt, *result, TY_TENSOR(*result)) : UPDATE(pow, *result, 1 / s.parameter);
}

static ty_status norm(const statistic *s, ty_tensor **result) {
  double p = s->parameter;
  ty_tensor *terms;
  if (p < 0 && count_of(s) == 0) return TY_REFUSE("a negative p is not defined for no elements");
  if (isfinite(p) && p != 0 && p != 1) return root_of_powers(*s, result);
  TY_TRY(p == 0 ? ty_cast(s->tensor, TY_BOOL, &terms) : terms_by(s, TY_OP_abs, NULL, &terms));
  return fold(s, isfinite(p) ? TY_FOLD_SUM : p > 0 ? TY_FOLD_MAX : TY_FOLD_MIN, terms, result);
}

static ty_status run_statistic(ty_job *job) {
  const statistic_arguments *given = job->call->arguments;
  const statistic_op *op = (const statistic_op *)job->call->op;
  ty_dtype own = ty_input(job, 0)->dtype, dtype = ty_float_or_default(own);
  bool exceeds_float32 = ty_is_integer(own) && ty_size_of(own) >= 4;
  statistic s = {job, ty_input(job, 0), .math = exceeds_float32 ? TY_FLOAT64 : ty_math_dtype(dtype),
                 .parameter = given->parameter};
  ty_tensor *computed;
  if (isnan(s.parameter)) return TY_REFUSE("expected a number for '%s', got NaN", op->parameter_name);
  TY_TRY(ty_resolve_axes(given->dims, given->count, (int)ty_max(ty_ndim(s.tensor), 1), &s.axes));
  ty_shape shape = ty_folded_shape(&s.tensor->shape, s.axes, given->keepdim);
  TY_TRY(ty_check_out(job, &shape, dtype));
  TY_TRY(op->compute(&s, &computed));
  ty_set_contiguous_shape(computed, &shape);
  return ty_cast(computed, dtype, &job->result);
}

#define RETURN_STATISTIC(name, compute, parameter)                                                                     \
  static const statistic_op op = {{name, run_statistic}, compute, #parameter};                                         \
  statistic_arguments given = {dims, count, keepdim, parameter};                                                       \
  return ty_dispatch(&(ty_call){&op.op, TY_OPERANDS(TY_TENSOR(tensor)), out, .arguments = &given}, result)

ty_status ty_var(const ty_tensor *tensor, const int64_t *dims, int count, bool keepdim, double correction,
                 ty_tensor *out, ty_tensor **result) {
  RETURN_STATISTIC("var", variance, correction);
}

ty_status ty_std(const ty_tensor *tensor, const int64_t *dims, int count, bool keepdim, double correction,
                 ty_tensor *out, ty_tensor **result) {
  RETURN_STATISTIC("std", deviation, correction);
}

ty_status ty_norm(const ty_tensor *tensor, const int64_t *dims, int count, bool keepdim, double p, ty_tensor *out,
                  ty_tensor **result) {
  RETURN_STATISTIC("norm", norm, p);
}

ty_status ty_logsumexp(const ty_tensor *tensor, const int64_t *dims, int count, bool keepdim, ty_tensor *out,
                       ty_tensor **result) {
  RETURN_STATISTIC("logsumexp", logsumexp, 0);
}
