local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local memory = require "spec.support.memory"
local reference = require "spec.support.reference"

local KIB, MIB = memory.KIB, memory.MIB

local function describe_arenas(device, pinned)
  local name = pinned and "pinned" or device:match("%a+")

  local function new_arena(limit)
    return ty.arena{device = device, pinned = pinned, limit = limit}
  end

  it("say what memory they hold", function()
    local info = {name = name, id = 0, mem_type = pinned and "cpu_output" or "default", type = "arena"}
    assert.are.same(info, ty.allocator(name):info())
    assert.are.same(info, new_arena():info())
    assert.is_true(ty.allocator(name) == ty.allocator(pinned and "pinned" or device))
    assert.is_false(ty.allocator(name) == new_arena())
  end)

  it("start with nothing", function()
    local stats = new_arena():stats()
    for field in ("in_use reserved peak_in_use peak_reserved largest_free allocs frees system_allocs"):gmatch("%S+") do
      assert.are.equal(0, stats[field], field)
    end
    assert.is_nil(stats.limit)
  end)

  it("count the bytes asked for, and their peak", function()
    local arena = new_arena()
    local small, large = arena:alloc(1001), arena:alloc(70001)
    large:free()
    local stats = arena:stats()
    assert.are.same({1001, 71002, 2, 1}, {stats.in_use, stats.peak_in_use, stats.allocs, stats.frees})
    assert.is_true(stats.peak_reserved >= 71002 and stats.largest_free <= stats.reserved - 1001)
    arena:reset_peak()
    assert.are.equal(#small, arena:stats().peak_in_use)
  end)

  it("reuse a freed block without asking the system", function()
    local arena = new_arena()
    arena:alloc(3 * MIB):free()
    local system_allocs = arena:stats().system_allocs
    for _ = 1, 20 do arena:alloc(3 * MIB):free() end
    assert.is_true(system_allocs > 0)
    assert.are.equal(system_allocs, arena:stats().system_allocs)
  end)

  it("split a free block and merge the pieces again", function()
    local arena, pieces = new_arena(), {}
    arena:alloc(8 * MIB):free()
    local before = arena:stats()
    for i = 1, 16 do pieces[i] = arena:alloc(256 * KIB) end
    for i = 1, 16 do pieces[i * 7 % 16 + 1]:free() end
    assert.is_true(arena:stats().largest_free >= 8 * MIB)
    arena:alloc(8 * MIB):free()
    assert.are.equal(before.system_allocs, arena:stats().system_allocs)
  end)

  it("give one large block after many small ones, under a limit", function()
    local arena, pieces = new_arena(16 * MIB), {}
    for i = 1, 200 do pieces[i] = arena:alloc(64 * KIB) end
    for _, piece in ipairs(pieces) do piece:free() end
    assert.are.equal(15 * MIB, #arena:alloc(15 * MIB))
    assert.is_true(arena:stats().peak_reserved <= 16 * MIB)
  end)

  it("trim idle memory and keep what is live", function()
    local arena = new_arena()
    local live = arena:alloc(KIB)
    live:fill_(7)
    arena:alloc(64 * MIB):free()
    arena:trim()
    assert.is_true(arena:stats().reserved < 64 * MIB)
    assert.are.equal(("\7"):rep(KIB), live:tobytes())
    live:free()
    arena:trim()
    assert.are.equal(0, arena:stats().reserved)
  end)

  it("do not round a large block up", function()
    local arena = new_arena()
    local block = arena:alloc(129500000)
    assert.is_true(arena:stats().reserved <= 129500000 + 8 * MIB)
    block:free()
    arena:trim()
  end)

  it("report running out of memory, and work afterwards", function()
    local arena = new_arena(4 * MIB)
    local held = arena:alloc(3 * MIB)
    expect.error(function() arena:alloc(2 * MIB) end, "out of memory", "in use", "reserved", "free", "limit")
    assert.are.same({3 * MIB, 4 * MIB}, {arena:stats().in_use, arena:stats().limit})
    held:free()
    assert.are.equal(2 * MIB, #arena:alloc(2 * MIB))
    expect.error(function() new_arena():alloc(1 << 56) end, "out of memory")
  end)

  it("take a new limit, or none", function()
    local arena = new_arena()
    arena:set_limit(KIB)
    expect.error(function() arena:alloc(KIB + 1) end, "out of memory")
    arena:set_limit(nil)
    assert.is_nil(arena:stats().limit)
    assert.are.equal(KIB + 1, #arena:alloc(KIB + 1))
  end)

  it("hold the tensors that are put in them, but not results", function()
    local arena = new_arena()
    local x = ty.ones{1000, allocator = arena}
    local doubled = x + x
    assert.are.same({device, pinned == true, 4000}, {x:device(), x:is_pinned(), arena:stats().in_use})
    x:free()
    assert.are.equal(0, arena:stats().in_use)
    expect.filled(doubled, 2)
  end)

  it("live as long as their tensors", function()
    local x = ty.ones{1000, allocator = new_arena()}
    memory.settle(device)
    expect.filled(x:add_(1), 2)
  end)

  it("never let live blocks overlap", function()
    local arena, live, in_use = new_arena(), {}, 0
    local sizes, scales = reference.integers(600, 1, 999, 1), reference.integers(600, 0, 8, 2)
    for step, slot in ipairs(reference.integers(600, 1, 40, 3)) do
      local old = live[slot]
      if old then
        assert.is_true(old:tobytes() == string.char(slot):rep(#old))
        in_use = in_use - #old
        old:free()
      end
      live[slot] = arena:alloc(sizes[step] << scales[step])
      live[slot]:fill_(slot)
      in_use = in_use + (sizes[step] << scales[step])
      if step % 100 == 0 then arena:trim() end
      assert.are.equal(in_use, arena:stats().in_use)
    end
  end)

  it("refuse senseless sizes and limits", function()
    expect.error(function() new_arena():alloc(-1) end, "alloc", "-1")
    expect.error(function() new_arena():alloc(math.maxinteger) end, "alloc")
    expect.error(function() new_arena():set_limit(-1) end, "set_limit", "-1")
    expect.error(function() ty.arena{device = device, size = 1} end, "arena", "size")
  end)
end

devices.each("arenas", function(device) describe_arenas(device) end)
devices.gpu("pinned arenas", function() describe_arenas("cpu", true) end)

devices.gpu("an arena's memory", function(gpu)
  it("must agree with the device asked for", function()
    expect.error(function() ty.zeros{1, device = gpu, allocator = ty.allocator("cpu")} end, "zeros")
    expect.error(function() ty.arena{device = gpu, pinned = true} end, "arena", "pinned")
  end)
end)

devices.each("the memory report", function(device)
  it("names each arena", function()
    local _ <close> = ty.ones{MIB, device = device}
    expect.contains(ty.memory.report(), (device:match("%a+")))
  end)

  it("names the lines that hold memory, only while they do and while tracing", function()
    finally(function() ty.memory.trace(false) end)
    local function allocate() return (ty.ones{4 * MIB, device = device}) end
    local line = "arenas_spec.lua:" .. debug.getinfo(allocate, "S").linedefined
    local untraced <close> = allocate()
    assert.is_nil(ty.memory.report():find(line, 1, true))
    untraced:free()

    ty.memory.trace(true)
    local traced = allocate()
    expect.contains(ty.memory.report(), line)
    traced:free()
    assert.is_nil(ty.memory.report():find(line, 1, true))
  end)
end)

devices.each("small tensors that are kept", function(device)
  it("do not keep the memory of large ones from merging", function()
    local arena, kept, temporaries = ty.arena{device = device}, {}, {}
    for step = 1, 2000 do
      local _ <close> = temporaries[step % 8]
      temporaries[step % 8] = ty.empty{(1 << 18) + step * 512, dtype = "uint8", allocator = arena}
      kept[step] = ty.empty{1, allocator = arena}
    end
    assert.is_true(arena:stats().peak_reserved < 2 * arena:stats().peak_in_use + #kept)
  end)
end)
