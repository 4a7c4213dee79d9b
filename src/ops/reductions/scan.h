/* What the binding needs of scans, beside the public functions. */
#pragma once

#include "base/base.h"

TY_FOR_BACKENDS ty_status ty_logcumsumexp(const ty_tensor *tensor, int64_t dim, ty_tensor **result);
