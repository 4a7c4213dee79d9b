/* Where the swaps of an LU factorization have taken each row. */
#pragma once

#include "plans/plan.h"

/* Rows count from 1. */
typedef struct {
  int64_t batches;
  int rows, swaps;
  const int32_t *pivots; /* `swaps` a matrix: the row that each in turn was swapped with */
  int32_t *places;       /* `rows` a matrix */
} ty_row_places_plan;

static inline void ty_list_row_places(ty_operand_list *list, ty_row_places_plan *plan) {
  ty_list_array(list, TY_READS, &plan->pivots, TY_INT32, plan->batches * plan->swaps);
  ty_list_array(list, TY_WRITES, &plan->places, TY_INT32, plan->batches * plan->rows);
}
