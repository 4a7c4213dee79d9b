/* Running sums that decay, of which the derivatives of logcumsumexp are made. */
#pragma once

#include "plans/plan.h"

/* Each sum is its own term, plus the sum before it times exp(-|the change of level|). Equal infinities are no change.
 * The sums are carried in float64. */
typedef struct {
  ty_dtype dtype; /* float32 or float64 */
  bool backwards;
  ty_around_axis sizes;
  const char *terms, *levels;
  char *sums;
} ty_decay_plan;

static inline void ty_list_decay(ty_operand_list *list, ty_decay_plan *plan) {
  int64_t count = plan->sizes.outer * plan->sizes.along * plan->sizes.inner;
  ty_list_array(list, TY_READS, &plan->terms, plan->dtype, count);
  ty_list_array(list, TY_READS, &plan->levels, plan->dtype, count);
  ty_list_array(list, TY_WRITES, &plan->sums, plan->dtype, count);
}
