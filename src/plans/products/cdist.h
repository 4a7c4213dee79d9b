/* Distances between each row of one contiguous matrix and each row of another, for a batch of such pairs. */
#pragma once

#include "plans/plan.h"

typedef enum { TY_NORM_0, TY_NORM_1, TY_NORM_2, TY_NORM_INFINITY, TY_NORM_P } ty_norm_kind;

typedef struct {
  ty_dtype dtype; /* float32 or float64 */
  ty_norm_kind norm;
  int64_t batches, rows, other_rows, length;
  double p; /* from 0 to infinity */
  const char *a, *b;
  char *distances;
} ty_cdist_plan;

static inline void ty_list_points(ty_operand_list *list, ty_cdist_plan *plan, int access_to_distances) {
  ty_list_array(list, TY_READS, &plan->a, plan->dtype, plan->batches * plan->rows * plan->length);
  ty_list_array(list, TY_READS, &plan->b, plan->dtype, plan->batches * plan->other_rows * plan->length);
  ty_list_array(list, access_to_distances, &plan->distances, plan->dtype,
                plan->batches * plan->rows * plan->other_rows);
}

static inline void ty_list_cdist(ty_operand_list *list, ty_cdist_plan *plan) { ty_list_points(list, plan, TY_WRITES); }
