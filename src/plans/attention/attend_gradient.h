/* The gradient of attention, from the result and the statistics that the forward pass left. */
#pragma once

#include "plans/attention/attend.h"

/* The four arrays have adjacent columns. Each batch has its own gradients, even of an operand that batches share. */
typedef struct {
  ty_attend_plan forward; /* all of it is read */
  ty_batched gradient;    /* of the result */
  ty_batched of_q, of_k, of_v;
} ty_attend_gradient_plan;

static inline void ty_list_attend_gradient(ty_operand_list *list, ty_attend_gradient_plan *plan) {
  ty_attend_plan *forward = &plan->forward;
  ty_list_attention(list, forward, TY_READS);
  ty_list_batched(list, TY_READS, forward, &plan->gradient, forward->queries, forward->value_head_dim);
  ty_list_batched(list, TY_WRITES, forward, &plan->of_q, forward->queries, forward->head_dim);
  ty_list_batched(list, TY_WRITES, forward, &plan->of_k, forward->keys, forward->head_dim);
  ty_list_batched(list, TY_WRITES, forward, &plan->of_v, forward->keys, forward->value_head_dim);
}
