/* Reductions that take several passes. All steps are in the math dtype, and only the result is rounded to a half. */
#include "ops/compose.h"
#include "ops/reductions/fold.h"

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
#define COMBINE(name, tensor, other) TY_APPLY_INTO(name, tensor, TY_TENSOR(tensor), TY_TENSOR(other))

/* Divides `magnitudes` by a scale that keeps the sum of their powers in range. It is exactly 1 where that would be in
 * range anyway. */
static ty_status scale_for_powers(const statistic *s, double power, ty_tensor *magnitudes, ty_tensor **scale) {
  const ty_dtype_traits *math = &ty_dtypes[s->math];
  double safe = exp2(floor((ilogb(math->largest) + 1) / 2.0 / fabs(power)));
  ty_operand least = TY_NUMBER(ty_real(math->smallest_normal * math->epsilon));
  ty_operand most = TY_NUMBER(ty_real(math->largest));
  ty_tensor *scaled;
  TY_TRY(fold(s, power > 0 ? TY_FOLD_MAX : TY_FOLD_MIN, magnitudes, scale));
  TY_TRY(TY_APPLY_INTO(clamp, *scale, TY_TENSOR(*scale), least, most));
  TY_TRY(TY_APPLY(clamp, &scaled, TY_TENSOR(*scale), TY_NUMBER(ty_real(1 / safe)), TY_NUMBER(ty_real(safe))));
  TY_TRY(COMBINE(div, *scale, scaled));
  return COMBINE(div, magnitudes, *scale);
}

/* This works on deviations from the mean, as the mean of the squares would lose a small spread around a large value.
 * Rounding a large mean would lose it too, so the first element is subtracted before the mean is taken. */
static ty_status find_deviations(const statistic *s, ty_tensor **deviations) {
  ty_tensor first = *s->tensor, *mean;
  first.shape = ty_folded_shape(&first.shape, s->axes, true);
  TY_TRY(terms_by(s, TY_OP_sub, &first, deviations));
  TY_TRY(fold(s, TY_FOLD_SUM, *deviations, &mean));
  TY_TRY(UPDATE(div, mean, count_of(s)));
  return ty_run_in_target_dtype(s->job, TY_OP_sub, *deviations, *deviations, mean);
}

static ty_status mean_square(const statistic *s, ty_tensor *deviations, ty_tensor **result) {
  TY_TRY(UPDATE(pow, deviations, 2));
  TY_TRY(fold(s, TY_FOLD_SUM, deviations, result));
  return UPDATE(div, *result, fmax(count_of(s) - s->parameter, 0));
}

static ty_status variance(const statistic *s, ty_tensor **result) {
  ty_tensor *deviations;
  TY_TRY(find_deviations(s, &deviations));
  return mean_square(s, deviations, result);
}

/* The standard deviation is not taken from the variance, which may overflow where this does not. */
static ty_status deviation(const statistic *s, ty_tensor **result) {
  ty_tensor *deviations, *scale;
  TY_TRY(find_deviations(s, &deviations));
  TY_TRY(TY_APPLY_INTO(abs, deviations, TY_TENSOR(deviations)));
  TY_TRY(scale_for_powers(s, 2, deviations, &scale));
  TY_TRY(mean_square(s, deviations, result));
  TY_TRY(TY_APPLY_INTO(sqrt, *result, TY_TENSOR(*result)));
  return COMBINE(mul, *result, scale);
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
  return COMBINE(add, *result, largest);
}

static ty_status root_of_sum(const statistic *s, const ty_tensor *powers, ty_tensor **result) {
  TY_TRY(fold(s, TY_FOLD_SUM, powers, result));
  return s->parameter == 2 ? TY_APPLY_INTO(sqrt, *result, TY_TENSOR(*result)) : UPDATE(pow, *result, 1 / s->parameter);
}

/* In float64, where the squares of any other dtype need no scale. */
static ty_status root_of_powers(statistic s, ty_tensor **result) {
  ty_tensor *terms, *scale = NULL;
  s.math = TY_FLOAT64;
  if (s.parameter == 2 && s.tensor->dtype != TY_FLOAT64) {
    TY_TRY(terms_by(&s, TY_OP_mul, s.tensor, &terms));
    return root_of_sum(&s, terms, result);
  }
  TY_TRY(terms_by(&s, TY_OP_abs, NULL, &terms));
  if (fabs(s.parameter) > 1) TY_TRY(scale_for_powers(&s, s.parameter, terms, &scale));
  TY_TRY(UPDATE(pow, terms, s.parameter));
  TY_TRY(root_of_sum(&s, terms, result));
  return scale ? COMBINE(mul, *result, scale) : TY_OK;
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
  ty_dtype own = ty_input(job, 0)->dtype, dtype = ty_as_wide_as_out(job, ty_float_or_default(own));
  statistic s = {job, ty_input(job, 0), .math = ty_math_from(own, dtype), .parameter = given->parameter};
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
