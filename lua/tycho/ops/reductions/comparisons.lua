-- Comparisons within a tolerance, and of whole tensors.
local checks = require "tycho.checks"
local elements = require "tycho.elements"
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local ty = core.functions

local EXACT = {rtol = 0, atol = 0}

-- What assert_close allows unless it is told: a few roundings of each dtype.
local TOLERANCES = {
  float16 = {rtol = 1e-3, atol = 1e-5},
  bfloat16 = {rtol = 1.6e-2, atol = 1e-5},
  float32 = {rtol = 1.3e-6, atol = 1e-5},
  float64 = {rtol = 1e-7, atol = 1e-7},
}

local function is_either_complex(a, b) return a:is_complex() or b:is_complex() end

-- Integers are subtracted first, as float64 cannot tell large neighbours apart.
local function distance(a, b)
  if a:dtype() == "string" or b:dtype() == "string" then return a:ne(b):to("float64") end
  if is_either_complex(a, b) then return (a:to("complex128") - b:to("complex128")):abs() end
  if tools.traits(a).is_float or tools.traits(b).is_float then return (a:to("float64") - b:to("float64")):abs_() end
  local difference = a:to("uint64") - b:to("uint64")
  return a:ge(b):where(difference, -difference):to("float64")
end

op "internal.is_close" {
  "Does isclose for floats, in float64.",
  parameters = "a, b, rtol, atol", dtypes = "test", derivative = "zero", integer_formula = "0",
  formula = "(a == b) | ((fabs(a - b) <= fabs(b) * rtol + atol) & (fabs(a - b) < T_HIGHEST))",
}

op "internal.is_within" {
  "Tells whether a distance from b is close enough.",
  parameters = "a, b, rtol, atol", dtypes = "test", derivative = "zero", integer_formula = "0",
  formula = "a <= fabs(b) * rtol + atol",
}

-- The mask of the elements that are close enough.
local function closeness(a, b, rtol, atol, equal_nan)
  if a:dtype() == "string" or b:dtype() == "string" then return a:eq(b) end
  local close
  if is_either_complex(a, b) then
    local apart, size = distance(a, b), b:to("complex128"):abs()
    close = a:eq(b) | core.internal.is_within(apart, size, rtol + 0.0, atol + 0.0) & apart:isfinite()
  elseif tools.traits(a).is_float or tools.traits(b).is_float then
    close = core.internal.is_close(a:to("float64"), a:dim() == 0 and b:to("float64") or b, rtol + 0.0, atol + 0.0)
  else
    return core.internal.is_within(distance(a, b), b:to("float64"), rtol + 0.0, atol + 0.0)
  end
  return equal_nan and close:logical_or_(a:isnan() & b:isnan()) or close
end

op "equal" {
  "Tells whether two tensors have the same shape and values.",
  parameters = "tensor: Tensor, other: Tensor", results = "answer: boolean", derivative = "zero",
  lua = function(tensor, other) return tensor:shape() == other:shape() and tensor:eq(other):all() end,
  samples = {{"a:equal(b)", {2, 3}, {2, 3}, reads_values = true}},
}

local CLOSENESS = "rtol: magnitude = 1e-5, atol: magnitude = 1e-8, equal_nan: boolean = false"

op "allclose" {
  "Tells whether every element is within atol + rtol * |other| of the other.",
  parameters = "tensor: Tensor, other: Tensor", options = CLOSENESS, results = "answer: boolean", derivative = "zero",
  lua = function(tensor, other, rtol, atol, equal_nan) return closeness(tensor, other, rtol, atol, equal_nan):all() end,
  samples = {{"a:allclose(b, {atol = 0.5})", {2, 3}, {3}, reads_values = true}},
}

op "isclose" {
  "Gives the mask of the elements that allclose accepts.",
  parameters = "tensor: Tensor, other: Tensor", options = CLOSENESS, derivative = "zero",
  lua = function(tensor, other, rtol, atol, equal_nan) return closeness(tensor, other, rtol, atol, equal_nan) end,
  samples = {{"a:isclose(b, {atol = 0.5})", {2, 3}, {3}}},
}

-- Lua's floats keep all their digits, and its integers cross to uint64 bit for bit.
local function on_host(value, other)
  if ty.is_tensor(value) then return value:cpu() end
  local tensor = ty.tensor(value)
  if tensor:dtype() == "int64" and ty.is_tensor(other) and other:dtype() == "uint64" then return tensor:to("uint64") end
  if tensor:is_complex() then return ty.tensor(value, {dtype = "complex128"}) end
  return tensor:dtype() == "float32" and ty.tensor(value, {dtype = "float64"}) or tensor
end

local function looser_tolerance(a, b)
  local first, second = TOLERANCES[tools.traits(a).real] or EXACT, TOLERANCES[tools.traits(b).real] or EXACT
  return first.rtol > second.rtol and first or second
end

local function positions_of(flat_position, shape)
  local positions, rest = {}, flat_position - 1
  for dim = #shape, 1, -1 do positions[dim], rest = rest % shape[dim] + 1, rest // shape[dim] end
  return positions
end

local function assert_close(got, want, rtol, atol, equal_nan)
  if not (ty.is_tensor(got) and ty.is_tensor(want) and got:device() == want:device()) then
    got, want = on_host(got, want), on_host(want, got)
  end
  local shape = got:shape()
  if shape ~= want:shape() then checks.refuse("got the shape %s, expected %s", shape, want:shape()) end
  local usual = looser_tolerance(got, want)
  rtol, atol = rtol or usual.rtol, atol or usual.atol
  local close = closeness(got, want, rtol, atol, equal_nan)
  if close:all() then return end

  local place = close:where(-1.0, distance(got, want)):argmax():item()
  local worst = positions_of(place, shape)
  local function worst_of(tensor) return elements.exact(tensor:flatten():select(1, place):totable(), tensor:dtype()) end
  checks.refuse("%d of %d elements are not close (rtol %g, atol %g); the worst is at {%s}: got %s, expected %s",
    close:numel() - close:sum():item(), close:numel(), rtol, atol, table.concat(worst, ","), worst_of(got),
    worst_of(want))
end

op "ty.assert_close" {
  "Raises, naming the worst position, unless shapes match and values are close for the coarser dtype.",
  parameters = "got: (table|Operand), want: (table|Operand)", results = "",
  options = "rtol?: magnitude, atol?: magnitude, equal_nan: boolean = false", lua = assert_close, derivative = "zero",
  samples = {{"ty.assert_close(a, a + 1e-9)", {2, 3}, reads_values = true}},
}

return op
