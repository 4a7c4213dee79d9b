/* Running sums, products, extremes and logarithms of sums of exponentials. */
#pragma once

#include "plans/plan.h"

/* Each result is the fold of the elements up to its own. Long sums must not drift, as for a reduction. */
typedef struct {
  int fold;
  ty_dtype dtype, math;  /* of `data`, and what it is converted to: for an extreme of integers, one of 64 bits */
  ty_dtype result_dtype; /* `math`, a half type for float32, or `dtype` for an extreme */
  ty_around_axis sizes;
  const char *data;
  char *result;
  int64_t *positions; /* where each extreme was last met, from 1; or NULL. A backend need not support them. */
} ty_scan_plan;

static inline void ty_list_scan(ty_operand_list *list, ty_scan_plan *plan) {
  int64_t count = plan->sizes.outer * plan->sizes.along * plan->sizes.inner;
  ty_list_array(list, TY_READS, &plan->data, plan->dtype, count);
  ty_list_array(list, TY_WRITES, &plan->result, plan->result_dtype, count);
  ty_list_array(list, TY_WRITES, &plan->positions, TY_INT64, count);
}
