/* Generators of random numbers. */
#include "binding/binding.h"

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

const function_row generator_functions[] = {
    {"seed", seed, "seed"},
    {"generator", generator, "seed", NULL, &generator_kind},
    {"default_generator", default_generator, "", NULL, &generator_kind},
    {NULL},
};

const function_row generator_methods[] = {
    {"state", get_state, "generator", NULL, &tensor_kind},
    {"load_state_", load_state, "generator state"},
    {"__eq", hold_the_same, "a b", .flags = UNTAPED},
    {"__tostring", push_description, "generator"},
    {NULL},
};
