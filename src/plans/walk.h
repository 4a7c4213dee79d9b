/* Operands of one shape and of any layout, which the elementwise and the indexing plans walk over. Strides are in
 * bytes. */
#pragma once

#include "base/op_table.h"
#include "plans/plan.h"

/* One more than a tensor has, for the bytes of an unaligned element. */
enum { TY_PLAN_AXES = TY_MAX_DIMS + 1, TY_PLAN_OPERANDS = 1 + TY_MOST_OP_OPERANDS };

typedef struct {
  char *data;     /* NULL: `value` stands for every element */
  uint64_t value; /* the bytes of one element */
  ty_dtype dtype;
  int64_t strides[TY_PLAN_AXES];
} ty_plan_operand;

/* A walk over operands of one shape. Axis 0 is the fastest, and axes that can be walked as one are merged. */
typedef struct {
  int64_t numel;
  int ndim, operand_count; /* ndim is at least 1 */
  int64_t sizes[TY_PLAN_AXES];
  ty_plan_operand operands[TY_PLAN_OPERANDS];
} ty_walk;

static inline void ty_list_walked(ty_operand_list *list, int access, ty_plan_operand *operand, int ndim,
                                  const int64_t *sizes) {
  if (!operand->data) return;
  int64_t last = 0;
  for (int axis = 0; axis < ndim; axis++) last += (sizes[axis] - 1) * operand->strides[axis];
  ty_list_array(list, access, &operand->data, operand->dtype, last / ty_size_of(operand->dtype) + 1);
}
