-- What only a card can show: that its kernels count past 32 bits, and that they get all their scratch before they
-- write. No spec here needs more than 24 GiB.
local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local memory = require "spec.support.memory"

local LONG = (1 << 31) + 8

devices.card("more than 2^31 elements #large", function(gpu, tensor)
  after_each(function() memory.settle(gpu):trim() end)

  it("are sorted in one row", function()
    local bytes <close> = ty.ones{LONG, dtype = "uint8", device = gpu}
    bytes[5], bytes[-2] = 2, 0
    local values, positions = bytes:sort()
    assert.are.same({0, 1, 1, 2}, {values[1], values[2], values[-2], values[-1]})
    assert.are.same({LONG - 1, 1, LONG, 5}, {positions[1], positions[2], positions[-2], positions[-1]})
  end)

  it("are normalized as one row", function()
    local x <close> = ty.ones{LONG, dtype = "bfloat16", device = gpu}
    x[-2] = 129
    local logs <close> = x:log_softmax()
    assert.are.same({-128, 0, -128}, {logs[1], logs[-2], logs[-1]})
  end)

  it("have running sums down columns", function()
    local bytes <close> = ty.zeros{LONG // 4, 4, dtype = "uint8", device = gpu}
    bytes[2], bytes[-1] = {1, 2, 3, 4}, 10
    local sums <close> = bytes:cumsum(1, {dtype = "uint8"})
    expect.tensor(sums[{{-2, -1}}], {{1, 2, 3, 4}, {11, 12, 13, 14}})
  end)

  for _, dtype in ipairs{"int32", "float32"} do
    it("are added by index as " .. dtype, function()
      local target <close> = ty.zeros{2, LONG // 2, dtype = dtype, device = gpu}
      local source <close> = target:ones_like()
      source[{2, -1}] = 5
      target:index_add_(1, tensor{2, 2}, source)
      assert.are.same({0, 2, 6}, {target:get(1, -1), target:get(2, 1), target:get(2, -1)})
    end)
  end

  for _, dtype in ipairs{"int8", "float16"} do
    it("are a factor and a product as " .. dtype, function()
      local tall <close> = ty.ones{LONG // 8, 8, dtype = dtype, device = gpu}
      tall[{-1, -1}] = 3
      local product <close> = tall:matmul(ty.eye(8, {dtype = dtype, device = gpu}) + 1)
      expect.tensor(product[{{-2, -1}, {7, 8}}], {{9, 9}, {11, 13}})
    end)
  end
end)

devices.card("adding by index in little memory", function(gpu)
  it("adds everything once, or nothing", function()
    local index, ones = ty.randint(1, 2000, {8192, device = gpu}), ty.ones{8192, device = gpu}
    local target = ty.zeros{2000, device = gpu}
    local want = target:index_add(1, index, ones)
    local arena, in_use = memory.settle(gpu)
    local function succeeds_with(room)
      local _ <close> = memory.limit(arena, in_use + room)
      return pcall(target.index_add_, target, 1, index, ones)
    end
    local fails, succeeds = 0, 4 * memory.MIB
    while succeeds - fails > 1 do
      local room = (fails + succeeds) // 2
      local succeeded = succeeds_with(room)
      assert.is_true(ty.scope(function() return target:equal(want * (succeeded and 1 or 0)) end))
      if succeeded then succeeds = room else fails = room end
      target:fill_(0)
    end
    assert.is_true(succeeds < 4 * memory.MIB)
  end)
end)
