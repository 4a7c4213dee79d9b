/* DLPack, in and out. */
#include "tycho_dlpack.h"

#include "core/dispatch.h"

#include <stdlib.h>

enum { MAJOR_VERSION = 1 };

static DLDataType foreign_dtype(ty_dtype dtype) {
  static const uint8_t codes[128] = {
      ['b'] = kDLBool, ['i'] = kDLInt, ['u'] = kDLUInt, ['f'] = kDLFloat, ['B'] = kDLBfloat, ['c'] = kDLComplex};
  return (DLDataType){codes[(int)ty_dtypes[dtype].kind], (uint8_t)(8 * ty_size_of(dtype)), 1};
}

/* ---- Out ---- */

typedef struct {
  union {
    DLManagedTensorVersioned versioned;
    DLManagedTensor legacy;
  };
  ty_tensor *handle; /* which also holds the shape and the strides */
  void *stream;
} exported;

static void end_export(exported *self) {
  ty_tensor *handle = self->handle;
  /* A consumer lets go while its work is still queued. If this fails the GPU is lost, and nothing is queued. */
  if (!ty_is_on_cpu(handle)) (void)ty_end_access(handle, self->stream);
  if (handle->storage->location.external) handle->storage->exports--;
  ty_free(&handle);
  free(self);
}

static void delete_versioned(DLManagedTensorVersioned *managed) { end_export(managed->manager_ctx); }

static void delete_legacy(DLManagedTensor *managed) { end_export(managed->manager_ctx); }

static ty_status begin_export(const ty_tensor *tensor, void *stream, exported **result) {
  TY_TRY(ty_check_alive(tensor));
  if (tensor->dtype == TY_STRING) return TY_REFUSE("DLPack has no strings");
  if (ty_numel(tensor) > 0 && !ty_is_aligned(tensor))
    return TY_REFUSE("the tensor's address is not aligned for its dtype: clone it first");
  TY_TRY(ty_begin_access(tensor, ty_is_on_cpu(tensor) ? NULL : stream));
  ty_tensor *handle;
  TY_TRY(ty_share(tensor, &handle));
  *result = malloc(sizeof **result);
  if (!*result) {
    ty_free(&handle);
    return TY_NO_HOST_MEMORY();
  }
  **result = (exported){.handle = handle, .stream = stream};
  if (handle->storage->location.external) handle->storage->exports++;
  return TY_OK;
}

/* The offset goes into the pointer, as some consumers ignore `byte_offset`. */
static DLTensor describe(ty_tensor *handle) {
  DLDevice device = {ty_is_on_cpu(handle) ? kDLCPU : kDLCUDA, ty_device_of(handle).index};
  return (DLTensor){ty_tensor_data(handle), device,         ty_ndim(handle), foreign_dtype(handle->dtype),
                    handle->shape.sizes,    handle->strides};
}

ty_status ty_to_dlpack(const ty_tensor *tensor, void *stream, DLManagedTensorVersioned **result) {
  exported *self;
  TY_TRY(begin_export(tensor, stream, &self));
  uint64_t flags = tensor->read_only ? DLPACK_FLAG_BITMASK_READ_ONLY : 0;
  self->versioned =
      (DLManagedTensorVersioned){{MAJOR_VERSION, 0}, self, delete_versioned, flags, describe(self->handle)};
  *result = &self->versioned;
  return TY_OK;
}

ty_status ty_to_dlpack_legacy(const ty_tensor *tensor, void *stream, DLManagedTensor **result) {
  if (tensor && tensor->read_only) return TY_REFUSE("the tensor is read-only, which only the versioned struct can say");
  exported *self;
  TY_TRY(begin_export(tensor, stream, &self));
  self->legacy = (DLManagedTensor){describe(self->handle), self, delete_legacy};
  *result = &self->legacy;
  return TY_OK;
}

/* ---- In ---- */

static ty_status read_dtype(DLDataType given, ty_dtype *dtype) {
  for (*dtype = 0; (int)*dtype < TY_DTYPE_COUNT; ++*dtype) {
    if (!ty_dtypes[*dtype].kind) continue;
    DLDataType own = foreign_dtype(*dtype);
    if (own.code == given.code && own.bits == given.bits && own.lanes == given.lanes) return TY_OK;
  }
  return TY_REFUSE("Tycho has no dtype for DLPack's type code %d, with %d bits and %d lanes", given.code, given.bits,
                   given.lanes);
}

static ty_status read_device(DLDevice given, ty_external_memory *memory) {
  bool on_gpu = given.device_type == kDLCUDA && given.device_id >= 0;
  memory->device = on_gpu ? ty_gpu_device(given.device_id) : TY_CPU_DEVICE;
  memory->pinned = given.device_type == kDLCUDAHost && ty_check_gpu_in_reach() == TY_OK;
  if (on_gpu || given.device_type == kDLCPU || given.device_type == kDLCUDAHost) return TY_OK;
  return TY_REFUSE("Tycho cannot use DLPack's device %d of type %d", given.device_id, given.device_type);
}

/* A stride that is never stepped along may be anything. */
static ty_status read_layout(const DLTensor *given, ty_shape *shape, int64_t *strides) {
  int64_t numel;
  if (given->ndim < 0 || given->ndim > TY_MAX_DIMS)
    return TY_REFUSE("a tensor has at most %d dimensions, got %d", TY_MAX_DIMS, given->ndim);
  if (given->ndim > 0 && !given->shape) return TY_REFUSE("the DLPack tensor has no shape");
  shape->ndim = given->ndim;
  for (int axis = 0; axis < given->ndim; axis++) shape->sizes[axis] = given->shape[axis];
  TY_TRY(ty_shape_numel(shape, &numel));
  if (numel > 0 && !given->data) return TY_REFUSE("the DLPack tensor has no data");
  for (int axis = 0; given->strides && axis < given->ndim; axis++)
    strides[axis] = given->strides[axis] < 0 && (numel == 0 || shape->sizes[axis] == 1) ? 1 : given->strides[axis];
  return TY_OK;
}

/* DLPack does not say how large the memory is, so the layout is taken at its word. */
static ty_status import(const DLTensor *given, ty_external_memory memory, void *stream, ty_tensor **result) {
  ty_dtype dtype;
  ty_shape shape;
  int64_t strides[TY_MAX_DIMS];
  TY_TRY(read_dtype(given->dtype, &dtype));
  TY_TRY(read_device(given->device, &memory));
  TY_TRY(read_layout(given, &shape, strides));
  memory.data = given->data ? (char *)given->data + given->byte_offset : NULL;
  memory.bytes = given->data ? INT64_MAX : 0;

  ty_tensor *tensor;
  TY_TRY(ty_from_memory(&memory, 0, &shape, given->strides ? strides : NULL, dtype, &tensor));
  tensor->storage->bytes = (size_t)ty_span(tensor);
  ty_status status = ty_end_access(tensor, stream);
  if (status == TY_OK) {
    *result = tensor;
    return TY_OK;
  }
  tensor->storage->release = NULL; /* it is still the caller's */
  ty_free(&tensor);
  return status;
}

static void release_versioned(void *context) {
  DLManagedTensorVersioned *managed = context;
  if (managed->deleter) managed->deleter(managed);
}

static void release_legacy(void *context) {
  DLManagedTensor *managed = context;
  if (managed->deleter) managed->deleter(managed);
}

ty_status ty_from_dlpack(DLManagedTensorVersioned *managed, void *stream, ty_tensor **result) {
  if (managed->version.major != MAJOR_VERSION)
    return TY_REFUSE("expected DLPack version %d, got %u", MAJOR_VERSION, managed->version.major);
  ty_external_memory memory = {
      .read_only = managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY, .release = release_versioned, .context = managed};
  return import(&managed->dl_tensor, memory, stream, result);
}

ty_status ty_from_dlpack_legacy(DLManagedTensor *managed, void *stream, ty_tensor **result) {
  return import(&managed->dl_tensor, (ty_external_memory){.release = release_legacy, .context = managed}, stream,
                result);
}
