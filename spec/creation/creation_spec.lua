local ty = require "tycho"
local devices = require "spec.support.devices"
local dtypes = require "spec.support.dtypes"
local expect = require "spec.support.expect"
local reference = require "spec.support.reference"

devices.each("ty.tensor", function(device, tensor)
  it("follows the values' Lua type", function()
    expect.tensor(tensor{{1, 2}, {3, 4}}, {{1, 2}, {3, 4}}, "int64")
    expect.tensor(tensor{{1, 2}, {3, 4.0}}, {{1, 2}, {3, 4}}, "float32")
    expect.tensor(tensor{true, false}, {true, false}, "bool")
  end)

  it("makes a 0-d tensor of a lone value", function()
    expect.tensor(tensor(7), 7, "int64")
    expect.tensor(tensor(0.5), 0.5, "float32")
    expect.tensor(tensor(false), false, "bool")
  end)

  it("makes empty tensors of empty tables", function()
    expect.tensor(tensor{}, {}, "float32")
    expect.shape(tensor{{}, {}}, {2, 0})
  end)

  it("does not pass values through float32", function()
    expect.tensor(tensor({0.1, 16777217}, "float64"), {0.1, 16777217})
  end)

  it("widens the dtype for a value far into a long list", function()
    local values = reference.integers(1000, 0, 9)
    values[999] = 0.5
    expect.tensor(tensor(values), values, "float32")
    expect.tensor(tensor{true, 2}, {1, 2}, "int64")
  end)

  it("rounds a large integer to float32 once", function()
    expect.tensor(tensor({(1 << 60) + (1 << 36) + 1}, "float32"), {2.0 ^ 60 + 2.0 ^ 37})
  end)

  it("finds options among the values, however many, and inherited ones", function()
    for _, count in ipairs{2, 64, 65, 1025} do
      local values = reference.integers(count, 0, 9)
      values.dtype, values.device = "int8", device
      expect.values(ty.tensor(values), values, {dtype = "int8", device = device})
    end
    local inherited = setmetatable({device = device}, {__index = {dtype = "int16"}})
    expect.values(ty.tensor({1}, inherited), {1}, {dtype = "int16", device = device})
  end)

  it("copies a tensor", function()
    local original = tensor({1, 2}, "int16")
    local copy = ty.tensor(original)
    original:fill_(0)
    expect.values(copy, {1, 2}, {dtype = "int16", device = device})
  end)

  it("refuses ragged tables", function()
    for _, ragged in ipairs{{{1, 2}, {3}}, {{1}, {2, 3}}, {{1}, 2}, {1, {2}}, {{}, {1}}} do
      expect.error(function() ty.tensor(ragged, {device = device}) end, "tensor")
    end
  end)

  it("refuses what is not a value, and tables without end", function()
    local cycle = {}
    cycle[1] = cycle
    expect.error(function() ty.tensor(cycle, {device = device}) end, "tensor")
    expect.error(function() ty.tensor({1, print}, {device = device}) end, "tensor", "function")
    expect.error(function() ty.tensor({1, "2"}, {device = device}) end, "tensor", "string")
    expect.error(function() ty.tensor(nil, {device = device}) end, "tensor", "nil")
  end)
end)

devices.each("creation", function(device, tensor)
  local on_device = {device = device}

  it("fills zeros, ones and eye in each dtype", function()
    for _, dtype in ipairs(dtypes.all) do
      local zero, one = dtypes.cast(0, dtype), dtypes.cast(1, dtype)
      expect.tensor(ty.zeros{3, dtype = dtype, device = device}, {zero, zero, zero}, dtype)
      expect.tensor(ty.ones{3, dtype = dtype, device = device}, {one, one, one}, dtype)
      expect.tensor(ty.eye(2, {dtype = dtype, device = device}), {{one, zero}, {zero, one}}, dtype)
    end
  end)

  it("takes a shape as numbers, a list or another tensor's shape", function()
    for _, name in ipairs{"empty", "zeros", "ones", "rand", "randn"} do
      local make = ty[name]
      for _, x in ipairs{make(2, 3, on_device), make({2, 3}, on_device), make{2, 3.0, device = device},
                         make(ty.shape{2, 3}, on_device)} do
        expect.shape(x, {2, 3}, name)
        assert.are.same({"float32", device}, {x:dtype(), x:device()})
      end
      expect.shape(make({}, on_device), {}, name)
      expect.shape(make({2, 0}, on_device), {2, 0}, name)
    end
  end)

  it("clears memory that was used before", function()
    ty.ones{300001, device = device}:free()
    expect.filled(ty.zeros{300001, device = device}, 0)
  end)

  it("lets full follow its value", function()
    expect.tensor(ty.full({2}, 7, on_device), {7, 7}, "int64")
    expect.tensor(ty.full({2, device = device}, 0.5), {0.5, 0.5}, "float32")
    expect.tensor(ty.full({1}, true, on_device), {true}, "bool")
  end)

  it("takes shape, dtype and device from another tensor", function()
    local model = tensor({{1, 2, 3}}, "int16"):t()
    local like_model = {shape = {3, 1}, dtype = "int16", device = device}
    expect.values(ty.zeros_like(model), {0, 0, 0}, like_model)
    expect.values(ty.ones_like(model), {1, 1, 1}, like_model)
    expect.values(ty.full_like(model, 9), {9, 9, 9}, like_model)
    expect.values(ty.empty_like(model):fill_(4), {4, 4, 4}, like_model)
    expect.values(model:ones_like{dtype = "float64", device = "cpu"}, {1, 1, 1}, {dtype = "float64", device = "cpu"})
  end)

  it("makes eye of any proportions", function()
    expect.tensor(ty.eye(2, 3, on_device), {{1, 0, 0}, {0, 1, 0}}, "float32")
    expect.tensor(ty.eye(3, 1, on_device), {{1}, {0}, {0}})
    expect.shape(ty.eye(0, on_device), {0, 0})
  end)

  it("counts a range as a for loop does", function()
    local top = math.maxinteger
    for _, bounds in ipairs{{1, 5, 1}, {1, 10, 4}, {5, 1, -2}, {3, 3, 1}, {3, 2, 1}, {1, 5, -1}, {top - 2, top, 1},
                            {math.mininteger, top, 1 << 62}, {0.0, 1, 0.25}, {1, 0, -0.5}, {1, 200003, 1}} do
      local first, last, step = table.unpack(bounds)
      local want = {}
      for value = first, last, step do want[#want + 1] = value end
      expect.values(ty.range(first, last, step, on_device), want,
        {dtype = math.type(first + step) == "float" and "float32" or "int64", device = device})
    end
    expect.tensor(ty.range(1, 3, {dtype = "uint8", device = device}), {1, 2, 3}, "uint8")
  end)

  it("ends a range at the value that its steps miss only by rounding", function()
    local exact = {dtype = "float64", device = device}
    for _, case in ipairs{{0.3, 0, -0.1, 4}, {0, 0.3, 0.1, 4}, {0, 0.9, 0.3, 4}, {-1, 1, 1e-5, 200001}} do
      local first, last, step, count = table.unpack(case)
      local x = ty.range(first, last, step, exact)
      assert.same({count, first, first + step, last}, {#x, x[1], x[2], x[#x]})
    end
    assert.equal(0.1 * 3, ty.range(0, 0.35, 0.1, exact)[4])
    expect.tensor(ty.range(1e9, 1e9 + 1e-7, 1.0, exact), {1e9})
    expect.tensor(ty.range(0, 63, 0.7, {dtype = "int32", device = device}):narrow(1, 90, 2), {62, 63})
  end)

  it("spaces linspace evenly and hits both ends", function()
    expect.tensor(ty.linspace(0, 1, 5, on_device), {0, 0.25, 0.5, 0.75, 1}, "float32")
    expect.tensor(ty.linspace(3, 9, 1, on_device), {3})
    expect.tensor(ty.linspace(3, 9, 0, on_device), {})
    local x = ty.linspace(0.1, 0.7, 1025, {dtype = "float64", device = device})
    assert.are.same({0.1, 0.7}, {x[1], x[1025]})
    expect.values(x, reference.map(x:totable(), function(_, i) return 0.1 + 0.6 * (i - 1) / 1024 end), {ulps = 4})
  end)

  it("spaces integers exactly, and truncates as a cast does", function()
    local function spaced(first, last, count, dtype)
      return ty.linspace(first, last, count, {dtype = dtype or "int64", device = device}):totable()
    end
    assert.same({1, (1 << 52) + 2, (1 << 53) + 3}, spaced(1, (1 << 53) + 3, 3))
    assert.same({math.maxinteger, 0, math.mininteger}, spaced(math.maxinteger, math.mininteger, 3))
    assert.same({-5, -1, 1, 5}, spaced(-5, 5, 4, "int8"))
    assert.same({5, 1, -1, -5}, spaced(5, -5.0, 4))
    assert.same({0, math.maxinteger, -1}, spaced(0, -1, 3, "uint64"))
    assert.same({7}, spaced(7, 9, 1))
    local first = (1 << 53) + 1
    expect.tensor(ty.range(first, first + 2, 2.0, {dtype = "int64", device = device}), {first, first + 2})
  end)

  it("reads raw bytes", function()
    local bytes = string.pack("i2i2i2i2", 1, -2, 3, -4)
    expect.tensor(ty.from_bytes(bytes, {2, 2, dtype = "int16", device = device}), {{1, -2}, {3, -4}}, "int16")
    expect.error(function() ty.from_bytes(bytes, {5, dtype = "int16", device = device}) end, "from_bytes", "8", "10")
  end)

  it("refuses sizes that are negative, fractional or too many", function()
    expect.error(function() ty.zeros{2, -3, device = device} end, "zeros", "-3")
    expect.error(function() ty.ones{2.5, device = device} end, "ones", "2.5")
    expect.error(function() ty.empty({1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1}, on_device) end, "empty", "16")
    expect.error(function() ty.eye(-1, on_device) end, "eye", "-1")
    expect.error(function() ty.linspace(0, 1, -1, on_device) end, "linspace", "-1")
  end)

  it("refuses sizes that overflow", function()
    expect.error(function() ty.empty{1 << 32, 1 << 32, device = device} end, "empty")
    expect.error(function() ty.empty{1 << 62, dtype = "float64", device = device} end, "empty")
    expect.error(function() ty.range(math.mininteger, math.maxinteger, 1, on_device) end, "range")
  end)

  it("refuses a range without end", function()
    expect.error(function() ty.range(1, 5, 0, on_device) end, "range", "step")
    expect.error(function() ty.range(1, math.huge, 1, on_device) end, "range")
  end)
end)
