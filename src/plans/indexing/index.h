/* Gathering and scattering. */
#pragma once

#include "plans/indexing/locator.h"
#include "plans/walk.h"

/* Moves elements between a plain operand and one whose address is displaced, by the bytes that the locator makes of a
 * third. A bad position gathers zeros and scatters nothing. A gather whose displacement is a value can have negative
 * strides in the displaced operand, which reverse it. */
enum { TY_PLAIN, TY_DISPLACED, TY_DISPLACEMENTS };

typedef struct {
  bool scatters;
  int64_t granule; /* every displacement is a multiple of this */
  ty_walk walk;
  ty_locator locator;
  /* For a scatter whose places may repeat, or 0: all that start at different addresses are so many bytes apart. The CPU
   * writes in order, and a GPU finds the last writer of each. */
  int64_t place_bytes;
} ty_index_plan;

static inline void ty_list_index(ty_operand_list *list, ty_index_plan *plan) {
  ty_walk *walk = &plan->walk;
  ty_plan_operand *plain = &walk->operands[TY_PLAIN], *displaced = &walk->operands[TY_DISPLACED];
  int64_t forwards[TY_PLAN_AXES];
  for (int axis = 0; axis < walk->ndim; axis++) forwards[axis] = displaced->strides[axis] < 0 ? 1 : walk->sizes[axis];
  ty_list_walked(list, plan->scatters ? TY_READS : TY_WRITES, plain, walk->ndim, walk->sizes);
  ty_list_walked(list, (plan->scatters ? TY_WRITES : TY_READS) | TY_ANYWHERE, displaced, walk->ndim, forwards);
  ty_list_walked(list, TY_READS, &walk->operands[TY_DISPLACEMENTS], walk->ndim, walk->sizes);
  list->can_fault = plan->locator.blame != NULL;
}
