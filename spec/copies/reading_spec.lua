local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local memory = require "spec.support.memory"

devices.each("reading", function(device, tensor)
  it("item gives the only element", function()
    assert.are.equal(7, tensor{{7}}:item())
    assert.are.equal(4, tensor{3, 4}[{{2, 2}}]:item())
    expect.error(function() tensor{1, 2}:item() end, "item")
    expect.error(function() tensor{}:item() end, "item")
  end)

  it("totable nests as the shape does", function()
    assert.are.same({{1, 3}, {2, 4}}, tensor{{1, 2}, {3, 4}}:t():totable())
    assert.are.same({{}, {}}, ty.zeros{2, 0, 3, device = device}:totable())
    assert.are.equal(5, tensor(5):totable())
  end)

  it("tobytes is row-major whatever the strides", function()
    assert.are.equal(string.pack("i2i2i2i2", 1, 3, 2, 4), tensor({{1, 2}, {3, 4}}, "int16"):t():tobytes())
    assert.are.equal("\1\0\1\0", tensor{true, false}:expand(2, 2):tobytes())
    assert.are.equal(string.pack("I2", 0x3c00), tensor({1}, "float16"):tobytes())
    assert.are.equal(string.pack("I2", 0x3f80), tensor({1}, "bfloat16"):tobytes())
    assert.are.equal("", tensor{}:tobytes())
  end)

  it("get and set_ reach one element", function()
    local x = tensor{{1, 2, 3}, {4, 5, 6}}
    assert.are.same({2, 6, 4, 9}, {x:get(1, 2), x:get(-1, -1), x:t():get(1, 2.0), tensor(9):get()})
    assert.is_true(rawequal(x, x:set_(2, -3, 40)))
    x:t():set_(3, 1, 30)
    expect.tensor(x, {{1, 2, 30}, {40, 5, 6}})
  end)

  it("get and set_ need one valid position per dimension", function()
    local x = tensor{{1, 2, 3}, {4, 5, 6}}
    expect.error(function() x:get(1) end, "get")
    expect.error(function() x:get(1, 1, 1) end, "get")
    expect.error(function() x:get(1, 4) end, "get", "4")
    expect.error(function() x:get(0, 1) end, "get", "0")
    expect.error(function() x:set_(3, 1, 9) end, "set_", "3")
    expect.error(function() x:set_(1, 1) end, "set_")
    expect.tensor(x, {{1, 2, 3}, {4, 5, 6}})
  end)

  it("get and set_ allocate nothing", function()
    local x, arena = tensor{{0, 0}}, ty.allocator(device)
    local function count_up(times)
      for _ = 1, times do x:set_(1, 2, x:get(1, 2) + 1) end
    end
    local _ <close> = memory.stop_collector()
    count_up(1)
    local allocs = arena:stats().allocs
    local heap = collectgarbage("count")
    count_up(100)
    local growth = collectgarbage("count") - heap
    assert.are.same({0, allocs, 101}, {growth, arena:stats().allocs, x:get(1, 2)})
  end)

  for name, iterate in pairs{pairs = pairs, ipairs = ipairs} do
    it(name .. " walks the first dimension", function()
      local values, rows = {}, {}
      for i, value in iterate(tensor{5, 6, 7}) do values[i] = value end
      for i, row in iterate(tensor{{1, 2}, {3, 4}}) do rows[i] = row:totable() end
      for i in iterate(tensor{}) do values[i] = "from an empty tensor" end
      assert.are.same({5, 6, 7}, values)
      assert.are.same({{1, 2}, {3, 4}}, rows)
    end)
  end
end)
