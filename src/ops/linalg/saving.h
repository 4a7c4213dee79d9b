/* What gradients need beyond the operations that C programs get. */
#pragma once

#include "base/base.h"

/* pinv, where `wide` gets a copy of the result in float64 or complex128, unless it is NULL. */
TY_FOR_BACKENDS ty_status ty_pinv_saving(const ty_tensor *a, double atol, double rtol, bool hermitian, ty_tensor *out,
                                         ty_tensor **result, ty_tensor **wide);
/* How fast the exponential of `a` changes as that moves in a direction, which has its shape and dtype. */
TY_FOR_BACKENDS ty_status ty_matrix_exp_derivative(const ty_tensor *a, const ty_tensor *direction, ty_tensor **result);
/* The inverse of the upper triangle. A zero on the diagonal gives infinities or NaN. */
TY_FOR_BACKENDS ty_status ty_invert_upper(const ty_tensor *r, ty_tensor **result);
