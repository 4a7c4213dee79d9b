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

function nn.batch_norm(x, running_mean, running_var, weight, bias, options)
  local eps, momentum = option(options, "eps", "number", 1e-5), option(options, "momentum", "number", 0.1)
  if option(options, "training", "boolean", false) then
    return internal.norm_by_batch(x, running_mean, running_var, weight, bias, eps, {momentum = momentum})
  end
  return internal.norm_by_running(x, running_mean, running_var, weight, bias, eps)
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
