/* One elementwise operation. */
#pragma once

#include "base/op_table.h"
#include "plans/plan.h"
#include "plans/walk.h"

/* Operand 0 becomes op(the others, each converted to `math`). Its dtype is `math`, or a half type for float32, or
 * bool for a test. It shares memory with an input only element for element. */
typedef struct {
  ty_op_id op;
  ty_dtype math;
  const char *blame; /* the operation that a fault is to name */
  ty_walk walk;
} ty_map_plan;

static inline void ty_list_map(ty_operand_list *list, ty_map_plan *plan) {
  ty_walk *walk = &plan->walk;
  for (int i = 0; i < walk->operand_count; i++)
    ty_list_walked(list, i == 0 ? TY_WRITES : TY_READS, &walk->operands[i], walk->ndim, walk->sizes);
  list->can_fault |= plan->blame != NULL;
}
