-- Softmax, and the norms of rows. Their fused gradients have no derivatives, so a nested gradient is put together from
-- other operations.
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local internal, widened = core.internal, tools.widened

-- ---- Softmax ----

local ALONG = "tensor: Tensor, dim: integer = 1"
local SAMPLES_ALONG = {{"a:@(-1), a:@(1), a:@(2), b:@(), c:@()", {2, 3, 4}, {9}, {}}}

op "softmax" {
  "Gives exponentials scaled to a sum of 1 along a dimension, which only a vector may leave out.",
  autocast = "float32",
  parameters = ALONG, options = "dtype?: Dtype", out = true,
  c = "ty_softmax(tensor, dim_to_run_along(call, dim), dtype, out, result)",
  derivative = {tensor = function(g, result, dim, nested)
    if not nested then return internal.softmax_gradient(result, g, dim, false) end
    -- Half probabilities do not sum to exactly 1, and the error can be as large as the gradient. So normalise them.
    if tools.traits(result).is_half then result = result / widened(result):sum(dim, {keepdim = true}) end
    local weighted = widened(g) * result
    return weighted - result * weighted:sum(dim, {keepdim = true})
  end},
  samples = SAMPLES_ALONG,
}

op "log_softmax" {
  "Gives the logarithm of softmax, also where softmax itself would be 0.",
  autocast = "float32",
  parameters = ALONG, options = "dtype?: Dtype", out = true,
  c = "ty_log_softmax(tensor, dim_to_run_along(call, dim), dtype, out, result)",
  derivative = {tensor = function(g, result, dim, nested)
    if not nested then return internal.softmax_gradient(result, g, dim, true) end
    g = widened(g)
    return g - widened(result):exp() * g:sum(dim, {keepdim = true})
  end},
  samples = SAMPLES_ALONG,
}

op "internal.softmax_gradient" {
  "Gives the gradient of the input of softmax or log_softmax, from their output.",
  parameters = "output: Tensor, gradient: Tensor, dim: integer, is_logarithm: boolean", c = "ty_softmax_gradient",
  derivative = "none",
}

-- ---- Norms ----

-- 1 / sqrt(variance + epsilon). The variance may overflow, so this starts from the variance times the answer, which is
-- the mean of x * normalized. Where the row was centred, any origin for x gives the same.
local function scale_of(x, normalized, epsilon, is_centred)
  local length, halves = x:size(-1), x * 0.5
  if is_centred and length > 0 then halves = halves - halves:narrow(-1, 1, 1) end
  local half = (normalized * (1 / length) * halves):sum(-1, {keepdim = true})
  return (half + half:hypot(math.sqrt(epsilon))):reciprocal()
end

local function composed_gradients(g, x, weight, row_ndim, epsilon, is_centred, wanted)
  local row, shape = {-1, keepdim = true}, x:shape()
  g, x = widened(g):flatten(-row_ndim), widened(x):flatten(-row_ndim)
  local normalized = (is_centred and core.nn.layer_norm or core.nn.rms_norm)(x, {eps = epsilon})
  local by_weight = wanted.weight and (g * normalized):view(shape)
  if not wanted.x then return nil, by_weight, g:view(shape) end
  local by_bias = g:view(shape)
  if weight then g = g * weight:flatten() end
  local by_x = g - normalized * (g * normalized):mean(row)
  if is_centred then by_x = by_x - g:mean(row) end
  return (by_x * scale_of(x, normalized, epsilon, is_centred)):view(shape), by_weight, by_bias
end

local function of_norm(g, x, weight, row_ndim, epsilon, is_centred, wanted, nested)
  if nested then return composed_gradients(g, x, weight, row_ndim, epsilon, is_centred, wanted) end
  local gradients = (wanted.weight or wanted.bias) and internal.norm_gradients or internal.norm_gradient
  return gradients(x, weight, g, row_ndim, epsilon, is_centred)
end

op "nn.layer_norm" {
  "Brings the last dimension, or those of the weight, to mean 0 and variance 1, then scales and shifts.",
  autocast = "float32",
  parameters = "x: Tensor, weight?: Tensor, bias?: Tensor", options = {"eps: number = 1e-5 -- Added under the root."},
  c = "ty_layer_norm",
  derivative = {["x weight bias"] = function(g, x, weight, bias, eps, wanted, nested)
    -- The gradient of a float32 bias must not be rounded to a half type.
    if bias and bias:dtype() ~= x:dtype() then weight = weight and weight:to(bias:dtype()) or bias:ones_like() end
    local parameter = weight or bias
    return of_norm(g, x, weight, parameter and parameter:dim() or 1, eps, true, wanted, nested)
  end},
  samples = {
    {"ty.nn.@(a, b, c)", {2, 3, 4}, {4}, {4}},
    {"ty.nn.@(a), ty.nn.@(a, b, c), ty.nn.@(a, nil, c, {eps = 0.1})", {2, 3, 4}, {3, 4}, {3, 4}},
  },
}

op "nn.rms_norm" {
  "Brings the last dimension, or those of the weight, to a mean square of 1, then scales.",
  autocast = "float32",
  parameters = "x: Tensor, weight?: Tensor",
  options = {"eps?: number -- Added under the root: by default the epsilon of float32, or for float64 its own."},
  c = "ty_rms_norm(x, weight, has_eps ? eps : ty_dtypes[ty_math_dtype(ty_tensor_dtype(x))].epsilon, result)",
  derivative = {["x weight"] = function(g, x, weight, eps, wanted, nested)
    eps = eps or core.dtypes[tools.traits(x).math].epsilon
    return of_norm(g, x, weight, weight and weight:dim() or 1, eps, false, wanted, nested)
  end},
  samples = {{"ty.nn.@(a, b, {eps = 0.1}), ty.nn.@(a), ty.nn.@(a, c)", {2, 3, 4}, {4}, {3, 4}}},
}

local OF_A_NORM = "x: Tensor, weight?: Tensor, gradient: Tensor, row_ndim: integer, eps: number, is_centred: boolean"

op "internal.norm_gradients" {
  "Gives the gradients of a layer norm or an RMS norm.",
  parameters = OF_A_NORM, results = "of_x, of_weight, of_bias", c = "ty_norm_gradient", derivative = "none",
}

op "internal.norm_gradient" {
  "Gives only that of x.",
  parameters = OF_A_NORM, c = "ty_norm_gradient(x, weight, gradient, row_ndim, eps, is_centred, result, NULL, NULL)",
  derivative = "none",
}

return op
