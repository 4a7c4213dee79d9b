local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local memory = require "spec.support.memory"
local process = require "spec.support.process"

describe("errors", function()
  local x
  before_each(function() x = ty.ones(2, 3) end)

  it("start with the caller's line and the operation", function()
    for name, action in pairs{
      matmul = function() x:matmul(x) end,
      add = function() return x + ty.ones(5) end,
      zeros = function() ty.zeros(-1) end,
      assert_close = function() ty.assert_close(1, 2) end,
    } do
      local _, message = pcall(action)
      assert.matches(("errors_spec%%.lua:%d: %s: "):format(debug.getinfo(action, "S").linedefined, name), message)
    end
  end)

  it("name an unknown option", function()
    expect.error(function() ty.zeros{2, dytpe = "int32"} end, "zeros", "dytpe")
    expect.error(function() ty.tensor({1}, {devise = "cpu"}) end, "tensor", "devise")
    expect.error(function() x:sum(1, {keepdims = true}) end, "sum", "keepdims")
    expect.error(function() x:sum{1, keepdims = true} end, "sum", "keepdims")
    expect.error(function() x:add(x, {keepdim = true}) end, "add", "keepdim")
    expect.error(function() x:to{type = "int8"} end, "to", "type")
  end)

  it("name an option of the wrong type", function()
    expect.error(function() x:sum(1, {keepdim = "yes"}) end, "sum", "keepdim")
    expect.error(function() ty.zeros{2, dtype = 32} end, "zeros", "dtype")
    expect.error(function() ty.zeros{2, allocator = io.stdout} end, "zeros", "allocator")
  end)

  it("refuse a surplus argument", function()
    expect.error(function() x:neg(1) end, "neg")
    expect.error(function() x:add(1, 2) end, "add")
    expect.error(function() x:numel(1) end, "numel")
    expect.error(function() x:transpose(1, 2, 1) end, "transpose")
    expect.error(function() x:sum(1, {}, 1) end, "sum")
  end)

  it("say what was given in place of a tensor", function()
    expect.error(function() ty.sum("x") end, "sum", "tensor", "string")
    expect.error(function() x:matmul(nil) end, "matmul", "tensor", "nil")
    expect.error(function() x.clone() end, "clone", "tensor")
    expect.error(function() ty.clone(io.stdout) end, "clone", "tensor")
  end)

  it("name the parameter or the option, and the value", function()
    expect.error(function() x:narrow(1, 1.5, 1) end, "narrow", "'first'", "1.5")
    expect.error(function() ty.zeros{2, "3"} end, "zeros", "'shape'", "string")
    expect.error(function() ty.tensor{{1, 2}, {3}} end, "tensor", "ragged", "[2]")
    expect.error(function() ty.allclose(x, x, {atol = -1}) end, "allclose", "'atol'", "-1")
  end)

  it("carry only the name of the function that was called", function()
    assert.matches("^allclose: cannot broadcast", expect.error(function() x:allclose(ty.ones(5)) end))
  end)

  it("refuse a nil among sizes, but take one for options", function()
    expect.error(function() ty.zeros(2, nil) end, "zeros", "nil")
    expect.shape(ty.zeros({2}, nil), {2})
    expect.shape(ty.add(x, x, nil), {2, 3})
  end)

  it("refuse lists with stray keys or a false length", function()
    expect.error(function() ty.tensor{[0] = 1, 2, 3} end, "tensor", "key 0")
    expect.error(function() ty.tensor(setmetatable({}, {__len = function() return 3 end})) end, "tensor", "__len")
    expect.error(function() return x[{{first = 2}}] end, "range")
  end)

  it("refuse at once a Lua result that no machine could hold", function()
    local huge = x[1][{{1, 1}}]:expand(1 << 24, 1 << 24)
    expect.error(function() huge:totable() end, "totable", "out of memory")
    expect.error(function() huge:tobytes() end, "tobytes", "out of memory")
    expect.error(function() ty.zeros(1 << 50, 0):split(1) end, "split", "out of memory")
  end)

  it("name a device that does not parse", function()
    for _, device in ipairs{"gpu", "cuda:", "cuda:-1", "cuda:0x", "CPU"} do
      expect.error(function() ty.zeros{1, device = device} end, "zeros", device)
    end
  end)
end)

devices.each("no script can crash the process", function(device, tensor)
  it("by wrong arguments to any function or method", function()
    local output = process.run(("require('spec.support.misuse').run(%q, 20240611)"):format(device))
    expect.contains(output, "ty.matmul\n", "ty.nn.linear\n", "arena:trim\n", "afterwards 1 + 2 = 3")
  end)

  it("by a finalizer that frees an operand at any allocation", function()
    local output = process.run(("require('spec.support.finalizers').run(%q)"):format(device))
    assert.matches("[1-9]%d* refused, [1-9]%d* finished", output)
  end)

  it("by a finalizer that frees an operand while memory is being made", function()
    local count = memory.MIB
    local arena, in_use = memory.settle(device)
    local _ <close> = memory.stop_collector()
    local x = ty.ones{count, device = device}
    local function leave_garbage()
      setmetatable({ty.ones{2 * count, device = device}}, {__gc = function() x:free() end})
    end
    leave_garbage()
    local _ <close> = memory.limit(arena, in_use + 14 * count)
    local succeeded, result = pcall(ty.add, x, x)
    assert.is_true(memory.is_freed(x))
    if succeeded then expect.filled(result, 2) else expect.contains(result, "freed") end
  end)

  it("by an option's __index that frees an operand", function()
    local x = tensor{1, 2}
    expect.error(function() x:sum(setmetatable({}, {__index = function() x:free() end})) end, "sum", "freed")
  end)

  it("by giving a tensor's metatable to other userdata", function()
    local metatable = getmetatable(tensor{1})
    for _, impostor in ipairs{assert(io.tmpfile()), ty.generator(1), ty.allocator(device):alloc(8)} do
      local own = getmetatable(impostor)
      debug.setmetatable(impostor, metatable)
      assert.is_false(ty.is_tensor(impostor))
      expect.error(function() impostor:sum() end, "sum", "tensor")
      expect.error(function() return impostor + 1 end, "add", "tensor")
      metatable.__gc(impostor)
      debug.setmetatable(impostor, own)
    end
  end)

  it("by finalizing a tensor twice", function()
    local x = tensor{1, 2}
    local view = x:view(2)
    for _ = 1, 2 do getmetatable(x).__gc(x) end
    expect.error(function() x:sum() end, "freed")
    expect.tensor(view, {1, 2})
  end)

  it("by using a tensor after its own finalizer has run", function()
    local revived
    local function leave_garbage()
      local holder = setmetatable({}, {__gc = function(self) revived = self.tensor end})
      holder.tensor = tensor{1, 2}
    end
    leave_garbage()
    memory.settle(device)
    expect.error(function() revived:sum() end, "freed")
  end)
end)

devices.each("keys that a list should not have", function(_, tensor)
  it("are refused in inner tables too", function()
    expect.error(function() tensor{{[0] = 1, 2, 3}, {[0] = 4, 5, 6}} end, "tensor", "not a list", "key 0")
    expect.error(function() tensor{{1, 2}, {3, 4, [7] = 5}} end, "tensor", "not a list", "key 7")
    expect.error(function() tensor{{x = 1, y = 2}} end, "tensor", "not a list")
    expect.error(function() return tensor{1, 2, 3}[{{1, 3, step = 2}}] end, "index", "not a list", "'step'")
    expect.error(function() tensor{{1, 2}}[{}] = {{1, 2, z = 3}} end, "index assignment", "not a list", "'z'")
  end)

  it("are not seen in a list that was filled backwards", function()
    local row = {}
    for position = 5, 1, -1 do row[position] = position end
    expect.tensor(tensor{row}, {{1, 2, 3, 4, 5}})
  end)
end)
