local ty = require "tycho"
local devices = require "spec.support.devices"
local dtypes = require "spec.support.dtypes"
local expect = require "spec.support.expect"
local reference = require "spec.support.reference"

local function filled_buffer(memory_name, size, byte)
  local buffer = ty.allocator(memory_name):alloc(size)
  buffer:fill_(byte)
  return buffer
end

local function encode(value, dtype)
  if dtype == "bfloat16" then return string.pack("<f", value):sub(3) end
  if dtype == "float16" then
    local bits = string.unpack("I4", string.pack("f", value))
    return string.pack("I2", (bits >> 13) - ((127 - 15) << 10))
  end
  return string.pack(({float32 = "f", float64 = "d"})[dtype] or "i" .. dtypes.info[dtype].size, value)
end

devices.each("buffers", function(device)
  it("are filled, written and read", function()
    local buffer = filled_buffer(device, 6, 0x2e)
    buffer:write_("ab")
    buffer:write_("yz", 4)
    assert.are.same({6, "ab..yz", "userdata"}, {#buffer, buffer:tobytes(), type(buffer:data_ptr())})
  end)

  it("may be empty", function()
    local buffer = filled_buffer(device, 0, 1)
    assert.are.same({0, ""}, {#buffer, buffer:tobytes()})
  end)

  it("refuse writes that do not fit, and stay as they were", function()
    local buffer = filled_buffer(device, 4, 0x2e)
    expect.error(function() buffer:write_("abc", 2) end, "write_")
    expect.error(function() buffer:write_("a", -1) end, "write_", "-1")
    expect.error(function() buffer:write_("a", math.maxinteger) end, "write_")
    expect.error(function() buffer:fill_(256) end, "fill_", "256")
    expect.error(function() buffer:copy_(filled_buffer(device, 5, 0)) end, "copy_", "4", "5")
    assert.are.equal("....", buffer:tobytes())
  end)

  it("may be freed twice but not used afterwards", function()
    local buffer = filled_buffer(device, 4, 0)
    buffer:free()
    buffer:free()
    expect.error(function() buffer:tobytes() end, "freed")
    expect.error(function() buffer:fill_(0) end, "freed")
    expect.error(function() filled_buffer(device, 4, 0):copy_(buffer) end, "freed")
    expect.error(function() ty.from_buffer(buffer, {1}) end, "freed")
  end)
end)

devices.each("a tensor over a buffer", function(device, tensor)
  for _, dtype in ipairs(dtypes.numeric) do
    for _, offset in ipairs{0, 5} do
      it(("of %s at byte %d reads and writes there"):format(dtype, offset), function()
        local size = dtypes.info[dtype].size
        local buffer = filled_buffer(device, offset + 24 * size + 3, 0x2e)
        local x = ty.from_buffer(buffer, {3, 2, 4, dtype = dtype, byte_offset = offset})
        assert.are.same({dtype, device, offset}, {x:dtype(), x:device(), x:byte_offset()})
        assert.are.same(ty.allocator(device):info(), x:location())
        assert.are.equal(offset == 0, x:data_ptr() == buffer:data_ptr())

        local values = reference.integers(24, 1, 50)
        x:copy_(tensor(values, dtype):view(3, 2, 4)):add_(1)
        x[{{}, 2, 4}] = 60
        x:set_(1, 1, 1, 70)
        buffer:write_(encode(80, dtype), offset + size)

        local want = reference.map(values, function(value, i) return i % 8 == 0 and 60 or value + 1 end)
        want[1], want[2] = 70, 80
        expect.values(x, want, {shape = {3, 2, 4}})
        assert.are.equal(80, x:get(1, 1, 2))
        local bytes = table.concat(reference.map(want, function(value) return encode(value, dtype) end))
        assert.are.equal(("."):rep(offset) .. bytes .. "...", buffer:tobytes())
      end)
    end
  end

  it("works unaligned as a strided operand, as out, and across devices", function()
    local x = ty.from_buffer(filled_buffer(device, 37, 0), {2, 2, dtype = "float64", byte_offset = 5})
    ty.add(tensor({{1, 2}, {3, 4}}, "float64"), 1, {out = x:t()})
    expect.tensor(x:t() * 2, {{4, 6}, {8, 10}})
    expect.tensor(x:t():to("int8"), {{2, 3}, {4, 5}})
    expect.tensor(x:t():cpu(), {{2, 3}, {4, 5}})
    x:sum(2, {out = x[1]})
    expect.tensor(x, {{6, 8}, {3, 5}})
  end)

  it("sees overlap with a tensor of another dtype on the same bytes", function()
    local buffer = filled_buffer(device, 16, 0)
    buffer:write_("\1\2\3\4")
    local narrow, wide = ty.from_buffer(buffer, {4, dtype = "uint8"}), ty.from_buffer(buffer, {4, dtype = "int32"})
    expect.tensor(wide:copy_(narrow), {1, 2, 3, 4})
  end)

  it("takes any byte but zero as true", function()
    local buffer = filled_buffer(device, 3, 0)
    buffer:write_("\2\0\255")
    local flags = ty.from_buffer(buffer, {3, dtype = "bool"})
    expect.tensor(flags, {true, false, true})
    expect.tensor(flags:sum(), 2)
    expect.tensor(flags:logical_not(), {false, true, false})
  end)

  it("keeps the memory after the buffer is freed", function()
    local arena = ty.arena{device = device}
    local buffer = arena:alloc(4096)
    local x = ty.from_buffer(buffer, {1024}):fill_(3)
    buffer:free()
    assert.are.equal(4096, arena:stats().in_use)
    expect.filled(x, 3)
    x:free()
    assert.are.equal(0, arena:stats().in_use)
  end)

  it("must lie inside the buffer", function()
    local buffer = filled_buffer(device, 16, 0)
    expect.error(function() ty.from_buffer(buffer, {5}) end, "from_buffer", "16")
    for _, offset in ipairs{1, -1, math.maxinteger} do
      expect.error(function() ty.from_buffer(buffer, {4, byte_offset = offset}) end, "from_buffer")
    end
    expect.shape(ty.from_buffer(buffer, {0, byte_offset = 16}), {0})
  end)
end)

devices.gpu("copying buffers", function(gpu)
  it("carries 0xFF to the GPU, back, and without blocking to pinned memory", function()
    local on_gpu, back = filled_buffer(gpu, 1024, 0), filled_buffer("cpu", 1024, 0)
    local pinned = filled_buffer("pinned", 1024, 0)
    on_gpu:copy_(filled_buffer("cpu", 1024, 0xff))
    back:copy_(on_gpu)
    pinned:copy_(on_gpu, {non_blocking = true})
    ty.cuda.synchronize()
    expect.filled(ty.from_buffer(back, {256, dtype = "int32"}), -1)
    expect.filled(ty.from_buffer(pinned, {256, dtype = "int32"}), -1)
  end)

  it("goes in every direction, blocking or not", function()
    for _, from in ipairs{"cpu", "pinned", gpu} do
      for _, to in ipairs{"cpu", "pinned", gpu} do
        for _, non_blocking in ipairs{false, true} do
          local source, target = filled_buffer(from, 1025, 1), filled_buffer(to, 1025, 0)
          target:copy_(source, {non_blocking = non_blocking})
          source:fill_(2)
          assert.are.equal(("\1"):rep(1025), target:tobytes(), from .. " to " .. to)
        end
      end
    end
  end)
end)
