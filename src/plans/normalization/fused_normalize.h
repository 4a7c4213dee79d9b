/* A softmax, a norm or the gradient of one, which a compiled program has joined to the chains beside it. */
#pragma once

#include "plans/elementwise/chain.h"
#include "plans/normalization/normalize.h"

/* `before` gives the array that ty_incoming_rows names, and `after` takes the `result`. Those are then NULL. No chain
 * writes what the other, or the plan, reads or writes. `before` writes none of its own inputs either, as it may run
 * twice. */
typedef struct {
  ty_normalize_plan plan;
  ty_chain before, after;
} ty_fused_normalize_plan;

static inline const char **ty_incoming_rows(ty_normalize_plan *plan) {
  return plan->is_backward ? &plan->gradient : &plan->data;
}

static inline void ty_list_fused_normalize(ty_operand_list *list, ty_fused_normalize_plan *plan) {
  ty_list_normalize(list, &plan->plan);
  ty_list_chain(list, &plan->before);
  ty_list_chain(list, &plan->after);
}
