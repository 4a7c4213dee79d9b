local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"

local function body(x)
  return tostring(x):match("\n(.*)")
end

local function numbers(x)
  local found = {}
  for digits in body(x):gmatch("%d+") do found[#found + 1] = tonumber(digits) end
  return found
end

devices.each("printing", function(device, tensor)
  local function count_to(last) return ty.range(1, last, 1, {device = device}) end

  local function set_options(options)
    local previous = ty.print_options(options)
    finally(function() ty.print_options(previous) end)
    return previous
  end

  it("shows shape, dtype and device, then aligned values", function()
    assert.are.equal("tensor {2,2} float32 " .. device .. "\n{{ 1.0,  2.5},\n { 3.0, -4.0}}",
      tostring(tensor{{1, 2.5}, {3, -4}}))
  end)

  it("aligns integers and bools, whatever the strides", function()
    assert.are.equal("{{  1, 100},\n {-20,   4}}", body(tensor{{1, -20}, {100, 4}}:t()))
    assert.are.equal("{ true, false}", body(tensor{true, false}))
  end)

  it("shows 0-d, empty and deep tensors", function()
    expect.contains(tostring(tensor(7)), "tensor {} int64 " .. device, "\n7")
    expect.contains(tostring(ty.zeros{2, 0, device = device}), "tensor {2,0} float32 " .. device)
    assert.are.equal("{{{1,2}},{{3,4}}}", (body(count_to(4):view(2, 1, 2)):gsub("%s", "")))
  end)

  it("hides no value", function()
    expect.contains(body(tensor{3e-5}), "3e-05")
    assert.matches("3[.0]*e%-05", body(tensor{1000, 3e-5}))
    expect.contains(body(tensor{9007199254740993}), "9007199254740993")
    expect.contains(body(tensor({-1}, "uint64")), "18446744073709551615")
    expect.contains(body(tensor{0 / 0, -math.huge, 1}):lower(), "nan", "-inf", "1.0")
  end)

  it("summarises more than 1,000 elements", function()
    assert.are.equal(1000, #numbers(count_to(1000)))
    assert.are.same({1, 2, 3, 999, 1000, 1001}, numbers(count_to(1001)))
    expect.contains(body(count_to(1001)), "...")
    local corners = numbers(count_to(10000):view(100, 100))
    assert.are.same({36, 1, 100, 10000}, {#corners, corners[1], corners[6], corners[36]})
  end)

  it("reads only what it shows", function()
    assert.are.equal(36, #numbers(tensor(5):expand(1 << 20, 1 << 20)))
  end)

  it("keeps the summary of many dimensions short", function()
    assert.is_true(#numbers(tensor(5):expand(9, 9, 9, 9, 9, 9, 9)) < 6 ^ 7 / 4)
  end)

  it("takes a threshold and edge items, and returns the previous options", function()
    local previous = set_options{threshold = 5, edge_items = 1}
    assert.are.same({1000, 3}, {previous.threshold, previous.edge_items})
    assert.are.same({1, 6}, numbers(count_to(6)))
  end)

  it("takes a precision", function()
    set_options{precision = 2}
    expect.contains(body(tensor{math.pi}), "3.1")
    assert.is_nil(body(tensor{math.pi}):find("3.141", 1, true))
  end)

  it("wraps at the line width", function()
    set_options{line_width = 30}
    assert.are.equal(50, #numbers(count_to(50)))
    for line in body(count_to(50)):gmatch("[^\n]+") do assert.is_true(#line <= 30, line) end
  end)

  it("says that a tensor is freed", function()
    local x = tensor{1}
    x:free()
    assert.are.equal("tensor (freed)", tostring(x))
  end)
end)

describe("print_options", function()
  it("refuses unknown and senseless options", function()
    expect.error(function() ty.print_options{digits = 3} end, "print_options", "digits")
    expect.error(function() ty.print_options{precision = -1} end, "print_options", "precision")
    expect.error(function() ty.print_options{threshold = "many"} end, "print_options", "threshold")
  end)
end)
