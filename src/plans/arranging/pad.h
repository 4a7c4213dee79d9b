/* Padding or rolling in one pass. */
#pragma once

#include "plans/plan.h"

enum { TY_PADDED_AXES = 4 };

/* What lies past the ends of an axis, in the order of ty_pad_mode. */
enum { TY_EDGE_CONSTANT, TY_EDGE_REFLECT, TY_EDGE_REPLICATE, TY_EDGE_CIRCULAR };

/* Element i of the result is element i - `before` of the source. Reflected or circular, that is at most a size past an
 * end. */
typedef struct {
  int64_t padded_size, size, before;
  int64_t stride; /* of the source, in bytes */
} ty_padded_axis;

/* The result is contiguous, and has fewer than 2^31 elements. Axis 0 is the fastest. */
typedef struct {
  ty_dtype dtype;
  int edge, ndim;
  ty_padded_axis axes[TY_PADDED_AXES];
  uint64_t constant; /* the bytes of one element */
  int64_t count;
  const char *data;
  char *result;
} ty_pad_plan;

static inline void ty_list_pad(ty_operand_list *list, ty_pad_plan *plan) {
  int64_t last = 0;
  for (int axis = 0; axis < plan->ndim; axis++) last += (plan->axes[axis].size - 1) * plan->axes[axis].stride;
  ty_list_array(list, TY_READS, &plan->data, plan->dtype, last / ty_size_of(plan->dtype) + 1);
  ty_list_array(list, TY_WRITES, &plan->result, plan->dtype, plan->count);
}
