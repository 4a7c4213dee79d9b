-- New tensors.
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local NEW = tools.options_of_new()

op "ty.tensor" {
  "Makes a tensor from nested lists or one value, or copies a tensor.",
  parameters = "values: (table|Operand)", options = NEW, c = "tensor_from(call, values, dtype, result)",
  derivative = {values = tools.same},
  samples = {{"ty.tensor(a), ty.tensor({{1, 2}, {3, 4}}, {device = device})", {2, 3}}},
}

op "ty.from_bytes" {
  "Copies a string's bytes into a tensor, in row-major order.",
  parameters = "bytes: (string), shape...: Integers", options = NEW,
  c = "tensor_from_bytes(call, bytes, &shape, ty_dtype_or(dtype, TY_FLOAT32), result)",
  samples = {{"ty.from_bytes('abcdef', {2, 3}, {dtype = 'uint8', device = device})"}},
}

-- ---- Of one value ----

for _, row in ipairs{
  {"empty", "ty_empty(%s, %s, %s, result)", "a tensor whose elements are not set"},
  {"zeros", "ty_zeros(%s, %s, %s, result)", "a tensor of zeros"},
  {"ones", "ty_full(%s, (ty_scalar){TY_SCALAR_INTEGER, .integer = 1}, %s, %s, result)", "a tensor of ones"},
} do
  local name, fill, what = table.unpack(row)

  op("ty." .. name) {
    ("Makes %s, of the default dtype unless told."):format(what),
    parameters = "shape...: Integers", options = NEW,
    c = fill:format("&shape", "ty_dtype_or(dtype, ty_default_float())", "arena_option(call, CPU)"),
    samples = {{"ty.@(2, 3, {device = device}), ty.@{4, dtype = 'int8'}"}},
  }

  op(name .. "_like") {
    ("Makes %s, of the same shape, dtype and device."):format(what),
    parameters = "tensor: Tensor", options = NEW, derivative = "zero",
    c = fill:format("ty_tensor_shape(tensor)", "ty_dtype_or(dtype, ty_tensor_dtype(tensor))",
      "arena_like(call, tensor)"),
    samples = {{"a:@():fill_(2), a:@{dtype = 'int8'}", {2, 3}}},
  }
end

op "ty.full" {
  "Makes a tensor of one value, whose type chooses the dtype.",
  parameters = "shape: Integers, value: Value", options = NEW,
  c = "full_of(&shape, value, dtype, arena_option(call, CPU), result)",
  samples = {{"ty.full({2, 3}, 1.5, {device = device})"}},
}

op "full_like" {
  "Makes a tensor of one value, of the same shape, dtype and device.",
  parameters = "tensor: Tensor, value: Value", options = NEW, derivative = "zero",
  c = [[full_of(ty_tensor_shape(tensor), value, ty_dtype_or(dtype, ty_tensor_dtype(tensor)), arena_like(call, tensor),
        result)]],
  samples = {{"a:full_like(2) * a", {2, 3}}},
}

op "fill_" {
  "Sets every element to one value.",
  parameters = {"tensor: Tensor", "value: Value", "imag?: (number) -- Its imaginary part, for a complex tensor."},
  c = "has_imag ? ty_fill(tensor, complex_at(call, at_value, imag)) : fill_with(tensor, value)", derivative = "zero",
  samples = {{"a:clone():fill_(1) * a", {2, 3}}},
}

-- ---- Patterns ----

op "ty.eye" {
  "Makes a matrix of ones on the diagonal and zeros elsewhere, which is square unless told.",
  parameters = "rows: integer, columns?: integer", options = NEW,
  c = "ty_eye(rows, has_columns ? columns : rows, dtype, arena_option(call, CPU), result)",
  samples = {{"ty.eye(2, 3, {device = device})"}},
}

op "ty.range" {
  "Counts from first in steps, and includes last if a step lands on it, to within rounding.",
  "Gives int64 if first and step are integers, and otherwise the default dtype.",
  parameters = "first: Scalar, last: Scalar, step: Scalar = 1", options = NEW,
  c = "ty_range(first, last, step, dtype, arena_option(call, CPU), result)",
  samples = {{"ty.range(1, 9, 2, {device = device})"}},
}

op "ty.linspace" {
  "Spaces numbers evenly from first to last, both included.",
  parameters = "first: Scalar, last: Scalar, count: count", options = NEW,
  c = "linspace_of(first, last, count, dtype, arena_option(call, CPU), result)",
  samples = {{"ty.linspace(0, 1, 5, {device = device})"}},
}

return op
