-- Products of vectors and matrices, and the distances between their rows.
local core = require "tycho.core"
local dimensions = require "tycho.ops.reductions.dimensions"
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
  samples = {
    {"a:matmul(b)", {2, 3}, {3, 4}},
    {"a:matmul(b), b:matmul(b), c:matmul(a)", {2, 3}, {3}, {2}},
    {"a:matmul(b), c:matmul(a)", {2, 3, 4}, {4}, {3}},
    {"a:matmul(b), c:matmul(a), d:matmul(a)", {2, 3, 4}, {4, 2}, {2, 3}, {5, 1, 2, 3}},
    {"a:t():matmul(b:t()), a:t():matmul(a)", {3, 2}, {4, 3}},
  },
}

op "dot" {
  "Gives the inner product of two vectors.",
  autocast = "half",
  parameters = FACTORS, out = true, c = "ty_dot",
  derivative = {tensor = function(g, other) return g * other end, other = function(g, tensor) return g * tensor end},
  samples = {{"a:dot(b)", {3}, {3}}},
}

op "outer" {
  "Multiplies each element of a vector by each of another.",
  parameters = FACTORS, out = true, c = "ty_outer",
  derivative = {
    tensor = function(g, other) return g:matmul(other:to(g:dtype())) end,
    other = function(g, tensor) return tensor:to(g:dtype()):matmul(g) end,
  },
  samples = {{"a:outer(b), int{1, 2}:outer(a)", {3}, {2}}},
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
}

op "nn.linear" {
  "Gives x:matmul(weight:t()) + bias, for a weight of {outputs, inputs}.",
  autocast = "half",
  parameters = "x: Tensor, weight: Tensor, bias?: Tensor", c = "ty_linear",
  derivative = {
    x = function(g, weight) return g:matmul(weight) end,
    weight = function(g, x)
      if x:dim() ~= 2 then g, x = tools.as_rows(g), tools.as_rows(x) end
      return core.internal.transposed_matmul(g, x)
    end,
    bias = tools.same,
  },
  samples = {
    {"ty.nn.@(a, b, c), ty.nn.@(a, b), ty.nn.@(a[1], b, c), ty.nn.@(a[1][1], b)", {2, 3, 4}, {2, 4}, {2}},
  },
}

-- ---- Distances ----

local MOST_DIFFERENCES = 1 << 22

-- Adds to the gradient of `other`, and gives that of the rows.
local function of_some_distances(g, rows, other, p, by_other)
  local differences = rows:unsqueeze(-2) - other:unsqueeze(-3)
  local distances = differences:norm(-1, {p = p})
  local terms = assert(dimensions.of_norm(g, differences, distances, -1, p, differences:shape()))
  by_other:sub_(terms:sum(-3))
  return terms:sum(-2)
end

op "cdist" {
  "Gives the distance from each row of a matrix to each row of another, or does so for broadcast batches of them.",
  autocast = "float32",
  parameters = FACTORS, options = {"p: magnitude = 2 -- The order of the norm, which may be 0 or infinite."},
  c = "ty_cdist",
  -- It takes a few rows at a time, as all differences would not fit in memory.
  derivative = {["tensor other"] = function(g, tensor, other, p)
    if p == 0 or g:numel() * tensor:size(-1) == 0 then return nil end
    g, tensor, other = tools.widened(g), tools.widened(tensor), tools.widened(other)
    local shape = {table.unpack(g:shape())}
    shape[#shape - 1], shape[#shape] = other:size(-2), other:size(-1)
    local by_other, by_rows = tools.zeros(shape, g), {}
    local at_once = math.max(MOST_DIFFERENCES // by_other:numel(), 1)
    local rows = tensor:split(at_once, -2)
    for i, piece in ipairs(g:split(at_once, -2)) do
      by_rows[i] = core.functions.scope(of_some_distances, piece, rows[i], other, p, by_other)
    end
    return core.functions.cat(by_rows, -2), by_other
  end},
  samples = {
    {"a:cdist(b)", {5, 3}, {4, 3}},
    {"a:cdist(b, {p = $})", {2, 1, 3, 4}, {3, 2, 4}, each = "0 0.5 1 3 math.huge"},
  },
}

return op
