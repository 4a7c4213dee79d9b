/* Adding by index. */
#pragma once

#include "plans/plan.h"

/* Up to this many floats can be added one by one before their sum drifts. */
enum { TY_FEW_TERMS = 32 };

/* Adds slice j of `source` to slice indices[j] of `target`, with the same bits on every run. Long sums must not
 * drift. */
typedef struct {
  ty_dtype dtype; /* neither bool nor a half type */
  ty_around_axis sizes;
  const char *source;     /* NULL for ones */
  const int64_t *indices; /* from 0; a negative one adds nothing */
  bool index_per_element; /* `indices` is laid out as `source`, rather than along the one axis */
  char *target;
  int64_t target_along;
} ty_accumulate_plan;

static inline void ty_list_accumulate(ty_operand_list *list, ty_accumulate_plan *plan) {
  int64_t slice = plan->sizes.outer * plan->sizes.inner;
  ty_list_array(list, TY_READS, &plan->source, plan->dtype, slice * plan->sizes.along);
  ty_list_array(list, TY_READS, &plan->indices, TY_INT64, (plan->index_per_element ? slice : 1) * plan->sizes.along);
  ty_list_array(list, TY_UPDATES, &plan->target, plan->dtype, slice * plan->target_along);
}
