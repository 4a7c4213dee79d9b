/* The engine's traits of each dtype, as a Lua table by name. */
#include "binding/binding.h"

static void set_boolean_field(lua_State *L, const char *name, bool value) {
  lua_pushboolean(L, value);
  lua_setfield(L, -2, name);
}

static void set_number_field(lua_State *L, const char *name, double value) {
  lua_pushnumber(L, value);
  lua_setfield(L, -2, name);
}

void push_dtype_traits(lua_State *L) {
  enum { FIELDS = 11 };
  lua_createtable(L, 0, TY_DTYPE_COUNT);
  TY_EACH_DTYPE(dtype) {
    const ty_dtype_traits *traits = &ty_dtypes[dtype];
    lua_createtable(L, 0, FIELDS);
    set_integer_field(L, "size", traits->size);
    set_string_field(L, "math", ty_dtypes[traits->math].name);
    set_boolean_field(L, "is_float", ty_is_float(dtype));
    set_string_field(L, "real", ty_dtypes[ty_real_dtype(dtype)].name);
    set_string_field(L, "complex", ty_dtypes[ty_complex_dtype(dtype)].name);
    set_boolean_field(L, "is_complex", ty_is_complex(dtype));
    set_boolean_field(L, "is_half", ty_is_half(dtype));
    set_boolean_field(L, "is_integer", ty_is_integer(dtype));
    if (ty_is_float(dtype)) {
      set_number_field(L, "epsilon", traits->epsilon);
      set_number_field(L, "smallest_normal", traits->smallest_normal);
      set_number_field(L, "largest", traits->largest);
    }
    lua_setfield(L, -2, traits->name);
  }
}
