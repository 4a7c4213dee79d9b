/* BLAS on vectors of float32 or float64. */
#pragma once

#include "plans/plan.h"

typedef enum {
  TY_AXPY, /* y += alpha * x */
  TY_NRM2, /* the one element of y becomes the length of x, with no overflow on the way */
  TY_ASUM  /* or the sum of its magnitudes */
} ty_vector_routine;

typedef struct {
  ty_vector_routine routine;
  ty_dtype dtype;
  int64_t count;
  char *x, *y;
  int64_t x_step, y_step; /* in elements, and at least 1 */
  double alpha;
} ty_vector_plan;

static inline void ty_list_vector(ty_operand_list *list, ty_vector_plan *plan) {
  bool adds = plan->routine == TY_AXPY;
  ty_list_array(list, TY_READS, &plan->x, plan->dtype, (plan->count - 1) * plan->x_step + 1);
  ty_list_array(list, adds ? TY_UPDATES : TY_WRITES, &plan->y, plan->dtype,
                adds ? (plan->count - 1) * plan->y_step + 1 : 1);
}
