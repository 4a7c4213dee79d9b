-- Running sums, products and extremes along one dimension, and the differences that undo a running sum.
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local internal = core.internal

local ALONG = "tensor: Tensor, dim: integer = 1"

op "cumsum" {
  "Gives running sums along a dimension, which only a vector may leave out.",
  autocast = "float32",
  parameters = ALONG, options = "dtype?: Dtype", out = true,
  c = "ty_cumsum(tensor, dim_to_run_along(call, dim), dtype, out, result)",
  derivative = {tensor = function(g, dim) return g:flip(dim):cumsum(dim):flip(dim) end},
  samples = {{"a:@(1), a:@(-1), a:@(2), b:@(), c:@()", {2, 3, 4}, {9}, {}}},
}

-- The sums s[i] = g[i] + x[i + 1] * s[i + 1], which need no division. Each round doubles the distance that they cover.
local function of_cumprod_by_doubling(g, x, dim)
  local rows = x:transpose(dim, -1)
  local sums, factors, distance = g:transpose(dim, -1), rows:pad{-1, 1}, 1
  while distance < rows:size(-1) do
    sums = sums + factors * sums:pad{-distance, distance}
    factors, distance = factors * factors:pad{-distance, distance}, distance * 2
  end
  return (sums * tools.products_before(rows)):transpose(dim, -1)
end

op "cumprod" {
  "Gives running products along a dimension, which only a vector may leave out.",
  autocast = "float32",
  parameters = ALONG, options = "dtype?: Dtype", out = true,
  c = "ty_cumprod(tensor, dim_to_run_along(call, dim), dtype, out, result)",
  derivative = {tensor = function(g, tensor, dim)
    if tensor:dim() == 0 then return g end
    g = tools.widened(g)
    local x = tensor:to(g:dtype())
    local products = tools.can_look_at(x) and x:cumprod(dim)
    if not (products and tools.are_moderate(products)) then return of_cumprod_by_doubling(g, x, dim) end
    return (g * products):flip(dim):cumsum(dim):flip(dim) / x
  end},
  complex_derivative = "holomorphic",
  samples = {{"a:@(1), a:@(-1), a:@(2), b:@(), c:@()", {2, 3, 4}, {9}, {}}},
}

for _, extreme in ipairs{{"cummax", "maxima"}, {"cummin", "minima"}} do
  op(extreme[1]) {
    ("Gives running %s along a dimension, which only a vector may leave out, and where each was last met.")
      :format(extreme[2]),
    parameters = ALONG, results = "values, positions",
    c = ("ty_%s(tensor, dim_to_run_along(call, dim), values, positions)"):format(extreme[1]),
    derivative = {tensor = function(g, positions, dim) return g:zeros_like():scatter_add_(dim, positions, g) end},
    samples = {{"(a:@(1)), (a:@(-1)), (b:@()), (c:@())", {2, 3, 4}, {9}, {}}},
  }
end

op "internal.running_peaks" {
  "Gives the values of cummax, as constants.",
  parameters = "tensor: Tensor, dim: integer", c = "ty_cummax(tensor, dim, result, NULL)", derivative = "zero",
}

op "internal.decaying_sums" {
  "Gives running sums that shrink by exp(-|the change of level|) at each step.",
  parameters = "terms: Tensor, levels: Tensor, dim: integer, backwards: boolean", c = "ty_decaying_sums",
  derivative = {
    terms = function(g, levels, dim, backwards) return internal.decaying_sums(g, levels, dim, not backwards) end,
    levels = "none",
  },
}

op "internal.relative_exp" {
  "Gives exp(a - peak), which is 1 for equal infinities. The peak is a constant.",
  parameters = "a, peak", formula = "exp(a == peak ? 0 : a - peak)",
  derivative = {a = function(g, result) return g * result end, peak = "none"},
}

-- The sums are found again, relative to the running maximum, which is exact. A large result has lost too many digits.
local function of_logcumsumexp(g, tensor, dim)
  if tensor:dim() == 0 then return g end
  local x = tools.widened(tensor)
  local peaks = internal.running_peaks(x, dim)
  local terms = internal.relative_exp(x, peaks)
  return terms * internal.decaying_sums(g / internal.decaying_sums(terms, peaks, dim, false), peaks, dim, true)
end

op "logcumsumexp" {
  "Gives the logarithms of running sums of exponentials along a dimension, which only a vector may leave out.",
  autocast = "float32",
  parameters = ALONG, c = "ty_logcumsumexp(tensor, dim_to_run_along(call, dim), result)",
  derivative = {tensor = of_logcumsumexp},
  samples = {{"a:@(1), a:@(-1), a:@(2), b:@(), c:@()", {2, 3, 4}, {40}, {}}},
}

op "diff" {
  "Takes each element from the next, n times, along a dimension.",
  parameters = "tensor: Tensor, n: count = 1, dim: integer = -1",
  lua = function(tensor, n, dim)
    local size, subtract = tensor:size(dim), tensor:dtype() == "bool" and tensor.ne or tensor.sub
    if n == 0 or n >= size then return tensor:narrow(dim, 1, n == 0 and size or 0):clone() end
    for length = size - 1, size - n, -1 do
      tensor = subtract(tensor:narrow(dim, 2, length), tensor:narrow(dim, 1, length))
    end
    return tensor
  end,
  samples = {{"a:diff(), a:diff(2, 2)", {2, 3, 4}}},
}

return op
