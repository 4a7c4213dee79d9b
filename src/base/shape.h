/* Shapes, dimensions and positions. Callers count from 1 and from -1; past these functions the engine counts from 0,
 * and calls a dimension an axis. */
#pragma once

#include "base/base.h"

/* Leaves room to multiply by an element's size, and to add a few such products, in 64 bits. */
#define TY_MAX_ELEMENTS ((int64_t)1 << 57)

/* A set of axes, a bit each. */
typedef uint32_t ty_axes;

static inline bool ty_has_axis(ty_axes axes, int axis) { return (axes >> axis) & 1; }

static inline bool ty_same_shape(const ty_shape *a, const ty_shape *b) {
  if (a->ndim != b->ndim) return false;
  for (int axis = 0; axis < a->ndim; axis++)
    if (a->sizes[axis] != b->sizes[axis]) return false;
  return true;
}

/* "{2,3,4}" */
ty_text ty_shape_text(const ty_shape *shape);
/* The product of the sizes of the axes from `first` up to, but without, `end`. */
int64_t ty_size_between(const ty_shape *shape, int first, int end);
/* Widens `shape` to what it and `other` broadcast to. */
ty_status ty_broadcast(ty_shape *shape, const ty_shape *other);
ty_status ty_check_broadcasts_to(const ty_shape *shape, const ty_shape *target);
ty_status ty_check_ndim(int64_t ndim);

ty_status ty_resolve_axis(int64_t dim, int ndim, int *axis);
/* No dimensions listed means all of them. */
ty_status ty_resolve_axes(const int64_t *dims, int count, int ndim, ty_axes *axes);
ty_status ty_resolve_position(int64_t position, const ty_shape *shape, int axis, int64_t *index);
