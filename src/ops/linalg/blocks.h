/* Matrices with zeros. Elimination in the given order would fill those with rounding errors, which for a matrix as
 * plain as a lower triangle can cost every digit. */
#pragma once

#include "ops/linalg/factor.h"

/* Gives what plans/linalg/blocks.h describes, or NULL if the zeros are too few to matter. This waits for the GPU. */
ty_status ty_find_blocks(const ty_job *job, const ty_tensor *a, ty_tensor **blocks);

/* With the columns in this order, each one's pivot can only be in its own block. */
ty_status ty_order_columns(const ty_tensor *a, const ty_tensor *blocks, ty_tensor **ordered);
/* Turns solutions for the ordered matrices into those for the given ones. */
ty_status ty_restore_unknowns(const ty_tensor *x, const ty_tensor *blocks, ty_tensor **restored);
/* Likewise for a factor of each determinant, in place. */
ty_status ty_undo_sign_of_order(ty_tensor *terms, const ty_tensor *blocks);

/* Gives ordered matrices of the same determinants, which are 0 outside their blocks. An element there that is not
 * finite becomes NaN. */
ty_status ty_keep_blocks(const ty_tensor *a, const ty_tensor *blocks, ty_tensor **kept);
