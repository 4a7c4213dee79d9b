/* Powers of two for the rows and columns of square matrices, which bring the largest element of each to one size. */
#pragma once

#include "ops/linalg/factor.h"

/* From the elements' `own` exponents, those that bring the largest along that dimension to about 1, once `earlier` have
 * been applied. */
ty_status ty_find_exponents(const ty_tensor *own, const ty_tensor *earlier, int64_t dim, ty_tensor **exponents);
/* A truth for each matrix: whether its rows differ much in size. It is NULL if none do, which waits for the GPU. */
ty_status ty_find_graded(const ty_tensor *a, ty_tensor **is_graded);
/* A column of exponents for the rows, and a row of them for the columns. `is_graded` may be NULL. */
ty_status ty_find_scaling(const ty_tensor *a, const ty_tensor *is_graded, ty_tensor **rows, ty_tensor **columns);
