/* What the operations that make a tensor from nothing have in common. */
#pragma once

#include "core/dispatch.h"

typedef struct {
  const ty_shape *shape;
  ty_dtype dtype;
  ty_scalar value; /* of every element; or else */
  int rule;
  ty_fill_parameters fill;
} ty_creation;

ty_status ty_create(const ty_op *op, const ty_creation *creation, ty_arena *arena, ty_tensor **result);
/* The body of an operation whose elements follow a rule. */
ty_status ty_make_filled(ty_job *job);
ty_status ty_check_ends_fit(ty_scalar first, ty_scalar last, ty_dtype dtype);
