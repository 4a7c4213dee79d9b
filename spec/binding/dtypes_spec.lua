local ty = require "tycho"
local devices = require "spec.support.devices"
local dtypes = require "spec.support.dtypes"
local expect = require "spec.support.expect"
local reference = require "spec.support.reference"

local NAN = 0 / 0

devices.each("dtypes", function(device, tensor)
  for _, dtype in ipairs(dtypes.all) do
    it(dtype .. " holds its edge values and gives them back as the right Lua type", function()
      local samples, size = dtypes.samples(dtype), dtypes.info[dtype].size
      local x = tensor(samples, dtype)
      expect.values(x, samples, {dtype = dtype, device = device})
      assert.are.equal(size, x:element_size())
      assert.are.equal(size * #samples, x:nbytes())
      for _, value in ipairs{x[1], x:get(1), x:totable()[1], x:select(1, 1):item()} do
        assert.are.equal(samples[1], value)
        assert.are.equal(math.type(samples[1]), math.type(value))
      end
    end)

    it(dtype .. " casts to each dtype", function()
      local samples = dtypes.samples(dtype)
      local x = tensor(samples, dtype)
      for _, target in ipairs(dtypes.all) do
        local want = reference.map(samples, function(value) return dtypes.cast(value, target, dtype) end)
        expect.values(x:to(target), want, {dtype = target, device = device, label = target})
      end
    end)
  end

  it("truncates and saturates floats cast to integers", function()
    local x = tensor({-1.9, 1.9, 300, -300, 1e30, -1e30, NAN}, "float64")
    expect.tensor(x:to("int8"), {-1, 1, 127, -128, 127, -128, 0})
    expect.tensor(x:to("uint8"), {0, 1, 255, 0, 255, 0, 0})
    expect.tensor(x:to("int64"), {-1, 1, 300, -300, math.maxinteger, math.mininteger, 0})
    expect.tensor(tensor({2 ^ 63, 2 ^ 64}, "float32"):to("uint64"), {math.mininteger, -1})
    expect.tensor(tensor({2 ^ 31}, "float32"):to("int32"), {2147483647})
  end)

  it("rounds to the nearest half-precision value, ties to even", function()
    local values = {2049, 2051, 65519, 65520, 2 ^ -24, 2 ^ -25, 1.5 * 2 ^ -24, 0.1}
    local nearest = {2048, 2052, 65504, math.huge, 2 ^ -24, 0, 2 ^ -23, 0.0999755859375}
    expect.tensor(tensor(values, "float16"), nearest)
    expect.tensor(tensor(values, "float32"):to("float16"), nearest)
    expect.tensor(tensor({257, 259, 0.1, 3.4e38}, "float32"):to("bfloat16"), {256, 260, 0.10009765625, math.huge})
  end)

  -- Each value is so close to a tie that float32 would make it one.
  for _, case in ipairs{
    {"float64", "float16", {2049 + 2 ^ -30, 2051 - 2 ^ -30, -2049 - 2 ^ -30, 65520 - 2 ^ -30, 2 ^ -25 + 2 ^ -70},
      {2050, 2050, -2050, 65504, 2 ^ -24}},
    {"float64", "bfloat16", {257 + 2 ^ -30, 2 ^ -30 - 259, 2 ^ -134 + 2 ^ -170}, {258, -258, 2 ^ -133}},
    {"int32", "bfloat16", {(257 << 22) + 1, 1 - (259 << 22)}, {258 * 2 ^ 22, -258 * 2 ^ 22}},
    {"uint32", "bfloat16", {(257 << 23) + 1, (259 << 23) - 1}, {258 * 2 ^ 23, 258 * 2 ^ 23}},
    {"int64", "bfloat16", {(257 << 54) + 1, 1 - (259 << 54), -1 - (257 << 54)},
      {258 * 2 ^ 54, -258 * 2 ^ 54, -258 * 2 ^ 54}},
    {"uint64", "bfloat16", {(257 << 55) + 1, (259 << 55) - 1}, {258 * 2 ^ 55, 258 * 2 ^ 55}},
  } do
    local wide, half, values, nearest = table.unpack(case)
    it(("rounds %s to %s once"):format(wide, half), function()
      local x = tensor(values, wide)
      local function cast(t) return t:to(half) end
      expect.tensor(cast(x), nearest)
      expect.tensor(ty.compile(cast)(x), nearest)
      expect.tensor(cast(x:unsqueeze(2):tile{1, 40}:t())[40], nearest)
      if wide ~= "uint64" then expect.tensor(tensor(values, half), nearest) end
    end)
  end

  it("keeps what is exact, infinite or NaN from float64 to a half type", function()
    for _, half in ipairs{"float16", "bfloat16"} do
      expect.tensor(tensor({0, -1.5, 1e300, -math.huge, 1e-300, NAN}, "float64"):to(half),
        {0, -1.5, math.huge, -math.huge, 0, NAN})
    end
  end)

  it("widens every half-precision bit pattern exactly", function()
    local patterns = {}
    for bits = 0, 0xffff do patterns[bits + 1] = string.pack("I2", bits) end
    local bytes = table.concat(patterns)
    local want = reference.map(patterns, function(_, i)
      local sign, exponent, fraction = i > 0x8000 and -1 or 1, (i - 1) >> 10 & 31, (i - 1) & 1023
      if exponent == 31 then return fraction == 0 and sign * math.huge or NAN end
      return sign * (exponent == 0 and fraction * 2 ^ -24 or (1024 + fraction) * 2 ^ (exponent - 25))
    end)
    local widened = ty.from_bytes(bytes, {65536, dtype = "float16", device = device}):to("float32")
    expect.values(widened, want)
    expect.values(widened:to("float16"), want)
  end)

  local stores = {
    tensor = function(value, dtype) return (ty.tensor({value}, {dtype = dtype, device = device})) end,
    full = function(value, dtype) return (ty.full({1}, value, {dtype = dtype, device = device})) end,
    fill_ = function(value, dtype) return (tensor({0}, dtype):fill_(value)) end,
    set_ = function(value, dtype) return (tensor({0}, dtype):set_(1, value)) end,
    assignment = function(value, dtype) local x = tensor({0}, dtype) x[1] = value return x end,
  }
  for _, way in ipairs{"tensor", "full", "fill_", "set_", "assignment"} do
    local store = stores[way]

    it(way .. " converts a Lua value to the dtype", function()
      expect.tensor(store(-2.9, "int8"), {-2})
      expect.tensor(store(true, "float32"), {1})
      expect.tensor(store(2, "bool"), {true})
      expect.tensor(store(0, "bool"), {false})
      expect.tensor(store(math.maxinteger, "int64"), {math.maxinteger})
      expect.tensor(store(-1, "uint64"), {-1})
    end)

    it(way .. " refuses a Lua value that the dtype cannot hold", function()
      expect.error(function() store(128, "int8") end, "128", "int8")
      expect.error(function() store(-1, "uint32") end, "-1", "uint32")
      expect.error(function() store(2 ^ 63, "int64") end, "int64")
      expect.error(function() store(NAN, "int32") end, "int32")
      expect.error(function() store("1", "float32") end, "string")
    end)
  end

  it("names an unknown dtype", function()
    expect.error(function() ty.zeros{1, dtype = "float33", device = device} end, "zeros", "float33")
    expect.error(function() tensor{1}:to("double") end, "to", "double")
  end)
end)
