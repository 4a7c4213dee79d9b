/* The middle of each row. */
#pragma once

#include "plans/plan.h"

/* Finds the element that a stable sort would put in the middle of each contiguous row, or the lower of two. In a row
 * with NaN, it finds the first of those. */
typedef struct {
  ty_dtype dtype;
  int64_t rows, length;
  const char *data;
  char *values;
  int64_t *positions; /* from 1 */
} ty_median_plan;

static inline void ty_list_median(ty_operand_list *list, ty_median_plan *plan) {
  ty_list_array(list, TY_READS, &plan->data, plan->dtype, plan->rows * plan->length);
  ty_list_array(list, TY_WRITES, &plan->values, plan->dtype, plan->rows);
  ty_list_array(list, TY_WRITES, &plan->positions, TY_INT64, plan->rows);
}
