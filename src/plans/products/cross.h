/* Cross products of vectors of three elements. */
#pragma once

#include "plans/plan.h"

/* Strides are in elements. The result is contiguous. */
typedef struct {
  ty_dtype dtype;
  int64_t outer, inner;
  const char *a, *b;
  ty_around_axis a_strides, b_strides;
  char *result;
} ty_cross_plan;

static inline int64_t ty_span_of_vectors(const ty_cross_plan *plan, ty_around_axis strides) {
  return (plan->outer - 1) * strides.outer + 2 * strides.along + (plan->inner - 1) * strides.inner + 1;
}

static inline void ty_list_cross(ty_operand_list *list, ty_cross_plan *plan) {
  ty_list_array(list, TY_READS, &plan->a, plan->dtype, ty_span_of_vectors(plan, plan->a_strides));
  ty_list_array(list, TY_READS, &plan->b, plan->dtype, ty_span_of_vectors(plan, plan->b_strides));
  ty_list_array(list, TY_WRITES, &plan->result, plan->dtype, plan->outer * 3 * plan->inner);
}
