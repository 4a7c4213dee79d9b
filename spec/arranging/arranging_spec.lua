local ty = require "tycho"
local devices = require "spec.support.devices"
local dtypes = require "spec.support.dtypes"
local expect = require "spec.support.expect"
local layouts = require "spec.support.layouts"
local reference = require "spec.support.reference"

local function resized(shape, dim, size)
  return reference.map(shape, function(own, d) return d == dim and size or own end)
end

local function build(layout, shape, device, seed)
  return layouts.build(layout, reference.integers(reference.numel(shape), -999, 999, seed), shape, "float32", device)
end

devices.each("index_select", function(device, tensor)
  local function check(layout, shape, dim, count)
    local x, values = build(layout, shape, device)
    local index = reference.integers(count, 1, shape[dim], 2)
    expect.values(x:index_select(dim, tensor(index, "int64")), reference.index_select(values, shape, dim, index),
      {shape = resized(shape, dim, count), device = device, label = ("%s along %d"):format(layout, dim)})
  end

  it("works in each dtype, aligned or not", function()
    for _, dtype in ipairs(dtypes.all) do
      local values = reference.map({0, 1, 2, 0, 4, 5}, function(value) return dtypes.cast(value, dtype) end)
      layouts.each_placement(dtype, device, function(make, label)
        expect.values(make(values, {2, 3}):index_select(1, tensor{2, 1}), reference.take(values, {4, 5, 6, 1, 2, 3}),
          {dtype = dtype, label = label})
      end)
    end
  end)

  it("takes any integer index, counted from either end", function()
    for _, dtype in ipairs(dtypes.integers) do
      expect.tensor(tensor{10, 20, 30}:index_select(1, layouts.over_buffer(5, {3, 1}, {2}, dtype, device)), {30, 10})
    end
    expect.tensor(tensor{{1, 2, 3}}:index_select(-1, tensor{-1, -3}), {{3, 1}})
  end)

  it("works along each dimension of each layout", function()
    for _, layout in ipairs(layouts.all) do
      for dim = 1, 3 do check(layout, {5, 3, 17}, dim, 7) end
    end
    check("contiguous", {5, 3}, 1, 0)
    check("contiguous", {5, 0}, 1, 2)
  end)

  it("works on long rows, short rows and many columns", function()
    check("contiguous", {3, 40004}, 1, 6)
    check("offset", {1025, 3}, 1, 70001)
    check("contiguous", {3, 1025}, 2, 70001)
  end)

  it("writes into out", function()
    local out = tensor{{0, 0}, {0, 0}}
    local target = out:t()
    assert.is_true(rawequal(target, tensor{{1, 2}, {3, 4}}:index_select(1, tensor{2, 1}, {out = target})))
    expect.tensor(out, {{3, 1}, {4, 2}})
  end)

  it("refuses a bad index or dimension", function()
    local x = tensor{10, 20, 30}
    expect.error(function() x:index_select(1, tensor{4}):totable() end, "index_select")
    expect.error(function() x:index_select(1, tensor{0}):totable() end, "index_select")
    expect.error(function() tensor{}:index_select(1, tensor{1}):totable() end, "index_select")
    expect.error(function() x:index_select(1, tensor{1.0}) end, "index_select", "float32")
    expect.error(function() x:index_select(2, tensor{1}) end, "index_select", "2")
  end)
end)

devices.each("cat", function(device, tensor)
  local function check(part_layouts, shape, dim)
    local tensors, parts, total = {}, {}, 0
    for i, layout in ipairs(part_layouts) do
      local part = {shape = resized(shape, dim, shape[dim] + i - 1)}
      tensors[i], part.values = build(layout, part.shape, device, i)
      parts[i], total = part, total + part.shape[dim]
    end
    expect.values(ty.cat(tensors, dim), reference.cat(parts, dim),
      {shape = resized(shape, dim, total), device = device, label = "along " .. dim})
  end

  it("works in each dtype, aligned or not", function()
    for _, dtype in ipairs(dtypes.all) do
      local zero, one = dtypes.cast(0, dtype), dtypes.cast(1, dtype)
      layouts.each_placement(dtype, device, function(make, label)
        expect.values(ty.cat{make{one}, make{zero, one}}, {one, zero, one}, {dtype = dtype, label = label})
      end)
    end
  end)

  it("joins all layouts, and an empty part, along each dimension", function()
    for dim = 1, 3 do check(layouts.all, resized({5, 3, 17}, dim, 0), dim) end
  end)

  it("joins long rows and short rows", function()
    check({"contiguous", "offset"}, {2, 50001}, 2)
    check({"contiguous", "transposed"}, {70001, 1}, 2)
  end)

  it("joins many parts", function()
    local values = reference.integers(300, 1, 999)
    expect.tensor(ty.cat(tensor(values):split(1)), values)
  end)

  it("promotes, and copies even one part", function()
    expect.tensor(ty.cat({tensor{{1}}, tensor{{0.5}}, tensor{{true}}}, -1), {{1, 0.5, 1}}, "float32")
    local only = tensor{1, 2}
    ty.cat{only}:fill_(0)
    expect.tensor(only, {1, 2})
  end)

  it("writes into out", function()
    local out = tensor{0, 0, 0}
    assert.is_true(rawequal(out, ty.cat({tensor{1}, tensor{2, 3}}, 1, {out = out})))
    expect.tensor(out, {1, 2, 3})
  end)

  it("refuses parts that do not fit", function()
    expect.error(function() ty.cat{tensor{{1, 2}}, tensor{{1, 2, 3}}} end, "cat", "{1,2}", "{1,3}")
    expect.error(function() ty.cat{tensor{{1}}, tensor{1}} end, "cat")
    expect.error(function() ty.cat{tensor(1), tensor(2)} end, "cat")
    expect.error(function() ty.cat{tensor{1}, "two"} end, "cat", "string")
    expect.error(function() ty.cat({tensor{1}}, 2) end, "cat", "2")
    expect.error(function() ty.cat{} end, "cat")
  end)
end)
