/* One use of a generator. */
#pragma once

#include "base/base.h"

typedef struct {
  ty_generator *generator;
  uint64_t seed, number;
} ty_draw;

/* Each call needs one more ty_generator_free. */
void ty_generator_retain(ty_generator *generator);
int ty_generator_owners(const ty_generator *generator);

ty_draw ty_begin_draw(ty_generator *generator);
/* Gives the draw back if the operation failed, so that a retry after collecting garbage gets the same numbers. */
ty_status ty_end_draw(ty_draw draw, ty_status status);
/* What ty_seed replaces, and the way back. Unlike the public two, these do not ask about a recording. */
ty_generator_state ty_state_of(ty_generator *generator);
void ty_restore_state(ty_generator *generator, ty_generator_state state);
/* That draw's float64 numbers in [0, 1). */
ty_status ty_uniform_from(ty_draw draw, const ty_shape *shape, ty_device device, ty_tensor **result);
