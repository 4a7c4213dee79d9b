-- Attention. Its fused gradient has no derivative, so a nested gradient is put together from other operations.
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local ty, widened, transposed = core.functions, tools.widened, tools.transposed

local OPTIONS = {
  "causal: boolean = false -- Each query sees no later key, where the last query lines up with the last key.",
  "mask?: Tensor -- True where attention is allowed, or floats to add to the scores.",
  "scale?: number -- Of the scores: by default 1 / sqrt(head_dim).",
}

local SETTINGS = "&(ty_attention_options){causal, has_scale ? scale : usual_attention_scale(q)}"

local function probabilities_of(scores, causal, mask)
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
  local probabilities = probabilities_of(q:matmul(transposed(k)) * scale, causal, mask)
  local terms = probabilities * g:matmul(transposed(v))
  local by_scores = terms - probabilities * terms:sum(-1, {keepdim = true})
  return by_scores:matmul(k) * scale, transposed(by_scores):matmul(q) * scale, transposed(probabilities):matmul(g),
    by_scores
end

op "nn.attention" {
  "Gives softmax(q k' * scale) v for q of {..., queries, head_dim}, and zeros for a query that sees no key.",
  autocast = "half",
  parameters = "q: Tensor, k: Tensor, v: Tensor", options = OPTIONS,
  c = ("ty_attention(q, k, v, mask, %s, result)"):format(SETTINGS),
  derivative = {["q k v mask"] = function(g, q, k, v, causal, mask, scale, wanted, nested)
    local gradient = (nested or wanted.mask) and of_attention or core.internal.attention_gradient
    return gradient(g, q, k, v, causal, mask, scale)
  end},
  samples = {
    {"ty.nn.@(a, b, c), ty.nn.@(a, b, c, {causal = true, scale = 2})", {2, 3, 4}, {5, 4}, {2, 5, 2}},
    {"ty.nn.@(a, b, c, {causal = true}), ty.nn.@(a, b, c, {mask = d})", {2, 4, 3}, {2, 3}, {2, 3}, {4, 2}},
    {"ty.nn.@(a, b, b, {mask = int{{1, 0}, {0, 0}, {1, 1}}:to('bool')})", {2, 3, 3}, {2, 3}},
  },
}

op "internal.attention_gradient" {
  "Gives the gradients of q, k and v.",
  parameters = {"gradient: Tensor", "q: Tensor", "k: Tensor", "v: Tensor", table.unpack(OPTIONS)},
  results = "of_q, of_k, of_v",
  c = ("ty_attention_gradient(q, k, v, mask, gradient, %s, of_q, of_k, of_v)"):format(SETTINGS), derivative = "none",
}

return op
