/* A reduction that a compiled program has joined to the chains beside it. */
#pragma once

#include "plans/elementwise/chain.h"
#include "plans/plan.h"
#include "plans/reductions/reduce.h"

/* With `before`, there is no `plan.data`: the strides count from the start of that chain's array, and the reduction
 * takes each of its elements once. With `after`, there are no `plan.values` and no positions. What `before` reads or
 * writes is not written by `after`, nor read by it if written. */
typedef struct {
  ty_reduce_plan plan;
  ty_chain before, after;
} ty_fused_reduce_plan;

static inline void ty_list_fused_reduce(ty_operand_list *list, ty_fused_reduce_plan *plan) {
  ty_list_reduce(list, &plan->plan);
  ty_list_chain(list, &plan->before);
  ty_list_chain(list, &plan->after);
}
