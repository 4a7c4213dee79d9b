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
  static const ty_op op = {"masked_fill", masked_fill, TY_UNMANAGED};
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
  static const ty_op op = {"masked_select", masked_select, TY_TAKES_STRINGS};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor), TY_TENSOR(mask))}, result);
}

static ty_status nonzero(ty_job *job) {
  const ty_shape *shape = &ty_input(job, 0)->shape;
  ty_tensor *mask, *indices, *column;
  TY_TRY(ty_cast(ty_input(job, 0), TY_BOOL, &mask));
  TY_TRY(ty_true_indices(job, mask, &indices));
  TY_TRY(ty_prepare_result(job, &(ty_shape){2, {ty_numel(indices), shape->ndim}}, TY_INT64));
  if (ty_numel(job->result) == 0) return TY_OK;
  for (int axis = shape->ndim - 1; axis > 0; axis--) {
    ty_operand size = TY_NUMBER(ty_integer(shape->sizes[axis]));
    TY_TRY(ty_select(job->result, 2, axis + 1, &column));
    TY_TRY(TY_APPLY_INTO(remainder, column, TY_TENSOR(indices), size));
    TY_TRY(TY_APPLY_INTO(floor_divide, indices, TY_TENSOR(indices), size));
  }
  TY_TRY(ty_select(job->result, 2, 1, &column));
  TY_TRY(ty_run_copy(job, column, indices));
  return TY_APPLY_INTO(add, job->result, TY_TENSOR(job->result), TY_NUMBER(ty_integer(1)));
}

ty_status ty_nonzero(const ty_tensor *tensor, ty_tensor **result) {
  static const ty_op op = {"nonzero", nonzero};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor))}, result);
}

/* ---- Triangles ---- */

typedef struct {
  int64_t diagonal;
  ty_op_id outside; /* how a column that is cleared compares with the one where its row meets the diagonal */
} triangle;

static ty_status keep_triangle(ty_job *job) {
  const triangle *given = job->call->arguments;
  const ty_tensor *tensor = ty_input(job, 0);
  if (ty_ndim(tensor) < 2) return TY_REFUSE("expected matrices, got shape %s", ty_shape_text(&tensor->shape).text);
  if (ty_numel(tensor) == 0) return ty_prepare_result(job, &tensor->shape, tensor->dtype);
  int64_t rows = tensor->shape.sizes[ty_ndim(tensor) - 2], columns = tensor->shape.sizes[ty_ndim(tensor) - 1];
  ty_tensor *crossings, *column_indices, *cleared;
  TY_TRY(ty_steps(job, ty_max(-rows, ty_min(given->diagonal, columns)), 1, rows, &crossings));
  TY_TRY(ty_steps(job, 0, 1, columns, &column_indices));
  ty_insert_axis(crossings, 1, 1, 0);
  TY_TRY(
      ty_elementwise(ty_elementwise_op(given->outside), (ty_operand[]){{column_indices}, {crossings}}, NULL, &cleared));
  return ty_masked_fill(tensor, cleared, (ty_operand)TY_NUMBER(ty_integer(0)), job->out, &job->result);
}

ty_status ty_tril(const ty_tensor *tensor, int64_t diagonal, ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"tril", keep_triangle};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor)), out, .arguments = &(triangle){diagonal, TY_OP_gt}},
                     result);
}

ty_status ty_triu(const ty_tensor *tensor, int64_t diagonal, ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"triu", keep_triangle};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor)), out, .arguments = &(triangle){diagonal, TY_OP_lt}},
                     result);
}
