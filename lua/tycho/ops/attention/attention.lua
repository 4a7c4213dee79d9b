-- Attention. Its fused gradient has no derivative, so a nested gradient is put together from other operations.
local checks = require "tycho.checks"
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local ty, internal, widened, transposed = core.functions, core.internal, tools.widened, tools.transposed

op "nn.attention" {
  "Gives softmax(q k' * scale) v for q of {..., queries, head_dim}, and zeros for a query that sees no key.",
  autocast = "half",
  parameters = "q: Tensor, k: Tensor, v: Tensor",
  options = {
    "causal: boolean = false -- Each query sees no later key, where the last query lines up with the last key.",
    "mask?: Tensor -- True where attention is allowed, or floats to add to the scores.",
    "scale?: number -- Of the scores: by default 1 / sqrt(head_dim).",
    "dropout: number = 0 -- The chance that each weight of the softmax is zeroed. The rest are divided by 1 - dropout.",
    "generator?: Generator",
  },
  lua = function(q, k, v, causal, mask, scale, dropout, generator)
    checks.argument(dropout >= 0 and dropout <= 1, "a probability", "dropout", dropout)
    local seed = dropout > 0 and internal.attention_seed(q, generator) or nil
    return (internal.attention(q, k, v, causal, dropout, mask, scale, seed))
  end,
  samples = {
    {"ty.nn.@(a, b, c), ty.nn.@(a, b, c, {causal = true, scale = 2})", {2, 3, 4}, {5, 4}, {2, 5, 2}},
    {"ty.nn.@(a, b, c, {causal = true}), ty.nn.@(a, b, c, {mask = d})", {2, 4, 3}, {2, 3}, {2, 3}, {4, 2}},
    {"ty.nn.@(a, b, b, {mask = int{{1, 0}, {0, 0}, {1, 1}}:to('bool')})", {2, 3, 3}, {2, 3}},
    {"ty.nn.@(a, b, c, {mask = d, dropout = 0.4, generator = ty.generator(1)})", {3, 2}, {4, 2}, {2, 4, 3}, {4}},
  },
}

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
local function of_attention(g, q, k, v, causal, dropout, mask, scale, seed)
  g, q, k, v, scale = widened(g), widened(q), widened(k), widened(v), scale or q:size(-1) ^ -0.5
  local probabilities = probabilities_of(q:matmul(transposed(k)) * scale, causal, mask)
  local weights, by_weights = probabilities, g:matmul(transposed(v))
  if seed then
    weights = weights * internal.attention_kept(by_weights, dropout, seed) * (dropout < 1 and 1 / (1 - dropout) or 0)
  end
  local terms = weights * by_weights
  local by_scores = terms - probabilities * terms:sum(-1, {keepdim = true})
  return by_scores:matmul(k) * scale, transposed(by_scores):matmul(q) * scale, transposed(weights):matmul(g), by_scores
end

local PARAMETERS = "q: Tensor, k: Tensor, v: Tensor, causal: boolean, dropout: number, mask?: Tensor, scale?: number, "
  .. "seed?: Tensor"
local INPUTS = "&(ty_attention_inputs){q, k, v, mask, {causal, has_scale ? scale : usual_attention_scale(q)}, dropout, "
  .. "seed}"

op "internal.attention" {
  "Does attention, and while a gradient is being taken also gives the statistics of its softmax.",
  parameters = PARAMETERS, results = "result, statistics",
  c = ("ty_attention_forward(%s, is_a_tape_open(call), result, statistics)"):format(INPUTS),
  derivative = {
    ["q k v mask"] = function(g, q, k, v, causal, dropout, mask, scale, seed, result, statistics, wanted, nested)
      if nested or wanted.mask then return of_attention(g, q, k, v, causal, dropout, mask, scale, seed) end
      return internal.attention_gradient(g, result, statistics, q, k, v, causal, dropout, mask, scale, seed)
    end,
    seed = "zero",
  },
}

op "internal.attention_gradient" {
  "Gives the gradients of q, k and v.",
  parameters = "gradient: Tensor, output: Tensor, statistics: Tensor, " .. PARAMETERS, results = "of_q, of_k, of_v",
  c = ("ty_attention_backward(%s, output, statistics, gradient, of_q, of_k, of_v)"):format(INPUTS), derivative = "none",
}

op "internal.attention_seed" {
  "Draws the number that picks what dropout drops, on q's device.",
  parameters = "q: Tensor, generator?: Generator", derivative = "zero",
  c = "ty_randint(generator, INT64_MIN, INT64_MAX, &(ty_shape){1, {1}}, TY_INT64, arena_like(call, q), result)",
}

op "internal.attention_kept" {
  "Gives bools in the shape of the scores, which are true where dropout keeps a weight.",
  parameters = "scores: Tensor, dropout: number, seed: Tensor", c = "ty_attention_kept", derivative = "zero",
}

return op
