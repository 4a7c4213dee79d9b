/* A tensor is a dtype, a shape and strides over a storage. A copy of the struct is a view that owns nothing, and is
 * good for as long as the original. */
#pragma once

#include "base/shape.h"
#include "core/gradients.h"
#include "core/storage.h"

struct ty_tensor {
  ty_storage *storage;
  int64_t offset; /* in bytes */
  uint64_t alias_group;
  uint64_t argument_mark; /* which argument of a recording it is, or has since been made a view of; or 0 */
  ty_dtype dtype;
  bool read_only;
  ty_tensor *next_temporary;
  ty_shape shape;
  int64_t strides[TY_MAX_DIMS]; /* in elements, and never negative */
};

static inline int ty_ndim(const ty_tensor *tensor) { return tensor->shape.ndim; }
static inline ty_device ty_device_of(const ty_tensor *tensor) { return tensor->storage->location.device; }
static inline bool ty_is_on_cpu(const ty_tensor *tensor) { return ty_device_of(tensor).kind == TY_CPU; }
static inline int64_t ty_byte_stride(const ty_tensor *tensor, int axis) {
  return tensor->strides[axis] * ty_size_of(tensor->dtype);
}

/* For a tensor with no elements, the address must not be read. */
static inline char *ty_address(const ty_tensor *tensor) {
  return tensor->storage->data ? tensor->storage->data + tensor->offset : NULL;
}

static inline int64_t ty_numel(const ty_tensor *tensor) {
  int64_t numel = 1;
  for (int axis = 0; axis < tensor->shape.ndim; axis++) numel *= tensor->shape.sizes[axis];
  return numel;
}

static inline int64_t ty_nbytes(const ty_tensor *tensor) { return ty_numel(tensor) * ty_size_of(tensor->dtype); }

static inline bool ty_is_aligned(const ty_tensor *tensor) {
  return ((uintptr_t)ty_address(tensor) & (uintptr_t)(ty_size_of(tensor->dtype) - 1)) == 0;
}

static inline ty_status ty_check_not_revoked(const ty_tensor *tensor) {
  return tensor && tensor->storage->revoked ? ty_check_revoked_storage(tensor->storage) : TY_OK;
}

/* ---- Handles. Inside an operation, use those of core/dispatch.h, which free themselves. ---- */

/* Contiguous and uninitialised, but for strings, which are empty. */
ty_status ty_tensor_new(const ty_shape *shape, ty_dtype dtype, ty_arena *arena, ty_tensor **result);
/* As ty_share, with no check. */
ty_status ty_new_handle(const ty_tensor *view, ty_tensor **result);

/* ---- Changing a view. The arguments have been checked. ---- */

void ty_set_contiguous_shape(ty_tensor *view, const ty_shape *shape);
void ty_remove_axis(ty_tensor *view, int axis);
void ty_insert_axis(ty_tensor *view, int axis, int64_t size, int64_t stride);
void ty_swap_axes(ty_tensor *view, int axis, int other);
/* Keeps `count` elements, `step` apart, from index `first`. */
void ty_slice_axis(ty_tensor *view, int axis, int64_t first, int64_t count, int64_t step);
void ty_broadcast_view(ty_tensor *view, const ty_shape *shape);
/* Sees complex numbers as pairs of reals, along a new last axis, for which there must be room. */
void ty_view_as_pairs(ty_tensor *view);
enum { TY_REAL_PART, TY_IMAGINARY_PART };
/* Sees one part of each complex number. */
void ty_view_part(ty_tensor *view, int part);

/* ---- Overlap ---- */

/* Bytes from the first element to the end of the last. */
int64_t ty_span(const ty_tensor *tensor);
/* Whether two of its elements may be one place in memory. */
bool ty_overlaps_itself(const ty_tensor *tensor);
/* May say yes for tensors that only interleave. */
bool ty_may_overlap(const ty_tensor *a, const ty_tensor *b);
/* Whether each element of one is the same element of the other. */
bool ty_same_elements(const ty_tensor *a, const ty_tensor *b);
