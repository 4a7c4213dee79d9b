/* A quantised matrix is a table of its `strips`, `format_name` and `rows`, so trees, scopes and a compiled function's
 * guards find its tensor as they find any other. Its methods are in lua/tycho/quantized.lua. */
#pragma once

#include "binding/binding.h"
#include "ops/quantized/quantized.h"

void push_quantized_metatable(lua_State *L);
bool is_quantized_at(lua_State *L, int index);
/* Replaces the strips on top of the stack by their matrix. */
void wrap_strips(lua_State *L, ty_quantized_format format, int64_t rows);

/* These are readers: see binding.h. */
ty_quantized_format format_at(call *c, int index);
ty_weight quantized_at(call *c, int index);

static inline ty_weight weight_at(call *c, int index) {
  const object *found = to_object(c->L, index, &tensor_kind);
  if (found && found->tensor) return (ty_weight){found->tensor};
  return is_quantized_at(c->L, index) ? quantized_at(c, index) : (ty_weight){tensor_at(c, index)};
}

/* ---- For the declarations ---- */

/* `make` is ty_quantize or ty_strips_from_blocks. */
ty_status push_quantized(call *c, ty_status (*make)(const ty_tensor *, ty_quantized_format, ty_tensor **));
ty_status push_quantized_shape(call *c, ty_weight matrix);
