local ty = require "tycho"
local devices = require "spec.support.devices"
local dtypes = require "spec.support.dtypes"
local expect = require "spec.support.expect"
local layouts = require "spec.support.layouts"
local reference = require "spec.support.reference"

local NAN = 0 / 0

devices.each("clamp", function(device, tensor)
  it("works in each dtype, aligned or not", function()
    local values = reference.integers(67, 0, 20)
    local want = reference.map(values, function(x) return math.min(math.max(x, 5), 12) end)
    for _, dtype in ipairs(dtypes.numeric) do
      layouts.each_placement(dtype, device, function(make, label)
        expect.values(make(values):clamp(5, 12), want, {dtype = dtype, label = label})
      end)
    end
  end)

  it("takes one bound alone", function()
    expect.tensor(tensor{-2, 0, 2}:clamp(0), {0, 0, 2})
    expect.tensor(tensor{-2, 0, 2}:clamp(nil, 0), {-2, 0, 0})
  end)

  it("broadcasts tensor bounds", function()
    expect.tensor(tensor{1, 5, 9}:clamp(tensor{{2}, {6}}, tensor{8, 8, 7}), {{2, 5, 7}, {6, 6, 7}})
  end)

  it("keeps NaN, promotes to float bounds, and lets the upper bound win", function()
    expect.tensor(tensor{NAN, 5.0}:clamp(0, 1), {NAN, 1})
    expect.tensor(tensor{0, 3}:clamp(0.5, 2.5), {0.5, 2.5}, "float32")
    expect.tensor(tensor{0, 9}:clamp(5, 2), {2, 2})
  end)

  it("works into out and in place", function()
    local x, out = tensor{-2.0, 0.5, 2.0}, tensor{9.0, 9.0, 9.0}
    assert.is_true(rawequal(out, ty.clamp(x, -1, 1, {out = out})))
    expect.tensor(out, {-1, 0.5, 1})
    assert.is_true(rawequal(x, x:clamp_(0, 1)))
    expect.tensor(x, {0, 0.5, 1})
  end)
end)

devices.each("lerp", function(_, tensor)
  it("broadcasts all three, and goes past the ends", function()
    for _, dtype in ipairs(dtypes.floats) do
      local weights = tensor({{0.25}, {1.5}, {-1}}, dtype)
      expect.tensor(tensor({0, 8}, dtype):lerp(4, weights), {{1, 7}, {6, 2}, {-4, 12}}, dtype)
    end
  end)

  it("meets both ends exactly", function()
    expect.tensor(tensor{1e8, 1.0}:lerp(tensor{1.0, 1e8}, tensor{1.0, 0.0}), {1, 1})
  end)
end)

devices.each("where", function(device, tensor)
  it("works in each dtype, aligned or not", function()
    local mask = reference.map(reference.integers(67, 0, 1), function(bit) return bit == 1 end)
    for _, dtype in ipairs(dtypes.all) do
      local samples = dtypes.samples(dtype)
      local a = reference.take(samples, reference.integers(67, 1, #samples, 2))
      local b = reference.take(samples, reference.integers(67, 1, #samples, 3))
      local want = reference.map(mask, function(chosen, i) return (chosen and a or b)[i] end)
      layouts.each_placement(dtype, device, function(make, label)
        expect.values(ty.where(tensor(mask), make(a), make(b)), want, {dtype = dtype, label = label})
      end)
    end
  end)

  it("broadcasts all three and promotes the two choices", function()
    expect.tensor(ty.where(tensor{{true}, {false}}, tensor{1, 2}, tensor(0.5)), {{1, 2}, {0.5, 0.5}}, "float32")
  end)

  it("takes Lua numbers", function()
    local mask = tensor{true, false}
    expect.tensor(ty.where(mask, 1, 2), {1, 2}, "int64")
    expect.tensor(mask:where(tensor({1, 2}, "float64"), -math.huge), {1, -math.huge}, "float64")
  end)

  it("works into out, even when that is an input", function()
    local x = tensor{1, 2, 3}
    assert.is_true(rawequal(x, ty.where(tensor{true, false, true}, x, tensor{7, 8, 9}, {out = x})))
    expect.tensor(x, {1, 8, 3})
  end)

  it("needs a bool mask", function()
    expect.error(function() ty.where(tensor{1.0}, 1, 2) end, "where", "bool", "float32")
  end)
end)
