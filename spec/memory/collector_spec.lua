local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local memory = require "spec.support.memory"
local process = require "spec.support.process"

local MIB = memory.MIB
local TENSOR_BYTES = 4 * MIB

describe("beside a small Lua heap", function()
  it("a large result takes the memory of the one before, which is still in the cache", function()
    local peak = process.run[[
      local ty = require "tycho"
      collectgarbage("generational")
      local x = ty.empty{1 << 20}
      for _ = 1, 100 do ty.empty_like(x) end
      print(ty.allocator("cpu"):stats().peak_in_use)
    ]]
    assert.is_true(tonumber(peak) <= 4 * TENSOR_BYTES)
  end)
end)

describe("beside a large Lua heap", function()
  it("results that live a while stay bounded, though they are collected early", function()
    local peak = process.run[[
      local ty = require "tycho"
      collectgarbage("generational")
      local tables, x, recent = {}, ty.empty{1 << 18}, {}
      for i = 1, 200000 do tables[i] = {} end
      for i = 1, 5000 do recent[i % 3] = ty.empty_like(x) end
      print(ty.allocator("cpu"):stats().peak_in_use)
    ]]
    assert.is_true(tonumber(peak) < 512 * MIB)
  end)

  it("garbage stays bounded in incremental mode too #large", function()
    local peak = process.run[[
      local ty = require "tycho"
      collectgarbage("incremental")
      local tables, x = {}, ty.empty{1 << 20}
      for i = 1, 2000000 do tables[i] = {} end
      for _ = 1, 1000 do ty.empty_like(x) end
      print(ty.allocator("cpu"):stats().peak_in_use)
    ]]
    assert.is_true(tonumber(peak) < 512 * MIB)
  end)

  it("a loop that does little but collect turns the collector generational #large", function()
    assert.matches("generational", process.run[[
      local ty = require "tycho"
      collectgarbage("incremental")
      local tables, x = {}, ty.empty{1 << 20}
      for i = 1, 300000 do tables[i] = {} end
      for _ = 1, 5000 do ty.empty_like(x) end
      print(collectgarbage("incremental"))
    ]])
  end)
end)

for _, mode in ipairs{"incremental", "generational"} do
  devices.each("with the " .. mode .. " collector", function(device)
    local x, arena, baseline, restore_mode

    before_each(function()
      restore_mode = memory.collector_mode(mode)
      x = ty.ones{TENSOR_BYTES // 4, device = device}
      arena, baseline = memory.settle(device)
      arena:reset_peak()
    end)

    after_each(function()
      local _ <close> = restore_mode
      x:free()
    end)

    local function churn(rounds, kept_count)
      local kept = {}
      for round = 1, rounds do kept[round % kept_count + 1] = x * 2 + 1 end
      expect.filled(kept[1], 3)
      return arena:stats().peak_in_use - baseline
    end

    it("dropped tensors stay bounded, and the mode stays", function()
      assert.is_true(churn(150, 1) < 512 * MIB) -- 1,200 MiB pass through
      assert.are.equal(mode, collectgarbage(mode))
    end)

    it("tensors that survive a while before they are dropped stay bounded", function()
      assert.is_true(churn(200, 50) <= 2.5 * 52 * TENSOR_BYTES)
    end)

    it("many small dropped tensors stay bounded", function()
      local small = ty.ones{4, device = device}
      for _ = 1, 400000 do ty.empty_like(small) end
      local stats = arena:stats()
      assert.is_true(stats.allocs - stats.frees < 150000)
    end)

    it("a loop finishes under a limit of 1.25 times what is live", function()
      local headroom = 22 * TENSOR_BYTES * 5 // 4
      local _ <close> = memory.limit(arena, baseline + headroom)
      assert.is_true(churn(60, 20) <= headroom)
    end)

    it("dropped buffers make room in an arena of one's own", function()
      local own = ty.arena{device = device, limit = 8 * MIB}
      for _ = 1, 30 do own:alloc(2 * MIB) end
      assert.are.equal(30, own:stats().allocs)
    end)

    it("a stopped collector stays idle while memory lasts", function()
      local _ <close> = memory.stop_collector()
      local frees = arena:stats().frees
      for _ = 1, 150 do ty.empty_like(x) end
      assert.are.equal(frees, arena:stats().frees)
      assert.is_false(collectgarbage("isrunning"))
    end)

    it("a stopped collector runs rather than fail, and stays stopped", function()
      local _ <close> = memory.stop_collector()
      local _ <close> = memory.limit(arena, baseline + 8 * TENSOR_BYTES)
      assert.is_true(churn(20, 1) <= 8 * TENSOR_BYTES)
      assert.is_false(collectgarbage("isrunning"))
    end)

    it("live tensors that fill the limit give an error that changes nothing", function()
      local _ <close> = memory.limit(arena, baseline + TENSOR_BYTES // 2)
      expect.error(function() return x + 1 end, "add", "out of memory")
      expect.filled(x:add_(1), 2)
    end)
  end)
end
