/* Reading along one dimension by an index tensor. */
#include "ops/indexing/gather.h"

#include "ops/compose.h"
#include "ops/indexing/selection.h"

static bool lies_within(const ty_shape *index, const ty_shape *shape, int but_for) {
  for (int axis = 0; axis < index->ndim && axis < shape->ndim; axis++)
    if (axis != but_for && index->sizes[axis] > shape->sizes[axis]) return false;
  return index->ndim == shape->ndim;
}

ty_status ty_read_picking(const ty_job *job, int64_t dim, bool one_each, ty_picking *picking) {
  *picking = (ty_picking){ty_at_least_1d(ty_input(job, 0)), ty_at_least_1d(ty_input(job, 1)), .one_each = one_each};
  const ty_shape *shape = &picking->tensor.shape, *index = &picking->index.shape;
  TY_TRY(ty_resolve_axis(dim, shape->ndim, &picking->axis));
  if (!one_each && index->ndim > 1)
    return TY_REFUSE("the index must be a vector, got shape %s", ty_shape_text(index).text);
  if (one_each && !lies_within(index, shape, picking->axis))
    return TY_REFUSE("an index of shape %s must have as many dimensions as %s, and be no larger but in dimension %d",
                     ty_shape_text(index).text, ty_shape_text(shape).text, picking->axis + 1);
  return ty_check_positions(&picking->index);
}

static ty_status read_along(ty_job *job, bool one_each) {
  ty_picking picking;
  TY_TRY(ty_read_picking(job, *(const int64_t *)job->call->arguments, one_each, &picking));
  ty_selection selection = {picking.tensor, .at = picking.axis, .one_each = one_each};
  TY_TRY(ty_pick_positions(job, &selection, picking.axis, &picking.index));
  /* One position from a 0-d tensor, and a 0-d index for gather, give a 0-d result. */
  if (ty_ndim(ty_input(job, one_each ? 1 : 0)) == 0 && ty_numel(&picking.index) == 1) {
    selection.offsets.shape.ndim = 0;
    selection.one_each = false;
  }
  return ty_gather_selection(job, &selection);
}

static ty_status index_select(ty_job *job) { return read_along(job, false); }

ty_status ty_index_select(const ty_tensor *tensor, int64_t dim, const ty_tensor *index, ty_tensor *out,
                          ty_tensor **result) {
  static const ty_op op = {"index_select", index_select, TY_TAKES_ANY_DTYPE};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor), TY_TENSOR(index)), out, .arguments = &dim}, result);
}

static ty_status gather(ty_job *job) { return read_along(job, true); }

ty_status ty_gather(const ty_tensor *tensor, int64_t dim, const ty_tensor *index, ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"gather", gather, TY_TAKES_ANY_DTYPE};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor), TY_TENSOR(index)), out, .arguments = &dim}, result);
}
