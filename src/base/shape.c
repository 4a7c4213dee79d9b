#include "base/shape.h"

#include <inttypes.h>
#include <stdio.h>

ty_text ty_shape_text(const ty_shape *shape) {
  ty_text result;
  size_t length = 0;
  result.text[length++] = '{';
  for (int axis = 0; axis < shape->ndim; axis++)
    length += (size_t)snprintf(result.text + length, sizeof result.text - length, axis ? ",%" PRId64 : "%" PRId64,
                               shape->sizes[axis]);
  snprintf(result.text + length, sizeof result.text - length, "}");
  return result;
}

ty_status ty_check_ndim(int64_t ndim) {
  if (ndim < 0 || ndim > TY_MAX_DIMS)
    return TY_REFUSE("a tensor has at most %d dimensions, got %" PRId64, TY_MAX_DIMS, ndim);
  return TY_OK;
}

ty_status ty_shape_numel(const ty_shape *shape, int64_t *numel) {
  TY_TRY(ty_check_ndim(shape->ndim));
  /* Sizes of 0 are left out of the limit, or the strides of an empty tensor could overflow. */
  int64_t extent = 1;
  bool empty = false;
  for (int axis = 0; axis < shape->ndim; axis++) {
    int64_t size = shape->sizes[axis];
    if (size < 0) return TY_REFUSE("shape %s has a negative size", ty_shape_text(shape).text);
    empty |= size == 0;
    if (__builtin_mul_overflow(extent, ty_max(size, 1), &extent) || extent > TY_MAX_ELEMENTS)
      return TY_REFUSE("shape %s is too large: its size overflows the limit of 2^57 elements",
                       ty_shape_text(shape).text);
  }
  *numel = empty ? 0 : extent;
  return TY_OK;
}

int64_t ty_size_between(const ty_shape *shape, int first, int end) {
  int64_t size = 1;
  for (int axis = first; axis < end; axis++) size *= shape->sizes[axis];
  return size;
}

static int64_t size_from_end(const ty_shape *shape, int distance) {
  return distance <= shape->ndim ? shape->sizes[shape->ndim - distance] : 1;
}

ty_status ty_broadcast(ty_shape *shape, const ty_shape *other) {
  int ndim = shape->ndim > other->ndim ? shape->ndim : other->ndim;
  int64_t sizes[TY_MAX_DIMS];
  for (int distance = 1; distance <= ndim; distance++) {
    int64_t a = size_from_end(shape, distance), b = size_from_end(other, distance);
    if (a != b && a != 1 && b != 1)
      return TY_REFUSE("cannot broadcast %s with %s: sizes %" PRId64 " and %" PRId64 " differ",
                       ty_shape_text(shape).text, ty_shape_text(other).text, a, b);
    sizes[ndim - distance] = a == 1 ? b : a;
  }
  shape->ndim = ndim;
  for (int axis = 0; axis < ndim; axis++) shape->sizes[axis] = sizes[axis];
  return TY_OK;
}

ty_status ty_check_broadcasts_to(const ty_shape *shape, const ty_shape *target) {
  bool fits = shape->ndim <= target->ndim;
  for (int distance = 1; fits && distance <= shape->ndim; distance++)
    fits = size_from_end(shape, distance) == 1 || size_from_end(shape, distance) == size_from_end(target, distance);
  return fits ? TY_OK : TY_REFUSE("cannot broadcast %s to %s", ty_shape_text(shape).text, ty_shape_text(target).text);
}

ty_status ty_resolve_axis(int64_t dim, int ndim, int *axis) {
  if (dim == 0) return TY_REFUSE("dimension 0 does not exist: dimensions count from 1");
  if (dim > ndim || dim < -ndim)
    return TY_REFUSE("dimension %" PRId64 " is out of range for %d dimension%s", dim, ndim, ndim == 1 ? "" : "s");
  *axis = (int)(dim > 0 ? dim - 1 : dim + ndim);
  return TY_OK;
}

ty_status ty_resolve_axes(const int64_t *dims, int count, int ndim, ty_axes *axes) {
  *axes = count == 0 ? (1U << ndim) - 1 : 0;
  for (int i = 0; i < count; i++) {
    int axis;
    TY_TRY(ty_resolve_axis(dims[i], ndim, &axis));
    if (ty_has_axis(*axes, axis)) return TY_REFUSE("dimension %d is listed twice", axis + 1);
    *axes |= 1U << axis;
  }
  return TY_OK;
}

ty_status ty_resolve_position(int64_t position, const ty_shape *shape, int axis, int64_t *index) {
  int64_t size = shape->sizes[axis];
  if (position == 0) return TY_REFUSE("position 0 does not exist: positions count from 1");
  if (position > size || position < -size)
    return TY_REFUSE("position %" PRId64 " is out of range for dimension %d of %s", position, axis + 1,
                     ty_shape_text(shape).text);
  *index = position > 0 ? position - 1 : position + size;
  return TY_OK;
}
