#include "core/tensor.h"

#include "core/recorder.h"
#include "memory/poison.h"

#include <stdlib.h>
#include <string.h>

/* ---- Spare handles. A collector frees them by the thousand, which is more than malloc keeps at hand. ---- */

enum { SPARES_KEPT = TY_SANITIZED ? 0 : 4096 };

typedef struct {
  ty_tensor *first;
  int room; /* also 0 until the handler for this thread's exit is registered */
  bool is_watched;
} spare_list;

static _Thread_local spare_list thread_spares;
static pthread_key_t thread_exit;
static bool has_key;

static void free_spares(void *list) {
  spare_list *spares = list;
  for (ty_tensor *handle = spares->first, *next; handle; handle = next) {
    next = handle->next_temporary;
    free(handle);
  }
  *spares = (spare_list){0};
}

__attribute__((constructor)) static void make_key(void) {
  has_key = pthread_key_create(&thread_exit, free_spares) == 0;
}

static ty_tensor *new_handle(void) {
  spare_list *spares = &thread_spares;
  ty_tensor *handle = spares->first;
  if (!handle) return malloc(sizeof *handle);
  spares->first = handle->next_temporary;
  __builtin_prefetch(spares->first);
  spares->room++;
  return handle;
}

static void drop_handle(ty_tensor *handle) {
  spare_list *spares = &thread_spares;
  if (spares->room > 0) {
    handle->next_temporary = spares->first;
    spares->first = handle;
    spares->room--;
    return;
  }
  free(handle);
  if (!spares->is_watched && has_key && pthread_setspecific(thread_exit, spares) == 0)
    *spares = (spare_list){NULL, SPARES_KEPT, true};
}

/* ---- Handles ---- */

static ty_status check_takes_strings(ty_arena *arena) {
  ty_location location = ty_arena_location(arena);
  if (ty_is_compiling()) return TY_REFUSE("strings cannot be compiled");
  if (location.device.kind == TY_CPU && !location.pinned) return TY_OK;
  return TY_REFUSE("string tensors live on the CPU only, and cannot be pinned");
}

ty_status ty_tensor_new(const ty_shape *shape, ty_dtype dtype, ty_arena *arena, ty_tensor **result) {
  int64_t numel;
  TY_TRY(ty_shape_numel(shape, &numel));
  TY_TRY(ty_check_dtype(dtype));
  if (!arena) TY_TRY(ty_arena_default(TY_CPU_DEVICE, false, &arena));
  if (dtype == TY_STRING) TY_TRY(check_takes_strings(arena));

  ty_tensor *tensor = new_handle();
  if (!tensor) return TY_NO_HOST_MEMORY();
  ty_status status = ty_storage_new(arena, (size_t)(numel * ty_size_of(dtype)), &tensor->storage);
  if (status != TY_OK) {
    drop_handle(tensor);
    return status;
  }
  tensor->offset = 0;
  tensor->alias_group = tensor->storage->first_alias_group = ty_new_alias_group();
  tensor->argument_mark = 0;
  tensor->dtype = dtype;
  tensor->read_only = false;
  ty_set_contiguous_shape(tensor, shape);
  if (dtype == TY_STRING && numel > 0) {
    memset(tensor->storage->data, 0, tensor->storage->bytes);
    tensor->storage->holds_strings = true;
  }
  *result = tensor;
  return TY_OK;
}

ty_status ty_arena_alloc(ty_arena *arena, int64_t bytes, ty_tensor **result) {
  ty_shape shape; /* clearing the other sizes would take as long as the rest */
  shape.ndim = 1;
  shape.sizes[0] = bytes;
  return ty_tensor_new(&shape, TY_UINT8, arena, result);
}

ty_status ty_share(const ty_tensor *tensor, ty_tensor **result) {
  if (!tensor) return TY_REFUSE("the tensor has been freed");
  TY_TRY(ty_check_not_revoked(tensor));
  return ty_new_handle(tensor, result);
}

ty_status ty_new_handle(const ty_tensor *tensor, ty_tensor **result) {
  ty_tensor *handle = new_handle();
  if (!handle) return TY_NO_HOST_MEMORY();
  memcpy(handle, tensor, offsetof(ty_tensor, shape.sizes));
  for (int axis = 0; axis < ty_ndim(tensor); axis++) {
    handle->shape.sizes[axis] = tensor->shape.sizes[axis];
    handle->strides[axis] = tensor->strides[axis];
  }
  ty_storage_retain(handle->storage);
  *result = handle;
  return TY_OK;
}

ty_status ty_share_read_only(const ty_tensor *tensor, ty_tensor **result) {
  TY_TRY(ty_share(tensor, result));
  (*result)->read_only = true;
  return TY_OK;
}

void ty_free(ty_tensor **tensor) {
  ty_tensor *handle = *tensor;
  if (!handle) return;
  *tensor = NULL;
  ty_storage *storage = handle->storage;
  drop_handle(handle);
  ty_storage_release(storage);
}

/* ---- Questions ---- */

const ty_shape *ty_tensor_shape(const ty_tensor *tensor) { return &tensor->shape; }
const int64_t *ty_tensor_strides(const ty_tensor *tensor) { return tensor->strides; }
int64_t ty_tensor_numel(const ty_tensor *tensor) { return ty_numel(tensor); }
ty_dtype ty_tensor_dtype(const ty_tensor *tensor) { return tensor->dtype; }
ty_location ty_tensor_location(const ty_tensor *tensor) { return tensor->storage->location; }
int64_t ty_tensor_byte_offset(const ty_tensor *tensor) { return tensor->offset; }
bool ty_tensor_is_read_only(const ty_tensor *tensor) { return tensor->read_only; }
bool ty_tensor_is_revoked(const ty_tensor *tensor) { return tensor->storage->revoked; }

void *ty_tensor_data(const ty_tensor *tensor) {
  return ty_numel(tensor) == 0 || tensor->dtype == TY_STRING || tensor->storage->revoked ? NULL : ty_address(tensor);
}

ty_status ty_tensor_size(const ty_tensor *tensor, int64_t dim, int64_t *size) {
  int axis;
  TY_TRY(ty_resolve_axis(dim, ty_ndim(tensor), &axis));
  *size = tensor->shape.sizes[axis];
  return TY_OK;
}

bool ty_tensor_is_contiguous(const ty_tensor *tensor) {
  int64_t expected = 1;
  bool contiguous = true;
  for (int axis = ty_ndim(tensor) - 1; axis >= 0; axis--) {
    contiguous &= tensor->shape.sizes[axis] == 1 || tensor->strides[axis] == expected;
    expected *= tensor->shape.sizes[axis];
  }
  return contiguous || expected == 0;
}

/* ---- Changing a view ---- */

void ty_set_contiguous_shape(ty_tensor *view, const ty_shape *shape) {
  int64_t stride = 1;
  view->shape.ndim = shape->ndim;
  for (int axis = shape->ndim - 1; axis >= 0; axis--) {
    view->shape.sizes[axis] = shape->sizes[axis];
    view->strides[axis] = stride;
    stride *= ty_max(shape->sizes[axis], 1);
  }
}

void ty_remove_axis(ty_tensor *view, int axis) {
  for (view->shape.ndim--; axis < view->shape.ndim; axis++) {
    view->shape.sizes[axis] = view->shape.sizes[axis + 1];
    view->strides[axis] = view->strides[axis + 1];
  }
}

void ty_insert_axis(ty_tensor *view, int axis, int64_t size, int64_t stride) {
  for (int moved = view->shape.ndim++; moved > axis; moved--) {
    view->shape.sizes[moved] = view->shape.sizes[moved - 1];
    view->strides[moved] = view->strides[moved - 1];
  }
  view->shape.sizes[axis] = size;
  view->strides[axis] = stride;
}

void ty_swap_axes(ty_tensor *view, int axis, int other) {
  int64_t size = view->shape.sizes[axis], stride = view->strides[axis];
  view->shape.sizes[axis] = view->shape.sizes[other];
  view->strides[axis] = view->strides[other];
  view->shape.sizes[other] = size;
  view->strides[other] = stride;
}

/* An empty view keeps its offset, and an axis of one element keeps its stride. So repeated slicing cannot make either
 * grow past the storage. */
void ty_slice_axis(ty_tensor *view, int axis, int64_t first, int64_t count, int64_t step) {
  view->shape.sizes[axis] = count;
  if (ty_numel(view) == 0) return;
  view->offset += first * ty_byte_stride(view, axis);
  if (count > 1) view->strides[axis] *= step;
}

void ty_view_part(ty_tensor *view, int part) {
  view->dtype = ty_real_dtype(view->dtype);
  for (int axis = 0; axis < ty_ndim(view); axis++) view->strides[axis] *= 2;
  if (ty_numel(view) > 0) view->offset += (int64_t)part * ty_size_of(view->dtype);
}

void ty_view_as_pairs(ty_tensor *view) {
  ty_view_part(view, TY_REAL_PART);
  ty_insert_axis(view, ty_ndim(view), 2, 1);
}

void ty_broadcast_view(ty_tensor *view, const ty_shape *shape) {
  for (int axis = shape->ndim - 1, own = view->shape.ndim - 1; axis >= 0; axis--, own--) {
    view->strides[axis] = own >= 0 && view->shape.sizes[own] == shape->sizes[axis] ? view->strides[own] : 0;
    view->shape.sizes[axis] = shape->sizes[axis];
  }
  view->shape.ndim = shape->ndim;
}

/* ---- Overlap ---- */

int64_t ty_span(const ty_tensor *tensor) {
  int64_t last = 0;
  for (int axis = 0; axis < ty_ndim(tensor); axis++) {
    if (tensor->shape.sizes[axis] == 0) return 0;
    last += (tensor->shape.sizes[axis] - 1) * tensor->strides[axis];
  }
  return (last + 1) * ty_size_of(tensor->dtype);
}

/* Elements cannot overlap if each axis steps over all that the axes with smaller strides reach. */
bool ty_overlaps_itself(const ty_tensor *tensor) {
  if (ty_tensor_is_contiguous(tensor)) return false;
  const int64_t *sizes = tensor->shape.sizes, *strides = tensor->strides;
  for (int axis = 0; axis < ty_ndim(tensor); axis++) {
    int64_t reach = 0;
    for (int finer = 0; finer < ty_ndim(tensor); finer++)
      if (finer != axis && strides[finer] <= strides[axis]) reach += (sizes[finer] - 1) * strides[finer];
    if (sizes[axis] > 1 && strides[axis] <= reach) return true;
  }
  return false;
}

/* By address, as two storages may wrap the same memory of a C host. */
bool ty_may_overlap(const ty_tensor *a, const ty_tensor *b) {
  if (a->storage != b->storage && !a->storage->location.external && !b->storage->location.external) return false;
  uintptr_t start_a = (uintptr_t)ty_address(a), start_b = (uintptr_t)ty_address(b);
  return start_a < start_b + (uintptr_t)ty_span(b) && start_b < start_a + (uintptr_t)ty_span(a);
}

bool ty_same_elements(const ty_tensor *a, const ty_tensor *b) {
  if (ty_address(a) != ty_address(b) || ty_size_of(a->dtype) != ty_size_of(b->dtype)) return false;
  if (!ty_same_shape(&a->shape, &b->shape)) return false;
  for (int axis = 0; axis < ty_ndim(a); axis++)
    if (a->shape.sizes[axis] > 1 && a->strides[axis] != b->strides[axis]) return false;
  return true;
}
