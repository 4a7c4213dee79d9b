/* How the int64 elements of an index become offsets, in the plans that gather, scatter and add. */
#pragma once

#include "plans/plan.h"

/* With no kind of `fault`, the elements count from 0, and one that is out of range is passed over in silence. */
typedef struct {
  int64_t fault; /* TY_FAULT_POSITION or TY_FAULT_LABEL for elements that count from 1 */
  int64_t size, stride;
  int64_t count;     /* of the distinct elements, which are contiguous if there is a `fault` */
  const char *blame; /* NULL if they need no check */
} ty_locator;

/* From 0, or -1 for an element that is out of range. */
FORMULA int64_t ty_place_of(int64_t fault, int64_t size, int64_t element) {
  uint64_t place = (uint64_t)element - (fault != TY_FAULT_NONE);
  if (place >= (uint64_t)size && fault == TY_FAULT_POSITION) place = element < 0 ? (uint64_t)(element + size) : ~0ULL;
  return place < (uint64_t)size ? (int64_t)place : -1;
}
