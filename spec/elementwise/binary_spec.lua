local ty = require "tycho"
local devices = require "spec.support.devices"
local dtypes = require "spec.support.dtypes"
local elementwise = require "spec.support.elementwise"
local expect = require "spec.support.expect"
local layouts = require "spec.support.layouts"
local reference = require "spec.support.reference"

local function all_pairs(op, dtype)
  local lefts, rights, results = {}, {}, {}
  local samples = dtypes.samples(dtype)
  for _, a in ipairs(samples) do
    for _, b in ipairs(samples) do
      if not op.accepts or op.accepts(a, b) then
        local i = #results + 1
        lefts[i], rights[i], results[i] = a, b, elementwise.result(op, dtype, a, b)
      end
    end
  end
  return lefts, rights, results
end

devices.each("binary operations", function(device, tensor)
  for _, op in ipairs(elementwise.binary) do
    local usual = elementwise.usual_dtype(op)

    it(op.name .. " matches the reference in each dtype, aligned or not", function()
      for _, dtype in ipairs(op.dtypes) do
        local lefts, rights, results = all_pairs(op, dtype)
        layouts.each_placement(dtype, device, function(make, label)
          expect.values(ty[op.name](make(lefts), make(rights)), results, elementwise.expectation(op, dtype, label))
        end)
      end
    end)

    it(op.name .. " works as a method, into out and in place", function()
      local lefts, rights, results = all_pairs(op, usual)
      local expectation = elementwise.expectation(op, usual)
      local a, b = tensor(lefts, usual), tensor(rights, usual)
      expect.values(a[op.name](a, b), results, expectation)

      local out = ty.zeros{#results, dtype = expectation.dtype, device = device}
      assert.is_true(rawequal(out, ty[op.name](a, b, {out = out})))
      expect.values(out, results, expectation)
      expect.values(a, lefts)

      expectation.dtype = usual
      assert.is_true(rawequal(a, a[op.name .. "_"](a, b)))
      expect.values(a, reference.map(results, function(value) return dtypes.cast(value, usual) end), expectation)
      expect.values(b, rights)
    end)

    it(op.name .. " takes a Lua number on either side", function()
      local values = {1, 2, 3, 4, 7}
      local x, expectation = tensor(values, usual), elementwise.expectation(op, usual)
      expectation.ulps = expectation.ulps or 1 -- a constant divisor may become a factor
      expect.values(ty[op.name](x, 3),
        reference.map(values, function(value) return elementwise.result(op, usual, value, 3) end), expectation)
      expect.values(ty[op.name](3, x),
        reference.map(values, function(value) return elementwise.result(op, usual, 3, value) end), expectation)
    end)
  end

  it("scales the second operand of add and sub by alpha", function()
    for _, dtype in ipairs(dtypes.numeric) do
      expect.tensor(tensor({20, 30}, dtype):add(tensor({1, 2}, dtype), {alpha = 3}), {23, 36}, dtype)
      expect.tensor(tensor({20, 30}, dtype):sub_(tensor({1, 2}, dtype), {alpha = 3}), {17, 24}, dtype)
    end
    expect.tensor(tensor{1 << 53}:add(1, {alpha = 3}), {(1 << 53) + 3})
    expect.tensor(tensor{1, 2}:add(tensor{1, 1}, {alpha = 0.5}), {1.5, 2.5}, "float32")
    expect.error(function() tensor{1}:add_(1, {alpha = 0.5}) end, "add_", "float32", "int64")
    expect.error(function() tensor{1}:sub(1, {alpha = tensor(2)}) end, "sub", "alpha", "a number")
  end)

  it("rounds a quotient as it is asked to", function()
    for _, dtype in ipairs{"int8", "int32", "int64", "bfloat16", "float64"} do
      local a, b = tensor({7, -7, 7, -7, 5}, dtype), tensor({2, 2, -2, -2, -1}, dtype)
      expect.tensor(a:div(b, {rounding_mode = "floor"}), {3, -4, -4, 3, -5}, dtype)
      expect.tensor(a:div_(b, {rounding_mode = "trunc"}), {3, -3, -3, 3, -5}, dtype)
    end
    expect.tensor(tensor{math.mininteger}:div(-1, {rounding_mode = "trunc"}), {math.mininteger})
    expect.error(function() tensor{7}:div(0, {rounding_mode = "trunc"}) end, "div", "zero")
    expect.error(function() tensor{7}:div(tensor{0}, {rounding_mode = "trunc"}):totable() end, "div", "zero")
    expect.error(function() tensor{7}:div(2, {rounding_mode = "up"}) end, "div", "'trunc' or 'floor'")
  end)

  it("does not overflow in hypot where the result is the largest number", function()
    local largest = 0x1.fffffffffffffp1023
    expect.tensor(tensor({-largest}, "float64"):hypot(100), {largest})
  end)

  it("takes the parameter of an activation", function()
    expect.tensor(tensor{-2.0, 3.0}:leaky_relu(0.25), {-0.5, 3})
    expect.tensor(tensor{-math.huge, 3.0}:elu(2), {-2, 3})
  end)

  it("refuses dtypes that make no sense", function()
    expect.error(function() tensor{true}:sub(tensor{false}) end, "sub", "bool")
    expect.error(function() tensor{1.5}:bitwise_and(tensor{1.5}) end, "bitwise_and", "float32")
    expect.error(function() tensor{1.5}:bitwise_left_shift(1) end, "bitwise_left_shift", "float32")
  end)

  it("refuses a negative Lua exponent for integers", function()
    expect.error(function() tensor{2}:pow(-1) end, "pow")
    expect.tensor(tensor{2.0}:pow(-1), {0.5})
  end)

  for _, name in ipairs{"floor_divide", "remainder", "fmod"} do
    it(name .. " of integers by zero is an error", function()
      expect.error(function() ty[name](tensor{7}, 0) end, name, "zero")
      expect.error(function() ty[name](tensor{7, 8}, tensor{1, 0}):totable() end, name, "zero")
    end)
  end
end)
