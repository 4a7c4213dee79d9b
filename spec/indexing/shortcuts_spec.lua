-- Each way that the backends have to move or add by index, against plain loops.
local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"

local function by_loops(target, dim, index, source, adds)
  local want, places, terms = target:totable(), index:totable(), source:totable()
  for y, row in ipairs(places) do
    for x, place in ipairs(row) do
      place = place < 0 and place + target:size(dim) + 1 or place
      local line, at = want[dim == 1 and place or y], dim == 1 and x or place
      line[at] = terms[y][x] + (adds and line[at] or 0)
    end
  end
  return ty.tensor(want, {dtype = "float64"}):to(target:dtype())
end

devices.each("moving and adding by index", function(device, tensor)
  local generator = ty.generator(3)
  local function drawn(low, high, shape)
    return ty.randint(low, high, shape, {generator = generator, device = device})
  end
  local function positions(size, shape)
    local counted = drawn(1, size, shape)
    return drawn(0, 1, shape):eq(0):where(counted, -counted)
  end

  -- The target's size along the dimension, the number of terms along it, and the other size.
  local SIZES = {{5, 9, 70}, {7, 300, 3}, {3000, 40, 9}, {40, 100, 64}}

  local function each_case(dtypes, check)
    for _, dtype in ipairs(dtypes) do
      for _, sizes in ipairs(SIZES) do
        for dim = 1, 2 do
          local function shape(size) return dim == 1 and {size, sizes[3]} or {sizes[3], size} end
          local target, source = drawn(-99, 99, shape(sizes[1])):to(dtype), drawn(-99, 99, shape(sizes[2])):to(dtype)
          local vector = positions(sizes[1], {sizes[2]})
          local expanded = vector:unsqueeze(3 - dim):expand(source:shape())
          check(target, dim, source, positions(sizes[1], source:shape()), vector, expanded)
        end
      end
    end
  end

  local function expect_same(got, want) assert.is_true(got:cpu():equal(want)) end

  it("round a sum only once", function()
    each_case({"float32", "bfloat16", "float16"}, function(target, dim, source, index, vector, expanded)
      expect_same(target:scatter_add(dim, index, source), by_loops(target, dim, index, source, true))
      local want = by_loops(target, dim, expanded, source, true)
      expect_same(target:index_add(dim, vector, source), want)
      expect_same(target:scatter_add(dim, expanded, source), want)
      expect_same(target:index_add(dim, vector, source, {alpha = 3}),
        by_loops(target, dim, expanded, source:to("float64") * 3, true))
    end)
  end)

  it("leave the last of the values that go to one place", function()
    each_case({"int8", "float64"}, function(target, dim, source, index, vector, expanded)
      expect_same(target:scatter(dim, index, source), by_loops(target, dim, index, source))
      local want = by_loops(target, dim, expanded, source)
      expect_same(target:index_copy(dim, vector, source), want)
      expect_same(target:scatter(dim, expanded, source), want)
      expect_same(target:t():clone():t():index_copy_(dim, vector:to("int32"), source), want)
    end)
  end)

  it("do so in a large target with few writers", function()
    local target = ty.zeros(3000000, {dtype = "int8", device = device})
    target:scatter_(1, tensor{7, -1, 7}, tensor({1, 2, 3}, "int8"))
    expect.tensor(target:nonzero(), {{7}, {3000000}})
    assert.equal(3, target[7])
  end)

  it("read an index that is its own target before they write", function()
    local x = tensor{2, 3, 1}
    expect.tensor(x:scatter_(1, x, tensor{30, 10, 20}), {20, 30, 10})
    x = tensor{2, 3, 1}
    expect.tensor(x:index_add_(1, x, tensor{30, 10, 20}), {22, 33, 11})
  end)

  it("reverse rows of any length, element size and layout", function()
    for _, dtype in ipairs{"int8", "float16", "float32", "int64"} do
      for _, columns in ipairs{1, 6, 37, 160} do
        local whole = drawn(-99, 99, {columns + 1, columns}):to(dtype)
        for _, x in ipairs{whole, whole:t(), whole[{{2, -1}}]} do
          local function backwards(size) return ty.range(size, 1, -1, {device = device}) end
          local across = x:index_select(2, backwards(x:size(2)))
          assert.is_true(x:flip(2):equal(across))
          assert.is_true(x:flip(1):equal(x:index_select(1, backwards(#x))))
          assert.is_true(x:flip():equal(across:index_select(1, backwards(#x))))
        end
      end
    end
  end)

  it("keep a triangle of matrices of any shape", function()
    for _, shape in ipairs{{2, 3, 40}, {3, 41, 4}, {1, 16, 16}} do
      local x = drawn(1, 99, shape):to("float32")
      local above = ty.range(1, shape[3], {device = device}) - ty.range(1, shape[2], {device = device}):unsqueeze(2)
      for _, diagonal in ipairs{math.mininteger, -5, 0, 2, 39, math.maxinteger} do
        assert.is_true(x:tril(diagonal):equal(above:le(diagonal):where(x, 0)))
        assert.is_true(x:clone():triu_(diagonal):equal(above:ge(diagonal):where(x, 0)))
      end
    end
  end)
end)
