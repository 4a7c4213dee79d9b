-- Sums, products, extremes and norms over dimensions.
local core = require "tycho.core"
local dimensions = require "tycho.ops.reductions.dimensions"
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local internal = core.internal
local kept, reduced_dims, count_of, widened = dimensions.kept, dimensions.reduced, dimensions.count, tools.widened

local OVER_DIMS, KEEPDIM, DTYPE = "tensor: Tensor, dims?: Integers", tools.KEEPDIM, "dtype?: Dtype"

local OVER_ANY_DIMS = {"a:@(), a:@(2), a:@{-1, 1}, a:@(-1, {keepdim = true}), a:@{keepdim = true}, "
  .. "a:@{1, 2, keepdim = true}", {2, 3, 4}}
local SAMPLES = {OVER_ANY_DIMS, {"a:@()", {}}}

local function reduce(reduction, dtype)
  return ("ty_reduce(%s, tensor, dims.sizes, dims.ndim, keepdim, %s, out, result)")
    :format(reduction, dtype or "TY_DEFAULT_DTYPE")
end

-- Under autocast these give float32 straight from halves.
local IS_WIDE = "autocast != TY_DEFAULT_DTYPE"

local function statistic(kind, parameter, out)
  return ("ty_statistic(%s, tensor, &(ty_statistic_options){dims.sizes, dims.ndim, keepdim, %s, %s}, %s, result)")
    :format(kind, parameter, IS_WIDE, out)
end

-- ---- Sums and products ----

op "sum" {
  "Adds up the dimensions given, or all.",
  autocast = "float32",
  parameters = OVER_DIMS, options = {KEEPDIM, DTYPE}, out = true, c = reduce("TY_SUM", "dtype"),
  derivative = {tensor = function(g, dims, input_shape) return kept(g, dims, input_shape) end},
  samples = SAMPLES,
}

op "mean" {
  "Averages the dimensions given, or all; integers and bools give the default dtype.",
  autocast = "float32",
  parameters = OVER_DIMS, options = {KEEPDIM, DTYPE}, out = true, c = reduce("TY_MEAN", "dtype"),
  derivative = {tensor = function(g, dims, input_shape)
    return kept(g, dims, input_shape) / count_of(dims, input_shape)
  end},
  samples = SAMPLES,
}

local function products_of_others(x, dims, shape)
  local order, sizes, is_reduced = {}, {}, {}
  for _, dim in ipairs(reduced_dims(dims, shape)) do is_reduced[dim] = true end
  for _, group in ipairs{false, true} do
    for dim = 1, #shape do
      if (is_reduced[dim] or false) == group then order[#order + 1], sizes[#order + 1] = dim, shape[dim] end
    end
  end
  local rows, back = x:permute(order):reshape(-1, count_of(dims, shape)), {}
  for position, dim in ipairs(order) do back[dim] = position end
  return tools.products_of_others(rows):reshape(sizes):permute(back)
end

op "prod" {
  "Multiplies over the dimensions given, or all.",
  autocast = "float32",
  parameters = OVER_DIMS, options = {KEEPDIM, DTYPE}, out = true, c = reduce("TY_PROD", "dtype"),
  derivative = {tensor = function(g, tensor, dims, input_shape)
    local x = tensor:to(g:dtype())
    local wide = x:is_complex() and "complex128" or "float64"
    local products = tools.can_look_at(x) and x:dim() > 0
      and x:prod(reduced_dims(dims, input_shape), {keepdim = true, dtype = wide})
    if products and tools.are_moderate(products) then
      return widened(kept(g, dims, input_shape)) * (products:to(tools.traits(g).math) / x)
    end
    return kept(g, dims, input_shape) * products_of_others(widened(x), dims, input_shape)
  end},
  complex_derivative = "holomorphic",
  samples = SAMPLES,
}

-- The derivative normalises its probabilities, as the rounding of a large result would scale them all.
op "logsumexp" {
  "Gives the logarithm of the sum of exponentials over the dimensions given, or all, without overflow.",
  autocast = "own",
  parameters = OVER_DIMS, options = {KEEPDIM}, out = true,
  c = statistic("TY_LOGSUMEXP", 0, "out"),
  derivative = {tensor = function(g, tensor, result, dims, input_shape)
    result = kept(result, dims, input_shape)
    local totals = internal.sum_probabilities(tensor, result)
    return internal.logsumexp_by_input(kept(g, dims, input_shape), tensor, result, totals)
  end},
  samples = SAMPLES,
}

op "nansum" {
  "Adds over the dimensions given, or all, leaving NaN out.",
  autocast = "own",
  parameters = OVER_DIMS, options = {KEEPDIM}, c = statistic("TY_NANSUM", 0, "NULL"),
  derivative = {tensor = function(g, tensor, dims, input_shape)
    return internal.unless_nan(kept(g, dims, input_shape), tensor)
  end},
  complex_derivative = {tensor = function(g, tensor, dims, input_shape)
    return tensor:isnan():where(0, kept(g, dims, input_shape))
  end},
  samples = {{"a:nansum(2), a:masked_fill(a:gt(0.7), 0 / 0):nansum()", {2, 3, 4}}},
}

op "nanmean" {
  "Gives the mean over the dimensions given, or all, leaving NaN out.",
  autocast = "own",
  parameters = OVER_DIMS, options = {KEEPDIM}, c = statistic("TY_NANMEAN", 0, "NULL"),
  derivative = {tensor = function(g, tensor, dims, input_shape)
    g = kept(g, dims, input_shape)
    return internal.unless_nan((g / internal.count_numbers(tensor, g)):to(g:dtype()), tensor)
  end},
  complex_derivative = {tensor = function(g, tensor, dims, input_shape)
    local are_numbers = tensor:eq(tensor)
    local counts = are_numbers:sum(reduced_dims(dims, input_shape), {keepdim = true})
    return are_numbers:where(kept(g, dims, input_shape) / counts, 0)
  end},
  samples = {{"a:nanmean(), a:masked_fill(a:gt(0.7), 0 / 0):nanmean(3)", {2, 3, 4}}},
}

op "trace" {
  "Gives the sum of the diagonal of a matrix.",
  autocast = "float32",
  parameters = "tensor: Tensor", c = "ty_trace",
  derivative = {tensor = function(g)
    return function(total)
      total:diagonal():add_(g)
      return total
    end
  end},
  samples = {{"a:trace()", {3, 4}}},
}

-- ---- Extremes ----

for _, extreme in ipairs{{"min", "smallest"}, {"max", "largest"}} do
  local name, adjective = table.unpack(extreme)

  op(name) {
    ("Gives the %s value over the dimensions given, or all; NaN wins."):format(adjective),
    parameters = OVER_DIMS, options = {KEEPDIM}, out = true, c = reduce("TY_" .. name:upper()),
    derivative = {tensor = dimensions.to_extremes},
    samples = SAMPLES,
  }

  op("arg" .. name) {
    ("Gives the position of the first %s value along a dimension, or among all elements."):format(adjective),
    parameters = "tensor: Tensor, dim?: Integers", options = {KEEPDIM}, out = true,
    c = reduce("TY_ARG" .. name:upper()):gsub("dims", "dim"), derivative = "zero",
    samples = {{"a:@(), a:@(2, {keepdim = true})", {2, 3, 4}}},
  }
end

for _, test in ipairs{{"any", "any element is not zero"}, {"all", "no element is zero"}} do
  op(test[1]) {
    ("Tells whether %s: a Lua boolean, unless dimensions, keepdim or out are given."):format(test[2]),
    parameters = OVER_DIMS, options = {KEEPDIM}, out = true, results = "result: (boolean|Tensor)",
    c = ("push_verdict(call, TY_%s, &dims, keepdim)"):format(test[1]:upper()), derivative = "zero",
    samples = {{"a:gt(0):@(2), a:@{keepdim = true}", {2, 3, 4}}},
  }
end

-- ---- Spread ----

local function freedom(dims, correction, shape) return math.max(count_of(dims, shape) - correction, 0) end

local function wide_mean(x, dims, shape)
  return x:mean(reduced_dims(dims, shape), {keepdim = true, dtype = tools.traits(x).math})
end

local function of_complex_variance(g, tensor, dims, correction, input_shape)
  local shares = kept(g:real(), dims, input_shape) * (2 / freedom(dims, correction, input_shape))
  return shares * (tensor - wide_mean(tensor, dims, input_shape))
end

local SPREAD = {KEEPDIM, "correction: number = 1 -- What is taken off the count before dividing."}
local SAMPLES_OF_SPREAD = {OVER_ANY_DIMS, {"a:@(2, {correction = 0})", {2, 3, 4}}}

op "var" {
  "Gives the variance over the dimensions given, or all.",
  autocast = "own",
  parameters = OVER_DIMS, options = SPREAD, out = true,
  c = statistic("TY_VARIANCE", "correction", "out"),
  derivative = {tensor = function(g, tensor, dims, correction, input_shape)
    local mean, divisor = wide_mean(tensor, dims, input_shape), freedom(dims, correction, input_shape) / 2
    return internal.times_deviation(kept(g, dims, input_shape), tensor, mean, divisor)
  end},
  complex_derivative = {tensor = of_complex_variance},
  samples = SAMPLES_OF_SPREAD,
}

op "std" {
  "Gives the standard deviation over the dimensions given, or all.",
  autocast = "own",
  parameters = OVER_DIMS, options = SPREAD, out = true,
  c = statistic("TY_DEVIATION", "correction", "out"),
  derivative = {tensor = function(g, tensor, result, dims, correction, input_shape)
    local spread = dimensions.wide_result(result, tensor, tensor.std, dims, {correction = correction})
    local shares = kept(widened(g), dims, input_shape) / freedom(dims, correction, input_shape)
    return internal.times_direction(shares, tensor, wide_mean(tensor, dims, input_shape), spread)
  end},
  complex_derivative = {tensor = function(g, tensor, result, dims, correction, input_shape)
    return of_complex_variance(g / (result:eq(0):where(1, result) * 2), tensor, dims, correction, input_shape)
  end},
  samples = SAMPLES_OF_SPREAD,
}

op "norm" {
  "Gives the vector norm over the dimensions given, or all.",
  autocast = "own",
  parameters = "tensor: Tensor, dims?: (Integers)", out = true,
  options = {KEEPDIM, "p: number = 2 -- The order, which may be 0 or infinite."},
  c = ("norm_over(call, tensor, dims, keepdim, has_p, p, %s, out, result)"):format(IS_WIDE),
  derivative = {tensor = dimensions.of_norm}, complex_derivative = {tensor = dimensions.of_complex_norm},
  samples = {
    OVER_ANY_DIMS, {"a:norm()", {}},
    {"a:norm{p = $}, a:norm(2, {p = $}), a:norm{p = 0} * a", {2, 3, 4}, each = "1 3 0.5 -1.5 math.huge -math.huge"},
  },
}

return op
