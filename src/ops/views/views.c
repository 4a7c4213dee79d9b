/* Views that reorder, add, drop or cut dimensions. Each is a rule that edits a copy of the tensor's struct. */
#include "ops/compose.h"

#include <inttypes.h>

typedef struct {
  int64_t dim, other_dim, position, size, step;
  const int64_t *dims;
  int count;
  const ty_shape *shape;
} view_arguments;

typedef struct {
  ty_op op;
  ty_status (*edit)(ty_tensor *view, const view_arguments *given);
} view_op;

static ty_status run_view(ty_job *job) {
  TY_TRY(ty_return(job, ty_input(job, 0)));
  return ((const view_op *)job->call->op)->edit(job->result, job->call->arguments);
}

#define RETURN_VIEW(name, ...)                                                                                         \
  static const view_op op = {{#name, run_view, TY_TAKES_ANY_DTYPE | TY_UNMANAGED}, edit_##name};                       \
  return ty_dispatch(&(ty_call){&op.op, TY_OPERANDS(TY_TENSOR(tensor)), .arguments = &(view_arguments){__VA_ARGS__}},  \
                     result)

/* ---- Reordering ---- */

static ty_status edit_transpose(ty_tensor *view, const view_arguments *given) {
  int axis, other, ndim = (int)ty_max(ty_ndim(view), 1);
  TY_TRY(ty_resolve_axis(given->dim, ndim, &axis));
  TY_TRY(ty_resolve_axis(given->other_dim, ndim, &other));
  if (axis != other) ty_swap_axes(view, axis, other);
  return TY_OK;
}

ty_status ty_transpose(const ty_tensor *tensor, int64_t dim, int64_t other_dim, ty_tensor **result) {
  RETURN_VIEW(transpose, .dim = dim, .other_dim = other_dim);
}

static ty_status edit_permute(ty_tensor *view, const view_arguments *given) {
  ty_tensor old = *view;
  ty_axes listed;
  if (given->count != ty_ndim(view))
    return TY_REFUSE("expected all %d dimensions of %s, got %d", ty_ndim(view), ty_shape_text(&view->shape).text,
                     given->count);
  TY_TRY(ty_resolve_axes(given->dims, given->count, ty_ndim(view), &listed));
  for (int axis = 0, from; axis < given->count; axis++) {
    TY_TRY(ty_resolve_axis(given->dims[axis], ty_ndim(view), &from));
    view->shape.sizes[axis] = old.shape.sizes[from];
    view->strides[axis] = old.strides[from];
  }
  return TY_OK;
}

ty_status ty_permute(const ty_tensor *tensor, const int64_t *dims, int count, ty_tensor **result) {
  RETURN_VIEW(permute, .dims = dims, .count = count);
}

/* ---- Adding and dropping ---- */

static ty_status edit_squeeze(ty_tensor *view, const view_arguments *given) {
  ty_axes axes;
  TY_TRY(ty_resolve_axes(given->dims, given->count, (int)ty_max(ty_ndim(view), 1), &axes));
  for (int axis = ty_ndim(view) - 1; axis >= 0; axis--)
    if (ty_has_axis(axes, axis) && view->shape.sizes[axis] == 1) ty_remove_axis(view, axis);
  return TY_OK;
}

ty_status ty_squeeze(const ty_tensor *tensor, const int64_t *dims, int count, ty_tensor **result) {
  RETURN_VIEW(squeeze, .dims = dims, .count = count);
}

static ty_status edit_unsqueeze(ty_tensor *view, const view_arguments *given) {
  int axis;
  TY_TRY(ty_check_ndim(ty_ndim(view) + 1));
  TY_TRY(ty_resolve_axis(given->dim, ty_ndim(view) + 1, &axis));
  ty_insert_axis(view, axis, 1, axis < ty_ndim(view) ? view->shape.sizes[axis] * view->strides[axis] : 1);
  return TY_OK;
}

ty_status ty_unsqueeze(const ty_tensor *tensor, int64_t dim, ty_tensor **result) { RETURN_VIEW(unsqueeze, .dim = dim); }

static ty_status edit_expand(ty_tensor *view, const view_arguments *given) {
  ty_shape shape = *given->shape;
  int64_t numel;
  TY_TRY(ty_check_ndim(shape.ndim));
  for (int axis = shape.ndim - 1, own = ty_ndim(view) - 1; axis >= 0 && own >= 0; axis--, own--)
    if (shape.sizes[axis] == -1) shape.sizes[axis] = view->shape.sizes[own];
  TY_TRY(ty_shape_numel(&shape, &numel));
  TY_TRY(ty_check_broadcasts_to(&view->shape, &shape));
  ty_broadcast_view(view, &shape);
  return TY_OK;
}

ty_status ty_expand(const ty_tensor *tensor, const ty_shape *shape, ty_tensor **result) {
  RETURN_VIEW(expand, .shape = shape);
}

/* ---- Cutting ---- */

static ty_status edit_narrow(ty_tensor *view, const view_arguments *given) {
  int axis;
  TY_TRY(ty_resolve_axis(given->dim, ty_ndim(view), &axis));
  int64_t size = view->shape.sizes[axis], first = size;
  if (given->size != 0 || given->position != size + 1)
    TY_TRY(ty_resolve_position(given->position, &view->shape, axis, &first));
  if (given->size < 0 || given->size > size - first)
    return TY_REFUSE("dimension %d of %s has no %" PRId64 " elements from position %" PRId64, axis + 1,
                     ty_shape_text(&view->shape).text, given->size, given->position);
  ty_slice_axis(view, axis, first, given->size, 1);
  return TY_OK;
}

ty_status ty_narrow(const ty_tensor *tensor, int64_t dim, int64_t first, int64_t length, ty_tensor **result) {
  RETURN_VIEW(narrow, .dim = dim, .position = first, .size = length);
}

static ty_status edit_select(ty_tensor *view, const view_arguments *given) {
  int axis;
  int64_t index;
  TY_TRY(ty_resolve_axis(given->dim, ty_ndim(view), &axis));
  TY_TRY(ty_resolve_position(given->position, &view->shape, axis, &index));
  ty_slice_axis(view, axis, index, 1, 1);
  ty_remove_axis(view, axis);
  return TY_OK;
}

ty_status ty_select(const ty_tensor *tensor, int64_t dim, int64_t position, ty_tensor **result) {
  RETURN_VIEW(select, .dim = dim, .position = position);
}

static ty_status edit_unfold(ty_tensor *view, const view_arguments *given) {
  int axis;
  int64_t numel;
  TY_TRY(ty_check_ndim(ty_ndim(view) + 1));
  TY_TRY(ty_resolve_axis(given->dim, ty_ndim(view), &axis));
  int64_t size = view->shape.sizes[axis], stride = view->strides[axis];
  if (given->size < 0 || given->size > size)
    return TY_REFUSE("a window of %" PRId64 " does not fit dimension %d of %s", given->size, axis + 1,
                     ty_shape_text(&view->shape).text);
  if (given->step < 1) return TY_REFUSE("the step must be positive, got %" PRId64, given->step);
  ty_slice_axis(view, axis, 0, (size - given->size) / given->step + 1, given->step);
  ty_insert_axis(view, ty_ndim(view), given->size, stride);
  return ty_shape_numel(&view->shape, &numel);
}

ty_status ty_unfold(const ty_tensor *tensor, int64_t dim, int64_t size, int64_t step, ty_tensor **result) {
  RETURN_VIEW(unfold, .dim = dim, .size = size, .step = step);
}

static ty_status edit_diagonal(ty_tensor *view, const view_arguments *given) {
  int rows, columns;
  TY_TRY(ty_resolve_axis(given->dim, ty_ndim(view), &rows));
  TY_TRY(ty_resolve_axis(given->other_dim, ty_ndim(view), &columns));
  if (rows == columns) return TY_REFUSE("the two dimensions must differ, got %d twice", rows + 1);
  const int64_t *sizes = view->shape.sizes;
  int64_t offset = ty_max(-sizes[rows], ty_min(given->position, sizes[columns]));
  int64_t first_row = ty_max(-offset, 0), first_column = ty_max(offset, 0);
  int64_t length = ty_min(sizes[rows] - first_row, sizes[columns] - first_column);
  ty_slice_axis(view, rows, first_row, length, 1);
  ty_slice_axis(view, columns, first_column, length, 1);
  int64_t stride = length > 1 ? view->strides[rows] + view->strides[columns] : 1;
  ty_remove_axis(view, (int)ty_max(rows, columns));
  ty_remove_axis(view, (int)ty_min(rows, columns));
  ty_insert_axis(view, ty_ndim(view), length, stride);
  return TY_OK;
}

ty_status ty_diagonal(const ty_tensor *tensor, int64_t offset, int64_t dim, int64_t other_dim, ty_tensor **result) {
  RETURN_VIEW(diagonal, .dim = dim, .other_dim = other_dim, .position = offset);
}
