/* Cross entropy of contiguous floats, and its gradient. */
#pragma once

#include "plans/plan.h"

/* Writes the loss of each row or their total; or, given the `gradient` of that, the gradient of the logits. */
typedef struct {
  ty_dtype dtype, label_dtype;
  ty_loss_reduction reduction;
  int64_t rows, classes, ignored_label;
  double smoothing;
  const char *logits, *labels;
  const char *weights, *gradient; /* or NULL */
  char *result;
  const char *blame; /* the operation that a bad label is to name; with NULL, its row is only NaN */
} ty_cross_entropy_plan;

static inline void ty_list_cross_entropy(ty_operand_list *list, ty_cross_entropy_plan *plan) {
  int64_t all = plan->rows * plan->classes, losses = plan->reduction == TY_LOSS_EACH ? plan->rows : 1;
  ty_list_array(list, TY_READS, &plan->logits, plan->dtype, all);
  ty_list_array(list, TY_READS, &plan->labels, plan->label_dtype, plan->rows);
  ty_list_array(list, TY_READS, &plan->weights, plan->dtype, plan->classes);
  ty_list_array(list, TY_READS, &plan->gradient, plan->dtype, losses);
  ty_list_array(list, TY_WRITES, &plan->result, plan->dtype, plan->gradient ? all : losses);
  list->can_fault |= !plan->gradient;
}
