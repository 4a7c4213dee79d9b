/* Copies that repeat, reverse or rotate a tensor. */
#include "core/walk.h"
#include "ops/arranging/pad.h"
#include "ops/compose.h"
#include "ops/indexing/selection.h"

/* ---- tile ---- */

/* Each axis becomes two, the repeats and the elements. Sizes of 1 are left out, to stay within the axes there are. */
static ty_status copy_repeatedly(const ty_job *job, ty_tensor target, ty_tensor source, int axis) {
  for (; axis >= 0; axis--) {
    int64_t size = source.shape.sizes[axis], repeats = target.shape.sizes[axis] / size;
    if (size == 1 || repeats == 1) continue;
    target.shape.sizes[axis] = size;
    if (ty_ndim(&target) == TY_MAX_DIMS) {
      for (; repeats > 0; repeats--, target.offset += size * ty_byte_stride(&target, axis))
        TY_TRY(copy_repeatedly(job, target, source, axis - 1));
      return TY_OK;
    }
    ty_insert_axis(&target, axis, repeats, size * target.strides[axis]);
    ty_insert_axis(&source, axis, 1, 0);
  }
  return ty_run_copy(job, &target, &source);
}

static ty_status tile(ty_job *job) {
  const ty_shape *repeats = job->call->arguments;
  ty_tensor source = *ty_input(job, 0);
  TY_TRY(ty_check_ndim(repeats->ndim));
  while (ty_ndim(&source) < repeats->ndim) ty_insert_axis(&source, 0, 1, 0);
  ty_shape shape = source.shape;
  for (int i = 0; i < repeats->ndim; i++) {
    int64_t *size = &shape.sizes[shape.ndim - repeats->ndim + i];
    if (repeats->sizes[i] < 0 || __builtin_mul_overflow(*size, repeats->sizes[i], size))
      return TY_REFUSE("cannot repeat %s by %s: a count is %s", ty_shape_text(&ty_input(job, 0)->shape).text,
                       ty_shape_text(repeats).text, repeats->sizes[i] < 0 ? "negative" : "too large");
  }
  TY_TRY(ty_prepare_result(job, &shape, source.dtype));
  return ty_numel(job->result) > 0 ? copy_repeatedly(job, *job->result, source, shape.ndim - 1) : TY_OK;
}

ty_status ty_tile(const ty_tensor *tensor, const ty_shape *repeats, ty_tensor **result) {
  static const ty_op op = {"tile", tile, TY_TAKES_ANY_DTYPE};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor)), .arguments = repeats}, result);
}

/* ---- flip and roll ---- */

typedef struct {
  const int64_t *dims;
  int count;
  const int64_t *shifts;
} dim_list;

static ty_status flip(ty_job *job) {
  const dim_list *given = job->call->arguments;
  const ty_tensor *tensor = ty_input(job, 0);
  ty_axes axes;
  TY_TRY(ty_resolve_axes(given->dims, given->count, (int)ty_max(ty_ndim(tensor), 1), &axes));
  TY_TRY(ty_prepare_result(job, &tensor->shape, tensor->dtype));
  if (ty_numel(tensor) == 0) return TY_OK;
  ty_tensor backwards = *tensor;
  for (int axis = 0; axis < ty_ndim(tensor); axis++) {
    if (!ty_has_axis(axes, axis)) continue;
    backwards.offset += (tensor->shape.sizes[axis] - 1) * ty_byte_stride(tensor, axis);
    backwards.strides[axis] *= -1;
  }
  ty_index_plan plan = {.locator = {TY_FAULT_NONE, 1}};
  ty_walk_start(&plan.walk, &tensor->shape);
  ty_walk_add(&plan.walk, job->result);
  ty_walk_add(&plan.walk, &backwards);
  ty_walk_add_value(&plan.walk, 0, TY_INT64);
  ty_walk_merge(&plan.walk);
  return ty_run_index(job, &plan);
}

ty_status ty_flip(const ty_tensor *tensor, const int64_t *dims, int count, ty_tensor **result) {
  static const ty_op op = {"flip", flip, TY_TAKES_ANY_DTYPE};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor)), .arguments = &(dim_list){dims, count}}, result);
}

static int64_t wrapped(int64_t shift, int64_t size) { return size > 0 ? (shift % size + size) % size : 0; }

/* The shifts are for each axis, and less than its size. */
static ty_status roll_by(ty_job *job, const ty_tensor *tensor, const int64_t *shifts) {
  bool is_done;
  TY_TRY(ty_try_padding(job, tensor, &tensor->shape, shifts, TY_PAD_CIRCULAR, ty_integer(0), &is_done));
  if (is_done) return TY_OK;
  for (int axis = 0; axis < ty_ndim(tensor); axis++) {
    if (shifts[axis] == 0) continue;
    ty_tensor head = job->result ? *job->result : *tensor, tail = head;
    int64_t kept = tensor->shape.sizes[axis] - shifts[axis];
    ty_slice_axis(&head, axis, 0, kept, 1);
    ty_slice_axis(&tail, axis, kept, shifts[axis], 1);
    TY_TRY(ty_cat((const ty_tensor *[]){&tail, &head}, 2, axis + 1, NULL, &job->result));
  }
  return job->result ? TY_OK : ty_clone(tensor, TY_DEFAULT_DTYPE, NULL, false, &job->result);
}

static ty_status roll(ty_job *job) {
  const dim_list *given = job->call->arguments;
  const ty_tensor *tensor = ty_input(job, 0);
  int64_t shifts[TY_MAX_DIMS] = {0};
  if (given->count < 1 || (!given->dims && given->count > 1))
    return TY_REFUSE("expected a shift for each dimension, or one alone, got %d", given->count);
  for (int i = 0, axis; given->dims && i < given->count; i++) {
    TY_TRY(ty_resolve_axis(given->dims[i], ty_ndim(tensor), &axis));
    int64_t size = tensor->shape.sizes[axis];
    shifts[axis] = wrapped(shifts[axis] + wrapped(given->shifts[i], size), size);
  }
  if (given->dims) return roll_by(job, tensor, shifts);
  ty_tensor *flat;
  TY_TRY(ty_flatten(tensor, 1, -1, &flat));
  shifts[0] = wrapped(given->shifts[0], ty_numel(flat));
  TY_TRY(roll_by(job, flat, shifts));
  ty_set_contiguous_shape(job->result, &tensor->shape);
  return TY_OK;
}

ty_status ty_roll(const ty_tensor *tensor, const int64_t *shifts, const int64_t *dims, int count, ty_tensor **result) {
  static const ty_op op = {"roll", roll, TY_TAKES_ANY_DTYPE};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor)), .arguments = &(dim_list){dims, count, shifts}},
                     result);
}
