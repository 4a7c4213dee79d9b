-- Seeded random programs that read and write through views, made before and after the writes.
local ty = require "tycho"

local PROGRAMS, STATEMENTS, STEP = 150, 14, 1e-6

local function pick(list) return list[math.random(#list)] end

local VIEWS = {
  function(t) return t:transpose(1, 2) end,
  function(t) return t:narrow(1, math.random(#t), 1) end,
  function(t) return t[{{}, {1, -1, 2}}] end,
  function(t) return t:diagonal():unsqueeze(1) end,
  function(t) return t:reshape(t:size(2), -1) end,
  function(t) return t:contiguous() end,
}

-- Of the target's shape, whatever the source's.
local function fitted(source, target)
  if source:shape() == target:shape() then return source end
  return pick{ty.sum, ty.mean}(source):expand(target:shape())
end

-- None saves a tensor that is in the pool, so no write is refused.
local ACTIONS = {
  function(a) return pick(VIEWS)(a) end,
  function(a) return pick(VIEWS)(pick(VIEWS)(a)) end,
  function(a, b) return (a + fitted(b, a)):sin() end,
  function(a) return a:unfold(2, math.min(2, a:size(2)), 1):sum(3) end,
  function(a) return a:zeros_like() end,
  function(a, b) return a:sub_(fitted(b, a)):mul_(0.7) end,
  function(a, b) return a:copy_(fitted(b, a)) end,
  function(a, b) return ty.add(fitted(b, a), 1, {out = a}) end,
  function(a, b) a[{math.random(#a), -1}] = b:mean(); return a end,
  function(a) return a:set_(1, 1, 0.5) end,
}

local function run(seed, parameters)
  math.randomseed(seed)
  local pool = {parameters[1], parameters[2], parameters[1]:ones_like()}
  for _ = 1, STATEMENTS do pool[#pool + 1] = pick(ACTIONS)(pick(pool), pick(pool)) end
  local total = 0
  for i, tensor in ipairs(pool) do total = total + (tensor + i):cos():sum() end
  return total
end

-- The programs write to their parameters, of which one has gaps.
local function parameters_from(values)
  return {values[1]:clone(), values[{{2, 3}}]:clone()[{{}, {}, 2}]:t()}
end

local function check_program(seed)
  local values, direction = table.unpack(ty.randn{6, 3, 3, dtype = "float64", generator = ty.generator(seed)}:chunk(2))
  local function first(given) return run(seed, parameters_from(given)) end
  local function second(given)
    local gradients = ty.grad(function(parameters) return run(seed, parameters) end)(parameters_from(given))
    return gradients[1]:sin():sum() + gradients[2]:sin():sum()
  end
  for order, f in ipairs{first, second} do
    local want = (f(values + direction * STEP) - f(values - direction * STEP)):item() / (2 * STEP)
    local got = (ty.grad(f)(values) * direction):sum():item()
    assert.near(want, got, 1e-4 * math.max(1, math.abs(want)), ("order %d of program %d"):format(order, seed))
  end
end

describe("gradients of random programs", function()
  it("agree with finite differences, to second order", function()
    for seed = 1, PROGRAMS do ty.scope(check_program, seed) end
  end)
end)
