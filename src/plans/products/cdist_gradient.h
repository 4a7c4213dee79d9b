/* The gradient of distances by the rows of `a`, for a p that is neither 0 nor infinite. */
#pragma once

#include "plans/products/cdist.h"

/* The rows of `b` are taken in runs, and each run has a result of its own: that is {batches, runs, rows, length}. */
typedef struct {
  ty_cdist_plan of;
  bool transposed; /* the distances and their gradient have a row for each row of `b` */
  int64_t runs, run_length;
  const char *gradient;
  char *result;
} ty_cdist_gradient_plan;

static inline void ty_list_cdist_gradient(ty_operand_list *list, ty_cdist_gradient_plan *plan) {
  ty_cdist_plan *of = &plan->of;
  ty_list_points(list, of, TY_READS);
  ty_list_array(list, TY_READS, &plan->gradient, of->dtype, of->batches * of->rows * of->other_rows);
  ty_list_array(list, TY_WRITES, &plan->result, of->dtype, of->batches * plan->runs * of->rows * of->length);
}
