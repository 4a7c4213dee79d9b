/* The loops of distributions, which are built for each ISA and width of float. */
#pragma once

#include "plans/random/distribution.h"

enum { TY_DRAW_BLOCK = 256 };

/* The arrays have TY_DRAW_BLOCK elements of the plan's math dtype, all with usable values. */
typedef struct {
  /* Whether all the values can be that rule's parameters. */
  bool (*are_in_domain)(const ty_distribution_plan *plan, const void *values);
  /* At least the first `count` elements of the block that starts at `first`. */
  void (*make)(const ty_distribution_plan *plan, int64_t first, int count, void *const *parameters, void *out);
} ty_distribution_loops;

const ty_distribution_loops *ty_distribution_loops_for(ty_dtype math);
