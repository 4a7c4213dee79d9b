/* Running sums and products. */
#include "ops/compose.h"
#include "ops/fold.h"

typedef struct {
  int fold;
  int64_t dim;
  ty_dtype dtype;
} scan_arguments;

static ty_status scan(ty_job *job) {
  const scan_arguments *given = job->call->arguments;
  ty_tensor tensor = ty_at_least_1d(ty_input(job, 0)), *packed;
  ty_dtype dtype = ty_dtype_or(given->dtype, ty_as_wide_as_out(job, ty_total_dtype(tensor.dtype)));
  int axis;
  TY_TRY(ty_resolve_axis(given->dim, ty_ndim(&tensor), &axis));
  if (dtype == TY_BOOL || dtype == TY_STRING) return TY_REFUSE("the result cannot have dtype %s", ty_dtype_name(dtype));
  TY_TRY(ty_check_dtype(dtype));
  TY_TRY(ty_prepare_result(job, &ty_input(job, 0)->shape, dtype));
  if (ty_numel(&tensor) == 0) return TY_OK;
  TY_TRY(ty_contiguous(&tensor, &packed));
  ty_scan_plan plan = {
      given->fold,        tensor.dtype,           ty_math_dtype(dtype), dtype, ty_sizes_around(&tensor.shape, axis),
      ty_address(packed), ty_address(job->result)};
  return job->backend->scan(job->queue, &plan);
}

ty_status ty_cumsum(const ty_tensor *tensor, int64_t dim, ty_dtype dtype, ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"cumsum", scan};
  scan_arguments given = {TY_FOLD_SUM, dim, dtype};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor)), out, .arguments = &given}, result);
}

ty_status ty_cumprod(const ty_tensor *tensor, int64_t dim, ty_dtype dtype, ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"cumprod", scan};
  scan_arguments given = {TY_FOLD_PRODUCT, dim, dtype};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor)), out, .arguments = &given}, result);
}
