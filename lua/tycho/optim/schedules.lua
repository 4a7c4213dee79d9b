-- Learning rates as functions of the step, which counts from 1. They are made of operations, so that they compile.
local checks = require "tycho.checks"
local core = require "tycho.core"
local errors = require "tycho.errors"
local settings = require "tycho.optim.settings"

local ty, check_amount = core.functions, settings.check_amount

local schedules = {}

local function read_count(options, name, least, default)
  local count = checks.integer(options[name], name, default)
  checks.argument(count >= least, "an integer from " .. least, name, count)
  return count
end

-- `make` reads the further options, and gives the rate as a function of the steps that are past the warm-up.
local function define(name, further, make)
  schedules[name] = function(options)
    options = checks.options(options, {"lr", "warmup", table.unpack(further)})
    local lr, warmup = check_amount(options.lr, "lr"), read_count(options, "warmup", 0, 0)
    local after_warmup = make(options, lr, warmup)
    local function rate_at(step)
      checks.argument(math.type(step) or ty.is_tensor(step), "a number or a tensor", "step", step)
      if math.type(step) then return rate_at(ty.tensor(step, {dtype = "float64"})):item() end
      step = step:to("float64")
      local rate = after_warmup((step - warmup):clamp(0, math.huge))
      return warmup > 0 and rate * (step / warmup):clamp(0, 1) or rate
    end
    return function(step) return (errors.in_name_of(name, ty.scope, rate_at, step)) end
  end
end

-- `shape` falls from 1 to 0 as its argument goes from 0 to 1.
local function falling(shape)
  return function(options, lr, warmup)
    local length, least = read_count(options, "steps", warmup + 1) - warmup, check_amount(options.min_lr or 0, "min_lr")
    return function(past) return shape((past / length):clamp(0, 1)) * (lr - least) + least end
  end
end

define("cosine", {"steps", "min_lr"}, falling(function(progress) return ((progress * math.pi):cos() + 1) / 2 end))
define("linear", {"steps", "min_lr"}, falling(function(progress) return 1 - progress end))

-- The first step after the warm-up has the full rate.
local function decaying(lr, gamma, interval)
  return function(past) return lr * gamma ^ ((past - 1):clamp(0, math.huge) // interval) end
end

define("step", {"step_size", "gamma"}, function(options, lr)
  return decaying(lr, check_amount(options.gamma or 0.1, "gamma"), read_count(options, "step_size", 1))
end)

define("exponential", {"gamma"}, function(options, lr) return decaying(lr, check_amount(options.gamma, "gamma"), 1) end)

define("inverse_sqrt", {}, function(_, lr, warmup)
  return function(past) return ((past + warmup) / math.max(warmup, 1)):rsqrt() * lr end
end)

define("constant", {}, function(_, lr)
  return function(past) return past:full_like(lr) end
end)

return schedules
