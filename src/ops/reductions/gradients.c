/* The totals that the derivatives of reductions divide by. Each is given the result of the reduction, with the folded
 * axes as sizes of 1, and has that shape and the math dtype. */
#include "ops/compose.h"
#include "ops/reductions/fold.h"

typedef struct {
  ty_op op;
  ty_op_id term;
} total_op;

static ty_status find_folded_axes(const ty_tensor *tensor, const ty_tensor *reduced, ty_axes *axes) {
  *axes = 0;
  for (int axis = 0; axis < ty_ndim(tensor); axis++) {
    int at = axis + ty_ndim(reduced) - ty_ndim(tensor);
    if (at < 0 || reduced->shape.sizes[at] == 1) *axes |= 1U << axis;
  }
  ty_shape shape = tensor->shape;
  TY_TRY(ty_broadcast(&shape, &reduced->shape));
  if (ty_same_shape(&shape, &tensor->shape) && ty_is_float(tensor->dtype)) return TY_OK;
  return TY_REFUSE("expected floats and their reduction");
}

static ty_status add_terms(ty_job *job) {
  const ty_tensor *tensor = ty_input(job, 0), *reduced = ty_input(job, 1);
  ty_term term = {((const total_op *)job->call->op)->term, {TY_TENSOR(reduced)}};
  ty_dtype math = ty_math_dtype(tensor->dtype);
  ty_axes axes;
  TY_TRY(find_folded_axes(tensor, reduced, &axes));
  ty_shape shape = ty_folded_shape(&tensor->shape, axes, true);
  TY_TRY(ty_prepare_result(job, &shape, math));
  if (ty_numel(tensor) == 0) return ty_run_fill(job, job->result, ty_integer(0));
  return ty_fold(job, &(ty_folding){TY_FOLD_SUM, math, .term = &term}, tensor, axes, job->result);
}

#define RETURN_TOTAL(name, term)                                                                                       \
  static const total_op op = {{name, add_terms}, TY_OP_##term};                                                        \
  return ty_dispatch(&(ty_call){&op.op, TY_OPERANDS(TY_TENSOR(tensor), TY_TENSOR(reduced))}, result)

ty_status ty_count_ties(const ty_tensor *tensor, const ty_tensor *reduced, ty_tensor **result) {
  RETURN_TOTAL("count_ties", one_if_extreme);
}

ty_status ty_count_numbers(const ty_tensor *tensor, const ty_tensor *reduced, ty_tensor **result) {
  RETURN_TOTAL("count_numbers", one_unless_nan);
}

ty_status ty_sum_probabilities(const ty_tensor *tensor, const ty_tensor *reduced, ty_tensor **result) {
  RETURN_TOTAL("sum_probabilities", exp_below);
}
