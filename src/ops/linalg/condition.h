/* Whether a solution by LU factors can be trusted. */
#pragma once

#include "ops/linalg/factor.h"

/* `f` has the factors of `a`, whose rows and columns are of like size. Each matrix that is singular to within rounding,
 * or whose elimination was unstable, gets that as its `info`. */
ty_status ty_mark_doubtful_factors(ty_factors *f, const ty_tensor *a);
