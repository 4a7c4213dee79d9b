/* Brings a reduction over any axes of any layout to the three axes that a backend takes. */
#pragma once

#include "core/dispatch.h"

typedef struct {
  int fold;
  ty_dtype math;
  double divisor;       /* of the values; or 0 */
  bool gives_positions; /* in the row-major order of the folded axes, instead of values */
} ty_folding;

/* `result` is contiguous, with an element for each index of the other axes. Neither tensor is empty. */
ty_status ty_fold(const ty_job *job, const ty_folding *folding, const ty_tensor *tensor, ty_axes axes,
                  const ty_tensor *result);

/* The dtype of a sum or a product, which is wide for integers. */
static inline ty_dtype ty_total_dtype(ty_dtype dtype) {
  return ty_is_float(dtype) || dtype == TY_UINT64 ? dtype : TY_INT64;
}

/* The shape that is left of `shape`, with the folded axes as sizes of 1 or without them. */
ty_shape ty_folded_shape(const ty_shape *shape, ty_axes axes, bool keepdim);
/* How many elements go into each result. */
int64_t ty_folded_count(const ty_shape *shape, ty_axes axes);
