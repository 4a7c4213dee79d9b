-- Products of vectors and matrices.
local core = require "tycho.core"
local gradients = require "tycho.ops.products.gradients"
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local FACTORS = "tensor: Tensor, other: Tensor"

op "matmul" {
  "Multiplies vectors, matrices or broadcast batches of matrices.",
  autocast = "half",
  parameters = FACTORS, out = true, c = "ty_matmul",
  derivative = {
    tensor = function(g, other, input_layout) return gradients.of_left(g, other, input_layout) end,
    other = function(g, tensor, input_layout) return gradients.of_right(g, tensor, input_layout) end,
  },
  complex_derivative = "holomorphic",
  samples = {
    {"a:matmul(b)", {2, 3}, {3, 4}},
    {"a:matmul(b), b:matmul(b), c:matmul(a)", {2, 3}, {3}, {2}},
    {"a:matmul(b), c:matmul(a)", {2, 3, 4}, {4}, {3}},
    {"a:matmul(b), c:matmul(a), d:matmul(a)", {2, 3, 4}, {4, 2}, {2, 3}, {5, 1, 2, 3}},
    {"a:t():matmul(b:t()), a:t():matmul(a)", {3, 2}, {4, 3}},
  },
}

op "dot" {
  "Sums the products of two vectors' elements, with no conjugate: see vdot.",
  autocast = "half",
  parameters = FACTORS, out = true, c = "ty_dot",
  derivative = {tensor = function(g, other) return g * other end, other = function(g, tensor) return g * tensor end},
  complex_derivative = "holomorphic",
  samples = {{"a:dot(b)", {3}, {3}}},
}

op "vdot" {
  "Gives the inner product of two vectors, of which the first is conjugated.",
  autocast = "half",
  parameters = FACTORS,
  lua = function(tensor, other) return tools.conj(tensor):dot(other) end,
  samples = {{"a:vdot(b), ty.complex(a, b):vdot(ty.complex(b, 1)):view_as_real()", {3}, {3}}},
}

op "outer" {
  "Multiplies each element of a vector by each of another.",
  parameters = FACTORS, out = true, c = "ty_outer",
  derivative = {
    tensor = function(g, other) return g:matmul(other:to(g:dtype())) end,
    other = function(g, tensor) return tensor:to(g:dtype()):matmul(g) end,
  },
  complex_derivative = "holomorphic",
  samples = {{"a:outer(b), int{1, 2}:outer(a)", {3}, {2}}},
}

op "cross" {
  "Gives the cross products of vectors of 3 elements, which lie along a dimension.",
  autocast = "widest",
  parameters = "tensor: Tensor, other: Tensor, dim: integer = -1", c = "ty_cross",
  derivative = {
    tensor = function(g, other, dim) return other:cross(g, dim) end,
    other = function(g, tensor, dim) return g:cross(tensor, dim) end,
  },
  complex_derivative = "holomorphic",
  samples = {{"a:cross(b, -2), a:cross(a:flip(1), 2)", {2, 3, 4}, {3, 1}}},
}

op "addmm" {
  "Gives beta * tensor + alpha * a:matmul(b).",
  autocast = "half",
  parameters = "tensor: Tensor, a: Tensor, b: Tensor", out = true, in_place = true,
  options = {
    "alpha: Scalar = 1 -- Scales the product.", "beta: Scalar = 1 -- Scales what is added; with 0 that is not read.",
  },
  c = "ty_addmm",
  derivative = {tensor = gradients.of_addend, a = gradients.of_scaled_left, b = gradients.of_scaled_right},
  complex_derivative = "holomorphic",
  samples = {
    {"a:addmm(b, c), a:addmm(b, c, {alpha = 2, beta = -3}), a:addmm(b, c, {beta = 0})", {4}, {2, 3}, {3, 4}},
    {"a:clone():addmm_(b, c, {beta = 2})", {2, 4}, {2, 3}, {3, 4}},
  },
}

-- It spares each linear layer's gradient a view, which counts in a small step.
op "internal.transposed_matmul" {
  "Gives a:t():matmul(b).",
  parameters = "a: Tensor, b: Tensor", c = "ty_transposed_matmul",
  derivative = {a = function(g, b) return core.nn.linear(b, g) end, b = function(g, a) return a:matmul(g) end},
  complex_derivative = "holomorphic",
}

op "nn.linear" {
  "Gives x:matmul(weight:t()) + bias, for a weight of {outputs, inputs}. A float32 x also takes a half weight.",
  autocast = "half",
  parameters = "x: Tensor, weight: Weight, bias?: Tensor",
  c = "weight.is_quantized ? ty_quantized_linear(x, weight, bias, result) : ty_linear(x, weight.tensor, bias, result)",
  derivative = {
    x = function(g, weight)
      if type(weight) == "table" then return core.internal.quantized_matmul(g, weight) end
      return g:dtype() == weight:dtype() and g:matmul(weight) or core.nn.linear(g, weight:t())
    end,
    weight = function(g, x)
      if x:dim() ~= 2 then g, x = tools.as_rows(g), tools.as_rows(x) end
      return core.internal.transposed_matmul(g, x)
    end,
    bias = tools.same,
  },
  complex_derivative = "holomorphic",
  samples = {
    {"ty.nn.@(a, b, c), ty.nn.@(a, b), ty.nn.@(a[1], b, c), ty.nn.@(a[1][1], b)", {2, 3, 4}, {2, 4}, {2}},
  },
}

return op
