/* Brings a product of matrices of any layout to what BLAS takes, copying only an operand that it cannot describe. */
#pragma once

#include "core/dispatch.h"

/* alpha * (a times b) + beta * addend. a and b have two dimensions or more. All have the dtype of the result, except
 * that b may be of a half type where that is float32. On the CPU, a may then have that type too. */
typedef struct {
  const ty_tensor *a, *b;
  const ty_tensor *addend; /* or NULL; it broadcasts to the result, and may be the result itself */
  ty_scalar alpha, beta;   /* real */
} ty_product;

/* Makes a real operand complex, if the other is complex with parts of its dtype. */
ty_status ty_join_complex(ty_tensor *a, ty_tensor *b);

/* `result` has the broadcast batch dimensions, rows and columns, and overlaps neither factor. It is contiguous, or some
 * neighbouring columns of a contiguous matrix. */
ty_status ty_multiply(const ty_job *job, const ty_product *product, ty_tensor *result);
