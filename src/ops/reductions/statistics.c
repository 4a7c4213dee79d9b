/* Reductions that fold a term of each element. Some first need a pass for a scale or a mean. Only the result is rounded
 * to a half. */
#include "ops/reductions/statistics.h"

#include "ops/complex/statistics.h"
#include "ops/compose.h"
#include "ops/reductions/fold.h"

#include <math.h>

typedef struct {
  const ty_job *job;
  const ty_tensor *tensor;
  ty_tensor result; /* with the folded axes as sizes of 1 */
  ty_axes axes;
  ty_dtype math;
  double parameter;
} statistic;

typedef struct {
  ty_op op;
  ty_status (*compute)(const statistic *s);
  ty_status (*compute_complex)(ty_job *job);
  const char *parameter_name;
} statistic_op;

static double count_of(const statistic *s) { return (double)ty_folded_count(&s->tensor->shape, s->axes); }

#define TERM(name, ...) (&(ty_term){TY_OP_##name, {__VA_ARGS__}})
#define REAL(number) TY_NUMBER(ty_real(number))

/* ---- Passes ---- */

static ty_status fold_into(const statistic *s, ty_folding folding, const ty_tensor *target) {
  if (ty_numel(s->tensor) == 0) return ty_run_fill(s->job, target, ty_integer(0));
  return ty_fold(s->job, &folding, s->tensor, s->axes, target);
}

static ty_status fold(const statistic *s, ty_folding folding, ty_tensor **totals) {
  TY_TRY(ty_temporary(s->job, &s->result.shape, folding.math, totals));
  return fold_into(s, folding, *totals);
}

/* Gives the result a term of the totals, which is computed in their dtype. */
static ty_status finish(const statistic *s, const ty_term *term, const ty_tensor *totals) {
  if (ty_math_dtype(s->result.dtype) == totals->dtype) return ty_map_term(s->job, term, totals, &s->result);
  TY_TRY(ty_map_term(s->job, term, totals, totals));
  return ty_run_copy(s->job, &s->result, totals);
}

static bool folds_at_once(const statistic *s, const ty_folding *folding) {
  return ty_numel(s->tensor) > 0 && ty_folds_at_once(s->job, folding, s->tensor, s->axes, &s->result);
}

/* ---- Lengths of float64. Any other dtype is squared in that, where it needs no scale. ---- */

static bool needed_no_scale(const ty_tensor *lengths) {
  const double *values = (const double *)ty_address(lengths);
  bool fit = true;
  for (int64_t i = 0, count = ty_numel(lengths); i < count; i++) fit &= (values[i] > 0x1p-400) & (values[i] < 0x1p400);
  return fit;
}

/* Of the elements themselves, or of their deviations if there is a `mean`. The CPU first tries without a scale. */
static ty_status length_of(const statistic *s, ty_operand origin, const ty_tensor *mean, double divisor) {
  ty_operand centre = {mean, ty_real(0)};
  ty_folding folding = {TY_FOLD_LENGTH, TY_FLOAT64, divisor, .term = mean ? TERM(deviation, origin, centre) : NULL};
  if (folds_at_once(s, &folding)) return fold_into(s, folding, &s->result);

  ty_tensor *largest, *totals;
  if (!s->job->stream && !ty_is_compiling()) {
    const ty_term *unscaled = mean ? TERM(squared_deviation, origin, centre) : TERM(squared);
    TY_TRY(fold(s, (ty_folding){TY_FOLD_SUM, TY_FLOAT64, divisor, .takes_root = true, unscaled}, &totals));
    if (needed_no_scale(totals)) return ty_run_copy(s->job, &s->result, totals);
  }
  TY_TRY(fold(s, (ty_folding){TY_FOLD_MAX, TY_FLOAT64, .term = TERM(distance, origin)}, &largest));
  const ty_term *squares = TERM(scaled_square, origin, centre, TY_TENSOR(largest));
  TY_TRY(fold(s, (ty_folding){TY_FOLD_SUM, TY_FLOAT64, divisor, .term = squares}, &totals));
  return finish(s, TERM(unscaled_root, TY_TENSOR(largest)), totals);
}

/* ---- Spread ---- */

/* The first element is subtracted from all, as rounding a large mean would lose a small spread around it. */
static ty_status divided_spread(const statistic *s, double divisor, bool takes_root) {
  ty_tensor first = *s->tensor, *mean;
  first.shape = s->result.shape;
  ty_operand origin = TY_TENSOR(&first);
  ty_folding folding = {TY_FOLD_SPREAD, TY_FLOAT64, divisor, .takes_root = takes_root, TERM(sub, origin)};
  if (s->result.dtype != TY_FLOAT64 && folds_at_once(s, &folding)) return fold_into(s, folding, &s->result);

  TY_TRY(fold(s, (ty_folding){TY_FOLD_SUM, TY_FLOAT64, count_of(s), .term = folding.term}, &mean));
  if (takes_root && s->tensor->dtype == TY_FLOAT64) return length_of(s, origin, mean, divisor);
  folding.fold = TY_FOLD_SUM;
  folding.term = TERM(squared_deviation, origin, TY_TENSOR(mean));
  return fold_into(s, folding, &s->result);
}

static ty_status spread(const statistic *s, bool takes_root) {
  double freedom = count_of(s) - s->parameter;
  TY_TRY(ty_numel(s->tensor) == 0 ? ty_run_fill(s->job, &s->result, ty_integer(0))
                                  : divided_spread(s, fmax(freedom, 0), takes_root));
  return freedom > 0 ? TY_OK : ty_map_term(s->job, TERM(div, REAL(0)), &s->result, &s->result);
}

static ty_status variance(const statistic *s) { return spread(s, false); }
static ty_status deviation(const statistic *s) { return spread(s, true); }

/* ---- Norms ---- */

/* Powers are taken of the magnitudes over the extreme one. A root of an order under 1 would enlarge their errors. */
static ty_status root_of_powers(const statistic *s) {
  double p = s->parameter;
  ty_tensor *extreme = NULL, *totals;
  if (fabs(p) > 1)
    TY_TRY(fold(s, (ty_folding){p > 0 ? TY_FOLD_MAX : TY_FOLD_MIN, s->math, .term = TERM(abs)}, &extreme));
  ty_operand scale = {extreme, ty_real(1)};
  ty_dtype math = p > 1 && p <= ty_dtypes[s->math].largest ? s->math : TY_FLOAT64;
  const ty_term *power = p == 3 ? TERM(relative_cube, scale) : TERM(relative_power, REAL(p), scale);
  TY_TRY(fold(s, (ty_folding){TY_FOLD_SUM, math, .term = power}, &totals));
  return finish(s, TERM(absolute_root, REAL(p), scale), totals);
}

static ty_status norm(const statistic *s) {
  double p = s->parameter;
  if (p < 0 && count_of(s) == 0) return TY_REFUSE("a negative p is not defined for no elements");
  if (p == 2 && s->tensor->dtype == TY_FLOAT64) return length_of(s, (ty_operand)REAL(0), NULL, 0);
  if (p == 2) return fold_into(s, (ty_folding){TY_FOLD_SUM, TY_FLOAT64, .takes_root = true, TERM(squared)}, &s->result);
  if (isfinite(p) && p != 0 && p != 1) return root_of_powers(s);
  int kind = isfinite(p) ? TY_FOLD_SUM : p > 0 ? TY_FOLD_MAX : TY_FOLD_MIN;
  return fold_into(s, (ty_folding){kind, s->math, .term = p == 0 ? TERM(one_unless_zero) : TERM(abs)}, &s->result);
}

/* ---- The others ---- */

static ty_status logsumexp(const statistic *s) {
  ty_tensor *largest, *totals;
  TY_TRY(fold(s, (ty_folding){TY_FOLD_MAX, s->math}, &largest));
  TY_TRY(fold(s, (ty_folding){TY_FOLD_SUM, s->math, .term = TERM(exp_below, TY_TENSOR(largest))}, &totals));
  return finish(s, TERM(log_above, TY_TENSOR(largest)), totals);
}

static ty_status nansum(const statistic *s) {
  return fold_into(s, (ty_folding){TY_FOLD_SUM, s->math, .term = TERM(zero_for_nan)}, &s->result);
}

static ty_status nanmean(const statistic *s) {
  ty_tensor *totals, *counts;
  TY_TRY(fold(s, (ty_folding){TY_FOLD_SUM, s->math, .term = TERM(zero_for_nan)}, &totals));
  TY_TRY(fold(s, (ty_folding){TY_FOLD_SUM, s->math, .term = TERM(one_unless_nan)}, &counts));
  return finish(s, TERM(div, TY_TENSOR(counts)), totals);
}

static ty_status run_statistic(ty_job *job) {
  const ty_statistic_options *given = job->call->arguments;
  const statistic_op *op = (const statistic_op *)job->call->op;
  if (ty_is_complex(ty_input(job, 0)->dtype)) return op->compute_complex(job);
  ty_dtype own = ty_input(job, 0)->dtype, dtype = ty_as_wide_as_out(job, ty_float_or_default(own));
  if (given->is_wide) dtype = ty_math_dtype(dtype);
  statistic s = {job, ty_input(job, 0), .math = ty_math_from(own, dtype), .parameter = given->parameter};
  if (isnan(s.parameter)) return TY_REFUSE("expected a number for '%s', got NaN", op->parameter_name);
  TY_TRY(ty_resolve_axes(given->dims, given->count, (int)ty_max(ty_ndim(s.tensor), 1), &s.axes));
  ty_shape shape = ty_folded_shape(&s.tensor->shape, s.axes, given->keepdim);
  TY_TRY(ty_prepare_result(job, &shape, dtype));
  s.result = *job->result;
  shape = ty_folded_shape(&s.tensor->shape, s.axes, true);
  ty_set_contiguous_shape(&s.result, &shape);
  return op->compute(&s);
}

ty_status ty_statistic(ty_statistic_kind kind, const ty_tensor *tensor, const ty_statistic_options *options,
                       ty_tensor *out, ty_tensor **result) {
  static const statistic_op ops[] = {
      [TY_VARIANCE] = {{"var", run_statistic, TY_TAKES_COMPLEX}, variance, ty_complex_variance, "correction"},
      [TY_DEVIATION] = {{"std", run_statistic, TY_TAKES_COMPLEX}, deviation, ty_complex_deviation, "correction"},
      [TY_NORM] = {{"norm", run_statistic, TY_TAKES_COMPLEX}, norm, ty_complex_norm, "p"},
      [TY_LOGSUMEXP] = {{"logsumexp", run_statistic}, logsumexp},
      [TY_NANSUM] = {{"nansum", run_statistic, TY_TAKES_COMPLEX}, nansum, ty_complex_nansum},
      [TY_NANMEAN] = {{"nanmean", run_statistic, TY_TAKES_COMPLEX}, nanmean, ty_complex_nanmean},
  };
  if (kind == TY_NANSUM && !ty_is_inexact(tensor->dtype))
    return ty_reduce(TY_SUM, tensor, options->dims, options->count, options->keepdim, TY_DEFAULT_DTYPE, out, result);
  return ty_dispatch(&(ty_call){&ops[kind].op, TY_OPERANDS(TY_TENSOR(tensor)), out, .arguments = options}, result);
}

ty_status ty_var(const ty_tensor *tensor, const int64_t *dims, int count, bool keepdim, double correction,
                 ty_tensor *out, ty_tensor **result) {
  return ty_statistic(TY_VARIANCE, tensor, &(ty_statistic_options){dims, count, keepdim, correction}, out, result);
}

ty_status ty_std(const ty_tensor *tensor, const int64_t *dims, int count, bool keepdim, double correction,
                 ty_tensor *out, ty_tensor **result) {
  return ty_statistic(TY_DEVIATION, tensor, &(ty_statistic_options){dims, count, keepdim, correction}, out, result);
}

ty_status ty_norm(const ty_tensor *tensor, const int64_t *dims, int count, bool keepdim, double p, ty_tensor *out,
                  ty_tensor **result) {
  return ty_statistic(TY_NORM, tensor, &(ty_statistic_options){dims, count, keepdim, p}, out, result);
}

ty_status ty_logsumexp(const ty_tensor *tensor, const int64_t *dims, int count, bool keepdim, ty_tensor *out,
                       ty_tensor **result) {
  return ty_statistic(TY_LOGSUMEXP, tensor, &(ty_statistic_options){dims, count, keepdim}, out, result);
}
