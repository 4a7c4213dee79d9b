local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local memory = require "spec.support.memory"

local is_freed = memory.is_freed

devices.each("free", function(device, tensor)
  it("releases the memory with the last handle", function()
    local arena = ty.arena{device = device}
    local x = ty.ones{2, 1024, allocator = arena}
    local row = x[2]
    x:free()
    assert.are.equal(8192, arena:stats().in_use)
    expect.filled(row, 1)
    row:free()
    assert.are.equal(0, arena:stats().in_use)
  end)

  it("may be repeated, but any use is an error", function()
    local x, live = tensor{1, 2}, tensor{1, 2}
    x:free()
    x:free()
    for _, use in ipairs{
      function() x:shape() end, function() x:totable() end, function() x:view(2) end, function() x:fill_(0) end,
      function() return x[1] end, function() x[1] = 0 end, function() return #x end, function() return live + x end,
      function() return live[x] end, function() ty.neg(live, {out = x}) end, function() ty.cat{live, x} end,
    } do
      expect.error(use, "freed")
    end
  end)

  it("happens at the end of a block with <close>, also by an error", function()
    local normal, failing = tensor{1}, tensor{1}
    do local _ <close> = normal end
    assert.has_error(function()
      local _ <close> = failing
      error("stop", 0)
    end, "stop")
    assert.is_true(is_freed(normal) and is_freed(failing))
  end)
end)

devices.each("scope", function(device, tensor)
  it("passes arguments and results through", function()
    local results = table.pack(ty.scope(function(...) return select("#", ...), ... end, "a", nil, 3, nil))
    assert.are.same({n = 5, 4, "a", nil, 3}, results)
  end)

  it("frees what was made inside, but for what is returned or kept", function()
    local outer = tensor{1, 2}
    local temporary, view, kept
    local result = ty.scope(function()
      temporary, view, kept = outer * 2, outer[{{1, 1}}], outer * 3
      kept:keep()
      return temporary + 1
    end)
    assert.is_true(is_freed(temporary) and is_freed(view))
    expect.tensor(outer, {1, 2})
    expect.tensor(kept, {3, 6})
    expect.tensor(result, {3, 5})
  end)

  it("finds returned tensors in nested and cyclic tables", function()
    local result = ty.scope(function()
      local nested = {tensor{1}, deep = {deeper = {tensor{2}}}}
      nested.deep.cycle = nested
      return nested
    end)
    expect.tensor(result[1], {1})
    expect.tensor(result.deep.deeper[1], {2})
  end)

  it("keeps the memory under a returned view", function()
    expect.tensor(ty.scope(function() return tensor{{1, 2}, {3, 4}}[2] end), {3, 4})
  end)

  it("hands returned tensors to the enclosing scope, and kept ones to none", function()
    local returned, kept
    ty.scope(function()
      returned = ty.scope(function()
        kept = tensor{2}:keep()
        return tensor{1}
      end)
      expect.tensor(returned, {1})
    end)
    assert.is_true(is_freed(returned))
    expect.tensor(kept, {2})
  end)

  it("does not adopt an outer tensor that is changed or returned inside", function()
    local outer = tensor{1}
    ty.scope(function()
      ty.scope(function() return outer:add_(1) end)
    end)
    expect.tensor(outer, {2})
  end)

  it("frees on an error, passes it on unchanged and ends", function()
    local failure, made = {}, nil
    local succeeded, raised = pcall(ty.scope, function()
      made = tensor{1}
      error(failure)
    end)
    local later = tensor{2}
    ty.scope(function() end)
    assert.is_false(succeeded)
    assert.is_true(rawequal(failure, raised))
    assert.is_true(is_freed(made))
    expect.tensor(later, {2})
  end)

  it("leaves the traceback of an error whole", function()
    local made
    local function fails_inside()
      made = tensor{1}
      error("stop")
    end
    local _, traceback = xpcall(ty.scope, debug.traceback, function() ty.profile(function() fails_inside() end) end)
    expect.contains(traceback, "stop", "fails_inside")
    assert.is_true(is_freed(made))
  end)

  it("copes with tensors that were freed or collected inside", function()
    local arena = ty.arena{device = device}
    ty.scope(function()
      ty.ones{1024, allocator = arena}:free()
      for _ = 1, 100 do ty.ones{1024, allocator = arena} end
      collectgarbage()
      ty.ones{1024, allocator = arena}
    end)
    local stats = arena:stats()
    assert.are.same({0, 102, 102}, {stats.in_use, stats.allocs, stats.frees})
  end)

  it("cannot be yielded out of", function()
    local made
    local succeeded, message = coroutine.resume(coroutine.create(function()
      ty.scope(function()
        made = tensor{1}
        coroutine.yield()
      end)
    end))
    assert.is_false(succeeded)
    expect.contains(message, "yield")
    assert.is_true(is_freed(made))
  end)

  it("needs a function", function()
    expect.error(function() ty.scope(5) end, "scope", "function")
  end)
end)
