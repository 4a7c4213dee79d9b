/* Binary searches. */
#pragma once

#include "plans/plan.h"

enum { TY_SEARCH_LEFT, TY_SEARCH_RIGHT, TY_SEARCH_MEMBER };

/* Looks for each of a row's contiguous values in that row of `sorted`, where NaN is the largest. The result is the
 * int64 position that the value would get, before or after its equals, or the bool of whether it has one. */
typedef struct {
  int wanted;
  ty_dtype sorted_dtype, values_dtype, math; /* both are converted to `math`, which is no half type */
  int64_t rows, length, count;               /* `length` is at least 1 */
  int64_t step, pitch;                       /* of `sorted`, in elements */
  const char *sorted, *values;
  char *result;
} ty_search_plan;

static inline void ty_list_search(ty_operand_list *list, ty_search_plan *plan) {
  int64_t span = (plan->rows - 1) * plan->pitch + (plan->length - 1) * plan->step + 1;
  ty_list_array(list, TY_READS, &plan->sorted, plan->sorted_dtype, span);
  ty_list_array(list, TY_READS, &plan->values, plan->values_dtype, plan->rows * plan->count);
  ty_list_array(list, TY_WRITES, &plan->result, plan->wanted == TY_SEARCH_MEMBER ? TY_BOOL : TY_INT64,
                plan->rows * plan->count);
}
