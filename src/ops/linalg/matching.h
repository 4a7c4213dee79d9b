/* Scaling by a matching, after Olschowka and Neumaier. Of all ways to take one element from each row and column, one
 * has the largest product. The scaling makes each of those elements the largest of its row and column, so that tiny
 * elements of a large column do not become pivots. */
#pragma once

#include "ops/linalg/factor.h"

/* In powers of two. Rows that differ by no more cost at most that much accuracy, however they are scaled. */
enum { TY_WIDEST_SPREAD = 8 };

/* Gives a column of exponents for each matrix's rows, or NULL if dividing each by its largest element is as good. Only
 * matrices whose rows are further apart than TY_WIDEST_SPREAD are matched. This works on the host. */
ty_status ty_scale_by_matching(const ty_tensor *a, ty_tensor **rows);
