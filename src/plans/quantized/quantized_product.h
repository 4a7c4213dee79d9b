/* The product of floats and the transpose of a quantised matrix. */
#pragma once

#include "plans/plan.h"
#include "plans/quantized/formats.h"

/* result = x * transposed(weights) + bias, for x of m by k and weights of n by k. */
typedef struct {
  ty_dtype dtype; /* of x, bias and result: any float */
  int64_t m, n, k;
  const char *x;
  int64_t x_step; /* from one row of x to the next, in elements; at least k */
  ty_strips weights;
  const char *bias; /* a row of n, or NULL */
  char *result;     /* contiguous, and apart from the operands */
} ty_quantized_product_plan;

static inline void ty_list_strips(ty_operand_list *list, ty_strips *strips, int64_t rows, int64_t columns) {
  ty_list_array(list, TY_READS, &strips->data, TY_UINT32,
                ty_strips_for(rows) * ty_strip_bytes(strips->format, columns) / 4);
}

static inline void ty_list_quantized_product(ty_operand_list *list, ty_quantized_product_plan *plan) {
  ty_list_array(list, TY_READS, &plan->x, plan->dtype, (plan->m - 1) * plan->x_step + plan->k);
  ty_list_strips(list, &plan->weights, plan->n, plan->k);
  ty_list_array(list, TY_READS, &plan->bias, plan->dtype, plan->n);
  ty_list_array(list, TY_WRITES, &plan->result, plan->dtype, plan->m * plan->n);
}
