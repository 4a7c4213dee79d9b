/* The total of a squared loss, in one pass over the differences. Only the result is rounded to a half. */
#include "ops/compose.h"
#include "ops/reductions/fold.h"

#include <math.h>

static ty_status total_of_squares(ty_job *job) {
  bool is_mean = *(const bool *)job->call->arguments;
  ty_tensor tensor = ty_at_least_1d(ty_input(job, 0));
  if (!ty_is_float(tensor.dtype)) return TY_REFUSE("expected floats, got %s", ty_dtype_name(tensor.dtype));
  TY_TRY(ty_prepare_result(job, &(ty_shape){0}, tensor.dtype));
  if (ty_numel(&tensor) == 0) return ty_run_fill(job, job->result, ty_real(is_mean ? NAN : 0));
  ty_folding folding = {TY_FOLD_SUM, ty_math_dtype(tensor.dtype), is_mean ? (double)ty_numel(&tensor) : 0,
                        .term = &(ty_term){TY_OP_squared}};
  ty_axes all = (1U << ty_ndim(&tensor)) - 1;
  ty_shape kept = ty_folded_shape(&tensor.shape, all, true);
  ty_tensor total = *job->result;
  ty_set_contiguous_shape(&total, &kept);
  return ty_fold(job, &folding, &tensor, all, &total);
}

ty_status ty_total_of_squares(const ty_tensor *tensor, bool is_mean, ty_tensor **result) {
  static const ty_op op = {"total_of_squares", total_of_squares};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor)), .arguments = &is_mean}, result);
}
