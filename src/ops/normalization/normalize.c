/* Operations that scale each row by its own statistics. */
#include "ops/compose.h"

/* ---- softmax ---- */

typedef struct {
  ty_normalization rule;
  int64_t dim;
  ty_dtype dtype;
} softmax_arguments;

static ty_status softmax(ty_job *job) {
  const softmax_arguments *given = job->call->arguments;
  ty_tensor tensor = ty_at_least_1d(ty_input(job, 0)), *rows, *scaled;
  ty_dtype dtype = ty_dtype_or(given->dtype, ty_as_wide_as_out(job, ty_float_or_default(tensor.dtype)));
  int axis, last = ty_ndim(&tensor) - 1;
  TY_TRY(ty_resolve_axis(given->dim, ty_ndim(&tensor), &axis));
  TY_TRY(ty_check_dtype(dtype));
  if (!ty_is_float(dtype)) return TY_REFUSE("the result cannot have dtype %s", ty_dtype_name(dtype));
  TY_TRY(ty_prepare_result(job, &ty_input(job, 0)->shape, dtype));
  if (ty_numel(&tensor) == 0) return TY_OK;

  ty_swap_axes(&tensor, axis, last);
  TY_TRY(ty_packed_as(&tensor, ty_is_float(tensor.dtype) ? dtype : ty_math_from(tensor.dtype, dtype), &rows));
  scaled = job->result;
  if (axis != last || rows->dtype != dtype) TY_TRY(ty_temporary(job, &rows->shape, rows->dtype, &scaled));
  int64_t length = rows->shape.sizes[last];
  ty_normalize_plan plan = {given->rule, rows->dtype,      ty_numel(rows) / length,
                            length,      ty_address(rows), ty_address(scaled)};
  TY_TRY(job->backend->normalize(job->queue, &plan));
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

/* ---- Norms. An operand that is left out is a scalar, which is not used. ---- */

typedef struct {
  ty_normalization rule;
  double epsilon;
} norm_arguments;

static ty_status read_parameter(const ty_tensor *tensor, const ty_shape *row, const ty_tensor *parameter,
                                ty_dtype dtype, const char **address) {
  ty_tensor *packed;
  if (!parameter) return TY_OK;
  if (!ty_same_shape(&parameter->shape, row))
    return TY_REFUSE("expected a weight and a bias of shape %s for %s, got %s", ty_shape_text(row).text,
                     ty_shape_text(&tensor->shape).text, ty_shape_text(&parameter->shape).text);
  TY_TRY(ty_check_same_or_math_dtype(tensor, parameter));
  if (parameter->dtype == dtype) return ty_packed_address(parameter, address);
  TY_TRY(ty_packed_as(parameter, dtype, &packed));
  return ty_packed_address(packed, address);
}

static ty_status normalize(ty_job *job) {
  const norm_arguments *given = job->call->arguments;
  const ty_tensor *tensor = ty_input(job, 0), *weight = ty_input(job, 1), *bias = ty_input(job, 2);
  ty_tensor row = *tensor;
  if (!ty_is_float(tensor->dtype)) return TY_REFUSE("expected floats, got %s", ty_dtype_name(tensor->dtype));
  if (ty_ndim(tensor) == 0) return TY_REFUSE("a 0-d tensor has no dimension to normalize");
  if (!(given->epsilon >= 0)) return TY_REFUSE("eps must not be negative, got %g", given->epsilon);
  int64_t row_ndim = weight || bias ? ty_max(ty_ndim(weight ? weight : bias), 1) : 1;
  while (ty_ndim(&row) > row_ndim) ty_remove_axis(&row, 0);

  bool widens = (weight && weight->dtype != tensor->dtype) || (bias && bias->dtype != tensor->dtype);
  ty_normalize_plan plan = {given->rule, widens ? ty_math_dtype(tensor->dtype) : tensor->dtype,
                            .length = ty_numel(&row), .epsilon = given->epsilon};
  TY_TRY(read_parameter(tensor, &row.shape, weight, plan.dtype, &plan.weight));
  TY_TRY(read_parameter(tensor, &row.shape, bias, plan.dtype, &plan.bias));
  TY_TRY(ty_prepare_result(job, &tensor->shape, tensor->dtype));
  if (ty_numel(tensor) == 0) return TY_OK;
  ty_tensor *wide = NULL, *normalized = job->result;
  if (widens) TY_TRY(ty_packed_as(tensor, plan.dtype, &wide));
  if (widens) TY_TRY(ty_temporary(job, &tensor->shape, plan.dtype, &normalized));
  TY_TRY(ty_packed_address(wide ? wide : tensor, &plan.data));
  plan.rows = ty_numel(tensor) / plan.length;
  plan.result = ty_address(normalized);
  TY_TRY(job->backend->normalize(job->queue, &plan));
  return widens ? ty_run_copy(job, job->result, normalized) : TY_OK;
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
