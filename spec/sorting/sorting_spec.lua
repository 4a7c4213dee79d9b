local ty = require "tycho"
local devices = require "spec.support.devices"
local dtypes = require "spec.support.dtypes"
local expect = require "spec.support.expect"
local model = require "spec.support.model"
local reference = require "spec.support.reference"

local NAN, INFINITY = 0 / 0, math.huge

local function expect_order(want_values, want_positions, values, positions)
  expect.tensor(values, want_values)
  expect.tensor(positions, want_positions, "int64")
end

devices.each("sort", function(device, tensor)
  it("takes NaN of either sign as the largest", function()
    for _, dtype in ipairs(dtypes.floats) do
      expect_order({-1, 6, 9, NAN}, {4, 1, 3, 2}, tensor({6, NAN, 9, -1}, dtype):sort())
      local x = tensor({-NAN, INFINITY, NAN, -INFINITY}, dtype)
      expect_order({-INFINITY, INFINITY, NAN, NAN}, {4, 2, 1, 3}, x:sort())
      expect_order({NAN, NAN, INFINITY, -INFINITY}, {1, 3, 2, 4}, x:sort{descending = true})
    end
  end)

  it("takes the two zeros as equal, and keeps their signs", function()
    for _, dtype in ipairs(dtypes.floats) do
      for _, repeats in ipairs{2, 400, 3000} do
        local zeros = tensor({0.0, -0.0}, dtype):tile(repeats)
        for _, descending in ipairs{false, true} do
          assert.is_true(zeros:tobytes() == zeros:sort{descending = descending}:tobytes())
        end
      end
    end
  end)

  it("reaches the ends of each integer dtype", function()
    for _, dtype in ipairs(dtypes.integers) do
      local info = dtypes.info[dtype]
      local x = tensor({info.max, 1, info.min, info.max - 1}, dtype)
      expect_order({info.min, 1, info.max - 1, info.max}, {3, 2, 4, 1}, x:sort())
      expect.tensor(x:argsort{descending = true}, {1, 4, 2, 3})
    end
  end)

  it("takes the last dimension by default, and gives copies", function()
    local x = tensor{{2, 1}, {0, 3}}
    expect_order({{1, 2}, {0, 3}}, {{2, 1}, {1, 2}}, x:sort())
    x[2]:sort():fill_(9)
    expect.tensor(x, {{2, 1}, {0, 3}})
  end)

  it("refuses a bad dimension or option", function()
    expect.error(function() tensor{1}:sort(2) end, "sort", "dimension 2")
    expect.error(function() tensor{1}:argsort(0) end, "argsort", "count from 1")
    expect.error(function() tensor{1}:sort(1, true) end, "sort", "one too many")
    expect.error(function() ty.tensor{"b", "a"}:sort() end, "sort", "strings")
    expect.error(function() ty.zeros{1, device = device}:expand(1 << 50):sort() end, "sort", "out of memory")
  end)
end)

devices.each("topk", function(device, tensor)
  it("gives the first of the ties at its cut", function()
    local x = tensor{5, 7, 5, 1, 5, 1}
    expect_order({7, 5, 5}, {2, 1, 3}, x:topk(3))
    expect_order({1, 1, 5}, {4, 6, 1}, x:topk(3, {largest = false}))
    for _, k in ipairs{1, 100, 1025} do
      expect.values(select(2, ty.ones{9001, device = device}:topk(k)), ty.range(1, k):totable())
    end
  end)

  it("takes NaN as the largest", function()
    expect_order({NAN, 9}, {2, 3}, tensor{6, NAN, 9, -1}:topk(2))
    expect_order({-1, 6}, {4, 1}, tensor{6, NAN, 9, -1}:topk(2, {largest = false}))
  end)

  it("takes none, but no more than there are", function()
    expect_order({}, {}, tensor{1, 2}:topk(0))
    expect_order(4, 1, tensor(4):topk(1))
    for _, k in ipairs{-1, 3, math.maxinteger} do
      expect.error(function() tensor{1, 2}:topk(k) end, "topk", k .. " of the 2")
    end
  end)

  it("counts positions past 32 bits #large", function()
    local bytes <close> = ty.zeros{(1 << 31) + 8, dtype = "uint8", device = device}
    bytes[-1], bytes[5] = 2, 1
    expect_order({2, 1, 0}, {2147483656, 5, 1}, bytes:topk(3))
  end)

  it("and sort take the options that ask for what they always do", function()
    expect.tensor(tensor{2, 1, 2}:argsort{stable = true}, {2, 1, 3})
    expect.tensor(tensor{2, 1, 3}:topk(2, {sorted = true}), {3, 2})
  end)
end)

devices.each("long rows with many ties", function(_, tensor)
  local SPECIAL = {NAN, -NAN, INFINITY, -INFINITY, 0.0, -0.0}

  local function draw(dtype, length)
    return reference.map(reference.integers(length, -700, 700, length), function(value)
      if not dtypes.is_float(dtype) then return dtypes.cast(value * 0x0123456789abcd, dtype) end
      return SPECIAL[value % 100] or dtypes.cast(value / 7, dtype)
    end)
  end

  for _, case in ipairs{
    {"int8", 33, 700, 4100}, {"uint16", 513}, {"int64", 100, 4100}, {"float16", 257, 4100}, {"bfloat16", 1000},
    {"float32", 17, 65, 512, 4096, 20011}, {"float64", 129, 5000},
  } do
    it("of " .. case[1] .. " are sorted and cut stably", function()
      for i = 2, #case do
        local line, descending = draw(case[1], case[i]), i % 2 == 0
        local x, order = tensor(line, case[1]), model.argsort(line, descending)
        expect_order(reference.take(line, order), order, x:sort{descending = descending})
        for _, k in ipairs{1, 10, #line // 4, #line // 2} do
          local kept = table.move(order, 1, k, 1, {})
          expect_order(reference.take(line, kept), kept, x:topk(k, {largest = descending}))
        end
      end
    end)
  end

  it("are sorted stably where threads or blocks share one", function()
    local x = tensor(reference.integers(300007, -30000, 30000), "float32")
    local values, positions = x:sort()
    local steps, moves = values[{{2, -1}}] - values[{{1, -2}}], positions[{{2, -1}}] - positions[{{1, -2}}]
    assert.is_true((steps:gt(0) | (steps:eq(0) & moves:gt(0))):all())
    assert.is_true(x:index_select(1, positions):equal(values))
    for _, k in ipairs{7, 5000} do
      assert.is_true(select(2, x:topk(k, {largest = false})):equal(positions[{{1, k}}]))
    end
  end)
end)

devices.each("unique", function(_, tensor)
  it("gives what is asked for, in order", function()
    local x = tensor{{3, 1}, {3, 3}}
    assert.are.equal(1, select("#", x:unique()))
    expect_order({1, 3}, {{2, 1}, {2, 2}}, x:unique{return_inverse = true})
    expect_order({1, 3}, {1, 3}, x:unique{return_counts = true})
  end)

  it("joins the two zeros, and no NaN with another", function()
    expect_order({0, 1, NAN, NAN}, {2, 1, 1, 1}, tensor{NAN, -0.0, 1, 0.0, NAN}:unique{return_counts = true})
  end)

  it("tells apart integers that one double holds", function()
    expect.tensor(tensor{(1 << 53) + 1, 1 << 53}:unique(), {1 << 53, 9007199254740993})
  end)

  it("can be undone by its inverse", function()
    local x = tensor(reference.integers(20011, 1, 300))
    local values, inverse, counts = x:unique{return_inverse = true, return_counts = true}
    expect.values(values, ty.range(1, 300):totable())
    assert.is_true(inverse:equal(x))
    assert.is_true(counts:equal(x:bincount()))
  end)
end)

devices.each("median and quantile", function(device, tensor)
  it("take the lower middle, and the mean of both", function()
    for _, dtype in ipairs(dtypes.numeric) do
      local x = tensor({{9, 1}, {4, 7}}, dtype)
      expect.tensor(x:median(), 4, dtype)
      expect.tensor(x:quantile(0.5), 5.5, dtypes.is_float(dtype) and dtype or "float32")
    end
  end)

  it("work along a dimension", function()
    local x = tensor{{5, 1, 3}, {0, 8, 9}}
    local values, positions = x:median(-1)
    expect.tensor(values, {3, 8})
    expect.tensor(positions, {3, 2})
    expect.tensor(x:median(1, {keepdim = true}), {{0, 1, 3}})
    expect.tensor(x:median{keepdim = true}, {{3}})
    expect.tensor(x:quantile({0, 0.25, 1}, 2), {{1, 0}, {2, 4}, {5, 9}})
    expect.tensor(x:quantile(tensor{0.5}, 1, {keepdim = true}), {{{2.5, 4.5, 6}}})
    expect.tensor(tensor(7):median(1), 7)
  end)

  it("interpolate as asked", function()
    for interpolation, want in pairs{
      linear = {5, 12.5, 15}, lower = {0, 10, 10}, higher = {10, 20, 20}, nearest = {0, 10, 20}, midpoint = {5, 15, 15},
    } do
      expect.tensor(tensor{0, 10, 20}:quantile({0.25, 0.625, 0.75}, {interpolation = interpolation}), want)
    end
  end)

  it("keep NaN to its row, and an infinity to its side", function()
    local x = tensor{{1, NAN, 2}, {-INFINITY, 1, INFINITY}}
    expect.tensor(x:median(2), {NAN, 1})
    expect.tensor(x:quantile({0.25, 0.5, 1}, 2), {{NAN, -INFINITY}, {NAN, 1}, {NAN, INFINITY}})
    expect.tensor(select(2, tensor{1, NAN, 3, NAN}:median(1)), 2)
    expect.tensor(tensor({-1e308, 1e308}, "float64"):quantile(0.5), 0)
    expect.tensor(ty.grad(function(values) return values:quantile(1) end)(x[2]), {0, 0, 1})
  end)

  it("refuse what has no answer", function()
    expect.error(function() ty.zeros{2, 0, device = device}:median(2) end, "median", "no elements", "{2,0}")
    expect.error(function() tensor{1}:median(0) end, "median", "count from 1")
    expect.error(function() tensor{1}:median{1, keepdim = true} end, "median", "an integer", "'dim'")
    for _, q in ipairs{50, -0.1, NAN} do expect.error(function() tensor{1}:quantile(q) end, "quantile", "0 to 1") end
    expect.error(function() tensor{1}:quantile(0.5, {interpolation = "cubic"}) end, "quantile", "midpoint", "cubic")
  end)
end)

devices.each("searchsorted and isin", function(device, tensor)
  it("agree with counting, at every length", function()
    local values = reference.integers(40, -2, 12)
    for length = 0, 17 do
      local elements = reference.integers(length, 0, 10, length + 1)
      local sorted = tensor(elements, "int32"):sort()
      local function count(accepts)
        return reference.map(values, function(value)
          local found = 0
          for _, element in ipairs(elements) do found = found + (accepts(element, value) and 1 or 0) end
          return found
        end)
      end
      expect.values(sorted:searchsorted(tensor(values)) - 1, count(function(a, b) return a < b end))
      expect.values(sorted:searchsorted(tensor(values), {right = true}) - 1, count(function(a, b) return a <= b end))
      expect.values(tensor(values):isin(sorted),
        reference.map(count(function(a, b) return a == b end), function(found) return found > 0 end))
    end
  end)

  it("take rows, numbers and NaN", function()
    local rows = tensor{{1, 3, NAN}, {2, 2, 2}}
    expect.tensor(rows:searchsorted(tensor{{NAN, 2}, {NAN, 2}}), {{3, 2}, {4, 1}})
    expect.tensor(rows:searchsorted(2, {right = true}), {2, 4})
    expect.tensor(rows[1]:searchsorted(tensor{{INFINITY}, {NAN}}, {right = true}), {{3}, {4}})
    expect.tensor(tensor{NAN, 2, 4}:isin(rows), {false, true, false})
    expect.tensor(tensor{(1 << 53) + 1, 1 << 53}:isin(tensor(1 << 53)), {false, true})
  end)

  it("take a 0-d tensor from the CPU", function()
    local x, two = tensor{1, 2, 3}, ty.tensor(2)
    expect.tensor(x:searchsorted(two), 2)
    expect.tensor(x:isin(two), {false, true, false})
    expect.tensor(two:isin(x), true)
  end)

  it("refuse rows that do not pair up", function()
    local rows = ty.zeros{2, 3, device = device}
    expect.error(function() rows:searchsorted(rows:t()) end, "searchsorted", "{2,3}", "{3,2}")
    expect.error(function() tensor(1):searchsorted(1) end, "searchsorted", "0-d")
  end)
end)
