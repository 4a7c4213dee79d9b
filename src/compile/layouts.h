/* Arrays with channels last, and the walks over them. */
#pragma once

#include "compile/chains.h"

/* An array that was recorded as {images, channels, area} lies as {images, area, channels}. With no channels it lies as
 * it was recorded. */
typedef struct {
  int64_t channels, area, element_size;
} ty_layout;

/* Rewrites the chain's walk for arrays of these `layouts`, and leaves its axes in any order. That fails if no strides
 * can reach the same elements, as for a run that starts in one channel and ends in another. */
bool ty_lay_out_chain(ty_chain *chain, const ty_layout *layouts);
/* The layout in which operand `to` would be walked as operand `from` is in its own `layout`; or none. */
ty_layout ty_matching_layout(const ty_program *program, const ty_chain *chain, int from, ty_layout layout, int to);

/* A chain with no links that walks over the elements of a reduction, and then its values. */
bool ty_walk_of_reduction(const ty_reduce_plan *plan, ty_chain *chain);
/* The way back. It fails if the walk needs more axes than a reduction has. */
bool ty_reduction_of_walk(const ty_chain *chain, ty_reduce_plan *plan);
