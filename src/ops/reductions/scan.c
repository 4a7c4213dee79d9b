/* Running sums, products and extremes. */
#include "ops/reductions/scan.h"

#include "ops/complex/products.h"
#include "ops/compose.h"
#include "ops/reductions/fold.h"

typedef struct {
  int fold;
  int64_t dim;
  ty_dtype dtype;
} scan_arguments;

/* `result` is contiguous, and not empty. */
static ty_scan_plan plan_scan(int fold, const ty_tensor *tensor, int axis, ty_dtype math, const ty_tensor *result) {
  return (ty_scan_plan){
      fold, tensor->dtype, math, result->dtype, ty_sizes_around(&tensor->shape, axis), .result = ty_address(result)};
}

static ty_status run_scan(const ty_job *job, const ty_tensor *tensor, ty_scan_plan plan) {
  TY_TRY(ty_packed_address(tensor, &plan.data));
  return job->backend->scan(job->queue, &plan);
}

/* ---- Sums and products ---- */

/* The tensor or the result is complex. Running sums are those of the pairs. */
static ty_status scan_complex(const ty_job *job, int fold, const ty_tensor *tensor, int axis) {
  ty_tensor *terms;
  TY_TRY(ty_packed_as(tensor, job->result->dtype, &terms));
  if (fold == TY_FOLD_PRODUCT) return ty_scan_complex_products(job, terms, axis, job->result);
  ty_scan_plan plan = plan_scan(fold, terms, axis, ty_real_dtype(terms->dtype), job->result);
  plan.dtype = plan.result_dtype = plan.math;
  plan.sizes.inner *= 2;
  return run_scan(job, terms, plan);
}

static ty_status scan(ty_job *job) {
  const scan_arguments *given = job->call->arguments;
  ty_tensor tensor = ty_at_least_1d(ty_input(job, 0));
  ty_dtype dtype = ty_dtype_or(given->dtype, ty_as_wide_as_out(job, ty_total_dtype(tensor.dtype)));
  int axis;
  TY_TRY(ty_resolve_axis(given->dim, ty_ndim(&tensor), &axis));
  if (dtype == TY_BOOL || dtype == TY_STRING) return TY_REFUSE("the result cannot have dtype %s", ty_dtype_name(dtype));
  TY_TRY(ty_check_dtype(dtype));
  TY_TRY(ty_prepare_result(job, &ty_input(job, 0)->shape, dtype));
  if (ty_numel(&tensor) == 0) return TY_OK;
  if (ty_is_complex(tensor.dtype) || ty_is_complex(dtype)) return scan_complex(job, given->fold, &tensor, axis);
  return run_scan(job, &tensor, plan_scan(given->fold, &tensor, axis, ty_math_dtype(dtype), job->result));
}

ty_status ty_cumsum(const ty_tensor *tensor, int64_t dim, ty_dtype dtype, ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"cumsum", scan, TY_TAKES_COMPLEX};
  scan_arguments given = {TY_FOLD_SUM, dim, dtype};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor)), out, .arguments = &given}, result);
}

ty_status ty_cumprod(const ty_tensor *tensor, int64_t dim, ty_dtype dtype, ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"cumprod", scan, TY_TAKES_COMPLEX};
  scan_arguments given = {TY_FOLD_PRODUCT, dim, dtype};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor)), out, .arguments = &given}, result);
}

/* ---- Sums of exponentials ---- */

static ty_status logcumsumexp(ty_job *job) {
  ty_tensor *floats;
  int axis;
  TY_TRY(ty_cast(ty_input(job, 0), ty_float_or_default(ty_input(job, 0)->dtype), &floats));
  ty_tensor tensor = ty_at_least_1d(floats);
  TY_TRY(ty_resolve_axis(*(const int64_t *)job->call->arguments, ty_ndim(&tensor), &axis));
  TY_TRY(ty_prepare_result(job, &floats->shape, tensor.dtype));
  if (ty_numel(&tensor) == 0) return TY_OK;
  return run_scan(job, &tensor, plan_scan(TY_FOLD_LOG_SUM, &tensor, axis, ty_math_dtype(tensor.dtype), job->result));
}

ty_status ty_logcumsumexp(const ty_tensor *tensor, int64_t dim, ty_tensor **result) {
  static const ty_op op = {"logcumsumexp", logcumsumexp};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor)), .arguments = &dim}, result);
}

typedef struct {
  int64_t dim;
  bool backwards;
} decay_arguments;

static ty_status decaying_sums(ty_job *job) {
  const decay_arguments *given = job->call->arguments;
  const ty_tensor *terms = ty_input(job, 0), *levels = ty_input(job, 1);
  int axis;
  TY_TRY(ty_check_gradient(terms, &levels->shape, levels->dtype == TY_FLOAT64 ? TY_FLOAT64 : TY_FLOAT32));
  TY_TRY(ty_check_same_dtypes(terms, levels));
  TY_TRY(ty_resolve_axis(given->dim, ty_ndim(terms), &axis));
  TY_TRY(ty_prepare_result(job, &terms->shape, terms->dtype));
  if (ty_numel(terms) == 0) return TY_OK;
  ty_decay_plan plan = {terms->dtype, given->backwards, ty_sizes_around(&terms->shape, axis),
                        .sums = ty_address(job->result)};
  TY_TRY(ty_packed_address(terms, &plan.terms));
  TY_TRY(ty_packed_address(levels, &plan.levels));
  return job->backend->decay(job->queue, &plan);
}

ty_status ty_decaying_sums(const ty_tensor *terms, const ty_tensor *levels, int64_t dim, bool backwards,
                           ty_tensor **result) {
  static const ty_op op = {"logcumsumexp", decaying_sums};
  decay_arguments given = {dim, backwards};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(terms), TY_TENSOR(levels)), .arguments = &given}, result);
}

/* ---- Extremes ---- */

/* The position of each extreme is the last so far whose element is the extreme there, as every NaN is. */
static ty_status find_positions(const ty_job *job, const ty_tensor *tensor, int axis, const ty_tensor *extremes,
                                const ty_tensor *positions) {
  ty_tensor *holds, *is_nan, *steps, *marks;
  TY_TRY(TY_APPLY(eq, &holds, TY_TENSOR(tensor), TY_TENSOR(extremes)));
  if (ty_is_float(tensor->dtype)) {
    TY_TRY(TY_APPLY(isnan, &is_nan, TY_TENSOR(tensor)));
    TY_TRY(TY_APPLY_INTO(logical_or, holds, TY_TENSOR(holds), TY_TENSOR(is_nan)));
  }
  TY_TRY(ty_steps(job, 1, 1, tensor->shape.sizes[axis], &steps));
  if (ty_numel(steps) <= INT32_MAX) TY_TRY(ty_cast(steps, TY_INT32, &steps));
  while (ty_ndim(steps) < ty_ndim(tensor) - axis) ty_insert_axis(steps, 1, 1, 0);
  TY_TRY(TY_APPLY(where, &marks, TY_TENSOR(holds), TY_TENSOR(steps), TY_NUMBER(ty_integer(0))));
  return run_scan(job, marks, plan_scan(TY_FOLD_MAX, marks, axis, TY_INT64, positions));
}

static ty_status scan_extremes(ty_job *job) {
  const scan_arguments *given = job->call->arguments;
  const ty_shape *shape = &ty_input(job, 0)->shape;
  ty_tensor tensor = ty_at_least_1d(ty_input(job, 0));
  bool gives_positions = job->call->further[0];
  int axis;
  TY_TRY(ty_resolve_axis(given->dim, ty_ndim(&tensor), &axis));
  TY_TRY(ty_prepare_result(job, shape, tensor.dtype));
  if (gives_positions) TY_TRY(ty_temporary(job, shape, TY_INT64, &job->further[0]));
  if (ty_numel(&tensor) == 0) return TY_OK;
  ty_scan_plan plan = plan_scan(given->fold, &tensor, axis, ty_math_dtype(ty_total_dtype(tensor.dtype)), job->result);
  plan.positions = gives_positions ? (int64_t *)ty_address(job->further[0]) : NULL;
  if (TY_SUPPORTS(job, scan, &plan)) return run_scan(job, &tensor, plan);
  plan.positions = NULL;
  TY_TRY(run_scan(job, &tensor, plan));
  return find_positions(job, &tensor, axis, job->result, job->further[0]);
}

ty_status ty_cummax(const ty_tensor *tensor, int64_t dim, ty_tensor **values, ty_tensor **positions) {
  static const ty_op op = {"cummax", scan_extremes};
  scan_arguments given = {TY_FOLD_MAX, dim};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor)), .arguments = &given, .further = {positions}},
                     values);
}

ty_status ty_cummin(const ty_tensor *tensor, int64_t dim, ty_tensor **values, ty_tensor **positions) {
  static const ty_op op = {"cummin", scan_extremes};
  scan_arguments given = {TY_FOLD_MIN, dim};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor)), .arguments = &given, .further = {positions}},
                     values);
}
