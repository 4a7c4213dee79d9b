local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local memory = require "spec.support.memory"

devices.two_gpus("with two GPUs", function()
  after_each(function() ty.cuda.set_device(0) end)

  it("cuda means the current device", function()
    ty.cuda.set_device(1)
    assert.are.same({1, 1}, {ty.cuda.current_device(), ty.cuda.context().device})
    assert.are.equal("cuda:1", ty.tensor{1}:cuda():device())
    assert.are.equal("cuda:1", ty.zeros{1, device = "cuda"}:device())
    assert.are.equal("cuda:1", ty.synced{1, device = "cuda"}:cuda():device())
    assert.is_true(ty.allocator("cuda") == ty.allocator("cuda:1"))
  end)

  it("a guard changes the device and restores it, also after an error", function()
    assert.has_error(function()
      local _ <close> = ty.cuda.use(1)
      error(ty.tensor{1}:cuda():device(), 0)
    end, "cuda:1")
    assert.are.equal(0, ty.cuda.current_device())
  end)

  it("a stream's guard brings its device", function()
    local stream = ty.cuda.stream(1)
    do
      local _ <close> = ty.cuda.use(stream)
      assert.are.equal(1, ty.cuda.current_device())
      assert.is_true(ty.cuda.context().stream == stream)
      expect.values(ty.ones{2, device = "cuda:0"} + 1, {2, 2}, {device = "cuda:0"})
    end
    assert.are.equal(0, ty.cuda.current_device())
  end)

  it("a guard belongs to its coroutine, and set_device to the thread", function()
    local resume = coroutine.wrap(function()
      local _ <close> = ty.cuda.use(1)
      coroutine.yield()
      return (ty.cuda.current_device())
    end)
    resume()
    assert.are.equal(0, ty.cuda.current_device())
    assert.are.equal(1, resume())
    coroutine.wrap(function() ty.cuda.set_device(1) end)()
    assert.are.equal(1, ty.cuda.current_device())
  end)

  it("set_device under a guard lasts as long as the guard", function()
    do
      local _ <close> = ty.cuda.use(0)
      ty.cuda.set_device(1)
      assert.are.equal(1, ty.cuda.current_device())
    end
    assert.are.equal(0, ty.cuda.current_device())
  end)

  it("a guard does not reach a coroutine that is resumed inside a scope", function()
    local _ <close> = ty.cuda.use(1)
    assert.are.same({1, 0}, {ty.scope(ty.cuda.current_device), ty.scope(coroutine.wrap(ty.cuda.current_device))})
  end)

  it("work stays on its operands' device, whichever is current", function()
    local x = ty.tensor({{1.0, 2.0}, {3.0, 4.0}}, {device = "cuda:1"})
    expect.values((x + 1):matmul(x):sum(1), {30, 44}, {device = "cuda:1"})
    assert.are.equal("cuda:1", x:cuda():device())
    assert.are.equal(0, ty.cuda.current_device())
  end)

  it("operands must share one", function()
    local first, second = ty.ones{2, device = "cuda:0"}, ty.ones{2, device = "cuda:1"}
    expect.error(function() return first + second end, "add", "cuda:0", "cuda:1")
    expect.error(function() return first + second:sum() end, "add", "cuda:0", "cuda:1")
  end)

  it("tensors and buffers copy between them", function()
    local x = ty.tensor({{1, 2}, {3, 4}}, {device = "cuda:0"})
    expect.values(x:cuda(1), {1, 2, 3, 4}, {device = "cuda:1"})
    expect.values(x:t():to{device = "cuda:1", dtype = "float16"}, {1, 3, 2, 4}, {device = "cuda:1", dtype = "float16"})
    local source, target = ty.allocator("cuda:1"):alloc(3), ty.allocator("cuda:0"):alloc(3)
    source:write_("abc")
    target:copy_(source)
    assert.are.equal("abc", target:tobytes())
  end)

  it("a copy between them waits for the writer, and the next writer for the copy", function()
    local x = ty.zeros{4096, device = "cuda:0"}
    memory.occupy_stream()
    local moved = x:add_(1):to{device = "cuda:1", non_blocking = true}
    x:fill_(50)
    expect.filled(x, 50)
    expect.filled(moved + 1, 2)
  end)

  it("each has its own arena", function()
    local first, first_bytes = memory.settle("cuda:0")
    local second, second_bytes = memory.settle("cuda:1")
    local x <close> = ty.empty{1024, device = "cuda:1"}
    assert.are.same({name = "cuda", id = 1, mem_type = "default", type = "arena"}, x:location())
    assert.are.same({first_bytes, second_bytes + 4096}, {first:stats().in_use, second:stats().in_use})
  end)
end)
