/* Single complex numbers, between Lua and the engine. */
#pragma once

#include "binding/binding.h"

/* Reads a 0-d complex tensor, and says whether it was one. */
bool to_complex_value(call *c, int index, ty_scalar *value);
/* The same, or a table of `re` and `im`. */
bool to_complex_entry(call *c, int index, ty_scalar *value);
/* What a tensor is filled with: a scalar, or a 0-d complex tensor. */
ty_operand value_at(call *c, int index);
void push_complex_entry(lua_State *L, ty_scalar value);
