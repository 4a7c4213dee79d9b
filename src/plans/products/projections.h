/* The same few rows times several weights, which a compiled program has joined to each other, and perhaps to a norm
 * before them and a chain after them. */
#pragma once

#include "plans/elementwise/chain.h"
#include "plans/normalization/normalize.h"
#include "plans/quantized/quantized_product.h"

enum { TY_MOST_PROJECTIONS = 3, TY_MOST_PROJECTED_ROWS = 16 };

/* result = x * transposed(weights) + bias, for weights of n by k. */
typedef struct {
  int64_t n;
  bool is_dense; /* then the weights have no format: they are contiguous rows of the plan's dtype */
  ty_strips weights;
  const char *bias; /* a row of n, or NULL */
  char *result;     /* contiguous */
} ty_projection;

/* If it `normalizes`, there is no `x`: that is the one row that the layer or RMS norm would have written.
 *
 * With `after` there are no results, and at most two parts, of one size. The chain takes the second as the input
 * `second_input`, which has no data and is dense over the walk. Its outputs share no memory with the factors. */
typedef struct {
  ty_dtype dtype;
  int64_t m, k;
  const char *x;
  int64_t x_step; /* from one row to the next, in elements */
  int count;
  ty_projection parts[TY_MOST_PROJECTIONS];
  bool normalizes;
  ty_normalize_plan norm;
  int second_input; /* or 0 */
  ty_chain after;
} ty_projections_plan;

static inline ty_projections_plan ty_projections_of(const ty_quantized_product_plan *plan) {
  return (ty_projections_plan){plan->dtype,
                               plan->m,
                               plan->k,
                               plan->x,
                               plan->x_step,
                               1,
                               {{plan->n, false, plan->weights, plan->bias, plan->result}}};
}

static inline void ty_list_projections(ty_operand_list *list, ty_projections_plan *plan) {
  ty_list_array(list, TY_READS, &plan->x, plan->dtype, (plan->m - 1) * plan->x_step + plan->k);
  for (ty_projection *part = plan->parts; part < plan->parts + plan->count; part++) {
    if (part->is_dense)
      ty_list_array(list, TY_READS, &part->weights.data, plan->dtype, part->n * plan->k);
    else
      ty_list_strips(list, &part->weights, part->n, plan->k);
    ty_list_array(list, TY_READS, &part->bias, plan->dtype, part->n);
    ty_list_array(list, TY_WRITES, &part->result, plan->dtype, plan->m * part->n);
  }
  if (plan->normalizes) ty_list_normalize(list, &plan->norm);
  ty_list_chain(list, &plan->after);
}
