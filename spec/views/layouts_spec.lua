local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local layouts = require "spec.support.layouts"
local reference = require "spec.support.reference"

local SMALL_SHAPES = {
  {}, {0}, {3, 0, 2}, {1}, {3}, {17}, {1025}, {1, 1}, {33, 65}, {257, 3}, {3, 4, 5}, {2, 3, 1, 3, 2},
}

local LARGE_CASES = {
  {shape = {200003}, dtype = "float32", "contiguous", "contiguous"},
  {shape = {200003}, dtype = "int8", "offset", "contiguous"},
  {shape = {200003}, dtype = "float16", "stepped", "offset"},
  {shape = {449, 451}, dtype = "float32", "transposed", "contiguous"},
  {shape = {2, 100003}, dtype = "float64", "padded", "broadcast"},
  {shape = {66701, 3}, dtype = "int32", "broadcast", "padded"},
  {shape = {59, 61, 57}, dtype = "float32", "stepped", "transposed"},
}

local function subtract(a, b) return a - b end

devices.each("elementwise work over layouts", function(device)
  local function build(layout, shape, dtype, seed)
    return layouts.build(layout, reference.integers(reference.numel(shape), -50, 50, seed), shape, dtype, device)
  end

  local function check_difference(shape, dtype, left_layout, right_layout)
    local a, lefts = build(left_layout, shape, dtype, 1)
    local b, rights = build(right_layout, shape, dtype, 2)
    local difference = a - b
    local label = ("%s %s - %s"):format(reference.describe(shape), left_layout, right_layout)
    expect.values(difference, reference.zip(lefts, rights, subtract),
      {shape = shape, dtype = dtype, device = device, label = label})
    assert.is_true(difference:is_contiguous())
  end

  for _, layout in ipairs(layouts.all) do
    it("reads a " .. layout .. " operand beside each other layout", function()
      for _, shape in ipairs(SMALL_SHAPES) do
        for _, other in ipairs(layouts.all) do check_difference(shape, "float32", layout, other) end
      end
    end)

    it("reads " .. layout .. " operands of each element size", function()
      for _, dtype in ipairs{"int8", "bfloat16", "int64"} do
        for _, shape in ipairs{{3}, {1025}, {33, 65}} do check_difference(shape, dtype, layout, layout) end
      end
    end)

    it("negates, compares, casts and clones a " .. layout .. " tensor", function()
      for _, shape in ipairs(SMALL_SHAPES) do
        local x, values = build(layout, shape, "float32", 3)
        local options = {shape = shape, label = reference.describe(shape)}
        expect.values(-x, reference.map(values, function(value) return -value end), options)
        expect.values(x:gt(0), reference.map(values, function(value) return value > 0 end), options)
        expect.values(x:to("int16"), values, options)
        expect.values(x:clone(), values, options)
      end
    end)
  end

  for _, layout in ipairs(layouts.writable) do
    it("writes a " .. layout .. " target and nothing around it", function()
      for _, shape in ipairs(SMALL_SHAPES) do
        local target, before, storage = build(layout, shape, "float32", 4)
        local source, values = build("contiguous", shape, "float32", 5)
        local function check(action, want)
          expect.values(storage, layouts.stored(layout, want, shape), {label = action .. reference.describe(shape)})
        end
        target:sub_(source)
        check("sub_", reference.zip(before, values, subtract))
        ty.mul(source, 2, {out = target})
        check("out", reference.map(values, function(value) return value * 2 end))
        target:copy_(source)
        check("copy_", values)
        target:fill_(7)
        check("fill_", reference.map(values, function() return 7 end))
      end
    end)
  end

  for _, case in ipairs(LARGE_CASES) do
    it(("subtracts %s %s, %s and %s"):format(reference.describe(case.shape), case.dtype, case[1], case[2]), function()
      check_difference(case.shape, case.dtype, case[1], case[2])
    end)
  end

  it("updates a large strided target from another dtype", function()
    local shape = {449, 451}
    local target, before, storage = build("padded", shape, "float32", 6)
    local source, values = build("transposed", shape, "int16", 7)
    target:sub_(source)
    expect.values(storage, layouts.stored("padded", reference.zip(before, values, subtract), shape))
  end)

  it("transposes rows that are a power of two apart, few or short, with and without gaps", function()
    for _, dtype in ipairs{"uint8", "int16", "int32", "int64"} do
      for _, shape in ipairs{{1024, 70}, {70, 1024}, {19, 131}, {7, 131}, {131, 15}, {3, 9}} do
        local x = ty.randint(0, 127, {shape[1], shape[2], 3}, {device = device, dtype = dtype})
        for _, source in ipairs{x:select(3, 2):clone(), x:select(3, 2)} do
          local columns = source:unbind(2)
          assert.is_true(source:t():clone():equal(ty.stack(columns)))
          assert.is_true(source:rot90():flip(1):equal(ty.stack(columns)))
        end
      end
    end
  end)

  it("copies long rows at every small shift", function()
    local x = ty.randint(0, 255, {3, 4096}, {device = device, dtype = "uint8"})
    for _, shift in ipairs{1, 15, 16, 17, 500, 600} do
      local sources = (ty.range(0, 4095, {device = device}) - shift) % 4096 + 1
      assert.is_true(x:roll(shift, 2):equal(x:index_select(2, sources)))
    end
  end)

  it("walks 16 dimensions that cannot be merged", function()
    check_difference({2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2}, "float32", "transposed", "contiguous")
  end)

  it("covers more elements than one grid of threads", function()
    expect.filled(ty.ones{20000003, dtype = "uint8", device = device}:add_(2), 3)
  end)
end)

describe("short rows on the CPU", function()
  it("are copied and repeated at every length, and leave their neighbours alone", function()
    for _, dtype in ipairs{"uint8", "int16", "int32", "int64"} do
      local source = ty.randint(1, 127, {3, 133}, {dtype = dtype})
      local rows = source:totable()
      for length = 1, 130 do
        local copied, repeated = ty.zeros({3, length + 2}, {dtype = dtype}), ty.zeros({3, length + 2}, {dtype = dtype})
        copied:narrow(2, 2, length):copy_(source:narrow(2, 3, length))
        repeated:narrow(2, 2, length):copy_(source:narrow(2, 3, 1))
        local want_copied, want_repeated = {}, {}
        for y, row in ipairs(rows) do
          want_copied[y], want_repeated[y] = {0, [length + 2] = 0}, {0, [length + 2] = 0}
          for x = 1, length do want_copied[y][x + 1], want_repeated[y][x + 1] = row[x + 2], row[3] end
        end
        assert.are.same(want_copied, copied:totable())
        assert.are.same(want_repeated, repeated:totable())
      end
    end
  end)
end)
