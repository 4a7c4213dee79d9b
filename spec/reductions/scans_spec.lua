local ty = require "tycho"
local devices = require "spec.support.devices"
local dtypes = require "spec.support.dtypes"
local expect = require "spec.support.expect"
local layouts = require "spec.support.layouts"
local model = require "spec.support.model"
local reference = require "spec.support.reference"

local NAN = 0 / 0

local function add(a, b) return a + b end
local function multiply(a, b) return a * b end

devices.each("cumsum and cumprod", function(device, tensor)
  it("widen integers, are exact in them, and wrap", function()
    expect.tensor(tensor({100, 100}, "int8"):cumsum(), {100, 200}, "int64")
    expect.tensor(tensor{true, false, true}:cumsum(), {1, 1, 2}, "int64")
    expect.tensor(tensor{1 << 53, 1}:cumsum(), {1 << 53, 9007199254740993})
    expect.tensor(tensor{100, 3}:cumprod{dtype = "int8"}, {100, 44}, "int8")
    expect.tensor(tensor{2 ^ 24, 1}:cumsum{dtype = "float64"}, {16777216, 16777217}, "float64")
  end)

  it("carry NaN and infinities forwards, and never back", function()
    expect.tensor(tensor{1, math.huge, 2, -math.huge, 3}:cumsum(), {1, math.huge, math.huge, NAN, NAN})
    expect.tensor(tensor{2, NAN, 0}:cumprod(), {2, NAN, NAN})
    for _, position in ipairs{18, 8193, 200003} do
      local x = ty.ones{200003, device = device}
      x[position] = NAN
      expect.tensor(x:cumsum():isnan():sum(), 200004 - position)
    end
  end)

  it("run in float32 for halves", function()
    for _, dtype in ipairs{"float16", "bfloat16"} do
      local ones = ty.ones{4096, 2, dtype = dtype, device = device}
      expect.tensor(ones:cumsum(1)[-1], {4096, 4096}, dtype)
      assert.are.equal(8192, ones:flatten():cumsum()[-1])
    end
    expect.tensor(tensor({1024, 1024, 2 ^ -12}, "float16"):cumprod(), {1024, math.huge, 256})
  end)

  it("do not drift in long sums", function()
    local count = 1 << 21
    local tenths, want = ty.full({count, 2}, 0.1, {device = device}), dtypes.cast(0.1, "float32") * count
    expect.values(tenths:cumsum(1)[-1], {want, want}, {ulps = 64})
    expect.values(tenths:flatten():cumsum():select(1, -1), {2 * want}, {ulps = 64})
  end)

  for _, case in ipairs{{{70001}, 1}, {{37, 131}, 2}, {{300, 19}, 1}, {{2, 4099, 3}, 2}} do
    local shape, dim = table.unpack(case)
    it(("miss no element of %s along %d"):format(reference.describe(shape), dim), function()
      local odd = reference.map(reference.integers(reference.numel(shape), -9, 9), function(i) return 2 * i + 1 end)
      local function running(combine)
        return model.along({values = odd, shape = shape}, dim, function(line) return model.running(line, combine) end)
      end
      expect.values(layouts.build("offset", odd, shape, "float32", device):cumsum(dim), running(add).values)
      expect.values(tensor(odd, "int8"):view(shape):cumprod(dim), running(multiply).values)
    end)
  end

  it("give the same bits on every run", function()
    local x = ty.randn{300007, 2, device = device}
    expect.repeatable(function() return x:cumsum(1) end)
    expect.repeatable(function() return x:flatten():cumsum() end)
  end)

  it("read their operand before they write over it", function()
    local x = tensor{10, 20, 30, 40}
    x[{{1, 3}}]:cumsum{out = x[{{2, 4}}]}
    expect.tensor(x, {10, 10, 30, 60})
  end)

  it("refuse what does not fit, and leave out alone", function()
    local x, out = tensor{{1.5, 2}}, tensor{{7, 7}}
    expect.error(function() x:cumsum() end, "cumsum", "'dim'")
    expect.error(function() x:cumprod(3) end, "cumprod", "dimension 3")
    expect.error(function() x:cumsum(1, {dtype = "bool"}) end, "cumsum", "bool")
    expect.error(function() x:cumsum(1, {out = out}) end, "cumsum", "float32", "int64")
    expect.tensor(out, {{7, 7}})
  end)
end)

devices.each("cummax and cummin", function(device, tensor)
  it("give each extreme, and where it was last met", function()
    for _, dtype in ipairs(dtypes.numeric) do
      local x = tensor({{2, 1, 2, 7}, {3, 3, 0, 4}}, dtype)
      local values, positions = x:cummax(2)
      expect.tensor(values, {{2, 2, 2, 7}, {3, 3, 3, 4}}, dtype)
      expect.tensor(positions, {{1, 1, 3, 4}, {1, 2, 2, 4}}, "int64")
      values, positions = x:cummin(1)
      expect.tensor(values, {{2, 1, 2, 7}, {2, 1, 0, 4}}, dtype)
      expect.tensor(positions, {{1, 1, 1, 1}, {1, 1, 2, 2}})
    end
    expect.tensor(tensor{false, true, false}:cummax(), {false, true, true}, "bool")
  end)

  it("reach the ends of each range", function()
    local least, most = math.mininteger, math.maxinteger
    expect.tensor(tensor{least, -1, most}:cummax(), {least, -1, most})
    expect.tensor(tensor{{most}, {1}, {least}}:cummin(1), {{most}, {1}, {least}})
    expect.tensor(select(2, (~tensor({0, 1, 0}, "uint64")):cummin()), {1, 2, 2})
    expect.tensor(select(2, tensor{-math.huge, -math.huge, -1}:cummax()), {1, 2, 3})
  end)

  it("start each row afresh in a narrow dtype, at any alignment", function()
    for dtype, value in pairs{int8 = -5, int32 = -5, uint8 = 255, uint32 = 1 << 31, bool = false} do
      local x = ty.full({19, 1001}, value, {dtype = dtype, device = device})
      assert.is_true(x:equal((x:cummax(2))) and (~x):equal(((~x):cummin(2))), dtype)
    end
  end)

  it("carry their positions along rows of any length, as down columns", function()
    for _, dtype in ipairs{"float32", "float64", "bfloat16", "int16", "uint64"} do
      for _, shape in ipairs{{700, 9}, {3, 10007}} do
        local x = ty.randint(0, 120, shape, {device = device}):to(dtype)
        if dtype:find("float") then x[2][5], x[2][-2] = NAN, NAN end
        for _, name in ipairs{"cummax", "cummin"} do
          local values, positions = ty[name](x, 2)
          local down, rows = ty[name](x:t(), 1)
          ty.assert_close(values, down:t(), {rtol = 0, atol = 0, equal_nan = true})
          assert.is_true(positions:equal(rows:t()))
        end
      end
    end
  end)

  it("keep a NaN", function()
    for _, name in ipairs{"cummax", "cummin"} do
      local values, positions = ty[name](tensor{1, NAN, 5, NAN, 0})
      expect.tensor(values, {1, NAN, NAN, NAN, NAN})
      expect.tensor(positions, {1, 2, 2, 4, 4})
    end
  end)

  it("take no elements and no dimensions, and need a dimension of a matrix", function()
    assert.is_true(select(2, ty.zeros{0, 3, device = device}:cummax(1)):shape() == {0, 3})
    expect.tensor(select(2, tensor(5):cummin()), 1)
    expect.error(function() tensor{{1}}:cummax() end, "cummax", "'dim'")
  end)
end)

devices.each_real("more than 2^31 elements #large", function(device)
  it("have running sums", function()
    local bytes <close> = ty.zeros{(1 << 31) + 8, dtype = "uint8", device = device}
    bytes[2], bytes[-2] = 1, 2
    local sums <close> = bytes:cumsum{dtype = "uint8"}
    assert.are.same({0, 1, 1, 3, 3}, {sums[1], sums[2], sums[-3], sums[-2], sums[-1]})
  end)
end)

-- The CPU carries its rounding errors along. A GPU keeps them small by a shallow tree instead.
describe("running sums on the CPU", function()
  it("sum a few columns of doubles as exactly as one", function()
    local x = ty.tensor({{1, 1, 2 ^ 60}, {2 ^ 60, math.huge, 1}, {-2 ^ 60, 1, -2 ^ 60}}, {dtype = "float64"})
    expect.values(ty.stack{x, x}:cumsum(2):select(2, 3), {1, math.huge, 1, 1, math.huge, 1})
  end)
end)
