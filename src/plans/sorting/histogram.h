/* Putting elements into bins. */
#pragma once

#include "plans/plan.h"

/* A bin has its lower edge, and the last one its upper edge too. The elements are compared in float64. Edges that are
 * out of order may give any bins, but no access out of bounds. */
typedef struct {
  ty_dtype dtype;
  int64_t count, bins;
  const char *data;
  const double *edges;
  int64_t *counts; /* which are added to; or NULL */
  int64_t *labels; /* instead: each element's bin, from 1, or the one after the last for an element in none */
} ty_histogram_plan;

static inline void ty_list_histogram(ty_operand_list *list, ty_histogram_plan *plan) {
  ty_list_array(list, TY_READS, &plan->data, plan->dtype, plan->count);
  ty_list_array(list, TY_READS, &plan->edges, TY_FLOAT64, plan->bins + 1);
  ty_list_array(list, TY_UPDATES, &plan->counts, TY_INT64, plan->bins);
  ty_list_array(list, TY_WRITES, &plan->labels, TY_INT64, plan->count);
}
