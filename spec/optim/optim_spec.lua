local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"

-- PyTorch's formulas for one element. Each gives a function that takes a step.
local reference = {}

function reference.sgd(options)
  local lr, momentum, buffer = options.lr or 1e-3, options.momentum or 0, nil
  return function(value, gradient)
    gradient = gradient + (options.weight_decay or 0) * value
    buffer = buffer and momentum * buffer + (1 - (options.dampening or 0)) * gradient or gradient
    return value - lr * (options.nesterov and gradient + momentum * buffer or buffer)
  end
end

local function adam(options, decay, decoupled_decay)
  local lr, beta1, beta2 = options.lr or 1e-3, table.unpack(options.betas or {0.9, 0.999})
  local mean, square, step = 0, 0, 0
  return function(value, gradient)
    gradient, step = gradient + decay * value, step + 1
    mean, square = beta1 * mean + (1 - beta1) * gradient, beta2 * square + (1 - beta2) * gradient ^ 2
    local root = math.sqrt(square / (1 - beta2 ^ step))
    return value * (1 - lr * decoupled_decay) - lr * mean / (1 - beta1 ^ step) / (root + (options.eps or 1e-8))
  end
end

function reference.adam(options) return adam(options, options.weight_decay or 0, 0) end
function reference.adamw(options) return adam(options, 0, options.weight_decay or 0.01) end

local SETTINGS = {
  {"sgd", {}},
  {"sgd", {lr = 0.1, weight_decay = 0.1}},
  {"sgd", {lr = 0.1, momentum = 0.9, dampening = 0.3}},
  {"sgd", {lr = 0.1, momentum = 0.8, nesterov = true, weight_decay = 0.1}},
  {"adam", {}},
  {"adam", {lr = 0.1, betas = {0.5, 0.9}, eps = 0.01, weight_decay = 0.2}},
  {"adamw", {}},
  {"adamw", {lr = 0.1, weight_decay = 0.5}},
}

devices.each("an optimiser", function(device, tensor)
  local function random(shape, dtype)
    return ty.randn(shape, {dtype = dtype, device = device})
  end

  -- Takes the same three steps on copies of the parameters, one by one and contiguous.
  local function expect_as_one_by_one(params)
    local alone, optimizers, optimizer = {}, {}, ty.optim.adamw(params, {lr = 0.1})
    for i, parameter in ipairs(params) do
      alone[i] = parameter:clone()
      optimizers[i] = ty.optim.adamw(alone[i], {lr = 0.1})
    end
    for _ = 1, 3 do
      local grads = {}
      for i, parameter in ipairs(params) do
        grads[i] = random(parameter:shape(), parameter:dtype())
        optimizers[i]:step(grads[i])
      end
      optimizer:step(grads)
    end
    for i, parameter in ipairs(params) do assert.is_true(parameter:tobytes() == alone[i]:tobytes(), i) end
  end

  for number, setting in ipairs(SETTINGS) do
    local name, options = setting[1], setting[2]
    it(("follows the formula of %s, in setting %d"):format(name, number), function()
      for dtype, atol in pairs{float32 = 2e-6, float64 = 1e-14} do
        local values = random({2100}, dtype)
        local optimizer, want, steppers = ty.optim[name](values, options), values:totable(), {}
        for i = 1, #want do steppers[i] = reference[name](options) end
        for _ = 1, 4 do
          local gradient = random({#want}, dtype)
          optimizer:step(gradient)
          for i, element in ipairs(gradient:totable()) do want[i] = steppers[i](want[i], element) end
        end
        expect.values(values, want, {atol = atol, label = dtype})
      end
    end)
  end

  it("keeps float32 moments for half types, and rounds each step once", function()
    for _, dtype in ipairs{"float16", "bfloat16"} do
      local halves, gradient = random({5000}, dtype), random({5000}, dtype) * 1e-3
      local wide = halves:to("float32")
      local optimizer, wide_optimizer = ty.optim.adam(halves, {lr = 0.1}), ty.optim.adam(wide, {lr = 0.1})
      optimizer:step(gradient)
      wide_optimizer:step(gradient:to("float32"))
      assert.is_true(halves:equal(wide:to(dtype)))
      assert.are.equal(wide_optimizer:state().exp_avg_sq:tobytes(), optimizer:state().exp_avg_sq:tobytes())
    end
  end)

  it("takes many tensors of any size and dtype at once", function()
    local params = {random{}, random{0, 3}, random{2048}, random{2049}, random{300, 300}}
    for i = 1, 80 do params[#params + 1] = random({i}, i % 10 == 0 and "bfloat16" or i == 5 and "float64" or nil) end
    expect_as_one_by_one(params)
  end)

  it("takes any layout", function()
    local whole = random{6, 5}
    local outside = whole[{{}, 1}]:clone()
    local unaligned = ty.from_buffer(ty.allocator(device):alloc(41), {10, dtype = "float32", byte_offset = 1})
    expect_as_one_by_one{random{3, 4}:t(), whole[{{}, {2, 4, 2}}], unaligned:fill_(1)}
    assert.is_true(whole[{{}, 1}]:equal(outside))

    local values = tensor{{1.0, 2.0}, {3.0, 4.0}}
    ty.optim.sgd(values, {lr = 1}):step(tensor{1.0, 2.0}:expand(2, 2):t())
    expect.tensor(values, {{0, 1}, {1, 2}})
  end)

  it("reads every gradient before it writes", function()
    local a, b = tensor{1.0, 2.0}, tensor{10.0, 20.0}
    ty.optim.sgd({a, b}, {lr = 1}):step{b, a}
    expect.tensor(ty.cat{a, b}, {-9, -18, 9, 18})
  end)

  it("updates a tied weight once, and passes over what is not a float tensor", function()
    local tied, gradient = tensor{1.0}, tensor{1.0}
    local params = {first = tied, inner = {{tied}, {}}, count = tensor{5}, name = "net"}
    local optimizer = ty.optim.sgd(params, {lr = 0.25, momentum = 0.5})
    optimizer:step{first = gradient, inner = {{gradient}}}
    expect.tensor(tied, {0.75})
    expect.tensor(optimizer:state()["momentum_buffer.first"], {1})
  end)

  it("takes a new learning rate, as a number or a tensor", function()
    local value = tensor(0.0)
    local optimizer = ty.optim.sgd(value)
    for _, lr in ipairs{1, tensor(2.0), ty.tensor(4)} do
      optimizer:set_lr(lr)
      optimizer:step(tensor(1.0))
    end
    expect.tensor(value, -7)
    expect.tensor(optimizer:state().step, 3, "int64")
    assert.are.equal(value:device(), optimizer:state().lr:device())
  end)

  it("resumes from its state to the same bits", function()
    for _, setting in ipairs{SETTINGS[3], SETTINGS[6]} do
      local params, grads = {w = random{70}, {random{3}}}, {w = random{70}, {random{3}}}
      local optimizer = ty.optim[setting[1]](params, setting[2])
      optimizer:step(grads)
      optimizer:set_lr(0.03)
      local copies, state = {w = params.w:clone(), {params[1][1]:clone()}}, optimizer:state()
      optimizer:step(grads)
      ty.optim[setting[1]](copies, setting[2]):load_state_(state):step(grads)
      assert.are.equal(params.w:tobytes() .. params[1][1]:tobytes(), copies.w:tobytes() .. copies[1][1]:tobytes())
    end
  end)

  it("leaves alone the buffers of a module's parts", function()
    local parts = {w = tensor{1.0}, scale = tensor{2.0}, tables = {tensor{3.0}}}
    local module = ty.nn.Module(setmetatable(parts, {__buffers = {scale = true, tables = true}}), function(self)
      return (self.w * self.scale * self.tables[1]):sum()
    end)
    ty.optim.sgd(module, {lr = 1}):step(ty.grad(function(m) return m() end)(module))
    assert.same({-5, 2, 3}, {module.w[1], module.scale[1], module.tables[1][1]})
  end)

  it("takes no step from gradients that a bad label or position has spoilt", function()
    for _, dtype in ipairs{"float32", "bfloat16"} do
      local model = ty.nn.Sequential{ty.nn.Embedding(3, 2)}:to{device = device, dtype = dtype}
      local optimizer = ty.optim.adam(model)
      local function step(id, label)
        optimizer:step(ty.grad(function(m) return ty.nn.cross_entropy(m(id), label) end)(model))
      end
      local good, bad = tensor{1}, tensor{0}
      for round, given in ipairs{{good, bad}, {bad, good}} do
        step(good, good)
        local before = {model:state(), optimizer:state()}
        expect.error(function() step(table.unpack(given)); step(good, good); model[1].weight:totable() end, "no label")
        for i, after in ipairs{model:state(), optimizer:state()} do
          for name, value in pairs(after) do assert.is_true(value:equal(before[i][name]), name) end
        end
        assert.equal(round, optimizer:state().step:item())
      end
    end
  end)

  it("keeps its state out of any scope", function()
    local value, optimizer = tensor{1.0}, nil
    ty.scope(function() optimizer = ty.optim.adam(value, {lr = 0.5}) end)
    ty.scope(optimizer.step, optimizer, tensor{3.0})
    expect.near(value, {0.5})
  end)

  it("lets the moments of an idle weight reach zero", function()
    local optimizer = ty.optim.adam(tensor{1.0})
    optimizer:load_state_{step = tensor(9), lr = tensor(0.1), exp_avg = tensor{1e-40}, exp_avg_sq = tensor{1e-40}}
    optimizer:step(tensor{0.0})
    expect.tensor(ty.cat{optimizer:state().exp_avg, optimizer:state().exp_avg_sq}, {0, 0})
  end)

  it("names a gradient that does not match, and changes nothing", function()
    local params, one = {a = tensor{1.0}, list = {tensor{2.0}}}, tensor{1.0}
    local optimizer, freed = ty.optim.adam(params), tensor{1.0}
    local function refuses(grads, ...) expect.error(function() optimizer:step(grads) end, "step: ", ...) end
    freed:free()
    refuses({a = one}, "grads.list[1]", "got nil")
    refuses({a = one, list = {1}}, "grads.list[1]")
    refuses({a = one, list = {tensor{1.0, 2.0}}}, "grads.list[1]", "float32 {1}", "float32 {2}")
    refuses({a = one, list = {one:to("float64")}}, "grads.list[1]", "float64")
    refuses({a = one, list = {freed}}, "grads.list[1] has been freed")
    refuses({a = one, list = {one, one}}, "grads.list[2] has no parameter")
    refuses(one, "grads.a")
    refuses(nil, "'grads'")
    if device ~= "cpu" then refuses({a = one, list = {one:cpu()}}, "grads.list[1]", "on cpu") end
    expect.tensor(ty.cat{params.a, params.list[1]}, {1, 2})
    expect.tensor(optimizer:state().step, 0)
    params.a = one
    refuses({a = one, list = {one}}, "params.a has been replaced")
  end)

  it("refuses a gradient in the place of a layer without parameters, and goes on after a buffer is replaced", function()
    local params = setmetatable({w = tensor{1.0}, empty = {}, count = tensor{0.0}}, {__buffers = {count = true}})
    local optimizer, g = ty.optim.sgd(params, {lr = 0.5}), tensor{1.0}
    expect.error(function() optimizer:step{w = g, empty = g} end, "grads.empty has no parameter")
    params.count = params.count + 1
    optimizer:step{w = g}
    expect.tensor(params.w, {0.5})
  end)

  it("refuses parameters that it could not write rightly", function()
    local square, gradient = random{2, 2}, random{2, 2}
    expect.error(function() ty.optim.sgd{square, square:t()}:step{gradient, gradient} end, "overlap in memory")
    expect.error(function() ty.optim.sgd(random{2}:expand(2, 2)):step(gradient) end, "elements overlap")
  end)

  it("refuses a state that does not match, and changes nothing", function()
    local optimizer = ty.optim.adam{w = random{2}}
    local function refuses(changes, ...)
      local state = optimizer:state()
      state.lr = tensor(5.0)
      for name, value in pairs(changes) do state[name] = value or nil end
      expect.error(function() optimizer:load_state_(state) end, ...)
    end
    refuses({step = false}, "the state has no 'step'")
    refuses({step = tensor(1.5)}, "int64", "'step'")
    refuses({step = tensor(-1)}, "from 0", "'step'")
    refuses({lr = tensor(0 / 0)}, "finite", "'lr'")
    refuses({["exp_avg.w"] = random{3}}, "'exp_avg.w'", "{2}", "{3}")
    refuses({other = random{3}}, "'other'")
    expect.tensor(optimizer:state().lr, 1e-3)
  end)

  describe("with clipping", function()
    it("scales all gradients by their joint norm, and leaves those given", function()
      local tied = tensor{3.0}
      local clipped, norm = ty.optim.clip_grad_norm({a = tied, {tied, tensor({{4.0}}, "float16")}}, 2.5)
      expect.tensor(norm, 5, "float32")
      expect.near(clipped.a, {1.5})
      expect.tensor(clipped[1][2], {{2}}, "float16")
      assert.are.equal(clipped.a, clipped[1][1])
      expect.tensor(tied, {3})
    end)

    it("leaves small gradients as they are", function()
      local gradient = random({40, 90}, "float64"):t()
      local clipped, norm = ty.optim.clip_grad_norm(gradient, math.huge)
      assert.is_true(clipped:equal(gradient))
      ty.assert_close(norm, gradient:norm())
    end)

    it("adds up many tensors, and does not overflow", function()
      local grads = {}
      for i = 1, 100 do grads[i] = ty.full({2500}, 1e30, {device = device}) end
      local clipped, norm = ty.optim.clip_grad_norm(grads, 500)
      expect.near(norm, 5e32)
      expect.near(ty.stack{ty.cat(clipped):min(), ty.cat(clipped):max()}, {1, 1})
      expect.tensor(select(2, ty.optim.clip_grad_norm(random{0}, 1)), 0)
    end)

    it("passes NaN on", function()
      local clipped, norm = ty.optim.clip_grad_norm({tensor{0 / 0}, tensor{1.0}}, 1)
      expect.tensor(ty.cat{clipped[2], norm:reshape(1)}, {0 / 0, 0 / 0})
    end)
  end)
end)

devices.gpu("an optimiser", function(device, tensor)
  it("is ordered against other streams", function()
    local value = tensor{1.0}
    local optimizer, before = ty.optim.sgd(value, {lr = 1}), value + 0
    do
      local _ <close> = ty.cuda.use(ty.cuda.stream())
      optimizer:step(tensor{3.0})
    end
    expect.tensor(ty.cat{before, value}, {1, -2})
  end)

  it("takes no step even if the error is first seen by a wait for another stream", function()
    local w, other = tensor{1.0}, ty.cuda.stream()
    local optimizer, labels = ty.optim.sgd(w), tensor{0}
    local loss = ty.nn.cross_entropy(w:view(1, 1), labels)
    do
      local _ <close> = ty.cuda.use(other)
      optimizer:step(w + loss)
    end
    expect.error(function() loss:item() end, "no label")
    expect.tensor(w, {1})
  end)

  it("needs its parameters on one device", function()
    expect.error(function() ty.optim.sgd{a = tensor{1.0}, b = ty.tensor(1.0)} end, "params.a is on " .. device, "cpu")
  end)
end)

describe("ty.optim", function()
  it("ignores no setting", function()
    local a, b = ty.ones(1), ty.ones(1)
    expect.error(function() ty.optim.sgd{a, lr = 0.5} end, "'lr'", "sgd(params, {lr = ...})")
    expect.error(function() ty.optim.sgd{w = a, momentum = 0.5} end, "sgd(params, {momentum = ...})")
    expect.error(function() ty.optim.adam{{a}, {betas = {0.5, 0.5}}} end, "adam(params, {betas = ...})")
    expect.error(function() ty.optim.adamw({{params = {b}, lr = 0}}, {lr = 0.1}) end, "'lr'", "each group")
    expect.error(function() ty.optim.adam{{params = {a}}, {params = {b}, eps = 1}} end, "'eps'", "each group")
    expect.error(function() ty.optim.sgd(a, {dampening = 0.5}) end, "'dampening' needs a momentum")
    for name, params in pairs{
      momentum = {a, {momentum = 0.9}}, eps = {encoder = {a, eps = 0.1}}, wd = {a, wd = 0.5},
      lr = {a, lr = ty.tensor(0.5)}, beta1 = {a, options = {beta1 = 0.5}}, scale = {{params = {a}, scale = 2}},
    } do
      expect.error(function() ty.optim.adam(params) end, ("'%s' is among the parameters"):format(name))
    end
    assert.truthy(ty.optim.sgd{norm = {weight = a, eps = 1e-5}, config = {lr = 3}, lr = b})
  end)

  it("refuses bad arguments", function()
    local w, looped = ty.ones(2), {}
    looped[1], looped[2] = looped, looped
    expect.error(function() ty.optim.adam(w, {momentum = 0.9}) end, "adam: unknown option 'momentum'", "betas eps")
    expect.error(function() ty.optim.adam(w, 0.1) end, "'options'")
    expect.error(function() ty.optim.adam(w, {lr = -1}) end, "'lr'")
    expect.error(function() ty.optim.adamw(w, {betas = {0.9, 1}}) end, "'betas'")
    expect.error(function() ty.optim.sgd(w, {nesterov = true}) end, "needs a momentum")
    expect.error(function() ty.optim.sgd{ty.tensor{1}} end, "a float tensor")
    expect.error(function() ty.optim.sgd(looped) end, "contains itself")
    expect.error(function() ty.optim.sgd(w):step(looped) end, "contains itself")
    expect.error(function() ty.optim.sgd{w, ["0"] = w} end, "two of the name '0'")
    expect.error(function() ty.optim.sgd(w):set_lr(0 / 0) end, "set_lr: ", "'lr'")
    expect.error(function() ty.optim.sgd(w).step(w) end, "an optimiser")
    expect.error(function() ty.optim.clip_grad_norm(w, -1) end, "'max_norm'")
    expect.error(function() ty.optim.clip_grad_norm({n = ty.tensor{1}}, 1) end, "grads.n", "int64")
  end)
end)
