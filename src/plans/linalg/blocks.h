/* The irreducible blocks of square matrices: the smallest that lie on the diagonal once the rows and columns are in an
 * order that makes the matrix block upper triangular. Within a block, the columns are ordered so that elimination fills
 * few zeros. So any Hessenberg matrix becomes an upper one. */
#pragma once

#include "plans/plan.h"

/* The rows of n numbers that describe one matrix. A block is named by the first place that it takes, from 0. If the
 * zeros alone make the matrix singular, no row shares a block with a column, and the columns keep their order. */
enum {
  TY_BLOCKS_OF_ROWS,
  TY_BLOCKS_OF_COLUMNS,
  TY_COLUMN_ORDER,  /* the column that each place takes, from 1 */
  TY_COLUMN_PLACES, /* the inverse of that */
  TY_ORDER_SIGN,    /* in its first number, the sign of that permutation */
  TY_BLOCK_ROWS
};

typedef struct {
  int64_t batches;
  int n;
  const char *is_nonzero; /* row-major bools */
  int32_t *found;         /* TY_BLOCK_ROWS by n, for each matrix */
} ty_blocks_plan;

static inline void ty_list_blocks(ty_operand_list *list, ty_blocks_plan *plan) {
  ty_list_array(list, TY_READS, &plan->is_nonzero, TY_BOOL, plan->batches * plan->n * plan->n);
  ty_list_array(list, TY_WRITES, &plan->found, TY_INT32, plan->batches * TY_BLOCK_ROWS * plan->n);
}
