/* Softmax, layer norm and RMS norm, and their gradients. */
#pragma once

#include "plans/plan.h"

typedef enum { TY_SOFTMAX, TY_LOG_SOFTMAX, TY_LAYER_NORM, TY_RMS_NORM } ty_normalization;

/* Scales each contiguous row by statistics of its own, which are taken in the math dtype. All arrays have `dtype`.
 *
 * If it `is_backward`, it takes the `gradient` of that, and `result` is the gradient of the rows. `data` is then the
 * input of a norm, but the output of a softmax. */
typedef struct {
  ty_normalization rule;
  ty_dtype dtype; /* a float */
  int64_t rows, length;
  const char *data;
  char *result;
  const char *weight, *bias; /* a row each, or NULL; these and `epsilon` are for the two norms */
  double epsilon;
  bool is_backward;
  const char *gradient;
  char *weight_gradient, *bias_gradient; /* both or neither */
} ty_normalize_plan;

static inline bool ty_is_norm(ty_normalization rule) { return rule == TY_LAYER_NORM || rule == TY_RMS_NORM; }

static inline void ty_list_normalize(ty_operand_list *list, ty_normalize_plan *plan) {
  int64_t all = plan->rows * plan->length;
  ty_list_array(list, TY_READS, &plan->data, plan->dtype, all);
  ty_list_array(list, TY_READS, &plan->gradient, plan->dtype, all);
  ty_list_array(list, TY_READS, &plan->weight, plan->dtype, plan->length);
  ty_list_array(list, TY_READS, &plan->bias, plan->dtype, plan->length);
  ty_list_array(list, TY_WRITES, &plan->result, plan->dtype, all);
  ty_list_array(list, TY_WRITES, &plan->weight_gradient, plan->dtype, plan->length);
  ty_list_array(list, TY_WRITES, &plan->bias_gradient, plan->dtype, plan->length);
}
