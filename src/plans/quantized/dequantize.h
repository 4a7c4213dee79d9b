/* Rows of a quantised matrix, as floats. */
#pragma once

#include "plans/indexing/locator.h"
#include "plans/quantized/quantized_product.h"

/* Gives the first `rows` rows; a range that starts at a later strip is a matrix of its own. With an `index`, it gives
 * the row at each of its `rows` elements instead, out of `locator.size`, and zeros for one that is out of range. */
typedef struct {
  ty_dtype dtype; /* any float */
  int64_t rows, columns;
  ty_strips weights;
  const int64_t *index; /* or NULL */
  ty_locator locator;   /* its stride is not used */
  char *result;         /* contiguous */
} ty_dequantize_plan;

static inline void ty_list_dequantize(ty_operand_list *list, ty_dequantize_plan *plan) {
  ty_list_strips(list, &plan->weights, plan->index ? plan->locator.size : plan->rows, plan->columns);
  ty_list_array(list, TY_READS, &plan->index, TY_INT64, plan->rows);
  ty_list_array(list, TY_WRITES, &plan->result, plan->dtype, plan->rows * plan->columns);
  list->can_fault |= plan->locator.blame != NULL;
}
