-- Scatters and sums in which each element has an index, in the sizes for which a GPU shares the work differently.
local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"

-- The sizes before the dimension, of the source and the target along it, and after it.
local SIZES = {
  {300, 70, 33, 1}, {3, 70, 33, 37}, {2, 5000, 3001, 6}, {2, 9000, 8001, 3}, {1, 70000, 7, 1}, {1, 40000, 9, 5},
  {2, 70001, 70001, 1}, {1, 33000, 70001, 5}, {1, 17, 15, 70001}, {125, 18000, 70001, 1},
}

devices.each("lines of terms", function(device, tensor)
  local generator = ty.generator(5)
  local function drawn(low, high, ...) return ty.randint(low, high, {...}, {generator = generator}) end

  local function each_case(check)
    for _, sizes in ipairs(SIZES) do
      local outer, along, size, inner = table.unpack(sizes)
      local target = drawn(-99, 99, outer, size, inner)
      check(target, drawn(1, size, outer, along, inner), drawn(-99, 99, outer, along, inner))
    end
  end

  it("add up exactly if they are whole numbers", function()
    each_case(function(target, index, source)
      local want = target:scatter_add(2, index, source)
      for _, dtype in ipairs{"bfloat16", "float32", "float64"} do
        local to = {device = device, dtype = dtype}
        assert.is_true(target:to(to):scatter_add(2, index:to(device), source:to(to)):cpu():equal(want:to(dtype)))
      end
    end)
  end)

  it("leave the last of their values", function()
    each_case(function(target, index, source)
      local got = target:to(device):scatter(2, index:to(device), source:to(device))
      assert.is_true(got:cpu():equal(target:scatter(2, index, source)))
    end)
  end)

  for _, case in ipairs{{"float32", 2 ^ -23, 120}, {"float64", 2 ^ -52, 1000}} do
    local dtype, epsilon, reach = table.unpack(case)
    local to = {device = device, dtype = dtype}

    it("of " .. dtype .. " keep their digits, whatever the size of the other places' terms", function()
      for _, count in ipairs{2000, 1500000} do
        local index, units = drawn(1, 41, count), 2 ^ ty.linspace(-reach, reach - 20, 41, {dtype = "float64"}):round()
        local source = drawn(1, 1 << 23, count):to("float64") / (1 << 23)
        local want = ty.zeros(41, {dtype = "float64"}):scatter_add(1, index, source)
        local terms, places = (source * units[index]):to(to), index:to(device)
        local function add() return ty.zeros(41, to):scatter_add(1, places, terms) end
        ty.assert_close(add():cpu():to("float64") / units, want, {rtol = 4 * epsilon, atol = 0})
        expect.repeatable(add)
      end
    end)

    it("of " .. dtype .. " give one term back whole", function()
      local units = 2 ^ ty.linspace(-reach - 35, reach, 500, {dtype = "float64"})
      local source = ty.randn(500, {generator = generator, dtype = "float64"}) * units
      local index = ty.range(500, 1, -1, {device = device})
      assert.is_true(ty.zeros(500, to):scatter_add(1, index, source:to(to)):equal(source:to(to):flip(1)))
    end)

    it("of " .. dtype .. " keep what is not finite, and the sign of a zero, to its place", function()
      local inf, nan = math.huge, 0 / 0
      local source = tensor({inf, 1, -inf, 1, inf, -inf, nan, 1, -0.0, -0.0, -0.0, 0.0, 2, -2}, dtype):tile{50}
      local index = tensor{1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7}:tile{50}
      local got = ty.full({8}, -0.0, to):scatter_add(1, index, source)
      expect.tensor(got[{{1, 4}}], {inf, -inf, nan, nan})
      expect.tensor(1 / got[{{5, 8}}], {-inf, inf, inf, -inf})
    end)
  end

  it("refuse a bad position", function()
    for _, count in ipairs{100, 100000} do
      local index, values = ty.ones(count, {dtype = "int64", device = device}), ty.ones(count, {device = device})
      index[count - 1] = count + 1
      expect.error(function() values:scatter_add(1, index, values):cpu() end, tostring(count + 1))
      expect.error(function() values:scatter(1, index, values):cpu() end, tostring(count + 1))
    end
  end)
end)
