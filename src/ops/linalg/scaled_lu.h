/* LU after scaling the rows and columns by powers of two, which is exact, and keeps the pivots well chosen and in
 * range. The CPU scales each matrix as it factors it. For other backends that is composed of elementwise operations. */
#pragma once

#include "ops/linalg/factor.h"

typedef struct {
  ty_factors f;
  ty_tensor rows, columns; /* exponents: a column of those for the rows, and a row of those for the columns */
  ty_tensor *exponents;    /* both in one row, if the backend has found them; or else NULL */
  ty_tensor scaled;        /* what was factored, if that is kept */
} ty_scaled_lu;

ty_status ty_factor_scaled(const ty_job *job, const ty_tensor *a, ty_scaled_lu *lu);
/* The solution is NaN for a matrix that is not finite. Unless it `checks`, only a pivot of 0 is refused. */
ty_status ty_solve_or_refuse(const ty_job *job, const ty_tensor *a, const ty_sides *sides, bool checks,
                             ty_scaled_lu *lu, ty_tensor *solution);
/* Solves the transposed system, by the arrays of an earlier one that had `exponents`. b has the whole batch. */
ty_status ty_solve_by_saved_factors(const ty_job *job, const ty_tensor *factors, const ty_tensor *pivots,
                                   const ty_tensor *exponents, const ty_tensor *b, ty_tensor *solution);
