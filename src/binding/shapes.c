/* Shapes are plain Lua lists with a metatable. */
#include "binding/binding.h"

const object_kind shape_kind = {"shape", "a shape", NULL};

void push_shape(lua_State *L, const ty_shape *shape) {
  ty_shape copy = *shape; /* making the table may free the tensor that has this shape */
  lua_createtable(L, copy.ndim, 0);
  for (int axis = 0; axis < copy.ndim; axis++) {
    lua_pushinteger(L, copy.sizes[axis]);
    lua_rawseti(L, -2, axis + 1);
  }
  lua_rawgetp(L, LUA_REGISTRYINDEX, &shape_kind);
  lua_setmetatable(L, -2);
}

static ty_status make_shape(call *c) {
  bool of_tensor = to_object(c->L, 1, &tensor_kind) != NULL;
  if (!of_tensor) list_length(c, 1);
  ty_shape shape = of_tensor ? *ty_tensor_shape(tensor_at(c, 1)) : shape_at(c, 1);
  int64_t count = integer_or(c, 2, shape.ndim), numel;
  if (count < 0 || count > shape.ndim)
    refuse(c, "cannot take the first %lld of %d sizes", (long long)count, shape.ndim);
  shape.ndim = (int)count;
  TRY(ty_shape_numel(&shape, &numel));
  push_shape(c->L, &shape);
  return TY_OK;
}

static ty_status numel(call *c) {
  ty_shape shape = shape_at(c, 1);
  int64_t count;
  TRY(ty_shape_numel(&shape, &count));
  lua_pushinteger(c->L, count);
  return TY_OK;
}

static ty_status to_text(call *c) {
  ty_shape shape = shape_at(c, 1);
  luaL_Buffer text;
  luaL_buffinit(c->L, &text);
  luaL_addchar(&text, '{');
  for (int axis = 0; axis < shape.ndim; axis++) {
    lua_pushfstring(c->L, axis ? ",%I" : "%I", (lua_Integer)shape.sizes[axis]);
    luaL_addvalue(&text);
  }
  luaL_addchar(&text, '}');
  luaL_pushresult(&text);
  return TY_OK;
}

static ty_status equals(call *c) {
  lua_State *L = c->L;
  int64_t length = list_length(c, 1);
  bool same = length == list_length(c, 2);
  for (int64_t position = 1; same && position <= length; position++) {
    lua_rawgeti(L, 1, position);
    lua_rawgeti(L, 2, position);
    same = lua_rawequal(L, -1, -2);
    lua_pop(L, 2);
  }
  lua_pushboolean(L, same);
  return TY_OK;
}

const function_row shape_functions[] = {
    {"shape", make_shape, "sizes count?", .flags = UNTAPED},
    {NULL},
};

const function_row shape_methods[] = {
    {"numel", numel, "sizes", .flags = ANY_TABLES},
    {"__tostring", to_text, "sizes", .flags = ANY_TABLES},
    {"__eq", equals, "a b", .flags = ANY_TABLES | UNTAPED},
    {NULL},
};
