/* New tensors. */
#include "binding/declared.h"

ty_arena *arena_like(call *c, const ty_tensor *model) { return arena_option(c, ty_tensor_location(model).device); }

ty_status tensor_from(call *c, int values, ty_dtype dtype, ty_tensor **result) {
  if (to_object(c->L, values, &tensor_kind)) {
    const ty_tensor *source = tensor_at(c, values);
    return ty_clone(source, ty_dtype_or(dtype, ty_tensor_dtype(source)), arena_like(c, source), false, result);
  }
  object *staging = push_object(c, &tensor_kind);
  return tensor_from_lua(c, values, dtype, arena_option(c, CPU), staging, result);
}

ty_status tensor_from_bytes(call *c, int bytes, const ty_shape *shape, ty_dtype dtype, ty_tensor **result) {
  size_t size;
  const char *data = bytes_at(c, bytes, &size);
  return ty_from_bytes(data, size, shape, dtype, arena_option(c, CPU), result);
}

ty_status fill_with(ty_tensor *tensor, ty_operand value) {
  return value.tensor ? ty_copy(tensor, value.tensor, false) : ty_fill(tensor, value.scalar);
}

ty_status full_of(const ty_shape *shape, ty_operand value, ty_dtype dtype, ty_arena *arena, ty_tensor **result) {
  if (!value.tensor) return ty_full(shape, value.scalar, dtype, arena, result);
  TY_TRY(ty_empty(shape, ty_dtype_or(dtype, ty_complex_dtype(ty_default_float())), arena, result));
  ty_status status = fill_with(*result, value);
  if (status != TY_OK) ty_free(result);
  return status;
}

static double real_of(ty_scalar number) {
  return number.kind == TY_SCALAR_INTEGER ? (double)number.integer : number.real;
}

static bool is_whole(ty_scalar number, lua_Integer *value) {
  *value = number.integer;
  return number.kind == TY_SCALAR_INTEGER ||
         (floor(number.real) == number.real && lua_numbertointeger(number.real, value));
}

/* An end that is an integer is met exactly, though a double could not hold it. */
ty_status linspace_of(ty_scalar first, ty_scalar last, int64_t count, ty_dtype dtype, ty_arena *arena,
                      ty_tensor **result) {
  lua_Integer ends[2];
  bool has_integer = first.kind == TY_SCALAR_INTEGER || last.kind == TY_SCALAR_INTEGER;
  if (has_integer && is_whole(first, &ends[0]) && is_whole(last, &ends[1]))
    return ty_integer_linspace(ends[0], ends[1], count, dtype, arena, result);
  return ty_linspace(real_of(first), real_of(last), count, dtype, arena, result);
}
