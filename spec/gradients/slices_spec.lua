-- The gradient of a tensor that is used through slices, whichever of them come and in whichever order.
local ty = require "tycho"
local devices = require "spec.support.devices"

devices.each("the gradient of slices", function(device)
  local SHAPE = {4, 6, 5}

  -- Each use is a dimension, a start and a length. Gives the gradient, and the same by adding to zeros.
  local function gradients_of(uses, dtype)
    local function slice(tensor, use) return tensor:narrow(table.unpack(use)):transpose(1, 3) end
    local want, weights = ty.zeros(SHAPE, {device = device}), {}
    for i, use in ipairs(uses) do
      weights[i] = (ty.rand(slice(want, use):shape(), {device = device}) * 16):floor()
      slice(want, use):add_(weights[i])
    end
    ty.full(SHAPE, 0 / 0, {device = device, dtype = dtype}):free() -- The gradient may get this memory.
    return ty.grad(function(x)
      local y, total = x * 1, 0
      for i, use in ipairs(uses) do total = total + (slice(y, use) * weights[i]):sum() end
      return total
    end), want
  end

  it("adds those that overlap, and is zero where none reaches", function()
    math.randomseed(7)
    for round = 1, 200 do
      local uses, dtype, dim = {}, round % 2 == 0 and "float32" or "bfloat16", math.random(3)
      for i = 1, math.random(4) do
        if math.random(5) == 1 then dim = math.random(3) end
        local first = math.random(SHAPE[dim])
        uses[i] = {dim, first, math.random(0, SHAPE[dim] - first + 1)}
      end
      local gradient, want = gradients_of(uses, dtype)
      local x = ty.ones(SHAPE, {device = device, dtype = dtype})
      assert.is_true(want:to(dtype):equal(gradient(x)))
      if round % 20 == 0 then assert.is_true(want:to(dtype):equal(ty.compile(gradient)(x))) end
    end
  end)

  it("is only copied together from slices that cover a half tensor", function()
    local x = ty.randn({8, 12}, {device = device, dtype = "bfloat16"})
    local _, pullback = ty.vjp(function(whole) return whole:split(4, 2) end, x)
    local profile, gradient = ty.profile(pullback, x:split(4, 2))
    assert.is_true(gradient:equal(x))
    for _, event in ipairs(profile.events) do assert.is_nil(event.name:find("add") or event.name:find("fill")) end
  end)

  it("has a gradient of its own", function()
    local x = ty.randn({3, 4}, {device = device, dtype = "float64"})
    local first = ty.grad(function(y) return (y:narrow(2, 2, 1) ^ 3):sum() + (y:narrow(2, 3, 1) ^ 3):sum() end)
    local want = ty.zeros_like(x)
    want:narrow(2, 2, 2):copy_(6 * x:narrow(2, 2, 2))
    ty.assert_close(ty.grad(function(y) return first(y):sum() end)(x), want)
  end)
end)
