-- Parameter groups, schedules and clipping in an optimiser, against optimisers that have none.
local ty = require "tycho"
local compiling = require "tycho.compile"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"

local function expect_close(got, want, ulps)
  for name, tensor in pairs(ty.tree.flatten(want)) do
    expect.values(ty.tree.flatten(got)[name], tensor:flatten():totable(), {ulps = ulps, atol = ulps and 1e-6})
  end
end

local function copy(tree) return ty.tree.map(ty.clone, tree) end
local function gradients_for(tree) return ty.tree.map(ty.sin, tree) end

local function both_ways(title, body)
  it(title, function() body(function(f) return f end) end)
  it(title .. ", compiled", function() body(ty.compile) end)
end

devices.each("an optimiser", function(device, tensor)
  local params
  before_each(function()
    ty.seed(2)
    local function random(shape) return ty.randn(shape, {device = device}) end
    params = {a = random{3, 700}, b = random{3}, c = {random{2, 2}:t(), random{0}}, d = random{}}
  end)

  both_ways("gives each group its settings, and leaves alone those with false", function(compile)
    for name, special in pairs{adamw = {betas = {0.5, 0.6}, eps = 0.1}, sgd = {momentum = 0.9, nesterov = true}} do
      local got, want = copy(params), copy(params)
      local by_name = {a = special, b = {lr = 0.5, weight_decay = 0}, ["c.0"] = {lr_scale = 0.25}, d = false}
      local function groups(key) return by_name[key] end
      local optimizer = ty.optim[name](got, {lr = 0.1, weight_decay = 0.2, groups = groups})
      local step = compile(function() optimizer:step(gradients_for(got)) end)
      local own = {lr = 0.1, weight_decay = 0.2}
      for key, value in pairs(special) do own[key] = value end
      local apart = {
        a = ty.optim[name](want.a, own), b = ty.optim[name](want.b, by_name.b),
        c = ty.optim[name](want.c, {lr = 0.025, weight_decay = 0.2}),
      }
      for _ = 1, 4 do
        step()
        for key, each in pairs(apart) do each:step(gradients_for(want[key])) end
      end
      expect_close(got, want, 8)
      assert.same({4}, {optimizer:state().step:item(), optimizer:state()["exp_avg.d"]})
    end
  end)

  it("launches one update for each distinct setting", function()
    local many = {}
    for i = 1, 20 do many[i] = i % 2 == 0 and tensor{1.0} or tensor{{1.0}} end
    local optimizer = ty.optim.adamw(many, {groups = function(_, t) return {weight_decay = t:dim() - 1} end})
    local step, grads = ty.compile(function(g) optimizer:step(g) end), copy(many)
    step(grads)
    assert.matches("^3 kernels", ty.explain(step))
  end)

  it("changes no group if a gradient of any is wrong", function()
    local before, grads = copy(params), gradients_for(params)
    local optimizer = ty.optim.adam(params, {groups = function(name) return {lr = #name + name:byte()} end})
    grads.d = tensor{1.0}
    expect.error(function() optimizer:step(grads) end, "grads.d")
    expect_close(params, before)
  end)

  it("gives a tied tensor the settings of any of its names, and refuses two", function()
    local w, g, by_name = tensor{1.0}, tensor{1.0}, {a = {}, b = {lr = 0.5}}
    ty.optim.sgd({a = w, b = w}, {groups = function(name) return by_name[name] end}):step{a = g, b = g}
    expect.tensor(w, {0.5})
    expect.error(function() ty.optim.sgd({w, w}, {groups = function(name) return {lr = tonumber(name)} end}) end,
      "'0' and '1' are one tensor")
  end)

  both_ways("follows a schedule, also after it is saved and loaded", function(compile)
    local schedule, want = ty.optim.cosine{lr = 0.1, warmup = 2, steps = 6}, copy(params)
    local by_hand = ty.optim.adam(want)
    local function trainer()
      local optimizer = ty.optim.adam(params, {lr = schedule})
      return optimizer, compile(function() optimizer:step(gradients_for(params)) end)
    end
    local optimizer, step = trainer()
    for i = 1, 7 do
      by_hand:set_lr(schedule(i))
      by_hand:step(gradients_for(want))
      step()
      if i == 3 then
        local state = optimizer:state()
        expect.near(state.lr, schedule(3))
        optimizer, step = trainer()
        optimizer:load_state_(state)
      end
    end
    expect_close(params, want, 8)
    if compile == ty.compile then assert.equal(1, compiling.count_recordings(step)) end
  end)

  both_ways("takes the script's own schedules, also for a group, and sees what they read", function(compile)
    local w, factor = {tensor{0.0}, tensor{0.0}, tensor{0.0}}, 1
    local by_name = {["1"] = {lr = function() return 0.5 end}, ["2"] = {lr_scale = 2}}
    local optimizer = ty.optim.sgd(w, {
      lr = function(step) return step * factor end, groups = function(name) return by_name[name] end,
    })
    local ones = ty.tree.map(ty.ones_like, w)
    local step = compile(function() optimizer:step(ones) end)
    for i = 1, 4 do
      factor = i < 4 and 1 or 10
      step()
    end
    expect.tensor(ty.cat(w), {-46, -2, -92})
  end)

  both_ways("takes no step at a rate that is negative or not finite, and asks for none ahead", function(compile)
    for _, bad in ipairs{-1, 0 / 0, math.huge} do
      local w, rates = tensor{0.0}, tensor{0.5, bad}
      local function looked_up(step) return rates:gather(1, step:to("int64"):view(1)):sum() end
      local optimizer = ty.optim.sgd(w, {lr = looked_up})
      local step = compile(function() optimizer:step(w:ones_like()) end)
      step()
      expect.tensor(optimizer:state().lr, 0.5)
      expect.error(function() step(); w:totable() end, "'lr'", "negative or not finite")
      assert.same({-0.5, 1}, {w[1], optimizer:load_state_(optimizer:state()):state().step:item()})
    end
  end)

  it("keeps the memory of its groups apart, as of one", function()
    local function made(list) return ty.optim.sgd(list, {groups = function(name) return {lr = name + 1} end}) end
    local w, v, ones = tensor{1.0, 2.0}, tensor{4.0, 8.0}, tensor{1.0, 1.0}
    expect.error(function() made{w, w:view(2)}:step{ones, ones} end, "overlap in memory")
    expect.error(function() made{w, tensor{1.0}:expand(2)}:step{ones, ones} end, "elements overlap")
    made{w, v}:step{v, w}
    expect.tensor(ty.cat{w, v}, {-3, -6, 2, 4})
  end)

  both_ways("clips by the norm over all its groups as it reads", function(compile)
    local function groups(_, t) return t:dim() < 2 and {weight_decay = 0} or nil end
    for _, most in ipairs{0.5, 1000} do
      local got, want = copy(params), copy(params)
      local clipping = ty.optim.sgd(got, {lr = 0.5, weight_decay = 0.1, groups = groups, max_grad_norm = most})
      local plain = ty.optim.sgd(want, {lr = 0.5, weight_decay = 0.1, groups = groups})
      local step = compile(function(grads) return clipping:step(grads) end)
      for _ = 1, 3 do
        local grads = gradients_for(want)
        local clipped, norm = ty.optim.clip_grad_norm(grads, most)
        expect.near(step(grads):to("float32"), norm:item())
        expect_close(grads, gradients_for(want))
        plain:step(clipped)
      end
      expect_close(got, want, 8)
    end
  end)

  it("takes float32 gradients for a half type, and loses none of their digits", function()
    local w = {tensor({1}, "bfloat16"), tensor({1}, "bfloat16"), ty.ones{5000, dtype = "float16", device = device}}
    local optimizer = ty.optim.sgd(w, {lr = 0.5, max_grad_norm = 1e9})
    local ramp = ty.range(1, 5000, {device = device}) / 8192
    optimizer:step{tensor{1 + 2 ^ -12}, tensor({1}, "bfloat16"), ramp}
    local state = optimizer:state()
    expect.tensor(ty.cat{state["master.0"], state["master.1"]}, {0.5 - 2 ^ -13, 0.5})
    expect.tensor(state["master.2"], (1 - ramp / 2):totable())
  end)
end)

describe("the schedules", function()
  local CASES = {
    cosine = {{lr = 4, warmup = 2, steps = 5, min_lr = 2}, {2, 4, 3.5, 2.5, 2, 2}},
    linear = {{lr = 4, steps = 4}, {3, 2, 1, 0, 0}},
    step = {{lr = 8, warmup = 2, step_size = 2, gamma = 0.5}, {4, 8, 8, 8, 4, 4, 2}},
    exponential = {{lr = 8, gamma = 0.5}, {8, 4, 2}},
    inverse_sqrt = {{lr = 2, warmup = 2}, {1, 2, 2 * math.sqrt(2 / 3), math.sqrt(2)}},
    constant = {{lr = 3, warmup = 3}, {1, 2, 3, 3}},
  }

  it("give their rates for numbers and for tensors", function()
    for name, case in pairs(CASES) do
      local schedule, want = ty.optim[name](case[1]), case[2]
      expect.values(schedule(ty.range(1, #want)), want, {dtype = "float64", atol = 1e-14, label = name})
      for step, rate in ipairs(want) do assert.near(rate, schedule(step), 1e-14) end
    end
    assert.equal(0.5, ty.optim.inverse_sqrt{lr = 1}(4))
  end)

  it("refuse bad options", function()
    expect.error(function() ty.optim.cosine{lr = 1} end, "cosine: ", "'steps'")
    expect.error(function() ty.optim.cosine{lr = 1, warmup = 5, steps = 5} end, "from 6", "'steps'")
    expect.error(function() ty.optim.linear{steps = 5} end, "'lr'")
    expect.error(function() ty.optim.step{lr = 1, step_size = 0} end, "'step_size'")
    expect.error(function() ty.optim.constant{lr = 1, warm_up = 1} end, "unknown option 'warm_up'", "warmup")
    expect.error(function() ty.optim.constant{lr = 1}("1") end, "constant: ", "'step'")
  end)
end)

describe("ty.optim", function()
  it("refuses bad groups and schedules, and changes nothing", function()
    local w = {bias = ty.ones(2)}
    local function giving(value) return function() return value end end
    expect.error(function() ty.optim.sgd(w, {groups = {}}) end, "'groups'")
    expect.error(function() ty.optim.sgd(w, {groups = giving(1)}) end, "'bias'", "a table of settings")
    expect.error(function() ty.optim.sgd(w, {groups = giving{betas = 1}}) end, "'bias'", "unknown option 'betas'")
    expect.error(function() ty.optim.sgd(w, {groups = giving{lr = -1}}) end, "'bias'", "'lr'")
    expect.error(function() ty.optim.sgd(w, {groups = giving(false)}) end, "no tensor to train")
    expect.error(function() ty.optim.sgd(w, {max_grad_norm = -1}) end, "'max_grad_norm'")
    expect.error(function() ty.optim.sgd(w, {lr = giving(1)}):set_lr(2) end, "follows the function")
    for _, rate in ipairs{false, -1, ty.ones(2)} do
      expect.error(function() ty.optim.sgd(w, {lr = giving(rate)}):step(w) end, "step: ", "'lr'")
    end
    expect.tensor(w.bias, {1, 1})
  end)
end)
