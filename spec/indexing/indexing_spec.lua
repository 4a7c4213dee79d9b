local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"

devices.each("positions and ranges", function(device, tensor)
  local x
  before_each(function() x = tensor{{1, 2, 3, 4}, {5, 6, 7, 8}, {9, 10, 11, 12}} end)

  it("give a row, then a Lua value", function()
    expect.tensor(x[2], {5, 6, 7, 8})
    expect.tensor(x[-1], {9, 10, 11, 12})
    assert.are.same({7, 7, 7, 12}, {x[2][3], x[2.0][3.0], x[{2, 3}], x[{-1, -1}]})
  end)

  it("take a position, a range, everything or a step in each dimension", function()
    expect.tensor(x[{2}], {5, 6, 7, 8})
    expect.tensor(x[{{2, 3}}], {{5, 6, 7, 8}, {9, 10, 11, 12}})
    expect.tensor(x[{{}, 2}], {2, 6, 10})
    expect.tensor(x[{2, {2, -2}}], {6, 7})
    expect.tensor(x[{{1, -1, 2}, {2, 4, 2}}], {{2, 4}, {10, 12}})
    expect.tensor(x[{{2, 2}, {1, 4, 9}}], {{5}})
    expect.tensor(x[{1, {1, 4, math.maxinteger}}], {1})
    expect.shape(x[{}], {3, 4})
  end)

  it("are views", function()
    x[1]:fill_(0)
    x[{{2, 3}, {1, -1, 3}}]:neg_()
    expect.tensor(x, {{0, 0, 0, 0}, {-5, 6, 7, -8}, {-9, 10, 11, -12}})
  end)

  it("are empty when the last is just before the first", function()
    expect.shape(x[{{1, 0}}], {0, 4})
    expect.shape(x[{{}, {3, 2}}], {3, 0})
    expect.shape(x[{{4, 3}}], {0, 4})
    expect.shape(ty.zeros{0, device = device}[{{}}], {0})
  end)

  it("read as nil just past the end, and nowhere else", function()
    assert.is_nil(x[4])
    expect.error(function() return x[5] end, "5", "3")
    expect.error(function() return x[-4] end, "-4")
    expect.error(function() return x[{1, 5}] end, "5", "4")
    expect.error(function() x[4] = 0 end, "4")
  end)

  it("refuse position 0 and say that counting starts at 1", function()
    expect.error(function() return x[0] end, "0", "1")
    expect.error(function() return x[{{0, 2}}] end, "0", "1")
  end)

  it("are never clamped or guessed", function()
    for _, key in ipairs{{{1, 4}}, {{-4, 2}}, {{3, 1}}, {{1, 3, 0}}, {{3, 1, -1}}, {{1, 2, 1, 1}}, {1, 1, 1}, 1.5,
                         0 / 0, math.mininteger, {"1"}, {{1, 2.5}}, print} do
      expect.error(function() return x[key] end)
    end
    expect.error(function() return tensor(1)[{1}] end)
  end)

  it("do not include unknown names", function()
    expect.error(function() return x.lenght end, "lenght")
    expect.error(function() x.label = 1 end, "label")
  end)

  it("can be assigned a number", function()
    x[1] = 0
    x[2][1] = 50
    x[{3, -1}] = 120
    x[{{2, 3}, {2, 3}}] = -1
    expect.tensor(x, {{0, 0, 0, 0}, {50, -1, -1, 8}, {9, -1, -1, 120}})
  end)

  it("can be assigned a table, which broadcasts", function()
    x[1] = {4, 3, 2, 1}
    x[{{2, 3}, {1, -1, 2}}] = {-1, 9007199254740993}
    expect.tensor(x, {{4, 3, 2, 1}, {-1, 6, 9007199254740993, 8}, {-1, 10, 9007199254740993, 12}})
  end)

  it("can be assigned a tensor, which broadcasts and converts", function()
    x[{{}, {1, 2}}] = tensor{{-1.5}, {-2.5}, {-3.5}}
    x[{1, 4}] = tensor(40)
    x[3] = x[2]
    expect.tensor(x, {{-1, -1, 3, 40}, {-2, -2, 7, 8}, {-2, -2, 7, 8}}, "int64")
  end)

  it("read an assigned table in the target's dtype", function()
    local precise = tensor({0, 0}, "float64")
    precise[{{}}] = {0.1, 0.2}
    expect.tensor(precise, {0.1, 0.2})
  end)

  it("change nothing when an assignment fails", function()
    expect.error(function() x[1] = {0, 0, 0} end, "{3}", "{4}")
    expect.error(function() x[1] = {0, 0, 0, "0"} end, "string")
    expect.error(function() x[1] = nil end, "nil")
    expect.tensor(x[1], {1, 2, 3, 4})
  end)
end)
