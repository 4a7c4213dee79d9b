/* Padding. Unless the backend does it in one pass, the tensor is copied into the middle of the result, and the margins
 * are then filled an axis at a time. */
#include "ops/arranging/pad.h"

#include "ops/compose.h"

#include <inttypes.h>

typedef struct {
  const int64_t *amounts;
  int count;
  ty_pad_mode mode;
} padding;

typedef struct {
  int64_t before, after;
} margins;

static ty_tensor slice(const ty_tensor *tensor, int axis, int64_t first, int64_t count) {
  ty_tensor part = *tensor;
  ty_slice_axis(&part, axis, first, count, 1);
  return part;
}

/* Crops `source` by the negative amounts, and leaves the others. */
static ty_status read_margins(const padding *given, ty_tensor *source, int axis, margins *m) {
  int pair = ty_ndim(source) - 1 - axis;
  *m = 2 * pair < given->count ? (margins){given->amounts[2 * pair], given->amounts[2 * pair + 1]} : (margins){0, 0};
  int64_t uncropped = source->shape.sizes[axis], size = uncropped;
  if (m->before < -size || m->after < -size - ty_min(m->before, 0) || ty_max(m->before, m->after) > TY_MAX_ELEMENTS)
    return TY_REFUSE("cannot pad dimension %d, of size %" PRId64 ", by %" PRId64 " and %" PRId64, axis + 1, size,
                     m->before, m->after);
  size += ty_min(m->before, 0) + ty_min(m->after, 0);
  ty_slice_axis(source, axis, -ty_min(m->before, 0), size, 1);
  *m = (margins){ty_max(m->before, 0), ty_max(m->after, 0)};

  int64_t widest = ty_max(m->before, m->after);
  int64_t needed = given->mode == TY_PAD_REFLECT ? widest + 1 : given->mode == TY_PAD_CIRCULAR ? widest : 1;
  if (given->mode == TY_PAD_CONSTANT || widest == 0 || size >= needed) return TY_OK;
  return TY_REFUSE("padding by %" PRId64 " in this mode needs a size of %" PRId64 ", but dimension %d has %" PRId64
                   "%s",
                   widest, needed, axis + 1, size, size < uncropped ? " once it is cropped" : "");
}

static ty_status fill_with_constant(const ty_job *job, const ty_tensor *target) {
  const ty_operand *constant = &job->operands[1];
  return constant->tensor ? ty_run_copy(job, target, constant->tensor) : ty_run_fill(job, target, constant->scalar);
}

/* `inside` is the part of the result that is filled so far. */
static ty_status fill_margin(const ty_job *job, const ty_tensor *margin, const ty_tensor *inside, int axis,
                             bool is_before) {
  const padding *given = job->call->arguments;
  int64_t width = margin->shape.sizes[axis], size = inside->shape.sizes[axis];
  if (width == 0) return TY_OK;
  if (given->mode == TY_PAD_CONSTANT) return fill_with_constant(job, margin);
  ty_tensor source, *mirrored = NULL;
  if (given->mode == TY_PAD_REPLICATE) {
    source = slice(inside, axis, is_before ? 0 : size - 1, 1);
  } else if (given->mode == TY_PAD_CIRCULAR) {
    source = slice(inside, axis, is_before ? size - width : 0, width);
  } else {
    source = slice(inside, axis, is_before ? 1 : size - 1 - width, width);
    if (width > 1) TY_TRY(ty_flip(&source, &(int64_t){axis + 1}, 1, &mirrored));
  }
  return ty_run_copy(job, margin, mirrored ? mirrored : &source);
}

static ty_status pad_in_pieces(const ty_job *job, const ty_tensor *source, const margins *all) {
  ty_tensor inside = *job->result;
  ty_shape shape = inside.shape;
  for (int axis = 0; axis < shape.ndim; axis++)
    ty_slice_axis(&inside, axis, all[axis].before, source->shape.sizes[axis], 1);
  TY_TRY(ty_run_copy(job, &inside, source));
  for (int axis = shape.ndim - 1; axis >= 0; axis--) {
    ty_tensor widened = inside;
    widened.offset -= all[axis].before * ty_byte_stride(&inside, axis);
    widened.shape.sizes[axis] = shape.sizes[axis];
    ty_tensor before = slice(&widened, axis, 0, all[axis].before);
    ty_tensor after = slice(&widened, axis, shape.sizes[axis] - all[axis].after, all[axis].after);
    TY_TRY(fill_margin(job, &before, &inside, axis, true));
    TY_TRY(fill_margin(job, &after, &inside, axis, false));
    inside = widened;
  }
  return TY_OK;
}

_Static_assert((int)TY_PAD_REFLECT == TY_EDGE_REFLECT && (int)TY_PAD_CIRCULAR == TY_EDGE_CIRCULAR, "a mode is an edge");

/* Merges neighbours that have no margins, and says whether few enough axes are left. */
static bool list_axes(const ty_tensor *source, const ty_shape *padded, const int64_t *before, ty_pad_plan *plan) {
  ty_padded_axis *last = NULL;
  for (int axis = padded->ndim - 1; axis >= 0; axis--) {
    ty_padded_axis own = {padded->sizes[axis], source->shape.sizes[axis], before[axis], ty_byte_stride(source, axis)};
    bool is_plain = own.padded_size == own.size && own.before == 0;
    if (is_plain && last && last->padded_size == last->size && last->before == 0 &&
        last->size * last->stride == own.stride) {
      last->padded_size = last->size *= own.size;
      continue;
    }
    if (plan->ndim == TY_PADDED_AXES) return false;
    last = &plan->axes[plan->ndim++];
    *last = own;
  }
  return plan->ndim > 0;
}

/* A compiled program does better with the pieces, which it can read where they lie. */
ty_status ty_try_padding(ty_job *job, const ty_tensor *source, const ty_shape *padded, const int64_t *before,
                         ty_pad_mode mode, ty_scalar constant, bool *is_done) {
  ty_pad_plan plan = {source->dtype == TY_COMPLEX64 ? TY_UINT64 : source->dtype, (int)mode, .data = ty_address(source)};
  TY_TRY(ty_shape_numel(padded, &plan.count));
  *is_done = !ty_is_compiling() && source->dtype != TY_COMPLEX128 && ty_numel(source) > 0 &&
             plan.count <= INT32_MAX / 2 && list_axes(source, padded, before, &plan) &&
             job->backend->supports(job->device, TY_PLAN_pad, &plan);
  if (!*is_done) return TY_OK;
  TY_TRY(ty_prepare_result(job, padded, source->dtype));
  plan.result = ty_address(job->result);
  if (mode == TY_PAD_CONSTANT && plan.count > ty_numel(source))
    TY_TRY(ty_store_scalar(&plan.constant, source->dtype, constant));
  return job->backend->pad(job->queue, &plan);
}

static ty_status pad(ty_job *job) {
  const padding *given = job->call->arguments;
  ty_tensor source = *ty_input(job, 0);
  ty_shape shape = source.shape;
  margins all[TY_MAX_DIMS] = {0};
  int64_t starts[TY_MAX_DIMS] = {0};
  if ((unsigned)given->mode > TY_PAD_CIRCULAR) return TY_REFUSE("%d is not a way to pad", given->mode);
  if (given->count < 0 || given->count % 2 != 0 || given->count > 2 * shape.ndim)
    return TY_REFUSE("expected two amounts each for up to %d dimensions, got %d", shape.ndim, given->count);
  for (int axis = 0; axis < shape.ndim; axis++) {
    TY_TRY(read_margins(given, &source, axis, &all[axis]));
    shape.sizes[axis] = all[axis].before + source.shape.sizes[axis] + all[axis].after;
    starts[axis] = all[axis].before;
  }
  bool is_done = false;
  if (!ty_input(job, 1))
    TY_TRY(ty_try_padding(job, &source, &shape, starts, given->mode, job->operands[1].scalar, &is_done));
  if (is_done) return TY_OK;
  TY_TRY(ty_prepare_result(job, &shape, source.dtype));
  return ty_numel(&source) > 0 ? pad_in_pieces(job, &source, all) : fill_with_constant(job, job->result);
}

ty_status ty_pad_with(const ty_tensor *tensor, const int64_t *amounts, int count, ty_pad_mode mode, ty_operand value,
                      ty_tensor **result) {
  static const ty_op op = {"pad", pad, TY_TAKES_COMPLEX};
  padding given = {amounts, count, mode};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor), value), .arguments = &given}, result);
}

ty_status ty_pad(const ty_tensor *tensor, const int64_t *amounts, int count, ty_pad_mode mode, ty_scalar value,
                 ty_tensor **result) {
  return ty_pad_with(tensor, amounts, count, mode, (ty_operand)TY_NUMBER(value), result);
}
