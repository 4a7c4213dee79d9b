/* How well solutions meet each of their equations, and how to scale the rows so that they would. All is in float64. */
#pragma once

#include "ops/linalg/factor.h"

typedef struct {
  ty_tensor *sizes;  /* |a| |x| + |b|: the size of each equation's terms */
  ty_tensor *errors; /* a row: for each solution, the sum of its residuals over their sizes */
} ty_residuals;

ty_status ty_find_residuals(const ty_tensor *a, const ty_tensor *x, const ty_tensor *b, ty_residuals *found);
/* Changes a column of exponents, so that the equations have one size on average over the `chosen` solutions. */
ty_status ty_level_equations(const ty_residuals *found, const ty_tensor *chosen, ty_tensor **rows);
