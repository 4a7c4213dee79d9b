/* Where a matrix is shown to have full rank, its QR factors give what its singular vectors would, at far less cost.
 * The choice depends on its values, so it waits for the GPU, and a recording cannot make it. */
#pragma once

#include "ops/linalg/factor.h"

/* Of a matrix that is no wider than it is tall. */
typedef struct {
  ty_tensor *q, *r, *inverse; /* the last is that of r */
} ty_triangulated;

/* Factors the matrices, and says whether each singular value is sure to exceed `share` of the largest, plus `least`.
 * That has an element for each matrix, or is NULL. Unless it `wants_q`, q is left NULL. */
ty_status ty_try_full_rank(const ty_tensor *tall, bool wants_q, double share, const ty_tensor *least,
                           ty_triangulated *t, bool *is_sure);
/* The pseudoinverse of the matrix or of its transpose, times b; or with NULL the pseudoinverse itself. */
ty_status ty_apply_full_rank(const ty_job *job, const ty_triangulated *t, bool transposes, const ty_tensor *b,
                             ty_tensor **result);
