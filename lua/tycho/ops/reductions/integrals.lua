-- Integrals of samples, by the trapezoid rule.
local checks = require "tycho.checks"
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local PARAMETERS = {
  "tensor: Tensor", "x?: Tensor -- Where the samples lie: a vector, or a tensor that broadcasts against them.",
}
local OPTIONS = {"x?: Tensor", "dx?: number -- Instead, how far apart they are: 1 by default.", "dim: integer = -1"}
local SAMPLES = {
  {"a:@(), a:@{dx = 0.5, dim = 2}, a:@(b), a:@(c, {dim = 2}), b:@(a)", {2, 3, 4}, {4}, {3, 1}},
}

-- Integers would overflow, or lose digits that their differences need.
local function widened(tensor)
  local traits = tools.traits(tensor)
  return (traits.is_float or traits.is_complex) and tools.widened(tensor) or tensor:to("float64")
end

local function neighbours(tensor, dim)
  local pairs_count = math.max(tensor:size(dim) - 1, 0)
  return tensor:narrow(dim, 1, pairs_count), tensor:narrow(dim, pairs_count > 0 and 2 or 1, pairs_count)
end

-- Gives the dimension counted from the end, which broadcasting leaves as it is.
local function read_dim(y, x, dx, dim)
  if x and dx then checks.refuse("expected 'x' or 'dx', but got both") end
  if y:dim() == 0 then tools.refuse_shape("samples along a dimension", y) end
  y:size(dim)
  return dim > 0 and dim - y:dim() - 1 or dim
end

-- They are halved before they are subtracted, which then neither overflows nor rounds.
local function half_steps_of_integers(x, dim, dtype)
  local function steps(part) return part:to("int64"):diff(1, dim):to(dtype) end
  return steps(x >> 1):add_(steps(x & 1), {alpha = 0.5})
end

local function half_widths(x, count, dim, dtype)
  if x:dim() == 1 then
    for _ = dim, -2 do x = x:unsqueeze(-1) end
  end
  if x:dim() < -dim or x:size(dim) ~= count then
    tools.refuse_shape(("an x for each of %d samples"):format(count), x)
  end
  if tools.traits(x).is_integer then return half_steps_of_integers(x, dim, dtype) end
  return widened(x):diff(1, dim):to(dtype):mul_(0.5)
end

local function areas(y, x, dx, dim)
  local before, after = neighbours(widened(y), dim)
  local sums = before + after
  if not x then return sums:mul_((dx or 1) / 2) end
  return sums * half_widths(x, y:size(dim), dim, tools.common_float_dtype(sums, x))
end

-- With equal widths, each inner sample counts once.
local function evenly_spaced(y, dx, dim)
  local count = y:size(dim)
  y = widened(y)
  return (y:narrow(dim, 2, count - 2):sum(dim) + y:select(dim, 1) / 2 + y:select(dim, count) / 2) * dx
end

-- Where all rows share their x, each sample gets one weight, which saves a pass over them.
local function weighted_sum(y, x, dim)
  y = widened(y)
  local halves = half_widths(x, y:size(dim), -1, tools.common_float_dtype(y, x))
  local weights = halves:pad{1, 0} + halves:pad{0, 1}
  for _ = dim, -2 do weights = weights:unsqueeze(-1) end
  return (y * weights):sum(dim)
end

local function integrals_of(y, x, dx, dim)
  if y:size(dim) > 2 and not x then return evenly_spaced(y, dx or 1, dim) end
  if y:size(dim) > 2 and x:dim() == 1 and y:numel() > x:numel() then return weighted_sum(y, x, dim) end
  return areas(y, x, dx, dim):sum(dim)
end

op "trapezoid" {
  "Integrates samples along a dimension, by the trapezoid rule.",
  autocast = "float32", parameters = PARAMETERS, options = OPTIONS,
  lua = function(tensor, x, dx, dim)
    dim = read_dim(tensor, x, dx, dim)
    return integrals_of(tensor, x, dx, dim):to(tools.common_float_dtype(tensor, x or tensor))
  end,
  samples = SAMPLES,
}

op "cumulative_trapezoid" {
  "Gives the integrals by the trapezoid rule from the first sample to each later one, along a dimension.",
  autocast = "float32", parameters = PARAMETERS, options = OPTIONS,
  lua = function(tensor, x, dx, dim)
    dim = read_dim(tensor, x, dx, dim)
    return areas(tensor, x, dx, dim):cumsum(dim):to(tools.common_float_dtype(tensor, x or tensor))
  end,
  samples = SAMPLES,
}

return op
