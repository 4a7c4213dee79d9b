/* Folding an axis away. */
#pragma once

#include "base/op_table.h"
#include "plans/plan.h"

typedef struct {
  int64_t size, stride; /* the stride is in bytes */
  int64_t out_step;     /* in elements */
} ty_reduce_axis;

/* It has an element for each output. Strides are in bytes. */
typedef struct {
  const char *data; /* NULL: `value` stands for every element */
  uint64_t value;   /* the bytes of one element */
  ty_dtype dtype;
  int64_t outer_stride, inner_stride;
} ty_term_operand;

/* What is folded in place of each element: op(the element, the operands), all converted to a float `math`. */
typedef struct {
  bool is_used;
  ty_op_id op;
  ty_term_operand operands[TY_MOST_OP_OPERANDS - 1];
} ty_reduce_term;

/* Folds `along` away for each index of `outer` and `inner`, in an order that depends on the layout alone.
 *
 * A backend need not support the two folds that keep a pair of float64 numbers:
 * - TY_FOLD_SPREAD is the sum of the squared deviations from the mean, by the sums of the terms and of their squares.
 * So it is precise only if one of the terms is 0, and the result is a narrower float.
 * - TY_FOLD_LENGTH is the root of the sum of the squares over the divisor, with a scale that keeps that sum in range.
 */
typedef struct {
  int fold;
  ty_dtype dtype, math;
  const char *data;
  const int64_t *given_positions; /* where each element of `data` came from, laid out alike; or NULL */
  ty_reduce_axis outer, inner, along;
  char *values;          /* or NULL */
  ty_dtype values_dtype; /* `math`, or a narrower float */
  double divisor;        /* of the values, for a mean; or 0 */
  int64_t *positions;    /* of the first minimum or maximum, from 1; or NULL */
  bool takes_root;       /* of the values, after the division */
  ty_reduce_term term;
} ty_reduce_plan;

static inline bool ty_folds_pairs(const ty_reduce_plan *plan) { return plan->fold >= TY_FOLD_SPREAD; }

static inline int ty_count_term_operands(const ty_reduce_term *term) {
  return term->is_used ? ty_op_rows[term->op].arity - 1 : 0;
}

static inline void ty_list_reduce(ty_operand_list *list, ty_reduce_plan *plan) {
  ty_reduce_axis outer = plan->outer, inner = plan->inner, along = plan->along;
  int64_t last = (outer.size - 1) * outer.stride + (inner.size - 1) * inner.stride + (along.size - 1) * along.stride;
  int64_t inputs = last / ty_size_of(plan->dtype) + 1;
  int64_t outputs = (outer.size - 1) * outer.out_step + (inner.size - 1) * inner.out_step + 1;
  ty_list_array(list, TY_READS, &plan->data, plan->dtype, inputs);
  ty_list_array(list, TY_READS, &plan->given_positions, TY_INT64, inputs);
  ty_list_array(list, TY_WRITES, &plan->values, plan->values_dtype, outputs);
  ty_list_array(list, TY_WRITES, &plan->positions, TY_INT64, outputs);
  for (int i = 0; i < ty_count_term_operands(&plan->term); i++) {
    ty_term_operand *operand = &plan->term.operands[i];
    int64_t reach = (outer.size - 1) * operand->outer_stride + (inner.size - 1) * operand->inner_stride;
    ty_list_array(list, TY_READS, &operand->data, operand->dtype, reach / ty_size_of(operand->dtype) + 1);
  }
}

/* Prepares to fold `along` in `runs` pieces. The backend is to write piece r of `first` at r * outputs past where
 * that plan says, and then to run `second`, which folds the pieces. For a spread there is room for as many again. */
TY_FOR_BACKENDS ty_status ty_split_reduction(const ty_reduce_plan *plan, int64_t runs, ty_reduce_plan *first,
                                             ty_reduce_plan *second);
