/* New tensors. */
#include "binding/binding.h"

#define NEW_OPTIONS "dtype " PLACE_OPTIONS

typedef enum { EMPTY, ZEROS, ONES, FULL } filling;

static ty_status make_filled(call *c, const ty_shape *shape, ty_dtype dtype, ty_device device) {
  ty_arena *arena = arena_option(c, device);
  dtype = dtype_option(c, dtype);
  switch ((filling)c->function->row.variant) {
  case EMPTY: return ty_empty(shape, dtype, arena, result_of(c));
  case ZEROS: return ty_zeros(shape, dtype, arena, result_of(c));
  case ONES: return ty_full(shape, (ty_scalar){TY_SCALAR_INTEGER, .integer = 1}, dtype, arena, result_of(c));
  default: return ty_full(shape, scalar_at(c, 2), dtype, arena, result_of(c));
  }
}

static ty_status filled(call *c) {
  ty_shape shape = shape_at(c, 1);
  return make_filled(c, &shape, c->function->row.variant == FULL ? TY_DEFAULT_DTYPE : TY_FLOAT32, CPU);
}

static ty_status filled_like(call *c) {
  const ty_tensor *model = self_of(c);
  return make_filled(c, ty_tensor_shape(model), ty_tensor_dtype(model), ty_tensor_location(model).device);
}

static ty_status tensor(call *c) {
  if (to_object(c->L, 1, &tensor_kind)) {
    const ty_tensor *source = tensor_at(c, 1);
    ty_arena *arena = arena_option(c, ty_tensor_location(source).device);
    return ty_clone(source, dtype_option(c, ty_tensor_dtype(source)), arena, false, result_of(c));
  }
  object *staging = push_object(c, &tensor_kind);
  return tensor_from_lua(c, 1, dtype_option(c, TY_DEFAULT_DTYPE), arena_option(c, CPU), staging, result_of(c));
}

static ty_status eye(call *c) {
  int64_t rows = integer_at(c, 1);
  return ty_eye(rows, integer_or(c, 2, rows), dtype_option(c, TY_FLOAT32), arena_option(c, CPU), result_of(c));
}

static ty_status range(call *c) {
  ty_scalar first = number_at(c, 1), last = number_at(c, 2), step = number_or(c, 3, 1);
  return ty_range(first, last, step, dtype_option(c, TY_DEFAULT_DTYPE), arena_option(c, CPU), result_of(c));
}

static ty_status linspace(call *c) {
  double first = real_at(c, 1), last = real_at(c, 2);
  int64_t count = count_at(c, 3);
  ty_dtype dtype = dtype_option(c, TY_FLOAT32);
  int is_whole[2];
  lua_Integer ends[] = {lua_tointegerx(c->L, 1, &is_whole[0]), lua_tointegerx(c->L, 2, &is_whole[1])};
  bool has_integer = lua_isinteger(c->L, 1) || lua_isinteger(c->L, 2);
  if (has_integer && is_whole[0] && is_whole[1])
    return ty_integer_linspace(ends[0], ends[1], count, dtype, arena_option(c, CPU), result_of(c));
  return ty_linspace(first, last, count, dtype, arena_option(c, CPU), result_of(c));
}

static ty_status from_bytes(call *c) {
  size_t size;
  const char *bytes = bytes_at(c, 1, &size);
  ty_shape shape = shape_at(c, 2);
  return ty_from_bytes(bytes, size, &shape, dtype_option(c, TY_FLOAT32), arena_option(c, CPU), result_of(c));
}

const function_row creation_functions[] = {
    {"tensor", tensor, "values", NEW_OPTIONS, &tensor_kind},
    {"empty", filled, "shape...", NEW_OPTIONS, &tensor_kind, EMPTY},
    {"zeros", filled, "shape...", NEW_OPTIONS, &tensor_kind, ZEROS},
    {"ones", filled, "shape...", NEW_OPTIONS, &tensor_kind, ONES},
    {"full", filled, "shape value", NEW_OPTIONS, &tensor_kind, FULL},
    {"eye", eye, "rows columns?", NEW_OPTIONS, &tensor_kind},
    {"range", range, "first last step?", NEW_OPTIONS, &tensor_kind},
    {"linspace", linspace, "first last count", NEW_OPTIONS, &tensor_kind},
    {"from_bytes", from_bytes, "bytes shape...", NEW_OPTIONS, &tensor_kind},
    {NULL},
};

const function_row creation_methods[] = {
    {"empty_like", filled_like, "tensor", NEW_OPTIONS, &tensor_kind, EMPTY},
    {"zeros_like", filled_like, "tensor", NEW_OPTIONS, &tensor_kind, ZEROS},
    {"ones_like", filled_like, "tensor", NEW_OPTIONS, &tensor_kind, ONES},
    {"full_like", filled_like, "tensor value", NEW_OPTIONS, &tensor_kind, FULL},
    {NULL},
};
