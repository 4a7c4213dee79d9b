local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local reference = require "spec.support.reference"

local function operator(symbol)
  return assert(load("local a, b = ...; return a " .. symbol .. " b"))
end

devices.each("operators", function(_, tensor)
  local function check_against_lua(symbol, lefts, rights, dtype, ulps)
    local apply, options = operator(symbol), {dtype = dtype, ulps = ulps}
    local a, b = tensor(lefts, dtype), tensor(rights, dtype)
    expect.values(apply(a, b), reference.zip(lefts, rights, apply), options)
    expect.values(apply(a, rights[1]), reference.map(lefts, function(x) return apply(x, rights[1]) end), options)
    expect.values(apply(lefts[1], b), reference.map(rights, function(x) return apply(lefts[1], x) end), options)
  end

  for symbol in ("+ - * // % & | ~"):gmatch("%S+") do
    it(symbol .. " on integers is Lua's", function()
      check_against_lua(symbol, {7, -7, 7, -7, math.mininteger, math.maxinteger}, {2, 2, -2, -2, -1, 3}, "int64")
    end)
  end

  for symbol in ("+ - * / // %"):gmatch("%S+") do
    it(symbol .. " on floats is Lua's", function()
      check_against_lua(symbol, {7.5, -7.5, 7.5, -7.5}, {2.0, 2.0, -0.5, -4.0}, "float64")
    end)
  end

  it("^ keeps integers whole", function()
    expect.tensor(tensor{3, -2} ^ 3, {27, -8}, "int64")
    expect.tensor(3 ^ tensor{0, 39}, {1, 4052555153018976267}, "int64")
    check_against_lua("^", {4.0, 9.0, 2.25}, {0.5, 2.0, -1.0}, "float64", 4)
  end)

  it("<< and >> shift, and >> keeps the sign", function()
    expect.tensor(tensor{1, -1} << 3, {8, -8})
    expect.tensor(1 << tensor{0, 62, 64, -1}, {1, 1 << 62, 0, 0})
    expect.tensor(tensor{16, -16} >> 2, {4, -4})
    expect.tensor(-16 >> tensor{1, 64, -1}, {-8, -1, -1})
  end)

  it("/ gives floats, even by zero", function()
    expect.tensor(tensor{7, 1, 0} / tensor{2, 0, 0}, {3.5, math.huge, 0 / 0}, "float32")
  end)

  it("unary - and ~ work elementwise", function()
    expect.tensor(-tensor{1, -2}, {-1, 2})
    expect.tensor(~tensor{0, 5}, {-1, -6})
    expect.tensor(~tensor{true, false}, {false, true})
  end)

  it("& | and ~ combine masks", function()
    local a, b = tensor{true, true, false}, tensor{true, false, false}
    expect.tensor(a & b, {true, false, false}, "bool")
    expect.tensor(a | b, {true, true, false}, "bool")
    expect.tensor(a ~ b, {false, true, false}, "bool")
  end)

  it("// and % by a Lua zero are errors for integers alone", function()
    expect.error(function() return tensor{7} // 0 end, "zero")
    expect.error(function() return tensor{7} % 0 end, "zero")
    expect.tensor(tensor{7.0} // 0, {math.huge})
  end)

  it("== is identity", function()
    local zero = tensor(0)
    local same = zero
    assert.is_true(zero == same)
    assert.is_false(zero == tensor(0))
    assert.is_false(zero == 0)
  end)

  it("< and <= compare one-element tensors", function()
    assert.is_true(tensor(1) < tensor{{2.5}})
    assert.is_false(tensor(2) < 2)
    assert.is_true(tensor(2) <= 2)
    assert.is_true(3 > tensor{2})
    assert.is_false(tensor(0 / 0) <= 1)
  end)

  it("< on more elements points to :lt", function()
    expect.error(function() return tensor{1, 2} < 3 end, ":lt")
    expect.error(function() return tensor{1, 2} <= tensor{1, 2} end, ":l")
  end)

  it("refuse operands that are not numbers or tensors", function()
    expect.error(function() return tensor{1} + nil end, "add", "nil")
    expect.error(function() return print * tensor{1} end, "mul", "function")
  end)

  it("take an integer beside uint64 by its bits in a float division too", function()
    local x = tensor({1 << 62, 1 << 63}, "uint64")
    expect.tensor(x / x:max():item(), {0.5, 1})
    expect.tensor((1 << 63) / x, {2, 1})
  end)
end)
