/* Softmax and its gradient along an axis that is not the last. */
#pragma once

#include "plans/normalization/normalize.h"

/* The arrays are contiguous. With a `gradient`, `data` is the softmax and `result` the gradient of its input. */
typedef struct {
  ty_normalization rule; /* softmax or its logarithm */
  ty_dtype dtype;        /* a float */
  ty_around_axis sizes;
  const char *data, *gradient;
  char *result;
} ty_softmax_columns_plan;

static inline void ty_list_softmax_columns(ty_operand_list *list, ty_softmax_columns_plan *plan) {
  int64_t all = plan->sizes.outer * plan->sizes.along * plan->sizes.inner;
  ty_list_array(list, TY_READS, &plan->data, plan->dtype, all);
  ty_list_array(list, TY_READS, &plan->gradient, plan->dtype, all);
  ty_list_array(list, TY_WRITES, &plan->result, plan->dtype, all);
}
