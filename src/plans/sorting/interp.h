/* Reading values off the straight lines between points. */
#pragma once

#include "plans/plan.h"

/* It is computed in float64. Points that are out of order may give any values, but no access out of bounds. */
typedef struct {
  ty_dtype dtype, result_dtype;
  int64_t count, points;
  const char *data;
  const double *xp, *fp;
  char *result;
  bool has_left, has_right; /* otherwise the first and last of `fp` stand for these two */
  double left, right;
} ty_interp_plan;

static inline void ty_list_interp(ty_operand_list *list, ty_interp_plan *plan) {
  ty_list_array(list, TY_READS, &plan->data, plan->dtype, plan->count);
  ty_list_array(list, TY_READS, &plan->xp, TY_FLOAT64, plan->points);
  ty_list_array(list, TY_READS, &plan->fp, TY_FLOAT64, plan->points);
  ty_list_array(list, TY_WRITES, &plan->result, plan->result_dtype, plan->count);
}
