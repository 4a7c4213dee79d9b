/* Operations that keep, replace or find elements by a mask. */
#include "ops/compose.h"
#include "ops/indexing/selection.h"

static ty_status check_is_mask(const ty_tensor *mask) {
  return mask->dtype == TY_BOOL ? TY_OK : TY_REFUSE("the mask must be bool, got %s", ty_dtype_name(mask->dtype));
}

static ty_status masked_fill(ty_job *job) {
  const ty_tensor *tensor = ty_input(job, 0), *mask = ty_input(job, 1), *given = ty_input(job, 2);
  ty_tensor *value; /* in the tensor's dtype, so that nothing is promoted */
  TY_TRY(check_is_mask(mask));
  if (given && ty_ndim(given) > 0)
    return TY_REFUSE("expected a number or a 0-d tensor, got shape %s", ty_shape_text(&given->shape).text);
  TY_TRY(given ? ty_cast(given, tensor->dtype, &value)
               : ty_full(&(ty_shape){0}, job->operands[2].scalar, tensor->dtype, NULL, &value));
  return TY_APPLY_AS_RESULT(where, job, TY_TENSOR(mask), TY_TENSOR(value), TY_TENSOR(tensor));
}

ty_status ty_masked_fill(const ty_tensor *tensor, const ty_tensor *mask, ty_operand value, ty_tensor *out,
                         ty_tensor **result) {
  static const ty_op op = {"masked_fill", masked_fill, TY_UNMANAGED | TY_TAKES_COMPLEX};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor), TY_TENSOR(mask), value), out}, result);
}

static ty_status masked_select(ty_job *job) {
  ty_selection selection = {*ty_input(job, 0)};
  ty_tensor mask = *ty_input(job, 1);
  ty_shape shape = selection.base.shape;
  int64_t numel;
  TY_TRY(check_is_mask(&mask));
  TY_TRY(ty_broadcast(&shape, &mask.shape));
  TY_TRY(ty_shape_numel(&shape, &numel));
  ty_broadcast_view(&selection.base, &shape);
  ty_broadcast_view(&mask, &shape);
  TY_TRY(ty_pick_masked(job, &selection, 0, &mask));
  return ty_gather_selection(job, &selection);
}

ty_status ty_masked_select(const ty_tensor *tensor, const ty_tensor *mask, ty_tensor **result) {
  static const ty_op op = {"masked_select", masked_select, TY_TAKES_ANY_DTYPE};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor), TY_TENSOR(mask))}, result);
}

static ty_status nonzero(ty_job *job) {
  const ty_shape *shape = &ty_input(job, 0)->shape;
  ty_tensor *mask, *indices, *column;
  TY_TRY(ty_cast(ty_input(job, 0), TY_BOOL, &mask));
  TY_TRY(ty_true_indices(job, mask, &indices));
  TY_TRY(ty_prepare_result(job, &(ty_shape){2, {ty_numel(indices), shape->ndim}}, TY_INT64));
  if (ty_numel(job->result) == 0) return TY_OK;
  for (int axis = 0; axis < shape->ndim; axis++) {
    ty_operand inner = TY_NUMBER(ty_integer(ty_size_between(shape, axis + 1, shape->ndim)));
    TY_TRY(ty_select(job->result, 2, axis + 1, &column));
    TY_TRY(TY_APPLY_INTO(unravel, column, TY_TENSOR(indices), inner, TY_NUMBER(ty_integer(shape->sizes[axis]))));
  }
  return TY_OK;
}

ty_status ty_nonzero(const ty_tensor *tensor, ty_tensor **result) {
  static const ty_op op = {"nonzero", nonzero, TY_TAKES_COMPLEX};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor))}, result);
}
