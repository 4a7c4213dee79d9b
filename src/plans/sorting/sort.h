/* Sorting rows. */
#pragma once

#include "plans/plan.h"

/* Sorts each contiguous row, stably, and keeps its first `kept`. NaN is the largest, and the two zeros are equal. */
typedef struct {
  ty_dtype dtype;
  bool descending;
  int64_t rows, length, kept;
  const char *data;
  char *values;       /* or NULL */
  int64_t *positions; /* from 1; or NULL */
} ty_sort_plan;

static inline void ty_list_sort(ty_operand_list *list, ty_sort_plan *plan) {
  ty_list_array(list, TY_READS, &plan->data, plan->dtype, plan->rows * plan->length);
  ty_list_array(list, TY_WRITES, &plan->values, plan->dtype, plan->rows * plan->kept);
  ty_list_array(list, TY_WRITES, &plan->positions, TY_INT64, plan->rows * plan->kept);
}
