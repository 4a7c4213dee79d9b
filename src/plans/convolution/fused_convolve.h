/* A convolution that a compiled program has joined to the batch normalization or the chain after it, or to both. */
#pragma once

#include "plans/convolution/convolve.h"
#include "plans/elementwise/chain.h"
#include "plans/normalization/batch_norm.h"

/* It writes the output, and has channels last. The `norm` is by running statistics, and has neither `x` nor `result`:
 * the output stands for both. With `after`, there is no output. None of the three uses memory that another writes. */
typedef struct {
  ty_convolve_plan plan;
  bool normalizes;
  ty_batch_norm_plan norm;
  ty_chain after;
} ty_fused_convolve_plan;

static inline void ty_list_fused_convolve(ty_operand_list *list, ty_fused_convolve_plan *plan) {
  ty_list_convolve(list, &plan->plan);
  if (plan->normalizes) ty_list_batch_norm(list, &plan->norm);
  ty_list_chain(list, &plan->after);
}
