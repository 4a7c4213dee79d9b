/* What follows from the exponents and the pivots of a scaled LU factorization. */
#pragma once

#include "plans/linalg/factor.h"

/* Fills `fractions` and `powers`. A fraction has a magnitude from 1 up to 2. But it is 0 for a singular matrix, and NaN
 * for one that was not finite or whose elimination overflowed. */
void ty_multiply_pivots(const ty_factor_plan *plan);
/* Fills `spreads`, and clears the `info` of a matrix that was not finite. */
void ty_find_spreads(const ty_factor_plan *plan);
