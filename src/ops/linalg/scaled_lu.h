/* LU after scaling the rows and columns by powers of two, which is exact, and keeps the pivots well chosen and in
 * range. A backend may scale each matrix as it factors it. Otherwise that is composed of elementwise operations. */
#pragma once

#include "ops/linalg/factor.h"

/* The caller sets the three bools, and leaves the rest zero. */
typedef struct {
  bool checks;     /* or else only a pivot of 0 is a failure */
  bool is_lenient; /* a failure is only left in `f.info` */
  bool wants_determinants;
  ty_factors f;
  ty_tensor *exponents, *fractions, *powers; /* the plan's, if the backend has scaled; or else NULL */
  const int32_t *info, *spreads;             /* likewise, on the host */
  ty_tensor *rows, *columns; /* otherwise, the exponents: a column of those for the rows, and a row for the columns */
  ty_tensor scaled;          /* and what was factored */
  ty_tensor *blocks;         /* by which a solution had the columns ordered, or NULL */
} ty_scaled_lu;

/* Both choose their work by values, so a compiled operation must be deferred. */
ty_status ty_factor_scaled(const ty_job *job, const ty_tensor *a, ty_scaled_lu *lu);
/* The solution is NaN for a matrix that is not finite. */
ty_status ty_solve_scaled(const ty_job *job, const ty_tensor *a, const ty_sides *sides, ty_scaled_lu *lu,
                          ty_tensor *solution);
/* The same, with no search for a better order of the columns. */
ty_status ty_solve_in_order(const ty_job *job, const ty_tensor *a, const ty_sides *sides, ty_scaled_lu *lu,
                            ty_tensor *solution);
