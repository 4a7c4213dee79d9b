/* solve and pinv, with more than C programs get: what their gradients would otherwise have to find again. */
#pragma once

#include "base/base.h"

/* Where they go. They are empty if they cannot be used again, as on a GPU. */
typedef struct {
  ty_tensor **factors, **pivots, **exponents;
} ty_saved_factors;

/* `saved` may be NULL. */
TY_FOR_BACKENDS ty_status ty_solve_saving(const ty_tensor *a, const ty_tensor *b, bool left, bool checks,
                                          ty_tensor *out, ty_tensor **result, const ty_saved_factors *saved);
/* `wide` gets a copy of the result in float64, unless it is NULL. */
TY_FOR_BACKENDS ty_status ty_pinv_saving(const ty_tensor *a, double atol, double rtol, bool hermitian, ty_tensor *out,
                                         ty_tensor **result, ty_tensor **wide);
