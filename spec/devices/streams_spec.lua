local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local memory = require "spec.support.memory"

local COUNT = 1 << 18

local function current_stream()
  return ty.cuda.context().stream
end

local function on(stream, action)
  local _ <close> = ty.cuda.use(stream)
  return action()
end

-- The action's work is still pending when this returns, so a missing wait shows as a wrong value.
local function delayed_on(stream, action)
  local _ <close> = ty.cuda.use(stream)
  memory.occupy_stream()
  return action()
end

devices.gpu("the GPU", function()
  it("describes itself", function()
    local properties = ty.cuda.properties(0)
    local free, total = ty.cuda.mem_info(0)
    assert.is_true((ty.cuda.is_available()))
    assert.are.equal("string", type(properties.name))
    assert.is_true(properties.major > 0 and properties.minor >= 0 and properties.multiprocessors > 0)
    assert.is_true(0 < free and free <= total and total <= properties.total_memory)
    assert.are.same({0, 0}, {ty.cuda.current_device(), ty.cuda.context().device})
  end)

  it("refuses an index past the last", function()
    local missing = ty.cuda.device_count()
    for _, name in ipairs{"set_device", "properties", "mem_info", "use", "stream"} do
      expect.error(function() ty.cuda[name](missing) end, name, tostring(missing))
      expect.error(function() ty.cuda[name](-1) end, name, "-1")
    end
  end)
end)

devices.card("the context", function()
  it("keeps one cuBLAS handle", function()
    local handle = ty.cuda.context().cublas
    assert.are.equal("userdata", type(handle))
    assert.are.equal(handle, on(ty.cuda.stream(), ty.cuda.context).cublas)
  end)
end)

devices.gpu("streams", function(gpu)
  local default, first, second

  before_each(function() default, first, second = current_stream(), ty.cuda.stream(), ty.cuda.stream() end)

  describe("under a guard", function()
    it("are current until the block ends", function()
      assert.is_false(first == second or first == default)
      do
        local _ <close> = ty.cuda.use(first)
        assert.is_true(on(second, current_stream) == second)
        assert.is_true(current_stream() == first)
      end
      assert.is_true(current_stream() == default)
    end)

    it("are restored after an error", function()
      assert.has_error(function() on(first, function() error("stop", 0) end) end, "stop")
      assert.is_true(current_stream() == default)
    end)

    it("are current for their coroutine alone", function()
      local function guarded(stream)
        return coroutine.wrap(function()
          local _ <close> = ty.cuda.use(stream)
          coroutine.yield(current_stream())
          return (current_stream())
        end)
      end
      local resume_first, resume_second = guarded(first), guarded(second)
      for _ = 1, 2 do
        assert.is_true(resume_first() == first)
        assert.is_true(current_stream() == default)
        assert.is_true(resume_second() == second)
      end
      assert.is_true(current_stream() == default)
    end)

    it("are not left current by a coroutine that dies or is dropped", function()
      for _, leave in ipairs{coroutine.yield, error} do
        coroutine.resume(coroutine.create(function() on(first, leave) end))
        assert.is_true(current_stream() == default)
        memory.settle(gpu)
        assert.is_true(current_stream() == default)
      end
    end)
  end)

  describe("share tensors with no bookkeeping:", function()
    local x
    before_each(function() x = ty.ones{COUNT, device = gpu} end)

    it("a read waits for another stream's write", function()
      delayed_on(first, function() x:add_(1) end)
      expect.filled(on(second, function() return x + 1 end), 3)
    end)

    it("a write waits for every other stream's read", function()
      local from_first = delayed_on(first, function() return x + 1 end)
      local from_second = delayed_on(second, function() return x + 2 end)
      x:fill_(50)
      expect.filled(from_first, 2)
      expect.filled(from_second, 3)
    end)

    it("writes keep their order, also through views", function()
      delayed_on(first, function() x[{{}}]:add_(1) end)
      on(second, function() x:view(2, -1):mul_(10) end)
      expect.filled(x:add_(3), 23)
    end)

    it("products and reductions run on the current stream", function()
      local square = x:view(512, 512)
      local total = delayed_on(first, function() return square:add_(1)[{{1, 4}}]:matmul(square):sum() end)
      assert.are.equal(4 * 512 * 2048, total:item())
    end)

    it("a block that another stream still reads is not reused early", function()
      local arena = ty.arena{device = gpu}
      local source = ty.ones{COUNT, allocator = arena}
      local result = delayed_on(first, function() return source + 1 end)
      source:free()
      local successor = ty.full({COUNT}, 50.0, {allocator = arena})
      expect.filled(result, 2)
      expect.filled(successor, 50)
    end)

    it("a block that another stream still writes is not reused early", function()
      local arena = ty.arena{device = gpu}
      delayed_on(first, function() ty.ones{COUNT, allocator = arena}:free() end)
      local successor = ty.full({COUNT}, 50.0, {allocator = arena})
      ty.cuda.synchronize()
      expect.filled(successor, 50)
    end)

    it("a result outlives its stream", function()
      local result = delayed_on(ty.cuda.stream(), function() return x + 1 end)
      collectgarbage()
      expect.filled(result, 2)
    end)
  end)

  it("strand no memory when they are dropped", function()
    local arena = ty.arena{device = gpu, limit = 8 * memory.MIB}
    for round = 1, 10 do
      on(ty.cuda.stream(), function() ty.full({6 * memory.MIB}, round, {dtype = "uint8", allocator = arena}) end)
    end
    expect.filled(ty.ones{6 * memory.MIB, dtype = "uint8", allocator = arena}, 1)
  end)

  describe("copy without blocking:", function()
    local async = {non_blocking = true}

    it("a host read waits for the copy", function()
      local host, x = ty.zeros{COUNT, pinned = true}, ty.ones{COUNT, device = gpu}
      delayed_on(first, function() host:copy_(x, async) end)
      assert.are.equal(1, host[COUNT])
      delayed_on(first, function() host:copy_(x + 1, async) end)
      expect.filled(host + 1, 3)
      expect.filled(delayed_on(first, function() return x:to{device = "cpu", non_blocking = true} end), 1)
    end)

    for _, pinned in ipairs{true, false} do
      local kind = pinned and "pinned" or "pageable"

      it("a write to the " .. kind .. " source waits for the copy", function()
        local host = ty.ones{COUNT, pinned = pinned}
        local moved = delayed_on(first, function() return host:to{device = gpu, non_blocking = true} end)
        host:set_(COUNT, 50):fill_(50)
        expect.filled(moved, 1)
      end)

      it("a freed " .. kind .. " source is not reused early", function()
        local arena, x = ty.arena{pinned = pinned}, ty.zeros{COUNT, device = gpu}
        local host = ty.ones{COUNT, allocator = arena}
        delayed_on(first, function() x:copy_(host, async) end)
        host:free()
        local _ <close> = ty.full({COUNT}, 50.0, {allocator = arena})
        expect.filled(x, 1)
      end)
    end
  end)

  describe("and events:", function()
    local function recorded_after_work(stream)
      local event = ty.cuda.event()
      delayed_on(stream, function() event:record() end)
      return event
    end

    it("an event is done once it, its stream or the device is waited for", function()
      for _, wait in ipairs{
        function(event) event:synchronize() end,
        function() first:synchronize() end,
        function() ty.cuda.synchronize() end,
      } do
        local event = recorded_after_work(first)
        wait(event)
        assert.is_true(event:query())
      end
    end)

    it("a stream waits for an event or for another stream", function()
      for _, by_event in ipairs{true, false} do
        local event = recorded_after_work(first)
        second:wait(by_event and event or first)
        second:synchronize()
        assert.is_true(event:query())
      end
    end)

    it("two events give the time between them", function()
      local start = ty.cuda.event()
      start:record(first)
      local finish = recorded_after_work(first)
      finish:synchronize()
      assert.is_true(start:elapsed_ms(finish) >= 0)
    end)

    it("wrong objects are refused", function()
      expect.error(function() ty.cuda.event():elapsed_ms(ty.cuda.event()) end, "elapsed_ms")
      expect.error(function() first:wait(5) end, "wait")
      expect.error(function() ty.cuda.event():record(ty.cuda.event()) end, "record")
    end)
  end)
end)
