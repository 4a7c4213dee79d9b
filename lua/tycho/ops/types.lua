-- The types that a declaration can give to a parameter, an option or a result.

---@class tycho.Type
---@field annotation string As LuaLS has it.
---@field c string The type of its variable in the declaration's C expression.
---@field read string C that reads it from the stack index `$`, and raises if it is something else.
---@field absent? string Its value in C if it was left out and has no default; 0 unless told.
---@field push? string The function that gives Lua a C value of this type.
---@field has_gradient? boolean Whether the declaration must say how to differentiate by it.

local TENSOR = "ty_tensor *"

---@type table<string, tycho.Type>
return {
  Tensor = {annotation = "tycho.Tensor", c = TENSOR, read = "tensor_at(call, $)", has_gradient = true},
  -- Tensors of integers or bools.
  Index = {annotation = "tycho.Tensor", c = TENSOR, read = "tensor_at(call, $)"},
  Mask = {annotation = "tycho.Tensor", c = TENSOR, read = "tensor_at(call, $)"},
  Tensors = {annotation = "tycho.Tensor[]", c = "tensor_list", read = "tensor_list_at(call, $)", has_gradient = true},
  Operand = {annotation = "tycho.Operand", c = "ty_operand", read = "operand_at(call, $)", has_gradient = true},
  -- A weight is a tensor or a quantised matrix, which itself has no gradient.
  Weight = {annotation = "tycho.Tensor|tycho.Quantized", c = "ty_weight", read = "weight_at(call, $)",
    has_gradient = true},
  Quantized = {annotation = "tycho.Quantized", c = "ty_weight", read = "quantized_at(call, $)"},

  boolean = {annotation = "boolean", c = "bool", read = "boolean_at(call, $)", push = "lua_pushboolean"},
  integer = {annotation = "integer", c = "int64_t", read = "integer_at(call, $)", push = "lua_pushinteger"},
  count = {annotation = "integer", c = "int64_t", read = "count_at(call, $)", push = "lua_pushinteger"},
  number = {annotation = "number", c = "double", read = "real_at(call, $)"},
  magnitude = {annotation = "number", c = "double", read = "magnitude_at(call, $)"},
  string = {annotation = "string", c = "const char *", read = "text_at(call, $)", push = "lua_pushstring"},
  -- A number that stays an integer if it is one, and any element, which is a 0-d tensor if it is complex.
  Scalar = {annotation = "number", c = "ty_scalar", read = "number_at(call, $)"},
  Value = {annotation = "tycho.Value", c = "ty_operand", read = "value_at(call, $)"},

  Integers = {annotation = "tycho.Integers", c = "ty_shape", read = "shape_at(call, $)"},
  Pair = {annotation = "integer|integer[]", c = "pair", read = "pair_at(call, $)"},
  Dtype = {annotation = "tycho.Dtype", c = "ty_dtype", read = "dtype_at(call, $)", absent = "TY_DEFAULT_DTYPE",
    push = "push_dtype"},
  Generator = {annotation = "tycho.Generator", c = "ty_generator *", read = "object_at(call, $, &generator_kind)"},
}
