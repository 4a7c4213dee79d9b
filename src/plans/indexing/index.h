/* Gathering and scattering. */
#pragma once

#include "plans/plan.h"
#include "plans/walk.h"

/* Moves elements between a plain operand and one whose address is displaced by the int64 bytes in a third. A negative
 * displacement is a bad position: it gathers zeros and scatters nothing. */
enum { TY_PLAIN, TY_DISPLACED, TY_DISPLACEMENTS };

typedef struct {
  bool scatters;
  int64_t granule; /* every displacement is a multiple of this */
  ty_walk walk;
} ty_index_plan;

static inline void ty_list_index(ty_operand_list *list, ty_index_plan *plan) {
  ty_walk *walk = &plan->walk;
  int accesses[] = {[TY_PLAIN] = plan->scatters ? TY_READS : TY_WRITES,
                    [TY_DISPLACED] = (plan->scatters ? TY_WRITES : TY_READS) | TY_ANYWHERE,
                    [TY_DISPLACEMENTS] = TY_READS};
  for (int i = 0; i < TY_COUNT_OF(accesses); i++)
    ty_list_walked(list, accesses[i], &walk->operands[i], walk->ndim, walk->sizes);
}
