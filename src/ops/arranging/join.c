/* Joining tensors along a dimension. */
#include "ops/compose.h"

#include <stdlib.h>

static ty_status add_part(const ty_tensor *first, const ty_tensor *part, int axis, ty_shape *shape, ty_dtype *dtype) {
  ty_shape rest = part->shape;
  if (rest.ndim == shape->ndim) rest.sizes[axis] = shape->sizes[axis];
  if (!ty_same_shape(&rest, shape))
    return TY_REFUSE("cannot join %s and %s along dimension %d", ty_shape_text(&first->shape).text,
                     ty_shape_text(&part->shape).text, axis + 1);
  shape->sizes[axis] = ty_min(shape->sizes[axis] + part->shape.sizes[axis], 2 * TY_MAX_ELEMENTS);
  return ty_promote(*dtype, part->dtype, dtype);
}

static ty_status cat(ty_job *job) {
  const int64_t *dim = job->call->arguments;
  const ty_tensor *first = ty_input(job, 0);
  ty_shape shape = first->shape;
  ty_dtype dtype = first->dtype;
  int axis, count = job->call->operand_count;
  if (shape.ndim == 0) return TY_REFUSE("0-d tensors have no dimension to join along: use stack");
  TY_TRY(ty_resolve_axis(*dim, shape.ndim, &axis));
  for (int i = 1; i < count; i++) TY_TRY(add_part(first, ty_input(job, i), axis, &shape, &dtype));
  TY_TRY(ty_prepare_result(job, &shape, dtype));

  int64_t filled = 0;
  for (int i = 0; i < count; i++) {
    ty_tensor place = *job->result;
    ty_slice_axis(&place, axis, filled, ty_input(job, i)->shape.sizes[axis], 1);
    TY_TRY(ty_run_copy(job, &place, ty_input(job, i)));
    filled += place.shape.sizes[axis];
  }
  return TY_OK;
}

static ty_status dispatch_list(const ty_op *op, const ty_tensor *const *tensors, int count, int64_t dim, ty_tensor *out,
                               ty_tensor **result) {
  if (count < 1) return TY_REFUSE("expected at least one tensor");
  ty_operand *operands = malloc((size_t)count * sizeof *operands);
  if (!operands) return TY_NO_HOST_MEMORY();
  for (int i = 0; i < count; i++) operands[i] = (ty_operand)TY_TENSOR(tensors[i]);
  ty_status status = ty_dispatch(&(ty_call){op, operands, count, out, .arguments = &dim}, result);
  free(operands);
  return status;
}

ty_status ty_cat(const ty_tensor *const *tensors, int count, int64_t dim, ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"cat", cat, TY_TAKES_ANY_DTYPE};
  return dispatch_list(&op, tensors, count, dim, out, result);
}

static ty_status stack(ty_job *job) {
  const int64_t *dim = job->call->arguments;
  const ty_shape *shape = &ty_input(job, 0)->shape;
  int count = job->call->operand_count;
  ty_tensor **slices;
  TY_TRY(ty_host_scratch(count * (int64_t)sizeof(ty_tensor *), &slices));
  for (int i = 0; i < count; i++) {
    if (!ty_same_shape(shape, &ty_input(job, i)->shape))
      return TY_REFUSE("the shapes must be equal, got %s and %s", ty_shape_text(shape).text,
                       ty_shape_text(&ty_input(job, i)->shape).text);
    TY_TRY(ty_unsqueeze(ty_input(job, i), *dim, &slices[i]));
  }
  return ty_cat((const ty_tensor *const *)slices, count, *dim, job->out, &job->result);
}

ty_status ty_stack(const ty_tensor *const *tensors, int count, int64_t dim, ty_tensor *out, ty_tensor **result) {
  static const ty_op op = {"stack", stack, TY_TAKES_ANY_DTYPE};
  return dispatch_list(&op, tensors, count, dim, out, result);
}
