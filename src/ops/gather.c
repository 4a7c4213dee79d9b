/* Picking along one dimension by an index tensor. */
#include "ops/compose.h"
#include "ops/selection.h"

static ty_status index_select(ty_job *job) {
  const int64_t *dim = job->call->arguments;
  ty_selection selection = {*ty_input(job, 0)};
  ty_tensor positions = *ty_input(job, 1);
  if (ty_ndim(&positions) > 1)
    return TY_REFUSE("the index must be a vector, got shape %s", ty_shape_text(&positions.shape).text);
  if (ty_ndim(&positions) == 0) ty_insert_axis(&positions, 0, 1, 1);
  TY_TRY(ty_resolve_axis(*dim, ty_ndim(&selection.base), &selection.at));
  TY_TRY(ty_pick_positions(job, &selection, selection.at, &positions));
  return ty_gather_selection(job, &selection);
}

ty_status ty_index_select(const ty_tensor *tensor, int64_t dim, const ty_tensor *index, ty_tensor *out,
                          ty_tensor **result) {
  static const ty_op op = {"index_select", index_select, TY_TAKES_STRINGS};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor), TY_TENSOR(index)), out, .arguments = &dim}, result);
}
