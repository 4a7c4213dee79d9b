/* OpenBLAS solves by a triangle with the reciprocals of its diagonal, and that of a subnormal number may overflow. */
#pragma once

#include "plans/linalg/factor.h"

/* Each takes a plan for one triangular matrix. */
bool ty_has_subnormal_diagonal(const ty_factor_plan *plan);
void ty_substitute_by_division(const ty_factor_plan *plan);
