local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local memory = require "spec.support.memory"

local function expect_state(synced, head, to_gpu, to_host)
  assert.are.same({head, to_gpu, to_host}, {synced:head(), synced:copies()})
end

describe("the host side of synced memory", function()
  it("starts uninitialized and holds no memory", function()
    local arena = memory.settle("cpu")
    local allocs = arena:stats().allocs
    local synced = ty.synced{10, 1000, dtype = "int16"}
    expect_state(synced, "uninitialized", 0, 0)
    assert.are.same({20000, allocs}, {synced:nbytes(), arena:stats().allocs})
  end)

  it("is zeros at the first touch", function()
    local synced = ty.synced{2, 2, dtype = "uint8"}
    expect.tensor(synced:cpu(), {{0, 0}, {0, 0}}, "uint8")
    expect_state(synced, "cpu", 0, 0)
  end)

  it("shows what was written, even after the synced object is gone", function()
    local function write_and_read()
      local synced = ty.synced{3}
      synced:mutable_cpu():fill_(4)
      return synced:cpu()
    end
    local read = write_and_read()
    memory.settle("cpu")
    expect.tensor(read, {4, 4, 4}, "float32")
  end)

  it("refuses every write through a read-only tensor or its views", function()
    local read = ty.synced{2, 2}:cpu()
    for _, write in ipairs{
      function() read:fill_(1) end, function() read:add_(1) end, function() read:set_(1, 1, 1) end,
      function() read[1] = 1 end, function() read[1][1] = 1 end, function() read:t():copy_(ty.ones(2, 2)) end,
      function() read[ty.tensor{1}] = 1 end, function() read[read:eq(0)] = 1 end,
      function() ty.neg(ty.ones(2, 2), {out = read}) end, function() read:addmm_(ty.ones(2, 2), ty.ones(2, 2)) end,
      function() read:contiguous():fill_(1) end,
    } do
      expect.error(write, "read-only")
    end
    expect.filled(read, 0)
    expect.filled(read:clone():add_(1), 1)
  end)

  it("adopts a tensor without copying", function()
    local synced, own = ty.synced{2}, ty.tensor{1.0, 2.0}
    synced:set_cpu(own)
    expect_state(synced, "cpu", 0, 0)
    assert.are.equal(own:data_ptr(), synced:cpu():data_ptr())
    own:free()
    expect.tensor(synced:cpu(), {1, 2})
  end)

  it("adopts only a contiguous tensor of its shape and dtype", function()
    local synced = ty.synced{2, 2}
    expect.error(function() synced:set_cpu(ty.ones(4)) end, "set_cpu", "{2,2}", "{4}")
    expect.error(function() synced:set_cpu(ty.ones{2, 2, dtype = "int32"}) end, "set_cpu", "int32")
    expect.error(function() synced:set_cpu(ty.ones(2, 2):t()) end, "set_cpu", "contiguous")
    expect_state(synced, "uninitialized", 0, 0)
  end)
end)

devices.gpu("synced memory", function(gpu, tensor)
  local synced
  before_each(function() synced = ty.synced{10, dtype = "uint8", device = "cuda"} end)

  it("takes memory only on the side that is touched", function()
    local gpu_arena, gpu_bytes = memory.settle(gpu)
    local pinned_bytes = ty.allocator("pinned"):stats().in_use
    local large = ty.synced{4096, dtype = "uint8", device = gpu}
    assert.are.equal(gpu_bytes, gpu_arena:stats().in_use)
    expect.filled(large:cuda(), 0)
    expect_state(large, "cuda", 0, 0)
    assert.are.equal(gpu_bytes + 4096, gpu_arena:stats().in_use)
    assert.are.equal(pinned_bytes, ty.allocator("pinned"):stats().in_use)
  end)

  it("has a pinned host side", function()
    assert.is_true(synced:cpu():is_pinned())
    assert.are.equal(gpu, synced:cuda():device())
  end)

  it("copies once for each read of a stale side, round after round", function()
    for round = 1, 3 do
      synced:mutable_cpu():fill_(round)
      expect_state(synced, "cpu", round - 1, round - 1)
      for _ = 1, 2 do
        expect.filled(synced:cuda(), round)
        expect.filled(synced:cpu(), round)
        expect_state(synced, "synced", round, round - 1)
      end
      synced:mutable_cuda():fill_(100 + round)
      expect_state(synced, "cuda", round, round - 1)
      for _ = 1, 2 do
        expect.filled(synced:cpu(), 100 + round)
        expect_state(synced, "synced", round, round)
      end
    end
  end)

  it("brings a side up to date before it becomes the head", function()
    synced:mutable_cpu():fill_(1)
    synced:mutable_cuda():add_(1)
    expect_state(synced, "cuda", 1, 0)
    expect.filled(synced:mutable_cpu(), 2)
    expect_state(synced, "cpu", 1, 1)
  end)

  it("refuses a write through the read-only GPU side", function()
    expect.error(function() synced:cuda():fill_(1) end, "read-only")
  end)

  for _, sides in ipairs{{"cpu", "cuda"}, {"cuda", "cpu"}} do
    local side, other = table.unpack(sides)

    it("notices a write through a kept " .. side .. " tensor while that side is current", function()
      local kept = synced["mutable_" .. side](synced):fill_(1)
      expect.filled(synced[other](synced), 1)
      kept[{{}}]:fill_(2)
      assert.are.equal(side, synced:head())
      expect.filled(synced[other](synced), 2)
      kept:set_(1, 3)
      assert.are.equal(3, synced[other](synced)[1])
    end)

    it("refuses a write through a kept " .. side .. " tensor while that side is stale", function()
      local kept = synced["mutable_" .. side](synced)
      synced["mutable_" .. other](synced):fill_(5)
      expect.error(function() kept:fill_(6) end, "fill_")
      expect.filled(synced[side](synced), 5)
    end)
  end

  it("adopts a GPU tensor, which makes the host side stale", function()
    local pair, own = ty.synced{2, device = gpu}, tensor{1.0, 2.0}
    pair:mutable_cpu():fill_(9)
    expect.error(function() pair:set_cuda(ty.ones(2)) end, "set_cuda", "cpu")
    expect.error(function() pair:set_cpu(own) end, "set_cpu", gpu)
    pair:set_cuda(own)
    expect_state(pair, "cuda", 0, 0)
    assert.are.equal(own:data_ptr(), pair:cuda():data_ptr())
    expect.tensor(pair:cpu(), {1, 2})
  end)

  describe("pushed on a busy stream", function()
    local kept

    before_each(function()
      local stream = ty.cuda.stream()
      kept = synced:mutable_cpu():fill_(7)
      do
        local _ <close> = ty.cuda.use(stream)
        memory.occupy_stream()
      end
      synced:push(stream)
    end)

    it("is ready for another stream with no second copy", function()
      expect.filled(synced:cuda() + 1, 8)
      expect_state(synced, "synced", 1, 0)
    end)

    it("is not disturbed by a host write that follows", function()
      local pushed = synced:cuda():clone()
      kept:fill_(9)
      expect.filled(pushed, 7)
      expect.filled(synced:cuda(), 9)
    end)
  end)
end)
