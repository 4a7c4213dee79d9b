-- Seeded random calls, over operation, dtype, layout and shape, held against plain Lua.
local ty = require "tycho"
local cases = require "spec.support.cases"
local devices = require "spec.support.devices"
local dtypes = require "spec.support.dtypes"
local expect = require "spec.support.expect"
local layouts = require "spec.support.layouts"
local reference = require "spec.support.reference"

local SEED = require "spec.support.seed"
local CALLS_PER_OPERATION = 52
local LAYOUTS = {"unaligned", "windows", table.unpack(layouts.all)}
local WRITABLE = {"unaligned", table.unpack(layouts.writable)}
local SIZES = {0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 7, 17}
local MOST_ELEMENTS = 120

local function pick(list, first)
  return list[math.random(first or 1, #list)]
end

local function draw_shape(operation)
  local shape = {}
  for d = 1, math.random(operation.fewest_dims or 0, operation.most_dims or 4) do
    shape[d] = pick(SIZES, operation.filled and 2)
  end
  return reference.numel(shape) <= MOST_ELEMENTS and shape or draw_shape(operation)
end

local function lay_out(layout, values, shape, dtype, device)
  local array = {values = values, shape = shape, layout = layout}
  if layout == "unaligned" and #values > 0 then
    array.tensor = layouts.over_buffer(3, values, {#values}, dtype, device):view(shape)
  else
    array.tensor, array.values = layouts.build(layout, values, shape, dtype, device)
  end
  return array
end

-- Gives a function that draws an operand, and the list of those drawn so far.
local function operand_source(operation, main_dtype, device)
  local drawn = {}
  return function(shape, dtype, low, high)
    dtype = dtype or main_dtype
    high = high or dtype == "bool" and 1 or operation.largest or 4
    low = low or (dtypes.is_float(dtype) or dtypes.is_signed_integer(dtype)) and -high or 0
    local values = reference.integers(reference.numel(shape), low, high, math.random(0))
    drawn[#drawn + 1] = lay_out(pick(LAYOUTS), values, shape, dtype, device)
    return drawn[#drawn]
  end, drawn
end

local function as_argument(value)
  if type(value) ~= "table" then return value end
  return value.tensor or reference.map(value, as_argument)
end

local function find_function(name)
  local found = ty
  for part in name:gmatch("[^.]+") do found = found[part] end
  return found
end

local function call(name, arguments)
  local list, options = reference.map(arguments, as_argument), {}
  for key, value in pairs(arguments) do
    if type(key) == "string" then options[key] = value end
  end
  list[#list + 1] = next(options) and options or nil
  return {find_function(name)(table.unpack(list))}
end

local function expect_array(tensor, array, dtype, rounds, label)
  local unit = rounds and dtypes.ulp(1.0, dtype) or 0
  local is_half = tensor:element_size() == 2
  expect.values(tensor, reference.map(array.values, function(value) return dtypes.cast(value, dtype) end), {
    shape = array.shape, dtype = dtype, label = label,
    ulps = rounds and (is_half and 1 or 16) or 0, atol = unit * (is_half and 2 ^ -6 or 16),
  })
end

-- A new result, an `out` of any layout, or the first operand itself: as `out`, or by the in-place form.
local function choose_target(operation, first, want, dtype, device)
  local choice = operation.out and math.random(3)
  if choice == 1 then
    return lay_out(pick(WRITABLE), reference.map(want.values, function() return 1 end), want.shape, dtype, device)
  end
  local fits = first.tensor and first.tensor:shape() == want.shape and first.tensor:dtype() == dtype
  return choice == 2 and fits and first.layout ~= "broadcast" and first.layout ~= "windows" and first or nil
end

local function check_one_call(operation, dtype, device)
  local draw, drawn = operand_source(operation, dtype, device)
  local wanted = {operation.case(draw, draw(draw_shape(operation)))}
  local name, arguments = operation.name, table.remove(wanted, 1)
  local result_dtype = operation.gives and operation.gives(dtype) or dtype
  local target = choose_target(operation, arguments[1], wanted[1], result_dtype, device)
  if target == arguments[1] and rawget(ty, name .. "_") then
    name = name .. "_"
  elseif target then
    arguments.out = target.tensor
  end

  local label = ("%s in %s of %s into %s"):format(name, dtype, table.concat(reference.map(drawn, function(array)
    return array.layout .. " " .. reference.describe(array.shape)
  end), ", "), target and target.layout or "a new tensor")
  local results = call(name, arguments)
  assert.are.equal(#wanted, #results, label)
  assert(target and rawequal(results[1], target.tensor) or not target and results[1]:is_contiguous(), label)
  for i, want in ipairs(wanted) do
    assert(results[i]:device() == device, label)
    expect_array(results[i], want, want.dtype or result_dtype, operation.rounds, label)
  end
  for _, array in ipairs(drawn) do
    if array ~= target then expect_array(array.tensor, array, array.tensor:dtype(), false, "an input of " .. label) end
  end
end

devices.each("random calls", function(device)
  for position, operation in ipairs(cases) do
    it("of " .. operation.name .. " agree with plain Lua", function()
      math.randomseed(SEED, position)
      local allowed = operation.dtypes or dtypes.all
      for i = 1, CALLS_PER_OPERATION do check_one_call(operation, allowed[i % #allowed + 1], device) end
    end)
  end
end)
