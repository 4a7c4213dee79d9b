local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"

describe("a shape", function()
  it("is a Lua list that prints in braces", function()
    local shape = ty.zeros(2, 3, 4):shape()
    assert.are.equal("table", type(shape))
    assert.are.same({2, 3, 4}, {table.unpack(shape)})
    assert.are.equal("{2,3,4}", tostring(shape))
    assert.are.equal("{}", tostring(ty.tensor(1):shape()))
  end)

  it("equals a plain list of the same sizes", function()
    local shape = ty.shape{2, 3}
    assert.is_true(shape == {2, 3})
    assert.is_true({2, 3} == shape)
    assert.is_true(shape == ty.zeros(2, 3):shape())
    assert.is_false(shape == {3, 2})
    assert.is_false(shape == {2, 3, 1})
    assert.is_false(shape == {2})
  end)

  it("counts its elements", function()
    assert.are.equal(24, ty.shape{2, 3, 4}:numel())
    assert.are.equal(6, ty.shape({2, 3, 4}, 2):numel())
    assert.are.equal(1, ty.shape({2, 3, 4}, 0):numel())
    assert.are.equal(0, ty.shape{1, 0}:numel())
  end)

  it("is a copy", function()
    local x = ty.zeros(2, 3)
    x:shape()[1] = 9
    expect.shape(x, {2, 3})
  end)

  it("refuses bad sizes and counts", function()
    expect.error(function() ty.shape{2, -1} end, "shape", "-1")
    expect.error(function() ty.shape({2, 3}, 3) end, "shape", "3")
  end)
end)

devices.each("asking a tensor", function(device, tensor)
  it("gives its sizes and layout", function()
    local x = ty.zeros{2, 3, 4, dtype = "int16", device = device}
    assert.are.same({3, 24, 2, 48, 2, 0}, {x:dim(), x:numel(), x:element_size(), x:nbytes(), #x, x:byte_offset()})
    assert.are.same({2, 3, 4, 4}, {x:size(1), x:size(2.0), x:size(3), x:size(-1)})
    assert.is_true(x:size() == {2, 3, 4})
    assert.are.same({12, 4, 1}, {table.unpack(x:strides())})
    assert.are.equal(24, x[2]:byte_offset())
    assert.are.equal(24, ty.numel(x))
  end)

  it("says where it is", function()
    local x, on_cpu = tensor{1}, device == "cpu"
    assert.are.same({device, on_cpu, not on_cpu, false}, {x:device(), x:is_cpu(), x:is_cuda(), x:is_pinned()})
    assert.are.same({name = on_cpu and "cpu" or "cuda", id = 0, mem_type = "default", type = "arena"}, x:location())
    assert.are.equal("userdata", type(x:data_ptr()))
  end)

  it("knows when it is contiguous", function()
    local x = ty.zeros{4, 6, device = device}
    assert.is_true(x:is_contiguous())
    assert.is_true(x[{{2, 3}}]:is_contiguous())
    assert.is_true(x[{{2, 2}}]:t():is_contiguous())
    assert.is_false(x:t():is_contiguous())
    assert.is_false(x[{{}, {1, 3}}]:is_contiguous())
    assert.is_false(x[1]:expand(2, 6):is_contiguous())
  end)

  it("gives a {1,0} tensor a dtype and a location but no data", function()
    local x = ty.zeros{1, 0, dtype = "int32", device = device}
    assert.are.same({0, 0, "int32", "arena"}, {x:numel(), x:nbytes(), x:dtype(), x:location().type})
    assert.is_nil(x:data_ptr())
  end)

  it("gives a 0-d tensor one element and no length", function()
    local x = tensor(5)
    assert.are.same({0, 1}, {x:dim(), x:numel()})
    expect.error(function() return #x end)
  end)

  it("refuses a dimension that it lacks", function()
    for _, dim in ipairs{0, 3, -3, 1.5} do
      expect.error(function() tensor{{1}}:size(dim) end, "size", tostring(dim))
    end
  end)

  it("tells tensors from other values", function()
    assert.is_true(ty.is_tensor(tensor{1}))
    for _, other in ipairs{1, "tensor", {1}, io.stdout, ty.shape{1}, ty.allocator(device)} do
      assert.is_false(ty.is_tensor(other))
    end
    assert.is_false(ty.is_tensor(nil))
  end)
end)
