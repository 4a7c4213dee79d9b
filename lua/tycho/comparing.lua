-- Comparisons within a tolerance, and of whole tensors.
local checks = require "tycho.checks"
local elements = require "tycho.elements"
local core = require "tycho.core"

local ty = core.functions

local comparing = {}

local ALLCLOSE_TOLERANCE = {rtol = 1e-5, atol = 1e-8}
local EXACT = {rtol = 0, atol = 0}

-- What assert_close allows unless it is told: a few roundings of each dtype.
local TOLERANCES = {
  float16 = {rtol = 1e-3, atol = 1e-5},
  bfloat16 = {rtol = 1.6e-2, atol = 1e-5},
  float32 = {rtol = 1.3e-6, atol = 1e-5},
  float64 = {rtol = 1e-7, atol = 1e-7},
}

local function read_tolerance(options, default)
  local tolerance = {equal_nan = options.equal_nan}
  for _, name in ipairs{"rtol", "atol"} do
    local value = options[name]
    checks.argument(value == nil or math.type(value) and value >= 0, "a number that is not negative", name, value)
    tolerance[name] = (value or default[name]) + 0.0
  end
  checks.argument(options.equal_nan == nil or type(options.equal_nan) == "boolean", "true or false", "equal_nan",
    options.equal_nan)
  return tolerance
end

-- Integers are subtracted first, as float64 cannot tell large neighbours apart.
local function distance(a, b)
  if TOLERANCES[a:dtype()] or TOLERANCES[b:dtype()] then return (a:to("float64") - b:to("float64")):abs_() end
  local difference = a:to("uint64") - b:to("uint64")
  return a:ge(b):where(difference, -difference):to("float64")
end

-- Returns the mask of elements that are close enough, and how far apart all are.
local function closeness(a, b, tolerance)
  if a:dtype() == "string" or b:dtype() == "string" then return a:eq(b), a:ne(b):to("float64") end
  local apart, wide_b = distance(a, b), b:to("float64")
  local close = apart:le(wide_b:abs():mul_(tolerance.rtol):add_(tolerance.atol)) & apart:isfinite()
  close:logical_or_(wide_b:isinf() & a:to("float64"):eq(wide_b))
  if tolerance.equal_nan then close:logical_or_(a:isnan() & b:isnan()) end
  return close, apart
end

function comparing.equal(a, b)
  checks.tensor(b, "other")
  return a:shape() == b:shape() and ty.scope(function() return a:eq(b):all() end)
end

function comparing.isclose(a, b, options)
  checks.tensor(b, "other")
  local tolerance = read_tolerance(options, ALLCLOSE_TOLERANCE)
  return ty.scope(function() return (closeness(a, b, tolerance)) end)
end

function comparing.allclose(a, b, options)
  local close <close> = comparing.isclose(a, b, options)
  return close:all()
end

-- Lua's floats keep all their digits, and its integers cross to uint64 bit for bit.
local function on_host(value, other)
  if ty.is_tensor(value) then return value:cpu() end
  local tensor = ty.tensor(value)
  if tensor:dtype() == "int64" and ty.is_tensor(other) and other:dtype() == "uint64" then return tensor:to("uint64") end
  return tensor:dtype() == "float32" and ty.tensor(value, {dtype = "float64"}) or tensor
end

local function looser_tolerance(a, b)
  local first, second = TOLERANCES[a:dtype()] or EXACT, TOLERANCES[b:dtype()] or EXACT
  return first.rtol > second.rtol and first or second
end

local function positions_of(flat_position, shape)
  local positions, rest = {}, flat_position - 1
  for dim = #shape, 1, -1 do positions[dim], rest = rest % shape[dim] + 1, rest // shape[dim] end
  return positions
end

local function check_close(got, want, options)
  got, want = on_host(got, want), on_host(want, got)
  local shape = got:shape()
  if shape ~= want:shape() then checks.refuse("got the shape %s, expected %s", shape, want:shape()) end
  local tolerance = read_tolerance(options, looser_tolerance(got, want))
  local close, apart = closeness(got, want, tolerance)
  if close:all() then return end

  local worst = positions_of(close:where(-1.0, apart):argmax():item(), shape)
  local function worst_of(tensor) return elements.exact(tensor:get(table.unpack(worst)), tensor:dtype()) end
  checks.refuse("%d of %d elements are not close (rtol %g, atol %g); the worst is at {%s}: got %s, expected %s",
    close:numel() - close:sum():item(), close:numel(), tolerance.rtol, tolerance.atol, table.concat(worst, ","),
    worst_of(got), worst_of(want))
end

function comparing.assert_close(got, want, options)
  ty.scope(check_close, got, want, options)
end

return comparing
