/* Draws from distributions with parameters. */
#pragma once

#include "plans/random/distribution.h"

/* There are two parameters for gamma and beta, and otherwise one. They broadcast to `shape`, or with each other if that
 * is NULL. */
TY_FOR_BACKENDS ty_status ty_draw_from(ty_distribution_rule rule, ty_generator *generator, const ty_operand *parameters,
                                       const ty_shape *shape, ty_dtype dtype, ty_arena *arena, ty_tensor **result);
/* The derivative of each draw by one of the two parameters that it was drawn with. */
TY_FOR_BACKENDS ty_status ty_slope_of_draws(ty_distribution_rule rule, ty_operand a, ty_operand b,
                                            const ty_tensor *draws, ty_tensor **result);
