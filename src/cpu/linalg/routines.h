/* The factorizations of one matrix by LAPACK. They run within ty_with_openblas. */
#pragma once

#include "plans/linalg/factor.h"

/* Only complex matrices need `reals`, and the eigenvalues of real ones. Each room is a count of elements. */
typedef struct {
  char *elements, *reals;
  int *integers;
  int room, real_room, integer_room;
} ty_lapack_workspace;

/* Gives the rooms alone. */
ty_lapack_workspace ty_size_lapack_workspace(const ty_factor_plan *plan);
void ty_call_lapack(const ty_factor_plan *plan, const ty_lapack_workspace *workspace);
/* It needs no workspace. */
void ty_call_lapack_lu(const ty_factor_plan *plan);
