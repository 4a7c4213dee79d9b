#include "binding/quantized.h"

#include <string.h>

/* Its address is the registry's key for the metatable. */
static const char metatable_key;

void push_quantized_metatable(lua_State *L) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &metatable_key) == LUA_TTABLE) return;
  lua_pop(L, 1);
  lua_newtable(L);
  set_string_field(L, "__name", "tycho.quantized");
  lua_pushvalue(L, -1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &metatable_key);
}

bool is_quantized_at(lua_State *L, int index) {
  if (!lua_istable(L, index) || !lua_getmetatable(L, index)) return false;
  lua_rawgetp(L, LUA_REGISTRYINDEX, &metatable_key);
  bool is_quantized = lua_rawequal(L, -1, -2);
  lua_pop(L, 2);
  return is_quantized;
}

void wrap_strips(lua_State *L, ty_quantized_format format, int64_t rows) {
  lua_createtable(L, 0, 3);
  lua_insert(L, -2);
  lua_setfield(L, -2, "strips");
  set_string_field(L, "format_name", ty_quantized_format_name(format));
  set_integer_field(L, "rows", rows);
  push_quantized_metatable(L);
  lua_setmetatable(L, -2);
}

ty_quantized_format format_at(call *c, int index) {
  ty_quantized_format format;
  must(c, ty_quantized_format_parse(text_at(c, index), &format));
  return format;
}

/* The fields are found by a walk, as looking one up by name could allocate, or run Lua. */
ty_weight quantized_at(call *c, int index) {
  lua_State *L = c->L;
  if (!is_quantized_at(L, index)) refuse_value(c, index, "a quantised matrix");
  index = lua_absindex(L, index);
  ty_weight matrix = {.is_quantized = true, .rows = -1};
  const object *strips = NULL;
  const char *format = NULL;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
    const char *name = lua_type(L, -2) == LUA_TSTRING ? lua_tostring(L, -2) : "";
    if (strcmp(name, "strips") == 0) strips = to_object(L, -1, &tensor_kind);
    if (strcmp(name, "format_name") == 0 && lua_type(L, -1) == LUA_TSTRING) format = lua_tostring(L, -1);
    if (strcmp(name, "rows") == 0 && lua_isinteger(L, -1)) matrix.rows = lua_tointeger(L, -1);
  }
  if (!strips || !format) refuse(c, "the fields of the quantised matrix have been changed");
  if (!strips->tensor) refuse(c, "cannot use a quantised matrix that has been freed");
  must(c, ty_quantized_format_parse(format, &matrix.format));
  matrix.tensor = strips->tensor;
  return matrix;
}

ty_status push_quantized(call *c, ty_status (*make)(const ty_tensor *, ty_quantized_format, ty_tensor **)) {
  ty_tensor **strips = push_result(c);
  const ty_tensor *source = tensor_at(c, 1);
  ty_quantized_format format = format_at(c, 2);
  TRY(make(source, format, strips));
  wrap_strips(c->L, format, source->shape.sizes[0]);
  return TY_OK;
}

ty_status push_quantized_shape(call *c, ty_weight matrix) {
  ty_shape shape;
  TRY(ty_quantized_shape(&matrix, &shape));
  push_shape(c->L, &shape);
  return TY_OK;
}
