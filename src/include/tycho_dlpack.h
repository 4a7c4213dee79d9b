/* Exchanges tensors with other libraries through DLPack, with no copy. The rules at the top of tycho.h hold here.
 *
 * This declares what Tycho needs of DLPack 1.0. A program that has its own dlpack.h, of any version, includes that
 * first, and only what it lacks is then declared. */
#ifndef TYCHO_DLPACK_H
#define TYCHO_DLPACK_H

#include "tycho.h"

#ifdef __cplusplus
extern "C" {
#endif

#ifndef DLPACK_DLPACK_H_

enum { kDLCPU = 1, kDLCUDA = 2, kDLCUDAHost = 3 };
enum { kDLInt = 0, kDLUInt = 1, kDLFloat = 2, kDLBfloat = 4, kDLComplex = 5, kDLBool = 6 };

typedef struct {
  int32_t device_type, device_id;
} DLDevice;

typedef struct {
  uint8_t code, bits;
  uint16_t lanes;
} DLDataType;

typedef struct {
  void *data;
  DLDevice device;
  int32_t ndim;
  DLDataType dtype;
  int64_t *shape;
  int64_t *strides; /* in elements; NULL for row-major order */
  uint64_t byte_offset;
} DLTensor;

typedef struct DLManagedTensor {
  DLTensor dl_tensor;
  void *manager_ctx;
  void (*deleter)(struct DLManagedTensor *self);
} DLManagedTensor;

#endif

#ifndef DLPACK_MAJOR_VERSION

#define DLPACK_FLAG_BITMASK_READ_ONLY 1UL

typedef struct {
  uint32_t major, minor;
} DLPackVersion;

typedef struct DLManagedTensorVersioned {
  DLPackVersion version;
  void *manager_ctx;
  void (*deleter)(struct DLManagedTensorVersioned *self);
  uint64_t flags;
  DLTensor dl_tensor;
} DLManagedTensorVersioned;

#endif

#pragma GCC visibility push(default)

/* The result keeps the memory alive until its deleter is called: once, from any thread. Strings and unaligned elements
 * are refused, and pinned memory goes as plain CPU memory.
 *
 * `stream` is the cudaStream_t on which a GPU tensor will be used, and must last until the deleter returns. It is made
 * to wait for Tycho's work, and the deleter makes Tycho wait for it. With NULL, this thread waits, and the consumer's
 * work must be done, or be on the default stream, when it calls the deleter. */
ty_status ty_to_dlpack(const ty_tensor *tensor, void *stream, struct DLManagedTensorVersioned **result);
/* Refuses a read-only tensor too, as this struct cannot say so. */
ty_status ty_to_dlpack_legacy(const ty_tensor *tensor, void *stream, struct DLManagedTensor **result);

/* On success Tycho owns `managed`, and calls its deleter as it would the `release` of external memory. On failure the
 * caller still does. Negative strides are refused, as are dtypes and devices that Tycho lacks.
 *
 * `stream` is the cudaStream_t on which a GPU tensor is ready, as for ty_end_access. */
ty_status ty_from_dlpack(struct DLManagedTensorVersioned *managed, void *stream, ty_tensor **result);
ty_status ty_from_dlpack_legacy(struct DLManagedTensor *managed, void *stream, ty_tensor **result);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
