/* Folding an axis away. */
#pragma once

#include "plans/plan.h"

typedef struct {
  int64_t size, stride; /* the stride is in bytes */
  int64_t out_step;     /* in elements */
} ty_reduce_axis;

/* Folds `along` away for each index of `outer` and `inner`, in an order that depends on the layout alone. */
typedef struct {
  int fold;
  ty_dtype dtype, math;
  const char *data;
  const int64_t *given_positions; /* where each element of `data` came from, laid out alike; or NULL */
  ty_reduce_axis outer, inner, along;
  char *values;          /* or NULL */
  ty_dtype values_dtype; /* `math`, or a half type for float32 */
  double divisor;        /* of the values, for a mean; or 0 */
  int64_t *positions;    /* of the first minimum or maximum, from 1; or NULL */
} ty_reduce_plan;

static inline void ty_list_reduce(ty_operand_list *list, ty_reduce_plan *plan) {
  ty_reduce_axis outer = plan->outer, inner = plan->inner, along = plan->along;
  int64_t last = (outer.size - 1) * outer.stride + (inner.size - 1) * inner.stride + (along.size - 1) * along.stride;
  int64_t inputs = last / ty_size_of(plan->dtype) + 1;
  int64_t outputs = (outer.size - 1) * outer.out_step + (inner.size - 1) * inner.out_step + 1;
  ty_list_array(list, TY_READS, &plan->data, plan->dtype, inputs);
  ty_list_array(list, TY_READS, &plan->given_positions, TY_INT64, inputs);
  ty_list_array(list, TY_WRITES, &plan->values, plan->values_dtype, outputs);
  ty_list_array(list, TY_WRITES, &plan->positions, TY_INT64, outputs);
}

/* Prepares to fold `along` in `runs` pieces. The backend is to write piece r of `first` at r * outputs past where
 * that plan says, and then to run `second`, which folds the pieces. */
TY_FOR_BACKENDS ty_status ty_split_reduction(const ty_reduce_plan *plan, int64_t runs, ty_reduce_plan *first,
                                             ty_reduce_plan *second);
