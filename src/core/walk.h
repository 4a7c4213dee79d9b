/* Turns tensors of one shape into the simplest walk over them. */
#pragma once

#include "core/tensor.h"

void ty_walk_start(ty_walk *walk, const ty_shape *shape);
/* The tensor must broadcast to the walk's shape. */
void ty_walk_add(ty_walk *walk, const ty_tensor *tensor);
void ty_walk_add_value(ty_walk *walk, uint64_t value, ty_dtype dtype);
/* Makes each element a run of uint8, which needs no alignment. All operands must have one dtype. */
void ty_walk_split_into_bytes(ty_walk *walk);
/* Makes each complex element its two parts. All operands must be complex. */
void ty_walk_split_into_parts(ty_walk *walk);
/* Merges the neighbouring axes that it can, and keeps the order of the elements. */
void ty_walk_merge(ty_walk *walk);
/* Orders the axes as they lie in the first operand's memory, and then merges. */
void ty_walk_simplify(ty_walk *walk);
/* A shortcut that sets up a simplified walk over contiguous tensors of `numel` elements each. `numel` is more than
 * 1. */
void ty_walk_in_one_row(ty_walk *walk, int64_t numel, const ty_tensor *const *tensors, int count);
