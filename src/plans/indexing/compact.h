/* Finding the true elements of a mask. */
#pragma once

#include "plans/plan.h"

/* Writes the indices, from 0, of the true elements of a contiguous mask. */
typedef struct {
  const char *mask;
  int64_t count;
  int64_t *indices;
  int64_t capacity; /* how many are true */
} ty_compact_plan;

static inline void ty_list_compact(ty_operand_list *list, ty_compact_plan *plan) {
  ty_list_array(list, TY_READS, &plan->mask, TY_BOOL, plan->count);
  ty_list_array(list, TY_WRITES, &plan->indices, TY_INT64, plan->capacity);
}
