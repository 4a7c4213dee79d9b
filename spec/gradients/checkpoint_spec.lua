local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local transformer = require "spec.support.transformer"

local nn = ty.nn

local function unchanged(f) return f end

local function assert_equal_trees(want, got)
  ty.tree.map(function(a, b) assert.is_true(a:equal(b)) end, want, got)
end

devices.each("ty.checkpoint", function(device, tensor)
  -- `make` gets ty.checkpoint or nothing like it, and gives a loss.
  local function check_same_gradient(make, parameters)
    local found = {}
    for i, wrap in ipairs{unchanged, ty.checkpoint} do
      ty.seed(5)
      found[i] = {ty.grad(make(wrap))(parameters), ty.rand{3, device = device}}
    end
    assert_equal_trees(found[1], found[2])
  end

  it("runs its function once for a value, and again for a gradient that reaches it", function()
    local calls = 0
    local f = ty.checkpoint(function(x, factor) calls = calls + 1; return x:sin() * factor, "more" end)
    assert.equal("more", select(2, f(tensor{0.0}, 2)))
    expect.tensor(ty.grad(function(x) f(x, 5); return f(x, 2):sum() end)(tensor{0.0}), {2})
    assert.equal(4, calls)
  end)

  it("draws the same numbers again, and leaves the generators as they would be", function()
    check_same_gradient(function(wrap)
      local own = ty.generator(9)
      local f = wrap(function(x)
        local fresh = ty.rand{40, device = device, generator = ty.generator(1)}
        return nn.dropout(nn.dropout(x:sin(), 0.5), 0.3, {generator = own}) * fresh
      end)
      local reseeding = wrap(function(x) ty.seed(77); return x * ty.randn{40, device = device} end)
      return function(x) return f(f(reseeding(f(x)))):sum() * ty.rand{device = device, generator = own, 1} end
    end, ty.linspace(1, 2, 40, {device = device}))
  end)

  it("reaches parameters through upvalues, modules and tables, and any results", function()
    check_same_gradient(function(wrap)
      return function(p)
        local aside
        local first = wrap(function(x) aside = x:cos():keep(); return {(x * p.w):tanh():t(), x} end)(p.x)
        local second = wrap(p.layer)(first[1] * first[1])
        local nested = wrap(function(t) return wrap(function() return t.y:exp() * p.w end)():relu_() end){y = second}
        return nested:sum() + first[2]:sum() + aside:sum()
      end
    end, {x = tensor{{0.5, -1}, {0.25, 2}}, w = tensor{2.0, 0.5}, layer = nn.Linear(2, 2, {device = device})})
  end)

  it("keeps its arguments through their scope, and through later writes beside them", function()
    check_same_gradient(function(wrap)
      return function(x)
        local rows = ty.zeros{3, 2, device = device}
        rows[1] = ty.scope(function() return wrap(ty.sin)(x * 2) end)
        for i = 2, 3 do rows[i] = wrap(ty.sin)(rows[i - 1]) end
        return rows:sum()
      end
    end, tensor{0.5, 1.0})
  end)

  it("takes a constant that its function makes on the first call only", function()
    check_same_gradient(function(wrap)
      local cached
      return wrap(function(x)
        cached = cached or tensor{2.0, 3.0}:keep()
        return (x * cached):sin():sum()
      end)
    end, tensor{0.5, 1.0})
  end)

  for _, prepare in ipairs{unchanged, ty.compile} do
    it("updates running statistics once" .. (prepare == ty.compile and ", compiled" or ""), function()
      local states = {}
      for i, wrap in ipairs{unchanged, ty.checkpoint} do
        ty.seed(5)
        local model = nn.Sequential{nn.Linear(3, 4), nn.BatchNorm(4), nn.Dropout(0.2), nn.Linear(4, 3)}:to(device)
        local optimizer = ty.optim.sgd(model, {lr = 0.1})
        local gradient = ty.grad(function(m, x) return (wrap(m)(wrap(m)(x)) ^ 2):mean() end)
        local step = prepare(function(x) optimizer:step(gradient(model, x)) end)
        for _ = 1, 3 do step(ty.randn{6, 3, device = device}) end
        states[i] = model:state()
      end
      expect.tensor(states[2]["1.num_batches_tracked"], 6)
      ty.tree.map(ty.assert_close, states[1], states[2])
    end)
  end

  it("sees a constant as it was before the function changed it", function()
    local scale = tensor{2.0}
    local f = ty.checkpoint(function(x)
      local y = x * scale:clone()
      scale:mul_(10)
      return y * y
    end)
    expect.tensor(ty.grad(function(x) return f(x):sum() end)(tensor{1.0}), {8})
    expect.tensor(scale, {20})
  end)

  it("works with higher derivatives, pullbacks and custom derivatives", function()
    local cube = ty.custom_vjp(function(x) return x ^ 3 end, function(g, _, x) return g * 3 * x ^ 2 end)
    local f = ty.checkpoint(function(x) return (cube(x * 2) + x:tanh() * 0):sum() end)
    expect.near(ty.hessian(f)(tensor{1.0, 2.0}), {{48, 0}, {0, 96}})
    expect.near(ty.jacobian(ty.checkpoint(cube))(tensor{1.0, 2.0}), {{3, 0}, {0, 12}})
    expect.near(ty.grad(ty.checkpoint(ty.grad(ty.checkpoint(cube))))(tensor(2.0)), 12)
  end)

  it("refuses a function that does something else the second time", function()
    local function differentiating(f) return function() ty.grad(f)(tensor{1.0}) end end
    expect.error(differentiating(function(x)
      for _ = 1, 2 do x = ty.checkpoint(function() return x:sin() end)() end
      return x:sum()
    end), "did something else")
    local calls = 0
    expect.error(differentiating(ty.checkpoint(function(x) calls = calls + 1; return (x + calls):sin():sum() end)),
      "did something else")
    expect.error(differentiating(ty.checkpoint(function(x)
      calls = calls + 1
      if calls % 2 == 0 then ty.rand(1) end
      return x:sum()
    end)), "drew random numbers")
    expect.error(differentiating(function(x)
      local shift = tensor{1.0}
      local y = ty.checkpoint(function(v) return (v + shift):sin() end)(x)
      shift:add_(1)
      return y:sum()
    end), "changed in place")
    expect.error(differentiating(function(x)
      return ty.checkpoint(function(v) return (v:exp_()) end)(x * 1):sum()
    end), "change a clone")
  end)

  it("refuses constants that are computed from something that has changed", function()
    local scale, half = tensor{1.0}, 0.5
    local function refuses(constant, change)
      local f = ty.checkpoint(function(x) return (x * constant(x)):sum() end)
      expect.tensor(ty.grad(f)(tensor{1.0}), constant(tensor{1.0}):totable())
      expect.error(function() ty.grad(function(x) return f(x), change() end)(tensor{1.0}) end, "did something else")
    end
    refuses(function() return scale * 2 end, function() scale:add_(1) end)
    refuses(function() return scale:sqrt():split(1)[1] end, function() scale = tensor{9.0} end)
    refuses(function() return tensor{half} end, function() half = 1.5 end)
    refuses(function(x) return x:gt(half):to(x:dtype()) end, function() half = 0.5 end)
    refuses(function() return tensor{1.0}:add_(1, {alpha = half}) end, function() half = 2 end)
    refuses(function() return ty.scope(ty.cat, {scale}) end, function() scale:add_(1) end)
    local doubled = ty.custom_vjp(function(x) return x * half end, function(g, y) return g * y end)
    expect.error(function()
      ty.grad(function(x) local y = ty.checkpoint(doubled)(x); half = 3; return y:sum() end)(tensor{1.0})
    end, "did something else")
    expect.error(function() ty.grad(ty.checkpoint(function(x) return (x * tensor{math.random()}):sum() end))(scale) end,
      "did something else")
  end)

  it("says so if a tensor that it reads has been freed", function()
    expect.error(function()
      ty.grad(function(x)
        return ty.scope(function() local h = x:exp(); return ty.checkpoint(function(y) return h * y end)(x):sum() end)
      end)(tensor{0.0})
    end, "has since been freed")
  end)

  it("sees its tables as they were, and assigns in them once", function()
    local model = setmetatable({w = tensor{2.0}, seen = tensor{0.0}, calls = 0}, {__buffers = {seen = true}})
    local f = ty.checkpoint(function(m, x, options)
      m.seen, m.calls = m.seen + 1, m.calls + 1
      return (m.w * x * options.factor * m.seen):sin()
    end)
    local gradient = ty.grad(function(m)
      local options, total = {}, 0
      for factor = 2, 3 do
        options.factor = factor
        total = total + f(m, 0.5, options)
      end
      return total:sum()
    end)(model)
    expect.near(gradient.w, {math.cos(2) + 3 * math.cos(6)})
    assert.same({2, 2}, {model.seen[1], model.calls})
  end)

  it("takes a module with running statistics as an argument", function()
    check_same_gradient(function(wrap)
      local apply = wrap(function(block, x) return x + block(x) end)
      return function(p) return apply(p.norm, apply(p.norm, p.x)):sin():sum() end
    end, {norm = nn.BatchNorm(2, {device = device}), x = tensor{{0.5, -1}, {0.25, 2}, {3, 1}}})
  end)

  it("gives a module for a module, which a model trains and saves", function()
    local layer, x = nn.Linear(2, 2, {device = device}), tensor{{1.0, 2.0}}
    local gradient = ty.grad(function(m) return m(x):sin():sum() end)
    local model = nn.Sequential{ty.checkpoint(layer), ty.tanh}
    assert_equal_trees(gradient(nn.Sequential{layer, ty.tanh})[1], gradient(model)[1].module)
    assert.is_true(model:state()["0.module.weight"]:equal(layer.weight))
    assert.is_false(model:eval() and layer.training)
  end)

  it("leaves no trace of a function that fails", function()
    ty.seed(1)
    local want = ty.rand(2)
    expect.tensor(ty.grad(function(x)
      assert.is_false(pcall(ty.checkpoint(function(v) error(v:sin() and "failed") end), x))
      return ty.checkpoint(ty.sum)(x)
    end)(tensor{1.0}), {1})
    ty.seed(1)
    assert.is_true(want:equal(ty.rand(2)))
  end)

  for _, prepare in ipairs{unchanged, ty.compile} do
    it("halves the peak memory of a transformer's gradient" .. (prepare == ty.compile and ", compiled" or ""),
      function()
      local blocks, x = transformer.blocks(12, 16, 2, device), ty.randn{8, 32, 16, device = device}
      local peaks, gradients = {}, {}
      for i, is_checkpointed in ipairs{false, true} do
        local gradient = prepare(transformer.gradient(is_checkpointed))
        ty.seed(2)
        local peak, before = transformer.peak_of(device, function() gradients[i] = ty.tree.map(ty.keep, gradient(blocks,
          x)) end)
        peaks[i] = peak - before
      end
      assert.is_true(2 * peaks[2] < peaks[1], table.concat(peaks, " and "))
      ty.tree.map(ty.assert_close, gradients[1], gradients[2])
    end)
  end
end)
