/* Tensors as raw bytes, and tensors over bytes that are there already. */
#include "ops/compose.h"

#include <inttypes.h>

static ty_status check_has_bytes(ty_dtype dtype) {
  TY_TRY(ty_check_dtype(dtype));
  return dtype == TY_STRING ? TY_REFUSE("string tensors have no raw bytes") : TY_OK;
}

/* ---- Laying a tensor over bytes ---- */

/* Bytes from the first element to the end of the last, for strides that may be anything. */
static ty_status checked_span(const ty_tensor *view, int64_t *span) {
  int64_t last = 0, reach;
  for (int axis = 0; axis < ty_ndim(view); axis++) {
    if (view->strides[axis] < 0 || view->strides[axis] > TY_MAX_ELEMENTS ||
        __builtin_mul_overflow(ty_max(view->shape.sizes[axis] - 1, 0), view->strides[axis], &reach) ||
        __builtin_add_overflow(last, reach, &last) || last > TY_MAX_ELEMENTS)
      return TY_REFUSE("stride %" PRId64 " is negative or too large", view->strides[axis]);
  }
  *span = ty_span(view);
  return TY_OK;
}

static ty_status lay_over(ty_tensor *view, int64_t available, int64_t byte_offset, const ty_shape *shape,
                          const int64_t *strides, ty_dtype dtype) {
  int64_t numel, span;
  view->dtype = ty_dtype_or(dtype, TY_FLOAT32);
  TY_TRY(check_has_bytes(view->dtype));
  TY_TRY(ty_shape_numel(shape, &numel));
  ty_set_contiguous_shape(view, shape);
  for (int axis = 0; strides && axis < shape->ndim; axis++) view->strides[axis] = strides[axis];
  TY_TRY(checked_span(view, &span));
  if (byte_offset < 0 || byte_offset > available - span)
    return TY_REFUSE("a %s %s tensor takes %" PRId64 " bytes, which do not lie at byte offset %" PRId64 " of %" PRId64
                     " bytes",
                     ty_shape_text(shape).text, ty_dtype_name(view->dtype), span, byte_offset, available);
  view->offset += byte_offset;
  return TY_OK;
}

typedef struct {
  int64_t byte_offset;
  const ty_shape *shape;
  ty_dtype dtype;
} overlay;

static ty_status from_buffer(ty_job *job) {
  const overlay *wanted = job->call->arguments;
  ty_tensor view = *ty_input(job, 0);
  if (!ty_tensor_is_contiguous(&view)) return TY_REFUSE("the buffer must be contiguous");
  TY_TRY(lay_over(&view, ty_nbytes(&view), wanted->byte_offset, wanted->shape, NULL, wanted->dtype));
  return ty_return(job, &view);
}

ty_status ty_from_buffer(const ty_tensor *buffer, int64_t byte_offset, const ty_shape *shape, ty_dtype dtype,
                         ty_tensor **result) {
  static const ty_op op = {"from_buffer", from_buffer, TY_UNMANAGED | TY_TAKES_COMPLEX};
  return ty_dispatch(
      &(ty_call){&op, TY_OPERANDS(TY_TENSOR(buffer)), .arguments = &(overlay){byte_offset, shape, dtype}}, result);
}

ty_status ty_strided(const ty_tensor *tensor, int64_t byte_offset, const ty_shape *shape, const int64_t *strides,
                     ty_tensor **result) {
  TY_TRY(ty_check_alive(tensor));
  ty_tensor view = *tensor;
  view.offset = 0;
  TY_TRY(lay_over(&view, (int64_t)view.storage->bytes, byte_offset, shape, strides, view.dtype));
  return ty_share(&view, result);
}

ty_status ty_from_memory(const ty_external_memory *memory, int64_t byte_offset, const ty_shape *shape,
                         const int64_t *strides, ty_dtype dtype, ty_tensor **result) {
  if (memory->bytes > INT64_MAX || (!memory->data && memory->bytes > 0))
    return TY_REFUSE("there are no %zu bytes at address %p", memory->bytes, memory->data);
  if (memory->pinned && memory->device.kind != TY_CPU) return TY_REFUSE("only host memory can be pinned");
  ty_tensor view = {.alias_group = ty_new_alias_group(), .read_only = memory->read_only};
  TY_TRY(lay_over(&view, (int64_t)memory->bytes, byte_offset, shape, strides, dtype));
  TY_TRY(ty_storage_wrap(memory, &view.storage));
  view.storage->first_alias_group = view.alias_group;
  ty_status status = ty_share(&view, result);
  if (status != TY_OK) view.storage->release = NULL; /* the memory is still the caller's */
  ty_storage_release(view.storage);
  return status;
}

/* ---- Copying to and from the caller's bytes ---- */

typedef struct {
  void *bytes;
  size_t size;
  const ty_shape *shape;
  ty_dtype dtype;
} host_bytes;

/* The caller's bytes as a temporary. */
static ty_status borrow(const ty_job *job, const ty_shape *shape, ty_dtype dtype, ty_tensor **borrowed) {
  const host_bytes *given = job->call->arguments;
  int64_t numel;
  TY_TRY(check_has_bytes(dtype));
  TY_TRY(ty_shape_numel(shape, &numel));
  if ((size_t)(numel * ty_size_of(dtype)) != given->size)
    return TY_REFUSE("a %s %s tensor has %" PRId64 " bytes, got %zu", ty_shape_text(shape).text, ty_dtype_name(dtype),
                     numel * ty_size_of(dtype), given->size);
  TY_TRY(ty_from_memory(&(ty_external_memory){given->bytes, given->size}, 0, shape, NULL, dtype, borrowed));
  ty_adopt(*borrowed);
  if (!ty_is_compiling()) return TY_OK;
  ty_arena *arena; /* for a copy, as the program outlives the bytes */
  TY_TRY(ty_arena_default(job->device, false, &arena));
  const ty_recorder *paused = ty_pause_recording();
  ty_status status = ty_clone(*borrowed, dtype, arena, false, borrowed);
  ty_resume_recording(paused);
  return status;
}

static ty_status read_bytes(ty_job *job) {
  const ty_tensor *tensor = ty_input(job, 0);
  ty_tensor *borrowed;
  TY_TRY(borrow(job, &tensor->shape, tensor->dtype, &borrowed));
  return ty_copy(borrowed, tensor, false);
}

ty_status ty_read_bytes(const ty_tensor *tensor, void *bytes, size_t size) {
  static const ty_op op = {"tobytes", read_bytes, TY_TAKES_ANY_DTYPE | TY_UNMANAGED | TY_NEEDS_VALUES};
  return ty_dispatch(&(ty_call){&op, TY_OPERANDS(TY_TENSOR(tensor)), .arguments = &(host_bytes){bytes, size}}, NULL);
}

static ty_status write_bytes(ty_job *job) {
  ty_tensor *borrowed;
  TY_TRY(borrow(job, &job->out->shape, job->out->dtype, &borrowed));
  return ty_copy(job->out, borrowed, false);
}

ty_status ty_write_bytes(ty_tensor *tensor, const void *bytes, size_t size) {
  static const ty_op op = {"write_", write_bytes, TY_UNMANAGED | TY_TAKES_COMPLEX};
  return ty_dispatch(&(ty_call){&op, .out = tensor, .in_place = true, .arguments = &(host_bytes){(void *)bytes, size}},
                     NULL);
}

static ty_status from_bytes(ty_job *job) {
  const host_bytes *given = job->call->arguments;
  ty_tensor *borrowed;
  TY_TRY(borrow(job, given->shape, given->dtype, &borrowed));
  return ty_clone(borrowed, given->dtype, job->call->arena, false, &job->result);
}

ty_status ty_from_bytes(const void *bytes, size_t size, const ty_shape *shape, ty_dtype dtype, ty_arena *arena,
                        ty_tensor **result) {
  static const ty_op op = {"from_bytes", from_bytes, TY_UNMANAGED | TY_TAKES_COMPLEX};
  host_bytes given = {(void *)bytes, size, shape, ty_dtype_or(dtype, TY_FLOAT32)};
  return ty_dispatch(&(ty_call){&op, .arena = arena, .arguments = &given}, result);
}
