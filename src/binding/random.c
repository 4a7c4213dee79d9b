/* Random numbers and their generators. */
#include "binding/binding.h"

#define DRAW_OPTIONS "generator dtype " PLACE_OPTIONS

static void release_generator(object *self) { ty_generator_free(self->generator); }

const object_kind generator_kind = {"generator", "a generator", release_generator};

static ty_generator *generator_option(call *c) {
  return optional_object_at(c, option(c, "generator"), &generator_kind);
}

static ty_status generator(call *c) {
  int64_t seed = integer_at(c, 1);
  lua_pushfstring(c->L, "generator from seed %I", (lua_Integer)seed);
  describe_made(c);
  return ty_generator_new((uint64_t)seed, &c->made->generator);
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
    {"rand", draw_reals, "shape...", DRAW_OPTIONS, &tensor_kind, UNIFORM},
    {"randn", draw_reals, "shape...", DRAW_OPTIONS, &tensor_kind, NORMAL},
    {"randint", randint, "low high shape...", DRAW_OPTIONS, &tensor_kind},
    {"randperm", randperm, "count", DRAW_OPTIONS, &tensor_kind},
    {NULL},
};

const function_row generator_methods[] = {
    {"__tostring", push_description, "generator"},
    {NULL},
};

const function_row random_methods[] = {
    {"multinomial", multinomial, "tensor count", "generator replacement", &tensor_kind},
    {NULL},
};
