/* Operations that scale each row by its own statistics. */
#include "ops/normalization/normalize.h"

#include "ops/compose.h"

/* ---- softmax ---- */

typedef struct {
  ty_normalization rule;
  int64_t dim;
  ty_dtype dtype;
} softmax_arguments;

static ty_status read_gradient(const ty_job *job, int axis, int last, ty_dtype dtype, const char **address) {
  ty_tensor gradient = ty_at_least_1d(ty_input(job, 1));
  TY_TRY(ty_check_gradient(ty_input(job, 1), &job->result->shape, dtype));
  ty_swap_axes(&gradient, axis, last);
  return ty_packed_address(&gradient, address);
}

static ty_status run_by_rows(const ty_job *job, const ty_softmax_columns_plan *columns) {
  ty_around_axis sizes = columns->sizes;
  ty_normalize_plan plan = {
      columns->rule, columns->dtype,  sizes.outer * sizes.inner,        sizes.along,
      columns->data, columns->result, .is_backward = columns->gradient, .gradient = columns->gradient};
  return job->backend->normalize(job->queue, &plan);
}

/* With a second operand, this is the gradient. Unless the backend takes columns, the axis is moved to the end. */
static ty_status softmax(ty_job *job) {
  const softmax_arguments *given = job->call->arguments;
  ty_tensor tensor = ty_at_least_1d(ty_input(job, 0)), *rows, *scaled;
  ty_dtype dtype = ty_dtype_or(given->dtype, ty_as_wide_as_out(job, ty_float_or_default(tensor.dtype)));
  int axis;
  TY_TRY(ty_resolve_axis(given->dim, ty_ndim(&tensor), &axis));
  TY_TRY(ty_check_dtype(dtype));
  if (!ty_is_float(dtype)) return TY_REFUSE("the result cannot have dtype %s", ty_dtype_name(dtype));
  TY_TRY(ty_prepare_result(job, &ty_input(job, 0)->shape, dtype));
  if (ty_numel(&tensor) == 0) return TY_OK;

  ty_softmax_columns_plan plan = {given->rule, ty_is_float(tensor.dtype) ? dtype : ty_math_from(tensor.dtype, dtype),
                                  ty_sizes_around(&tensor.shape, axis)};
  bool by_columns = plan.sizes.inner > 1 && TY_SUPPORTS(job, softmax_columns, &plan);
  int last = by_columns || plan.sizes.inner == 1 ? axis : ty_ndim(&tensor) - 1;
  ty_swap_axes(&tensor, axis, last);
  TY_TRY(ty_packed_as(&tensor, plan.dtype, &rows));
  scaled = job->result;
  if (axis != last || plan.dtype != dtype) TY_TRY(ty_temporary(job, &rows->shape, plan.dtype, &scaled));
  plan.data = ty_address(rows), plan.result = ty_address(scaled);
  if (job->call->operand_count > 1) TY_TRY(read_gradient(job, axis, last, plan.dtype, &plan.gradient));
  TY_TRY(by_columns ? job->backend->softmax_columns(job->queue, &plan) : run_by_rows(job, &plan));
  if (scaled == job->result) return TY_OK;
  ty_swap_axes(scaled, axis, last);
  return ty_run_copy(job, job->result, scaled);
}

ty_status ty_softmax(const ty_tensor *tensor, int64_t dim, ty_dtype dtype, ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"softmax", softmax};
  softmax_arguments given = {TY_SOFTMAX, dim, dtype};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor)), out, .arguments = &given}, result);
}

ty_status ty_log_softmax(const ty_tensor *tensor, int64_t dim, ty_dtype dtype, ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"log_softmax", softmax};
  softmax_arguments given = {TY_LOG_SOFTMAX, dim, dtype};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor)), out, .arguments = &given}, result);
}

ty_status ty_softmax_gradient(const ty_tensor *output, const ty_tensor *gradient, int64_t dim, bool is_logarithm,
                              ty_tensor **result) {
  static const ty_op op = {"softmax_gradient", softmax};
  softmax_arguments given = {is_logarithm ? TY_LOG_SOFTMAX : TY_SOFTMAX, dim, TY_DEFAULT_DTYPE};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(output), TY_TENSOR(gradient)), .arguments = &given}, result);
}

/* ---- Norms. An operand that is left out is a scalar, which is not used. ---- */

enum { X, WEIGHT, BIAS, GRADIENT };

typedef struct {
  ty_normalization rule;
  double epsilon;
  int64_t row_ndim; /* where no parameter tells it */
} norm_arguments;

static ty_status packed_as(const ty_tensor *tensor, ty_dtype dtype, const char **address) {
  ty_tensor *cast = NULL;
  if (tensor->dtype != dtype) TY_TRY(ty_packed_as(tensor, dtype, &cast));
  return ty_packed_address(cast ? cast : tensor, address);
}

static ty_status read_parameter(const ty_tensor *tensor, const ty_shape *row, const ty_tensor *parameter,
                                ty_dtype dtype, const char **address) {
  if (!parameter) return TY_OK;
  if (!ty_same_shape(&parameter->shape, row))
    return TY_REFUSE("expected a weight and a bias of shape %s for %s, got %s", ty_shape_text(row).text,
                     ty_shape_text(&tensor->shape).text, ty_shape_text(&parameter->shape).text);
  TY_TRY(ty_check_same_or_math_dtype(tensor, parameter));
  return packed_as(parameter, dtype, address);
}

/* Fills in all but the arrays of rows. A half type beside a float32 parameter is computed as float32. */
static ty_status describe_norm(ty_job *job, ty_normalize_plan *plan, ty_shape *row_shape) {
  const norm_arguments *given = job->call->arguments;
  const ty_tensor *x = ty_input(job, X), *weight = ty_input(job, WEIGHT), *bias = ty_input(job, BIAS);
  ty_tensor row = *x;
  if (!ty_is_float(x->dtype)) return TY_REFUSE("expected floats, got %s", ty_dtype_name(x->dtype));
  if (ty_ndim(x) == 0) return TY_REFUSE("a 0-d tensor has no dimension to normalize");
  if (!(given->epsilon >= 0)) return TY_REFUSE("eps must not be negative, got %g", given->epsilon);
  int64_t row_ndim = ty_max(weight || bias ? ty_ndim(weight ? weight : bias) : given->row_ndim, 1);
  while (ty_ndim(&row) > row_ndim) ty_remove_axis(&row, 0);
  *row_shape = row.shape;

  bool widens = (weight && weight->dtype != x->dtype) || (bias && bias->dtype != x->dtype);
  *plan = (ty_normalize_plan){given->rule, widens ? ty_math_dtype(x->dtype) : x->dtype, .length = ty_numel(&row),
                              .epsilon = given->epsilon};
  TY_TRY(read_parameter(x, row_shape, weight, plan->dtype, &plan->weight));
  TY_TRY(read_parameter(x, row_shape, bias, plan->dtype, &plan->bias));
  return ty_prepare_result(job, &x->shape, x->dtype);
}

static ty_status run_norm(const ty_job *job, ty_normalize_plan *plan) {
  const ty_tensor *x = ty_input(job, X);
  ty_tensor *rows = job->result;
  if (ty_numel(x) == 0) return TY_OK;
  if (plan->dtype != x->dtype) TY_TRY(ty_temporary(job, &x->shape, plan->dtype, &rows));
  TY_TRY(packed_as(x, plan->dtype, &plan->data));
  plan->rows = ty_numel(x) / plan->length;
  plan->result = ty_address(rows);
  TY_TRY(job->backend->normalize(job->queue, plan));
  return rows == job->result ? TY_OK : ty_run_copy(job, job->result, rows);
}

static ty_status normalize(ty_job *job) {
  ty_normalize_plan plan;
  ty_shape row;
  TY_TRY(describe_norm(job, &plan, &row));
  return run_norm(job, &plan);
}

static ty_status norm_gradient(ty_job *job) {
  ty_normalize_plan plan;
  ty_shape row;
  TY_TRY(describe_norm(job, &plan, &row));
  TY_TRY(ty_check_gradient(ty_input(job, GRADIENT), &job->result->shape, job->result->dtype));
  TY_TRY(packed_as(ty_input(job, GRADIENT), plan.dtype, &plan.gradient));
  plan.is_backward = true;
  char **sums[] = {&plan.weight_gradient, &plan.bias_gradient};
  for (int i = 0; job->call->further[0] && i < TY_COUNT_OF(sums); i++) {
    TY_TRY(ty_temporary(job, &row, plan.dtype, &job->further[i]));
    if (ty_numel(job->result) == 0) TY_TRY(ty_run_fill(job, job->further[i], ty_integer(0)));
    *sums[i] = ty_address(job->further[i]);
  }
  return run_norm(job, &plan);
}

ty_status ty_layer_norm(const ty_tensor *tensor, const ty_tensor *weight, const ty_tensor *bias, double epsilon,
                        ty_tensor **result) {
  static const ty_op op = {"layer_norm", normalize};
  norm_arguments given = {TY_LAYER_NORM, epsilon};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor), {weight}, {bias}), .arguments = &given}, result);
}

ty_status ty_rms_norm(const ty_tensor *tensor, const ty_tensor *weight, double epsilon, ty_tensor **result) {
  static const ty_op op = {"rms_norm", normalize};
  norm_arguments given = {TY_RMS_NORM, epsilon};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor), {weight}, {NULL}), .arguments = &given}, result);
}

ty_status ty_norm_gradient(const ty_tensor *x, const ty_tensor *weight, const ty_tensor *gradient, int64_t row_ndim,
                           double epsilon, bool is_centred, ty_tensor **of_x, ty_tensor **of_weight,
                           ty_tensor **of_bias) {
  static const ty_op op = {"norm_gradient", norm_gradient};
  norm_arguments given = {is_centred ? TY_LAYER_NORM : TY_RMS_NORM, epsilon, row_ndim};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(x), {weight}, {NULL}, TY_TENSOR(gradient)),
                                .arguments = &given, .further = {of_weight, of_bias}},
                     of_x);
}
