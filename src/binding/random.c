/* Random numbers and their generators. */
#include "binding/binding.h"

#define DRAW_OPTIONS "generator dtype " PLACE_OPTIONS

static void release_generator(object *self) { ty_generator_free(self->generator); }

const object_kind generator_kind = {"generator", "a generator", release_generator};

ty_generator *generator_option(call *c) { return optional_object_at(c, option(c, "generator"), &generator_kind); }

static ty_status generator(call *c) {
  int64_t seed = integer_at(c, 1);
  lua_pushfstring(c->L, "generator from seed %I", (lua_Integer)seed);
  describe_made(c);
  return ty_generator_new((uint64_t)seed, &c->made->generator);
}

static ty_status default_generator(call *c) {
  lua_pushliteral(c->L, "default generator");
  describe_made(c);
  c->made->generator = ty_default_generator();
  return TY_OK;
}

enum { STATE_LENGTH = 2 };

static ty_status get_state(call *c) {
  ty_generator_state state;
  TRY(ty_generator_get_state(self_of(c), &state));
  return ty_from_bytes(&state, sizeof state, &(ty_shape){1, {STATE_LENGTH}}, TY_INT64, NULL, result_of(c));
}

static ty_status load_state(call *c) {
  const ty_tensor *given = tensor_at(c, 2);
  const ty_shape *shape = ty_tensor_shape(given);
  if (ty_tensor_dtype(given) != TY_INT64 || shape->ndim != 1 || shape->sizes[0] != STATE_LENGTH)
    refuse(c, "expected a generator's state, which is an int64 tensor of %d elements", STATE_LENGTH);
  ty_generator_state state;
  TRY(ty_read_bytes(given, &state, sizeof state));
  return ty_generator_set_state(self_of(c), state);
}

static ty_status seed(call *c) {
  ty_seed(NULL, (uint64_t)integer_at(c, 1));
  return TY_OK;
}

enum { UNIFORM, NORMAL };

static ty_status draw_reals(call *c) {
  ty_shape shape = shape_at(c, 1);
  return (c->function->row.variant == NORMAL ? ty_randn : ty_rand)(
      generator_option(c), &shape, dtype_option(c, TY_FLOAT32), arena_option(c, CPU), result_of(c));
}

static ty_status randint(call *c) {
  int64_t low = integer_at(c, 1), high = integer_at(c, 2);
  ty_shape shape = shape_at(c, 3);
  return ty_randint(generator_option(c), low, high, &shape, dtype_option(c, TY_INT64), arena_option(c, CPU),
                    result_of(c));
}

static ty_status randperm(call *c) {
  return ty_randperm(generator_option(c), count_at(c, 1), dtype_option(c, TY_INT64), arena_option(c, CPU),
                     result_of(c));
}

static ty_status multinomial(call *c) {
  return ty_multinomial(generator_option(c), self_of(c), count_at(c, 2), flag_option(c, "replacement"), result_of(c));
}

const function_row random_functions[] = {
    {"seed", seed, "seed"},
    {"generator", generator, "seed", NULL, &generator_kind},
    {"default_generator", default_generator, "", NULL, &generator_kind},
    {"rand", draw_reals, "shape...", DRAW_OPTIONS, &tensor_kind, UNIFORM},
    {"randn", draw_reals, "shape...", DRAW_OPTIONS, &tensor_kind, NORMAL},
    {"randint", randint, "low high shape...", DRAW_OPTIONS, &tensor_kind},
    {"randperm", randperm, "count", DRAW_OPTIONS, &tensor_kind},
    {NULL},
};

const function_row generator_methods[] = {
    {"state", get_state, "generator", NULL, &tensor_kind},
    {"load_state_", load_state, "generator state"},
    {"__eq", hold_the_same, "a b"},
    {"__tostring", push_description, "generator"},
    {NULL},
};

const function_row random_methods[] = {
    {"multinomial", multinomial, "tensor count", "generator replacement", &tensor_kind},
    {NULL},
};
