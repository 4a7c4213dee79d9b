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

enum { TY_MATCHING_ARRAYS = 6 };

/* For one matrix, gives each column a row of its own in which it has no zero, or NULL if there is no such matching.
 * The result lies in `room`, which has TY_MATCHING_ARRAYS times n elements. */
const int32_t *ty_match_nonzeros(int n, int32_t *is_zero, int32_t *room);
