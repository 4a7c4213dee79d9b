-- ty.optim.loss_scaler.
local ty = require "tycho"
local compiling = require "tycho.compile"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"

for _, is_compiled in ipairs{false, true} do
  devices.each(is_compiled and "a compiled loss scaler" or "a loss scaler", function(_, tensor)
    -- The gradient of each weight is `size`.
    local function trainer(w, optimizer, options)
      local scaler, ones = ty.optim.loss_scaler(optimizer, options), tensor{1.0, 1.0}
      local loss_and_gradient = scaler:value_and_grad(function(p, size)
        local _ <close> = ty.autocast "float16"
        return p:dot(ones):to("float32") * size
      end)
      local function step(size)
        local loss, gradient = loss_and_gradient(w, size)
        return loss, scaler:step(gradient)
      end
      step = is_compiled and ty.compile(step) or step
      return scaler, function(size) return step(tensor(size, "float32")) end, step
    end

    it("keeps a gradient that float16 would lose, and gives the true loss and norm", function()
      local w = tensor{1.0, 2.0}
      local _, step = trainer(w, ty.optim.sgd(w, {lr = 2 ^ 29}))
      local loss, norm = step(2 ^ -30)
      expect.tensor(w, {0.5, 1.5})
      expect.tensor(loss, 3 * 2 ^ -30)
      expect.near(norm, math.sqrt(2) * 2 ^ -30)
    end)

    it("skips a step that overflows, with its count and decay, and adjusts the scale", function()
      local w = tensor{1.0, 2.0}
      local optimizer = ty.optim.adamw(w, {lr = 0.125, weight_decay = 0.5})
      local scaler, step, compiled = trainer(w, optimizer, {growth_interval = 2})
      local scales, counts = {}, {}
      for i, size in ipairs{1, 0 / 0, 1, 1, 1, 4, 1} do
        local before = w:totable()
        local is_finite = select(2, step(size)):isfinite():item()
        scales[i], counts[i] = math.log(scaler:state().scale:item(), 2), optimizer:state().step:item()
        assert.equal(is_finite, before[1] ~= w[1])
      end
      assert.same({15, 14, 14, 15, 15, 14, 14}, scales)
      assert.same({0, 0, 1, 2, 3, 3, 4}, counts)
      expect.values(optimizer:state().exp_avg, {1 - 0.9 ^ 4, 1 - 0.9 ^ 4}, {ulps = 8})
      if is_compiled then assert.equal(1, compiling.count_recordings(compiled)) end
    end)

    it("clips the gradients without their scale", function()
      local w = tensor{0.0, 0.0}
      select(2, trainer(w, ty.optim.sgd(w, {lr = 1, max_grad_norm = 0.125})))(0.25)
      expect.values(w, {-0.125 / math.sqrt(2), -0.125 / math.sqrt(2)}, {atol = 1e-6})
    end)

    it("goes on from a saved state", function()
      local w = tensor{0.0, 0.0}
      local first, step = trainer(w, ty.optim.sgd(w), {init_scale = 8, growth_interval = 2})
      step(1)
      local second, next_step = trainer(w, ty.optim.sgd(w), {growth_interval = 2})
      second:load_state_(first:state())
      next_step(1)
      expect.tensor(second:state().scale, 16)
    end)
  end)
end

describe("ty.optim.loss_scaler", function()
  it("refuses bad arguments", function()
    local optimizer = ty.optim.sgd(ty.ones(1))
    expect.error(function() ty.optim.loss_scaler{} end, "loss_scaler: ", "an optimiser")
    for name, value in pairs{init_scale = 0, growth_factor = 1, backoff_factor = 1, growth_interval = 0, scale = 1} do
      expect.error(function() ty.optim.loss_scaler(optimizer, {[name] = value}) end, ("'%s'"):format(name))
    end
    local scaler = ty.optim.loss_scaler(optimizer)
    local state = {scale = ty.tensor(0.0), steps_since_change = ty.tensor(0)}
    expect.error(function() scaler:load_state_(state) end, "'scale'")
    expect.error(function() scaler:step(ty.ones(2)) end, "step: ", "grads")
    expect.error(function() scaler:update() end, "scaler:step(grads)")
    expect.tensor(scaler:state().scale, 65536)
  end)
end)
