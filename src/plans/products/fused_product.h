/* A product that a compiled program has joined to a norm before it, or to a chain after it. */
#pragma once

#include "plans/elementwise/chain.h"
#include "plans/normalization/normalize.h"
#include "plans/plan.h"
#include "plans/products/product.h"

/* With `after`, there is no `plan.c.data` and beta is 0; its outputs share no memory with the factors. If it
 * `normalizes`, there is no `plan.a.data`: a is the one row that the layer or RMS norm would have written. */
typedef struct {
  ty_product_plan plan;
  bool normalizes;
  ty_normalize_plan norm;
  ty_chain after;
} ty_fused_product_plan;

static inline void ty_list_fused_product(ty_operand_list *list, ty_fused_product_plan *plan) {
  ty_list_product(list, &plan->plan);
  if (plan->normalizes) ty_list_normalize(list, &plan->norm);
  ty_list_chain(list, &plan->after);
}
