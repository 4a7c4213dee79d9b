/* Keeping one side of a diagonal. */
#pragma once

#include "plans/plan.h"

/* Copies contiguous matrices, with zeros on the other side. `data` may be `result`, and then only those are written. */
typedef struct {
  ty_dtype dtype;
  bool keeps_upper;
  int64_t matrices, rows, columns;
  int64_t first_cut; /* the first column of the upper side in the first row: from -rows to `columns` + 1 */
  const char *data;
  char *result;
} ty_triangle_plan;

static inline void ty_list_triangle(ty_operand_list *list, ty_triangle_plan *plan) {
  ty_list_array(list, TY_READS, &plan->data, plan->dtype, plan->matrices * plan->rows * plan->columns);
  ty_list_array(list, TY_WRITES, &plan->result, plan->dtype, plan->matrices * plan->rows * plan->columns);
}
