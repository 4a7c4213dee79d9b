local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local reference = require "spec.support.reference"

local WRITERS = {"scatter", "scatter_add", "index_copy", "index_add"}

devices.each("gather", function(_, tensor)
  it("counts positions from either end", function()
    expect.tensor(tensor{{1, 2, 3}, {4, 5, 6}}:gather(-1, tensor{{-1, 1}, {2, -3}}), {{3, 1}, {5, 4}})
    expect.tensor(tensor(7):gather(1, tensor(1)), 7)
  end)

  it("reads its operands before it writes over them", function()
    local x = tensor{3, 1, 2}
    expect.tensor(x:gather(1, x, {out = x}), {2, 3, 1})
  end)

  it("refuses an index that does not fit", function()
    local x = tensor{{1, 2}}
    expect.error(function() x:gather(2, tensor{1}) end, "gather", "{1}", "{1,2}")
    expect.error(function() x:gather(2, tensor{{1}, {1}}) end, "gather", "{2,1}")
    expect.error(function() x:gather(2, tensor{{1.0}}) end, "gather", "float32")
    expect.error(function() x:gather(2, tensor{{0}}):totable() end, "gather", "count from 1")
    expect.error(function() x:gather(2, tensor({{-1}}, "int64"):to("uint64")):totable() end, "gather", "out of range")
  end)
end)

devices.each("writing by an index", function(device, tensor)
  it("takes a number, or the first part of a larger source", function()
    local x, index = tensor{{0, 0, 0}, {0, 0, 0}}, tensor{{3, -3}}
    expect.tensor(x:scatter(2, index, 9), {{9, 0, 9}, {0, 0, 0}})
    expect.tensor(x:scatter(2, index, tensor{{1, 2, 3}, {4, 5, 6}}), {{2, 0, 1}, {0, 0, 0}})
    expect.tensor(x:index_copy(2, tensor{3, 1}, tensor{{1, 2}, {3, 4}}), {{2, 0, 1}, {4, 0, 3}})
  end)

  it("adds each of repeated positions, scaled by alpha", function()
    local x, index, source = tensor{10, 20}, tensor{2, -1, 1}, tensor{1, 2, 1 << 53}
    expect.tensor(x:scatter_add(1, index, source), {(1 << 53) + 10, 23})
    expect.tensor(x:index_add(1, index, source, {alpha = -3}), {10 - 3 * (1 << 53), 11})
    expect.tensor(tensor({127}, "int8"):index_add(1, tensor{1}, tensor({1}, "int8")), {-128})
    expect.tensor(tensor{false}:index_add(1, tensor{1}:expand(256), tensor{true}:expand(256)), {true})
  end)

  it("does not drift, in a target of any size", function()
    for _, shape in ipairs{{1, 1}, {3, 20}, {1000000, 1}, {600000, 2}} do
      local target, terms = ty.zeros(shape, {device = device}), ty.full({60000, shape[2]}, 0.1, {device = device})
      local index = ty.full({60000}, -1, {device = device})
      local each = index:view(-1, 1):expand(terms:shape())
      for _, sums in ipairs{target:index_add(1, index, terms), target:scatter_add(1, each, terms)} do
        assert.near(6000, sums[{-1, -1}], 0.01)
        assert.near(6000 * shape[2], sums:sum():item(), 0.2)
      end
    end
  end)

  it("agrees with integers on many terms, along any dimension", function()
    for _, places in ipairs{5, 3000} do
      local target = ty.randint(-9, 9, {2, places, 9}, {device = device})
      local terms = ty.randint(-9, 9, {2, 70, 9}, {device = device})
      for name, shape in pairs{index_add = {70}, scatter_add = {2, 70, 9}} do
        local index = ty.randint(1, math.min(places, 50), shape, {device = device})
        local sums = ty[name](target:to("float32"), 2, index, terms:to("float32"))
        assert.is_true(sums:to("int64"):equal(ty[name](target, 2, index, terms)))
      end
    end
  end)

  it("keeps the last of several values for one place, whole", function()
    local rows = ty.range(1, 5000, {device = device}):view(-1, 1):expand(5000, 70)
    local index, want = rows:select(2, 1) % 2 + 1, tensor{{5000}, {4999}}:expand(2, 70)
    local target = want:zeros_like()
    assert.is_true(target:index_copy(1, index, rows):equal(want))
    assert.is_true(target:scatter(1, index:view(-1, 1):expand(rows:shape()), rows):equal(want))
    target[index:view(50, 100)] = rows:reshape(50, 100, 70)
    assert.is_true(target:equal(want))
  end)

  it("adds halves in float32", function()
    for _, dtype in ipairs{"float16", "bfloat16"} do
      for _, name in ipairs{"scatter_add", "index_add"} do
        expect.tensor(ty[name](tensor({0}, dtype), 1, tensor{1}:expand(4096), tensor({1}, dtype):expand(4096)), {4096})
      end
    end
  end)

  it("adds many rows, with the same bits on every run", function()
    local index, terms, totals = reference.integers(20011, 1, 5), reference.integers(20011, -9, 9, 2), {0, 0, 0, 0, 0}
    for i, position in ipairs(index) do totals[position] = totals[position] + terms[i] end
    local start, noise = ty.zeros{5, 40, device = device}, ty.randn{20011, 40, device = device}
    expect.tensor(start:index_add(1, tensor(index), tensor(terms, "float32"):unsqueeze(2):expand(20011, 40)):t()[40],
      totals)
    expect.repeatable(function() return start:index_add(1, tensor(index), noise) end)
    expect.repeatable(function() return start:scatter_add(1, tensor(index):unsqueeze(2):expand(20011, 40), noise) end)
  end)

  for _, name in ipairs(WRITERS) do
    local write, write_in_place, adds = ty[name], ty[name .. "_"], name:find("add")

    it("with " .. name .. " takes 0-d and empty operands", function()
      expect.tensor(write(tensor(1), 1, tensor(1), tensor(5)), adds and 6 or 5)
      expect.tensor(write(tensor{1, 2}, 1, tensor({}, "int64"), tensor({}, "int64")), {1, 2})
    end)

    it("with " .. name .. " reads a source or an index that overlaps the target first", function()
      local x = tensor{10, 20, 30, 40}
      write_in_place(x, 1, tensor{2, 3, 4}, x[{{1, 3}}])
      expect.tensor(x, adds and {10, 30, 50, 70} or {10, 10, 20, 30})
      local index = tensor{2, 3, 1}
      expect.tensor(write_in_place(index, 1, index, tensor{10, 20, 30}), adds and {32, 13, 21} or {30, 10, 20})
    end)

    it("with " .. name .. " refuses what does not fit, and changes nothing", function()
      local x, index = tensor{1, 2}, tensor{1, 2}
      expect.error(function() write_in_place(x, 1, index, tensor{5}) end, name, "{2}", "{1}")
      expect.error(function() write_in_place(x, 1, index, tensor{5.0, 6.0}) end, name, "int64", "float32")
      expect.error(function() write_in_place(x, 1, tensor{{1, 2}}, index) end, name, "{1,2}")
      expect.error(function() write_in_place(x, 2, index, index) end, name, "dimension 2")
      expect.error(function() write_in_place(x[{{1, 1}}]:expand(2), 1, index, index) end, name, "overlap")
      expect.error(function() write(index, 1, index, index, {out = x[{{1, 1}}]}) end, name, "{2}", "{1}")
      expect.tensor(x, {1, 2})
    end)

    it("with " .. name .. " refuses a bad position, and stays inside the target", function()
      for _, bad in ipairs{0, 3, -3, math.maxinteger, math.mininteger} do
        local storage = tensor{1, 2, 3, 4}
        local x, index, source = storage[{{2, 3}}], tensor{1, bad}, tensor{8, 9}
        expect.error(function() write_in_place(x, 1, index, source):totable() end, name, "position " .. bad)
        expect.error(function() write(source, 1, index, source, {out = x}):totable() end, name, "position " .. bad)
        assert.are.same({1, 4}, {storage[1], storage[4]})
        if device == "cpu" then expect.tensor(x, {2, 3}) end
      end
    end)
  end

  it("refuses a number that the dtype cannot hold", function()
    local x = tensor({1}, "uint8")
    expect.error(function() x:scatter_(1, tensor{1}, 256) end, "scatter_", "256", "uint8")
    expect.error(function() x:index_add_(1, tensor{1}, x, {alpha = 0.5}) end, "index_add_", "alpha", "0.5")
    expect.tensor(x, {1})
  end)
end)

devices.each("masks", function(_, tensor)
  it("fill with a number or a 0-d tensor, and keep the dtype", function()
    local mask = tensor{true, false}
    expect.tensor(tensor({1, 2}, "float16"):masked_fill(mask, -math.huge), {-math.huge, 2}, "float16")
    expect.tensor(tensor({1, 2}, "int8"):masked_fill(mask, tensor(7)), {7, 2}, "int8")
    expect.tensor(tensor{1, 2}:masked_fill(mask, (1 << 53) + 1), {9007199254740993, 2})
    expect.tensor(tensor{1.0, 2.0}:masked_fill(mask, 0.5), {0.5, 2})
  end)

  it("are read before the fill that overlaps them", function()
    local flags = tensor{true, false, false, false}
    flags[{{2, 4}}]:masked_fill_(flags[{{1, 3}}], true)
    expect.tensor(flags, {true, true, false, false})
  end)

  it("select from a tensor that is broadcast to them", function()
    expect.tensor(tensor{1, 2}:masked_select(tensor{{true, true}, {false, true}}), {1, 2, 2})
  end)

  it("count NaN as not zero, and -0 as zero", function()
    expect.tensor(tensor{{-0.0, 0 / 0}, {1e-30, 0}}:nonzero(), {{1, 2}, {2, 1}})
  end)

  it("find many elements in order", function()
    local values, kept, places = reference.integers(70001, 0, 3), {}, {}
    for i, value in ipairs(values) do
      if value > 0 then kept[#kept + 1], places[#places + 1] = value, i end
    end
    local x = tensor(values)
    expect.values(x:masked_select(x:gt(0)), kept)
    expect.values(x:nonzero(), places)
  end)

  it("are refused if they do not fit, and change nothing", function()
    local x, mask = tensor({1, 2}, "int8"), tensor{true, true}
    expect.error(function() x:masked_fill_(x, 0) end, "masked_fill_", "bool", "int8")
    expect.error(function() x:masked_fill_(mask:expand(2, 2), 0) end, "masked_fill_", "{2,2}")
    expect.error(function() x:masked_fill_(mask, x) end, "masked_fill_", "0-d")
    expect.error(function() x:masked_fill_(mask, 128) end, "masked_fill_", "128")
    expect.error(function() x:masked_select(x) end, "masked_select", "bool")
    expect.error(function() x:masked_select(tensor{true, true, true}) end, "masked_select", "{3}")
    expect.tensor(x, {1, 2})
  end)
end)

devices.each_real("adding by an index", function(device, tensor)
  it("does not drift where one place gets many terms", function()
    local count = 1 << 20
    local index, tenths = tensor{2}:expand(count), tensor{0.1}:expand(count)
    for _, add in ipairs{ty.index_add, ty.scatter_add} do
      expect.values(add(ty.zeros{2, device = device}, 1, index, tenths), {0, 0.1 * count}, {ulps = 32})
    end
  end)
end)

devices.each_real("more than 2^31 elements #large", function(device, tensor)
  it("are scattered, gathered and found", function()
    local bytes <close> = ty.zeros{(1 << 31) + 8, dtype = "uint8", device = device}
    local last = tensor{2147483656}
    bytes:scatter_(1, last, 5):scatter_add_(1, last, tensor({1}, "uint8")):index_add_(1, last, tensor({1}, "uint8"))
    expect.tensor(bytes:gather(1, tensor{8, 2147483656}), {0, 7})
    expect.tensor(bytes:nonzero(), {{2147483656}})
  end)
end)
