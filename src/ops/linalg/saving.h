/* pinv, with more than C programs get: what its gradient would otherwise have to find again. */
#pragma once

#include "base/base.h"

/* `wide` gets a copy of the result in float64, unless it is NULL. */
TY_FOR_BACKENDS ty_status ty_pinv_saving(const ty_tensor *a, double atol, double rtol, bool hermitian, ty_tensor *out,
                                         ty_tensor **result, ty_tensor **wide);
