/* Adding by index. */
#pragma once

#include "plans/indexing/locator.h"

/* Up to this many floats can be added one by one before their sum drifts. */
enum { TY_FEW_TERMS = 32 };

/* Adds slice j of `source` to slice indices[j] of `target`, with the same bits on every run. Long sums must not
 * drift, and a half is rounded once. */
typedef struct {
  ty_dtype dtype; /* not bool */
  ty_around_axis sizes;
  const char *source; /* NULL for ones of int64 */
  const int64_t *indices;
  bool index_per_element; /* `indices` is laid out as `source`, rather than along the one axis */
  char *target;
  ty_locator locator;    /* its size is the target's along the axis, and its stride is 1 */
  ty_dtype source_dtype; /* `dtype`, or float32 beside any float */
  int fold;              /* in place of adding; then both dtypes are the same float32, float64, int64 or uint64 */
} ty_accumulate_plan;

static inline void ty_list_accumulate(ty_operand_list *list, ty_accumulate_plan *plan) {
  int64_t slice = plan->sizes.outer * plan->sizes.inner;
  ty_list_array(list, TY_READS, &plan->source, plan->source_dtype, slice * plan->sizes.along);
  ty_list_array(list, TY_READS, &plan->indices, TY_INT64, (plan->index_per_element ? slice : 1) * plan->sizes.along);
  ty_list_array(list, TY_UPDATES, &plan->target, plan->dtype, slice * plan->locator.size);
  list->can_fault = plan->locator.blame != NULL;
}
