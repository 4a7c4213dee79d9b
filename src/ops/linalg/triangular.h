/* Substitution, with no check of the values. */
#pragma once

#include "ops/linalg/factor.h"

typedef struct {
  bool upper, has_unit_diagonal;
} ty_triangle;

/* Solves a x = b, for matrices of one dtype whose batches broadcast. `x` lies by rows or by columns. A zero on the
 * diagonal gives infinities or NaN. */
ty_status ty_solve_by_triangle(const ty_job *job, const ty_tensor *a, ty_triangle triangle, const ty_tensor *b,
                               ty_tensor *x);
