local ty = require "tycho"
local devices = require "spec.support.devices"
local dtypes = require "spec.support.dtypes"
local expect = require "spec.support.expect"
local layouts = require "spec.support.layouts"
local reference = require "spec.support.reference"

devices.each("copying", function(device, tensor)
  it("gives a new handle on the same memory when nothing changes", function()
    local x = tensor{1.5, 2.5}
    local unmoved = device == "cpu" and x:cpu() or x:cuda()
    for _, handle in ipairs{unmoved, x:to(device), x:to("float32"), x:to{device = device}, x:contiguous()} do
      assert.is_false(rawequal(x, handle))
      assert.are.equal(x:data_ptr(), handle:data_ptr())
      handle:free()
    end
    expect.tensor(x, {1.5, 2.5})
  end)

  it("contiguous packs a strided view", function()
    local x = tensor{{1, 2}, {3, 4}}
    local packed = x:t():contiguous()
    x:fill_(0)
    assert.is_true(packed:is_contiguous())
    expect.tensor(packed, {{1, 3}, {2, 4}})
  end)

  it("clone owns its memory", function()
    local x = tensor{1, 2}
    local copy = x:clone()
    x:fill_(0)
    expect.values(copy, {1, 2}, {dtype = "int64", device = device})
  end)

  it("copy_ broadcasts and converts", function()
    local x = ty.zeros{2, 2, dtype = "int32", device = device}
    assert.is_true(rawequal(x, x:copy_(tensor{1.9, -2.9})))
    expect.tensor(x, {{1, -2}, {1, -2}}, "int32")
    expect.error(function() x:copy_(tensor{1, 2, 3}) end, "copy_", "{2,2}", "{3}")
  end)

  it("fill_ returns its tensor", function()
    local x = tensor{1.0, 2.0}
    assert.is_true(rawequal(x, x:fill_(-0.0)))
    assert.are.equal(string.pack("ff", -0.0, -0.0), x:tobytes())
  end)
end)

devices.gpu("moving", function(gpu, tensor)
  it("keeps dtype, shape and values there and back", function()
    for _, dtype in ipairs(dtypes.all) do
      local samples = dtypes.samples(dtype)
      local moved = ty.tensor({samples}, {dtype = dtype}):cuda()
      expect.values(moved, samples, {shape = {1, #samples}, dtype = dtype, device = gpu})
      expect.values(moved:cpu(), samples, {shape = {1, #samples}, dtype = dtype, device = "cpu"})
    end
  end)

  it("takes each way to name the device", function()
    local x = ty.tensor{1, 2}
    for _, moved in ipairs{x:cuda(0), ty.cuda(x), x:to("cuda"), x:to("cuda:0"), x:to{device = "cuda"}} do
      expect.values(moved, {1, 2}, {device = gpu})
    end
    expect.values(x:to{device = "cuda", dtype = "float16"}, {1, 2}, {device = gpu, dtype = "float16"})
  end)

  it("carries 0-d and empty tensors", function()
    expect.values(ty.tensor(5):cuda():cpu(), {5}, {shape = {}})
    expect.values(ty.zeros(2, 0):cuda():cpu(), {}, {shape = {2, 0}})
  end)

  for _, route in ipairs{{"cpu", gpu}, {gpu, "cpu"}} do
    local from, to = table.unpack(route)
    it(("copies any layout on %s into any layout on %s"):format(from, to), function()
      local shape = {17, 5}
      for _, source_layout in ipairs(layouts.all) do
        local source, values = layouts.build(source_layout, reference.integers(85, -50, 50), shape, "int32", from)
        expect.values(source:to(to), values, {shape = shape, device = to, label = source_layout})
        for _, layout in ipairs(layouts.writable) do
          local target, _, storage = layouts.build(layout, reference.integers(85, 0, 0), shape, "float32", to)
          target:copy_(source)
          expect.values(storage, layouts.stored(layout, values, shape), {label = source_layout .. " into " .. layout})
        end
      end
    end)
  end

  it("keeps every byte of a transfer that is staged in pieces", function()
    -- A prime period shows a piece that lands in the wrong place.
    local bytes = string.char(table.unpack(reference.integers(4099, 0, 255))):rep(20011)
    local moved = ty.from_bytes(bytes, {#bytes, dtype = "uint8"}):cuda()
    assert.is_true(moved:cpu():tobytes() == bytes)
    assert.are.same({bytes:byte(50000001), bytes:byte(-1)}, {moved[50000001], moved[-1]})
  end)

  it("pins a copy on the host", function()
    local pinned = ty.tensor{1, 2}:pin()
    expect.values(pinned, {1, 2}, {device = "cpu"})
    assert.is_true(pinned:is_pinned())
    assert.are.same({name = "pinned", id = 0, mem_type = "cpu_output", type = "arena"}, pinned:location())
    assert.are.equal(pinned:data_ptr(), pinned:pin():data_ptr())
    assert.is_true(ty.zeros{2, pinned = true}:is_pinned())
  end)

  it("is never done silently for an operand", function()
    local here, there = ty.tensor{1.0, 2.0}, tensor{1.0, 2.0}
    expect.error(function() return here + there end, "add", "cpu", gpu)
    expect.error(function() there:dot(here) end, "dot", "cpu", gpu)
    expect.error(function() ty.cat{here, there} end, "cat", "cpu", gpu)
    expect.error(function() ty.neg(there, {out = here}) end, "neg", "cpu", gpu)
    expect.error(function() there:index_select(1, ty.tensor{1}) end, "index_select", "cpu", gpu)
    expect.error(function() return there[ty.tensor{1}] end, "cpu", gpu)
  end)

  it("refuses a GPU that is not there", function()
    expect.error(function() ty.tensor{1}:cuda(99) end, "99")
    expect.error(function() ty.zeros{1, device = "cuda:99"} end, "zeros", "99")
  end)
end)
