/* Medians. */
#include "ops/compose.h"

typedef struct {
  const int64_t *dim; /* NULL for all elements */
  bool keepdim;
} median_arguments;

/* Moves the axis last, and keeps the order of the others. */
static ty_tensor as_rows(ty_tensor tensor, int axis) {
  for (; axis + 1 < ty_ndim(&tensor); axis++) ty_swap_axes(&tensor, axis, axis + 1);
  return tensor;
}

static ty_status median(ty_job *job) {
  const median_arguments *given = job->call->arguments;
  const ty_tensor *tensor = ty_input(job, 0);
  ty_tensor rows = ty_at_least_1d(tensor), *positions;
  ty_median_plan plan = {tensor->dtype, .length = ty_numel(tensor)};
  ty_shape shape = {0};
  int reduced = -1;
  if (given->dim) {
    TY_TRY(ty_resolve_axis(*given->dim, ty_ndim(&rows), &reduced));
    plan.length = rows.shape.sizes[reduced];
    rows = as_rows(rows, reduced);
  }
  if (plan.length == 0)
    return TY_REFUSE("there are no elements to choose from in shape %s", ty_shape_text(&tensor->shape).text);
  for (int axis = 0; axis < ty_ndim(tensor); axis++) {
    bool stays = given->dim && axis != reduced;
    if (stays || given->keepdim) shape.sizes[shape.ndim++] = stays ? tensor->shape.sizes[axis] : 1;
  }
  TY_TRY(ty_prepare_result(job, &shape, tensor->dtype));
  TY_TRY(ty_temporary(job, &shape, TY_INT64, &positions));
  if (job->call->further[0]) job->further[0] = positions;
  if (ty_numel(tensor) == 0) return TY_OK;
  TY_TRY(ty_packed_address(&rows, &plan.data));
  plan.rows = ty_numel(positions);
  plan.values = ty_address(job->result);
  plan.positions = (int64_t *)ty_address(positions);
  return job->backend->median(job->queue, &plan);
}

ty_status ty_median(const ty_tensor *tensor, const int64_t *dim, bool keepdim, ty_tensor **values,
                    ty_tensor **positions) {
  static const ty_op op = {"median", median};
  median_arguments given = {dim, keepdim};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor)), .arguments = &given, .further = {positions}},
                     values);
}
