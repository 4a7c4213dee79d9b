-- Batch normalization. Its fused gradient has no derivative, so a nested gradient is put together from others.
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local internal, per_channel, widened = core.internal, tools.per_channel, tools.widened

local TENSORS = "x: Tensor, running_mean?: Tensor, running_var?: Tensor, weight?: Tensor, bias?: Tensor"

local SAMPLE = "ty.nn.@(a, b:zeros_like(), b:ones_like(), b, c, {training = true}), "
  .. "ty.nn.@(a, {training = true, eps = 0.5}), ty.nn.@(a, b:full_like(0.3), b:full_like(2), b, c)"

op "nn.batch_norm" {
  "Brings each channel, which is dimension 2, to mean 0 and variance 1, then scales and shifts it.",
  parameters = TENSORS,
  options = {
    "training: boolean = false -- Uses the batch's own statistics, and blends them into the running ones, in place.",
    "momentum: number = 0.1 -- The batch's share of that blend.",
    "eps: number = 1e-5 -- Added to the variance.",
  },
  -- These are two operations to the tape, as only one saves the running statistics, and the other writes them.
  lua = function(x, running_mean, running_var, weight, bias, training, momentum, eps)
    if training then return internal.norm_by_batch(eps, momentum, x, running_mean, running_var, weight, bias) end
    return internal.norm_by_running(eps, x, running_mean, running_var, weight, bias)
  end,
  samples = {{SAMPLE, {5, 4}, {4}, {4}}, {SAMPLE, {2, 4, 5, 6}, {4}, {4}}},
}

local function across_channels(x)
  local dims = {1, keepdim = true}
  for dim = 3, x:dim() do dims[#dims + 1] = dim end
  return dims
end

local function of_batch_norm(g, x, weight, eps, running_mean, running_var)
  local dims = across_channels(x)
  g, x = widened(g), widened(x)
  local centred = x - (running_mean and per_channel(running_mean, x) or x:mean(dims))
  local scale = ((running_var and per_channel(running_var, x) or (centred * centred):mean(dims)) + eps):rsqrt()
  local normalized = centred * scale
  local terms = g * normalized
  local by_x = running_mean and g or g - g:mean(dims) - normalized * terms:mean(dims)
  return by_x * (weight and scale * per_channel(weight, x) or scale), terms:sum(dims):flatten(), g:sum(dims):flatten()
end

-- The fused gradients have the weight's dtype, and that of a float32 bias must not be rounded to a half type.
local function as_wide_as_bias(weight, bias, x)
  if not bias or bias:dtype() == x:dtype() then return weight end
  return weight and weight:to(bias:dtype()) or bias:ones_like()
end

local NORMALIZE = "ty_batch_norm(x, running_mean, running_var, weight, bias, &(ty_batch_norm_options){%s}, result)"

op "internal.norm_by_running" {
  "Does batch_norm by the running statistics.",
  parameters = "eps: number, " .. TENSORS, c = NORMALIZE:format(".epsilon = eps"),
  derivative = {
    ["x weight bias"] = function(g, x, weight, bias, eps, running_mean, running_var, nested)
      if nested then return of_batch_norm(g, x, weight, eps, running_mean, running_var) end
      return internal.batch_norm_gradient(x, running_mean, running_var, as_wide_as_bias(weight, bias, x), g, eps)
    end,
    running_mean = "none", running_var = "none",
  },
}

op "internal.norm_by_batch" {
  "Does batch_norm in training.",
  parameters = "eps: number, momentum: number, " .. TENSORS, c = NORMALIZE:format("true, momentum, eps"),
  derivative = {
    ["x weight bias"] = function(g, x, weight, bias, eps, nested)
      if nested then return of_batch_norm(g, x, weight, eps) end
      return internal.batch_norm_gradient(x, nil, nil, as_wide_as_bias(weight, bias, x), g, eps)
    end,
    running_mean = "none", running_var = "none",
  },
}

op "internal.batch_norm_gradient" {
  "Gives the gradients of either: of the one in training if there are no statistics.",
  parameters = "x: Tensor, running_mean?: Tensor, running_var?: Tensor, weight?: Tensor, gradient: Tensor, eps: number",
  results = "of_x, of_weight, of_bias", c = "ty_batch_norm_gradient_by_running", derivative = "none",
}

return op
