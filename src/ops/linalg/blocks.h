/* If its rows and columns can be ordered so that a matrix is block triangular, its determinant depends only on the
 * diagonal blocks. Elimination would take pivots from outside those, and could lose every digit. */
#pragma once

#include "ops/linalg/factor.h"

/* Gives the matrices with zeros outside their smallest such blocks, and NaN where that drops an element which is not
 * finite. It waits for the GPU, and goes on to work on the host if there are any zeros. */
ty_status ty_irreducible_blocks(const ty_tensor *a, const ty_tensor **blocks);
