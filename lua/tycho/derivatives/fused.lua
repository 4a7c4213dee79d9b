-- Batch normalization, cross entropy and attention. Their fused gradients have no derivatives, so a nested gradient is
-- put together from other operations.
local core = require "tycho.core"
local tools = require "tycho.derivatives.tools"

local ty, internal, widened = core.functions, core.internal, tools.widened

local rules = {dropout_mask = "constant"}

-- ---- Batch normalization ----

local function across_channels(x)
  local dims = {1, keepdim = true}
  for dim = 3, x:dim() do dims[#dims + 1] = dim end
  return dims
end

local function per_channel(vector, x)
  for _ = 3, x:dim() do vector = vector:unsqueeze(-1) end
  return widened(vector)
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

local NORM_PARAMETERS = "x running_mean running_var weight bias eps"

rules.norm_by_running = {NORM_PARAMETERS, ["x weight bias"] = function(g, x, weight, eps, running_mean, running_var)
  return of_batch_norm(g, x, weight, eps, running_mean, running_var)
end}

rules.norm_by_batch = {NORM_PARAMETERS, ["x weight bias"] = function(g, x, weight, eps, nested)
  if nested then return of_batch_norm(g, x, weight, eps) end
  return internal.norm_by_batch_gradient(x, weight, g, eps)
end}

-- ---- Cross entropy ----

local function of_cross_entropy(g, logits, labels, options)
  local dim, smoothing = math.min(logits:dim(), 2), options.label_smoothing or 0
  local shares, weight = widened(logits):softmax(dim), options.weight and per_channel(options.weight, logits) or 1
  local classes = per_channel(ty.range(1, logits:size(dim), {device = logits:device()}), logits)
  labels = labels:unsqueeze(dim)
  local counted = labels:ne(options.ignore_index or -100):to(shares:dtype()) * weight
  local own = labels:eq(classes) * counted
  local target = (own * (1 - smoothing) + counted * (smoothing / logits:size(dim)))
  local reduction = options.reduction or "mean"
  local scale = reduction == "none" and g:unsqueeze(dim) or reduction == "mean" and widened(g) / own:sum() or g
  return (shares * target:sum(dim, {keepdim = true}) - target) * scale
end

rules.cross_entropy = {"logits labels",
  logits = function(g, logits, labels, weight, ignore_index, reduction, label_smoothing, nested)
    local options = {weight = weight, ignore_index = ignore_index, reduction = reduction,
      label_smoothing = label_smoothing}
    if nested then return of_cross_entropy(g, logits, labels, options) end
    return internal.cross_entropy_gradient(logits, labels, g, options)
  end,
}

-- ---- Attention ----

local function attention_shares(scores, causal, mask)
  if mask then scores = mask:dtype() == "bool" and mask:where(scores, -math.huge) or scores + mask end
  if causal then
    local queries, keys = scores:size(-2), scores:size(-1)
    local is_seen = ty.ones{queries, keys, dtype = "bool", device = scores:device()}:tril(keys - queries)
    scores = is_seen:where(scores, -math.huge)
  end
  local is_blind = scores:eq(-math.huge):all(-1, {keepdim = true})
  return scores:masked_fill(is_blind, 0):softmax(-1):masked_fill(is_blind, 0)
end

-- This holds all the scores, as does the gradient of a mask.
local function of_attention(g, q, k, v, causal, mask, scale)
  g, q, k, v, scale = widened(g), widened(q), widened(k), widened(v), scale or q:size(-1) ^ -0.5
  local shares = attention_shares(q:matmul(k:transpose(-2, -1)) * scale, causal, mask)
  local terms = shares * g:matmul(v:transpose(-2, -1))
  local by_scores = terms - shares * terms:sum(-1, {keepdim = true})
  return by_scores:matmul(k) * scale, by_scores:transpose(-2, -1):matmul(q) * scale,
    shares:transpose(-2, -1):matmul(g), by_scores
end

rules.attention = {"q k v", ["q k v mask"] = function(g, q, k, v, causal, mask, scale, wanted, nested)
  if nested or wanted.mask then return of_attention(g, q, k, v, causal, mask, scale) end
  return internal.attention_gradient(q, k, v, g, {causal = causal, mask = mask, scale = scale})
end}

return rules
