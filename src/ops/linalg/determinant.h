/* Determinants that may be out of range. */
#pragma once

#include "ops/linalg/scaled_lu.h"

/* Each matrix's determinant is the product of its row of `terms`, times 2 to its `exponent`. */
typedef struct {
  ty_tensor *terms, *exponent;
} ty_determinants;

/* Gives one term for each matrix, which is NaN if the matrix is not finite. */
ty_status ty_find_determinants(ty_scaled_lu *lu, ty_determinants *d);
