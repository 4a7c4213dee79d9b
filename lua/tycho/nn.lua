-- The functions of ty.nn that are put together from others.
local checks = require "tycho.checks"
local core = require "tycho.core"

local internal, option = core.internal, checks.option

local nn = {}

function nn.dropout(x, p, options)
  checks.tensor(x, "x")
  if p == nil then p = 0.5 end
  checks.argument(type(p) == "number" and p >= 0 and p <= 1, "a probability", "p", p)
  if p == 0 or not option(options, "training", "boolean", true) then return x:view(x:shape()) end
  local mask <close> = internal.dropout_mask(x, p, {generator = options.generator})
  return x * mask
end

local masters = setmetatable({}, {__mode = "k"})

-- A statistic of a half type would overflow or stop moving, so training keeps a master copy of it, as optimisers do.
-- That counts wherever it still rounds to the statistic.
local function precise(statistic, is_training)
  local master = masters[statistic]
  if master then return master:to(statistic:dtype()):eq(statistic):where(master, statistic) end
  local is_half = is_training and core.functions.is_tensor(statistic) and statistic:dtype():find("float16")
  return is_half and statistic:to("float32") or statistic
end

local function update(statistic, values)
  if values == statistic then return end
  statistic:copy_(values)
  masters[statistic] = masters[statistic] and masters[statistic]:copy_(values) or values:keep()
end

function nn.batch_norm(x, running_mean, running_var, weight, bias, options)
  local eps, momentum = option(options, "eps", "number", 1e-5), option(options, "momentum", "number", 0.1)
  local is_training = option(options, "training", "boolean", false)
  local mean, variance = precise(running_mean, is_training), precise(running_var, is_training)
  if running_mean == running_var then variance = mean end -- for the engine to refuse
  if not is_training then return internal.norm_by_running(x, mean, variance, weight, bias, eps) end
  local result = internal.norm_by_batch(x, mean, variance, weight, bias, eps, {momentum = momentum})
  update(running_mean, mean)
  update(running_var, variance)
  return result
end

local REDUCTIONS = {mean = "mean", sum = "sum", none = "contiguous"}

-- Broadcasting {n,1} against {n} is a common mistake, and would give a plausible number.
function nn.mse_loss(x, target, options)
  checks.tensor(x, "x")
  checks.tensor(target, "target")
  local reduce = REDUCTIONS[option(options, "reduction", "string", "mean")]
  checks.argument(reduce, '"mean", "sum" or "none"', "reduction", options.reduction)
  if x:shape() ~= target:shape() then checks.refuse("the shapes differ, %s and %s", x:shape(), target:shape()) end
  local difference <close> = x - target
  local dtype = difference:dtype()
  if not dtype:find("float") then checks.refuse("expected floats, got %s", dtype) end
  local wide <close> = difference:to(dtype == "float64" and dtype or "float32")
  local squares <close> = wide * wide
  local loss <close> = squares[reduce](squares)
  return loss:to(dtype)
end

return nn
