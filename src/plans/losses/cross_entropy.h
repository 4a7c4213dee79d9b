/* Cross entropy of rows of floats, and its gradient. */
#pragma once

#include "plans/plan.h"

/* Writes `losses`, one for each row or their total; or, given the `gradient` of those, that `of_logits`; or both. A row
 * is read before its gradient is written, so that may take the place of the logits. */
typedef struct {
  ty_dtype dtype, label_dtype;
  ty_dtype loss_dtype; /* of `losses` and `gradient`: `dtype` or its math dtype */
  ty_loss_reduction reduction;
  int64_t rows, classes, ignored_label;
  double smoothing;
  int64_t logits_step, of_logits_step; /* from one row to the next of `logits` and `of_logits`, in elements */
  const char *logits, *labels;
  const char *weights; /* of the math dtype, or NULL */
  const char *gradient;
  char *losses, *of_logits;
  const char *blame; /* the operation that a bad label is to name; with NULL, its row is only NaN */
} ty_cross_entropy_plan;

static inline void ty_list_cross_entropy(ty_operand_list *list, ty_cross_entropy_plan *plan) {
  int64_t last = plan->rows - 1, losses = plan->reduction == TY_LOSS_EACH ? plan->rows : 1;
  ty_list_array(list, TY_READS, &plan->logits, plan->dtype, last * plan->logits_step + plan->classes);
  ty_list_array(list, TY_READS, &plan->labels, plan->label_dtype, plan->rows);
  ty_list_array(list, TY_READS, &plan->weights, ty_math_dtype(plan->dtype), plan->classes);
  ty_list_array(list, TY_READS, &plan->gradient, plan->loss_dtype, losses);
  ty_list_array(list, TY_WRITES, &plan->losses, plan->loss_dtype, losses);
  ty_list_array(list, TY_WRITES, &plan->of_logits, plan->dtype, last * plan->of_logits_step + plan->classes);
  list->can_fault |= plan->losses != NULL;
}
