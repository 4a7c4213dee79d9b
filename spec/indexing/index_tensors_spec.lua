local ty = require "tycho"
local devices = require "spec.support.devices"
local dtypes = require "spec.support.dtypes"
local expect = require "spec.support.expect"
local layouts = require "spec.support.layouts"
local reference = require "spec.support.reference"

local ROWS = {{1, 2, 3}, {4, 5, 6}, {7, 8, 9}}

devices.each("index tensors", function(device, tensor)
  local x
  before_each(function() x = tensor(ROWS) end)

  it("pick rows, in any integer dtype", function()
    for _, dtype in ipairs(dtypes.integers) do
      expect.tensor(x[tensor({3, 1, 3}, dtype)], {{7, 8, 9}, {1, 2, 3}, {7, 8, 9}})
    end
    expect.tensor(x[tensor{-1, -3}], {{7, 8, 9}, {1, 2, 3}})
  end)

  it("give the result their shape", function()
    expect.tensor(x[1][tensor{{3, 2}, {1, 1}}], {{3, 2}, {1, 1}})
    expect.tensor(x[2][tensor(3)], 6)
    expect.tensor(x[ty.tensor(2)], {4, 5, 6})
    expect.shape(x[tensor({}, "int64")], {0, 3})
  end)

  it("mix with positions and ranges", function()
    expect.tensor(x[{{}, tensor{3, 1}}], {{3, 1}, {6, 4}, {9, 7}})
    expect.tensor(x[{tensor{3, 1}, {2, 3}}], {{8, 9}, {2, 3}})
    expect.tensor(x[{2, tensor{3, 1}}], {6, 4})
    expect.tensor(x:t()[tensor{{3, 9}, {1, 9}}:select(2, 1)], {{3, 6, 9}, {1, 4, 7}})
  end)

  it("broadcast together", function()
    expect.tensor(x[{tensor{1, 3}, tensor{2, 1}}], {2, 7})
    expect.tensor(x[{tensor{{1}, {3}}, tensor{3, 1}}], {{3, 1}, {9, 7}})
    expect.error(function() return x[{tensor{1, 2}, tensor{1, 2, 3}}] end, "{2}", "{3}")
  end)

  it("stay in place when adjacent, and go first when apart", function()
    local cube = ty.range(1, 12, 1, {device = device}):view(2, 3, 2)
    expect.tensor(cube[{{}, tensor{1, 3, 2}, tensor{2, 1, 1}}], {{2, 5, 3}, {8, 11, 9}})
    expect.tensor(cube[{tensor{2, 1}, {}, tensor{1, 2}}], {{7, 9, 11}, {2, 4, 6}})
  end)

  it("copy", function()
    x[tensor{1, 2}]:fill_(0)
    expect.tensor(x, ROWS)
  end)

  it("can be assigned a number, a table or a tensor", function()
    x[tensor{1}] = 0
    x[{{2, 3}, tensor{3, 1}}] = {-3, -1}
    x[{tensor{1, 3}, tensor{2, 2}}] = tensor{20.5, 80.5}
    expect.tensor(x, {{0, 20, 0}, {-1, 5, -3}, {-1, 80, -3}})
  end)

  it("are assigned as if values and index were read first", function()
    x[tensor{2, 3, 1}] = x
    expect.tensor(x, {{7, 8, 9}, {1, 2, 3}, {4, 5, 6}})
    local order = tensor{2, 3, 1}
    order[order] = tensor{10, 20, 30}
    expect.tensor(order, {30, 10, 20})
  end)

  it("read and write each dtype, aligned or not", function()
    for _, dtype in ipairs(dtypes.numeric) do
      layouts.each_placement(dtype, device, function(make, label)
        local vector = make{10, 20, 30, 40}
        expect.values(vector[tensor{4, 1}], {40, 10}, {dtype = dtype, label = label})
        vector[tensor{3, 2}] = make{1, 2}
        vector[tensor{true, false, false, false}] = 7
        expect.values(vector[tensor{true, true, true, false}], {7, 2, 1}, {dtype = dtype, label = label})
      end)
    end
  end)

  it("permute a long vector both ways", function()
    local count = 200003
    local values = reference.integers(count, -999, 999)
    local order = reference.map(values, function(_, i) return i * 7919 % count + 1 end)
    local index, restored = tensor(order), ty.zeros{count, dtype = "int32", device = device}
    local shuffled = tensor(values, "int32")[index]
    expect.values(shuffled, reference.take(values, order))
    restored[index] = shuffled
    expect.values(restored, values)
  end)

  it("refuse positions out of range", function()
    for _, position in ipairs{0, 4, -4, math.maxinteger, math.mininteger} do
      expect.error(function() x[tensor{1, position}]:totable() end)
      expect.error(function() x[tensor{position}] = 0; x:totable() end)
    end
    expect.error(function() x[tensor({-1}, "uint64")]:totable() end)
    expect.tensor(x, ROWS)
  end)

  it("refuse floats and values of the wrong shape", function()
    expect.error(function() return x[tensor{1.0}] end, "float32")
    expect.error(function() x[tensor{1, 2}] = tensor{1, 2} end, "{2}", "{2,3}")
  end)

  it("of no dimensions count as positions, wherever they stand", function()
    local grid, pair = ty.range(1, 16, {device = device}):view(2, 2, 2, 2), tensor{1, 2}
    for _, key_with in ipairs{
      function(one) return {one, {}, pair} end, function(one) return {{}, pair, {}, one} end,
      function(one) return {{}, pair, one, pair} end, function(one) return {one, pair, {}, pair} end,
      function(one) return {{}, one, {}, one} end,
    } do
      expect.tensor(grid[key_with(tensor(2))], grid[key_with(2)]:totable())
      local got, want = grid:clone(), grid:clone()
      got[key_with(tensor(2))], want[key_with(2)] = -grid[key_with(2)], -grid[key_with(2)]
      expect.tensor(got, want:totable())
    end
  end)
end)

describe("a bad index on the CPU", function()
  it("is found before anything is written", function()
    local x = ty.tensor{1, 2, 3}
    expect.error(function() x[ty.tensor{1, 2, 77}] = 0 end, "77")
    expect.tensor(x, {1, 2, 3})
  end)
end)

devices.each("masks", function(_, tensor)
  local x
  before_each(function() x = tensor(ROWS) end)

  it("pick elements in row-major order", function()
    expect.tensor(x[x:gt(5)], {6, 7, 8, 9})
    expect.tensor(x:t()[x:gt(5):t()], {7, 8, 6, 9})
    expect.tensor(x[x:gt(9)], {})
  end)

  it("pick along the dimensions that they cover", function()
    local ends = tensor{true, false, true}
    expect.tensor(x[ends], {{1, 2, 3}, {7, 8, 9}})
    expect.tensor(x[{{2, 3}, ends}], {{4, 6}, {7, 9}})
    expect.tensor(x[{ends, tensor{2, 3}}], {2, 9})
    expect.tensor(x:expand(2, 3, 3)[{{}, x:gt(7)}], {{8, 9}, {8, 9}})
  end)

  it("copy", function()
    x[x:gt(0)]:fill_(0)
    expect.tensor(x, ROWS)
  end)

  it("can be assigned a number, a table or a tensor", function()
    x[x:gt(7)] = 0
    x[x:eq(0)] = {80, 90}
    x[tensor{true, false, false}] = tensor{-1, -2, -3}
    x[{{}, tensor{false, true, false}}] = tensor{{0}, {1}, {2}}
    x[x:gt(100)] = 5
    expect.tensor(x, {{-1, 0, -3}, {4, 1, 6}, {7, 2, 90}})
  end)

  it("may be their own target", function()
    local flags = tensor{true, false, true}
    flags[flags] = false
    expect.tensor(flags, {false, false, false})
  end)

  it("keep the order of a long vector", function()
    local values, kept = reference.integers(200003, -99, 99), {}
    for _, value in ipairs(values) do
      if value > 0 then kept[#kept + 1] = value end
    end
    local vector = tensor(values, "int32")
    local positive = vector:gt(0)
    expect.values(vector[positive], kept)
    vector[positive] = -tensor(kept, "int32")
    expect.values(vector, reference.map(values, function(value) return -math.abs(value) end))
  end)

  it("must match the sizes that they cover and the count assigned", function()
    expect.error(function() return x[tensor{true, false}] end, "2", "3")
    expect.error(function() x[x:gt(7)] = tensor{1, 2, 3} end, "2", "3")
    expect.tensor(x, ROWS)
  end)

  it("take a 0-d tensor as they take a number, in a compiled function too", function()
    local clip = ty.compile(function(values, limit) values[values:gt(limit)] = limit end)
    for limit = 1, 2 do
      local values = tensor{0, 2, 3}
      clip(values, tensor(limit))
      expect.tensor(values, {0, limit, limit})
    end
  end)
end)
