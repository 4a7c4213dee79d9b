-- A parameter with gaps, or in another order, has the gradient that a contiguous copy of it has.
local ty = require "tycho"
local devices = require "spec.support.devices"
local memory = require "spec.support.memory"

local function any_dim(x) return math.random(x:dim()) end

-- Each chooses a view at random, and gives a function that takes it.
local CHOICES = {
  function(x)
    local from, to = any_dim(x), any_dim(x)
    return function(a) return a:transpose(from, to) end
  end,
  function(x)
    local dim = any_dim(x)
    local first = math.random(x:size(dim))
    local length = math.random(x:size(dim) - first + 1)
    return function(a) return a:narrow(dim, first, length) end
  end,
  function(x)
    local dim, step = any_dim(x), math.random(3)
    return function(a) return a:transpose(1, dim)[{{1, -1, step}}]:transpose(1, dim) end
  end,
  function(x)
    local dim = any_dim(x)
    local size, step = math.random(x:size(dim)), math.random(3)
    return function(a) return a:unfold(dim, size, step) end
  end,
  function(x)
    local first = any_dim(x)
    local last = math.random(first, x:dim())
    return function(a) return a:flatten(first, last) end
  end,
  function() return function(a) return a:unsqueeze(1):expand(2, table.unpack(a:shape())) end end,
  function() return function(a) return a:dim() > 1 and a:diagonal() or a end end,
  function() return function(a) return a:numel() % 2 == 0 and a:reshape(2, -1) or a end end,
}

local function random_view(x, choices)
  local steps = {}
  local function view(a)
    for _, step in ipairs(steps) do a = step(a) end
    return a
  end
  for i = 1, math.random(3) do steps[i] = CHOICES[math.random(choices)](view(x)) end
  return view
end

devices.each("the gradient of a strided parameter", function(device)
  local function integers(shape) return ty.randint(-4, 4, shape, {device = device}):to("float32") end
  local doubled = ty.custom_vjp(function(a) return a * 2 end, function(g) return g * 2 end)

  it("is that of a copy, through any views", function()
    math.randomseed(3)
    for round = 1, 300 do
      local whole = integers{6, 4, 8}
      local x = random_view(whole, 3)(whole)
      local first, second = random_view(x, #CHOICES), random_view(x, #CHOICES)
      local function f(a) return {first(a), doubled(second(a)), ty.checkpoint(ty.mul)(first(a), first(a))} end
      local results, pullback = ty.vjp(f, x)
      local g = {integers(results[1]:shape()), integers(results[2]:shape()), integers(results[3]:shape())}
      local _, reference = ty.vjp(f, x:clone())
      assert.is_true(pullback(g):equal(reference(g)), round)
    end
  end)

  it("is that of a copy to second order, and after a write", function()
    local x = integers{5, 8}:narrow(2, 3, 4)
    local slope = ty.grad(function(a) return (a:t()[2] ^ 3):sum() + (a[3] ^ 2):sum() end)
    local curvature = ty.grad(function(a) return (slope(a) ^ 2):sum() end)
    assert.is_true(curvature(x):equal(curvature(x:clone())))
    local overwriting = ty.grad(function(a)
      local before = a:t():sum()
      a[2] = 0
      return before + (a:t() ^ 2):sum()
    end)
    assert.is_true(overwriting(x:clone()):equal(overwriting(x)))
  end)

  it("takes no memory for the gaps", function()
    local x, arena = ty.zeros({64, 1 << 14}, {device = device}):narrow(2, 5, 2), ty.allocator(device)
    local gradient = ty.grad(function(a) return a:t()[2]:sum() end)
    local _ <close> = memory.limit(arena, arena:stats().in_use + (1 << 20))
    assert.equal(64, gradient(x):sum():item())
  end)
end)
