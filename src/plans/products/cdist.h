/* Distances between each row of one contiguous matrix and each row of another, for a batch of such pairs. */
#pragma once

#include "plans/plan.h"

#ifndef __CUDACC_RTC__
#include <math.h>
#endif

typedef struct {
  ty_dtype dtype; /* float32 or float64 */
  int64_t batches, rows, other_rows, length;
  double p; /* from 0 to infinity */
  const char *a, *b;
  char *result;
} ty_cdist_plan;

/* What one pass over the differences of two rows gathers. It is in double, where no square of a float32 overflows. */
typedef struct {
  double sum, largest;
} ty_differences;

FORMULA void add_difference(ty_differences *found, double p, double difference) {
  double size = fabs(difference);
  found->sum += p == 2 ? size * size : p == 0 ? size != 0 : size;
  found->largest = size > found->largest ? size : found->largest;
}

/* Whether that is not enough, and the powers must be taken again, of the differences over the largest. */
FORMULA bool needs_scaling(ty_differences found, double p) {
  if (p == 0 || p == 1 || p == INFINITY || found.sum != found.sum) return false;
  return found.largest > 0 && found.largest < INFINITY && (p != 2 || found.largest < 1e-140 || found.largest > 1e140);
}

FORMULA double distance_of(ty_differences found, double p) {
  return p == 2 ? sqrt(found.sum) : p == INFINITY && found.sum == found.sum ? found.largest : found.sum;
}

static inline void ty_list_cdist(ty_operand_list *list, ty_cdist_plan *plan) {
  ty_list_array(list, TY_READS, &plan->a, plan->dtype, plan->batches * plan->rows * plan->length);
  ty_list_array(list, TY_READS, &plan->b, plan->dtype, plan->batches * plan->other_rows * plan->length);
  ty_list_array(list, TY_WRITES, &plan->result, plan->dtype, plan->batches * plan->rows * plan->other_rows);
}
