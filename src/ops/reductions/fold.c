#include "ops/reductions/fold.h"

#include "core/walk.h"

ty_shape ty_folded_shape(const ty_shape *shape, ty_axes axes, bool keepdim) {
  ty_shape left = {0};
  for (int axis = 0; axis < shape->ndim; axis++)
    if (keepdim || !ty_has_axis(axes, axis)) left.sizes[left.ndim++] = ty_has_axis(axes, axis) ? 1 : shape->sizes[axis];
  return left;
}

int64_t ty_folded_count(const ty_shape *shape, ty_axes axes) {
  ty_shape folded = ty_folded_shape(shape, ~axes, false);
  return ty_size_between(&folded, 0, folded.ndim);
}

/* A walk over the axes that are not in `left_out`, through the tensor and, if there is one, its result. */
static void walk_without(ty_walk *walk, ty_axes left_out, const ty_tensor *tensor, const ty_tensor *result) {
  ty_tensor part = *tensor;
  part.shape = ty_folded_shape(&tensor->shape, left_out, true);
  ty_walk_start(walk, &part.shape);
  ty_walk_add(walk, &part);
  if (result) {
    ty_tensor laid_out = *result;
    ty_set_contiguous_shape(&laid_out, &part.shape);
    ty_walk_add(walk, &laid_out);
  }
  ty_walk_simplify(walk);
}

static ty_reduce_axis kept_axis(const ty_walk *kept, int axis) {
  if (axis >= kept->ndim) return (ty_reduce_axis){1, kept->operands[0].strides[0] * kept->sizes[0]};
  return (ty_reduce_axis){kept->sizes[axis], kept->operands[0].strides[axis],
                          kept->operands[1].strides[axis] / ty_size_of(kept->operands[1].dtype)};
}

static int longest_of(const ty_shape *shape, ty_axes axes) {
  int longest = 0;
  for (int axis = 1; axis < shape->ndim; axis++)
    if (!ty_has_axis(axes, longest) || (ty_has_axis(axes, axis) && shape->sizes[axis] > shape->sizes[longest]))
      longest = axis;
  return longest;
}

/* Axes that cannot be walked as one go one after another, the longest first, as that leaves the least to store. */
static ty_status fold_in_turn(const ty_job *job, const ty_folding *folding, const ty_tensor *tensor, ty_axes axes,
                              const ty_tensor *result) {
  ty_axes first = 1U << longest_of(&tensor->shape, axes);
  ty_shape shape = ty_folded_shape(&tensor->shape, first, true);
  ty_tensor *partial;
  TY_TRY(ty_temporary(job, &shape, folding->math, &partial));
  TY_TRY(ty_fold(job, &(ty_folding){folding->fold, folding->math}, tensor, first, partial));
  return ty_fold(job, folding, partial, axes, result);
}

ty_status ty_fold(const ty_job *job, const ty_folding *folding, const ty_tensor *tensor, ty_axes axes,
                  const ty_tensor *result) {
  ty_walk kept, folded;
  walk_without(&kept, axes, tensor, result);
  walk_without(&folded, ~axes, tensor, NULL);
  bool order_matters = folding->gives_positions && (axes & (axes - 1)) != 0;
  if ((order_matters && !ty_tensor_is_contiguous(tensor)) || (kept.ndim > 2 && folded.ndim == 1)) {
    ty_tensor *packed;
    TY_TRY(ty_contiguous(tensor, &packed));
    return ty_fold(job, folding, packed, axes, result);
  }
  if (folded.ndim > 1) return fold_in_turn(job, folding, tensor, axes, result);

  ty_reduce_plan plan = {folding->fold,
                         tensor->dtype,
                         folding->math,
                         ty_address(tensor),
                         .outer = kept_axis(&kept, 1),
                         .inner = kept_axis(&kept, 0),
                         .along = {folded.sizes[0], folded.operands[0].strides[0]},
                         .values = folding->gives_positions ? NULL : ty_address(result),
                         .values_dtype = folding->gives_positions ? folding->math : result->dtype,
                         .divisor = folding->divisor,
                         .positions = folding->gives_positions ? (int64_t *)ty_address(result) : NULL};
  return job->backend->reduce(job->queue, &plan);
}
