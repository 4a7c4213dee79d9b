/* A batch normalization that a compiled program has joined to the chains beside it. */
#pragma once

#include "plans/elementwise/chain.h"
#include "plans/normalization/batch_norm.h"

/* `before` gives the gradient, and also stores it for the second pass. With `after`, there is no `result`. Apart from
 * that gradient, none of the three uses memory that another writes. */
typedef struct {
  ty_batch_norm_plan plan;
  ty_chain before, after;
} ty_fused_batch_norm_plan;

static inline void ty_list_fused_batch_norm(ty_operand_list *list, ty_fused_batch_norm_plan *plan) {
  ty_list_batch_norm(list, &plan->plan);
  ty_list_chain(list, &plan->before);
  ty_list_chain(list, &plan->after);
}
