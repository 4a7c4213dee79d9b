-- ty.optim.loss_scaler. Small gradients vanish in float16, so the backward pass starts from a large number, which the
-- optimiser divides out as it reads. All that changes is on the optimiser's device, so nothing waits for a GPU.
local checks = require "tycho.checks"
local core = require "tycho.core"
local gradients = require "tycho.gradients"
local optim = require "tycho.optim"
local states = require "tycho.trees.states"
local strict = require "tycho.strict"
local wrapped = require "tycho.wrapped"

local ty, internal = core.functions, core.internal

local methods = {}
local metatable = {__index = methods, __name = "tycho.loss_scaler"}
local scaler = {methods = methods}

-- Within these, a run of overflows or of their absence cannot leave a scale of 0 or infinity, which would never change.
local LEAST_SCALE, MOST_SCALE = 2 ^ -64, 2 ^ 64

local function read_number(value, name, above, below)
  local is_valid = math.type(value) and value > above and value < below
  checks.argument(is_valid, ("a number above %g and below %g"):format(above, below), name, value)
  return value
end

function metatable.__newindex(_, key)
  error(("a loss scaler has no field '%s' to set"):format(key), 2)
end

function metatable.__tostring(self)
  return "loss scaler of " .. tostring(self.optimizer)
end

local function method(name, parameters, body)
  methods[name] = internal.define(name, parameters, false, function(self, ...)
    checks.argument(getmetatable(self) == metatable, "a loss scaler", "self", self)
    return body(self, ...)
  end)
end

method("value_and_grad", "self f options?", function(self, f, options)
  return gradients.named("value_and_grad", f, {into = gradients.read_options(options).into, scale = self.kept.scale})
end)

local function step(self, grads)
  local scale, streak = self.kept.scale, self.kept.steps_since_change
  local norm = optim.take_step(self.optimizer, grads, scale):sqrt() / scale
  local is_finite = norm:isfinite()
  local grows = is_finite & streak:ge(self.growth_interval - 1)
  local next_scale = is_finite:where(grows:where(scale * self.growth_factor, scale), scale * self.backoff_factor)
  next_scale:clamp(LEAST_SCALE, MOST_SCALE, {out = scale})
  streak:copy_((is_finite & ~grows):where(streak + 1, 0))
  return norm
end

method("step", "self grads", function(self, grads) return ty.scope(step, self, grads) end)
method("state", "self", function(self) return states.copy(self.kept, "loss scaler") end)

method("load_state_", "self state metadata?", function(self, state)
  local scale = type(state) == "table" and rawget(state, "scale")
  if ty.is_tensor(scale) and scale:dim() == 0 then read_number(scale:item(), "scale", 0, math.huge) end
  states.load(self.kept, "loss scaler", state)
  return self
end)

strict.methods(methods, "loss_scaler")

function scaler.loss_scaler(optimizer, options)
  checks.argument(optim.is_optimizer(optimizer), "an optimiser", "optimizer", optimizer)
  options = checks.options(options, {"init_scale", "growth_factor", "backoff_factor", "growth_interval"})
  local scale, device = read_number(options.init_scale or 65536, "init_scale", 0, math.huge), optimizer.device
  local self = {
    optimizer = optimizer,
    growth_factor = read_number(options.growth_factor or 2, "growth_factor", 1, math.huge),
    backoff_factor = read_number(options.backoff_factor or 0.5, "backoff_factor", 0, 1),
    growth_interval = checks.integer(options.growth_interval, "growth_interval", 2000),
    kept = {
      scale = ty.tensor(scale, {dtype = "float64", device = device}):keep(),
      steps_since_change = ty.tensor(0, {device = device}):keep(),
    },
  }
  checks.argument(self.growth_interval >= 1, "an integer from 1", "growth_interval", self.growth_interval)
  wrapped[self] = {optimizer}
  return setmetatable(self, metatable)
end

return scaler
