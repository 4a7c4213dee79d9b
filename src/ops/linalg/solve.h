/* solve, with more than C programs get: the factors, so that its gradient need not find them again. */
#pragma once

#include "base/base.h"

/* Where they go. They are empty if they cannot be used again, as on a GPU. */
typedef struct {
  ty_tensor **factors, **pivots, **exponents;
} ty_kept_factors;

/* `kept` may be NULL. */
TY_FOR_BACKENDS ty_status ty_solve_keeping(const ty_tensor *a, const ty_tensor *b, bool left, bool checks,
                                           ty_tensor *out, ty_tensor **result, const ty_kept_factors *kept);
