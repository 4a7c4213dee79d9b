/* Lua has no complex numbers. One stands alone as a 0-d tensor, and in lists also as a table {re = 1, im = 2}. */
#include "binding/complex_values.h"

#include <string.h>

/* Gives NULL for anything else. */
static const ty_tensor *to_single_number(call *c, int index) {
  const object *found = to_object(c->L, index, &tensor_kind);
  if (!found || !found->tensor) return NULL;
  if (!ty_is_complex(ty_tensor_dtype(found->tensor)) || ty_tensor_shape(found->tensor)->ndim > 0) return NULL;
  if (is_tracked_by_a_tape(c, index))
    refuse(c, "a tensor cannot stand for a plain value if it depends on the parameters: use copy_ or stack");
  return found->tensor;
}

bool to_complex_value(call *c, int index, ty_scalar *value) {
  const ty_tensor *number = to_single_number(c, index);
  if (!number) return false;
  if (c->state->recording)
    refuse(c, "a tensor cannot stand for a plain value in a compiled function: use copy_ or stack");
  must(c, ty_item(number, value));
  return true;
}

/* A recording has no values to read, so there the tensor stays one. */
ty_operand value_at(call *c, int index) {
  const ty_tensor *number = c->state->recording ? to_single_number(c, index) : NULL;
  return number ? (ty_operand){number} : (ty_operand){.scalar = scalar_at(c, index)};
}

/* It walks the table, as looking a name up could allocate. */
bool to_complex_entry(call *c, int index, ty_scalar *value) {
  lua_State *L = c->L;
  if (!lua_istable(L, index)) return to_complex_value(c, index, value);
  int table = lua_absindex(L, index), parts = 0;
  *value = (ty_scalar){TY_SCALAR_COMPLEX};
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1), parts++) {
    const char *key = lua_type(L, -2) == LUA_TSTRING && lua_type(L, -1) == LUA_TNUMBER ? lua_tostring(L, -2) : "";
    bool is_real = strcmp(key, "re") == 0;
    if (!is_real && strcmp(key, "im") != 0) return lua_pop(L, 2), false;
    *(is_real ? &value->real : &value->imaginary) = lua_tonumber(L, -1);
  }
  return parts == 2;
}

void push_complex_entry(lua_State *L, ty_scalar value) {
  lua_createtable(L, 0, 2);
  push_scalar(L, value);
  lua_setfield(L, -3, "im");
  lua_setfield(L, -2, "re");
}
