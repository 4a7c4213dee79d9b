/* Softmax, layer norm and RMS norm. */
#pragma once

#include "plans/plan.h"

typedef enum { TY_SOFTMAX, TY_LOG_SOFTMAX, TY_LAYER_NORM, TY_RMS_NORM } ty_normalization;

/* Scales each contiguous row by statistics of its own, which are taken in the math dtype. All arrays have `dtype`. */
typedef struct {
  ty_normalization rule;
  ty_dtype dtype; /* a float */
  int64_t rows, length;
  const char *data;
  char *result;
  const char *weight, *bias; /* a row each, or NULL; these and `epsilon` are for the two norms */
  double epsilon;
} ty_normalize_plan;

static inline void ty_list_normalize(ty_operand_list *list, ty_normalize_plan *plan) {
  ty_list_array(list, TY_READS, &plan->data, plan->dtype, plan->rows * plan->length);
  ty_list_array(list, TY_READS, &plan->weight, plan->dtype, plan->length);
  ty_list_array(list, TY_READS, &plan->bias, plan->dtype, plan->length);
  ty_list_array(list, TY_WRITES, &plan->result, plan->dtype, plan->rows * plan->length);
}
