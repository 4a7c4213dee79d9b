/* The same elements, in row-major order, under another shape. */
#include "ops/compose.h"

#include <inttypes.h>

enum { VIEWING = TY_TAKES_ANY_DTYPE | TY_UNMANAGED };

static ty_status complete_shape(const ty_tensor *tensor, const ty_shape *wanted, ty_shape *shape) {
  TY_TRY(ty_check_ndim(wanted->ndim));
  *shape = *wanted;
  int64_t *unknown = NULL, known, numel = ty_numel(tensor);
  for (int axis = 0; axis < shape->ndim; axis++) {
    if (shape->sizes[axis] != -1) continue;
    if (unknown) return TY_REFUSE("only one size may be -1, got %s", ty_shape_text(wanted).text);
    unknown = &shape->sizes[axis];
    *unknown = 1;
  }
  TY_TRY(ty_shape_numel(shape, &known));
  if (unknown && known == 0) return TY_REFUSE("the -1 in %s could be any size", ty_shape_text(wanted).text);
  if (unknown ? numel % known != 0 : numel != known)
    return TY_REFUSE("cannot arrange the %" PRId64 " elements of %s as %s", numel, ty_shape_text(&tensor->shape).text,
                     ty_shape_text(wanted).text);
  if (unknown) *unknown = numel / known;
  return TY_OK;
}

/* From the last axis on, each new axis is cut from a run of evenly spaced elements. A run that is too short for it
 * can only be lengthened by an old axis that continues the run. */
static bool find_strides(const ty_tensor *tensor, const ty_shape *shape, ty_tensor *view) {
  *view = *tensor;
  ty_set_contiguous_shape(view, shape);
  if (ty_tensor_is_contiguous(tensor)) return true;
  int64_t run = 1, stride = 1;
  for (int axis = shape->ndim - 1, old = ty_ndim(tensor) - 1; axis >= 0; axis--) {
    for (; run % shape->sizes[axis] != 0; old--) {
      if (old < 0) return false;
      if (tensor->shape.sizes[old] == 1) continue;
      if (run == 1) stride = tensor->strides[old];
      if (tensor->strides[old] != run * stride) return false;
      run *= tensor->shape.sizes[old];
    }
    view->strides[axis] = stride;
    stride *= shape->sizes[axis];
    run /= shape->sizes[axis];
  }
  return true;
}

static ty_status arrange(ty_job *job, const ty_shape *wanted, bool may_copy) {
  const ty_tensor *tensor = ty_input(job, 0);
  ty_shape shape;
  ty_tensor view;
  TY_TRY(complete_shape(tensor, wanted, &shape));
  if (find_strides(tensor, &shape, &view)) return ty_return(job, &view);
  if (!may_copy)
    return TY_REFUSE("the strides of this %s tensor allow no view of shape %s: use reshape",
                     ty_shape_text(&tensor->shape).text, ty_shape_text(&shape).text);
  TY_TRY(ty_contiguous(tensor, &job->result));
  ty_set_contiguous_shape(job->result, &shape);
  return TY_OK;
}

static ty_status view(ty_job *job) { return arrange(job, job->call->arguments, false); }

ty_status ty_view(const ty_tensor *tensor, const ty_shape *shape, ty_tensor **result) {
  static const ty_op op = {"view", view, VIEWING};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor)), .arguments = shape}, result);
}

static ty_status reshape(ty_job *job) { return arrange(job, job->call->arguments, true); }

ty_status ty_reshape(const ty_tensor *tensor, const ty_shape *shape, ty_tensor **result) {
  static const ty_op op = {"reshape", reshape, VIEWING};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor)), .arguments = shape}, result);
}

ty_status ty_flatten(const ty_tensor *tensor, int64_t first_dim, int64_t last_dim, ty_tensor **result) {
  TY_TRY(ty_check_alive(tensor));
  ty_shape old = ty_ndim(tensor) > 0 ? tensor->shape : (ty_shape){1, {1}}, shape = old;
  int first, last;
  TY_TRY(ty_resolve_axis(first_dim, old.ndim, &first));
  TY_TRY(ty_resolve_axis(last_dim, old.ndim, &last));
  if (first > last) return TY_REFUSE("the first dimension, %d, comes after the last, %d", first + 1, last + 1);
  shape.ndim = first;
  shape.sizes[shape.ndim++] = ty_size_between(&old, first, last + 1);
  for (int axis = last + 1; axis < old.ndim; axis++) shape.sizes[shape.ndim++] = old.sizes[axis];
  return ty_reshape(tensor, &shape, result);
}
