-- Attention. Its fused gradient has no derivative, so a nested gradient is put together from other operations.
local checks = require "tycho.checks"
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local ty, internal, widened, transposed = core.functions, core.internal, tools.widened, tools.transposed

op "nn.attention" {
  "Gives softmax(q k' * scale) v for q of {..., queries, head_dim}, and zeros for a query that sees no key.",
  "Where k and v have fewer heads than q, in dimension -3, each serves a group of q's neighbouring heads.",
  autocast = "half",
  parameters = "q: Tensor, k: Tensor, v: Tensor",
  options = {
    "causal: boolean = false -- Each query sees no later key, where the last query lines up with the last key.",
    "mask?: Tensor -- True where attention is allowed, or floats to add to the scores.",
    "scale?: number -- Of the scores: by default 1 / sqrt(head_dim).",
    "dropout: number = 0 -- The chance that each weight of the softmax is zeroed. The rest are divided by 1 - dropout.",
    "generator?: Generator",
    "length?: Tensor -- How many keys are in use: an integer, or one for each of the first dimension.",
    "window?: integer -- Each query sees only its own key and the window - 1 before it. It implies `causal`.",
  },
  lua = function(q, k, v, causal, mask, scale, dropout, generator, length, window)
    checks.argument(not window or window > 0, "a positive integer", "window", window)
    checks.argument(dropout >= 0 and dropout <= 1, "a probability", "dropout", dropout)
    local seed = dropout > 0 and internal.attention_seed(q, generator) or nil
    return (internal.attention(q, k, v, causal or window ~= nil, dropout, window or 0, mask, scale, seed, length))
  end,
  samples = {
    {"ty.nn.@(a, b, c), ty.nn.@(a, b, c, {causal = true, scale = 2})", {2, 3, 4}, {5, 4}, {2, 5, 2}},
    {"ty.nn.@(a, b, c, {causal = true}), ty.nn.@(a, b, c, {mask = d})", {2, 4, 3}, {2, 3}, {2, 3}, {4, 2}},
    {"ty.nn.@(a, b, b, {mask = int{{1, 0}, {0, 0}, {1, 1}}:to('bool')})", {2, 3, 3}, {2, 3}},
    {"ty.nn.@(a, b, c, {mask = d, dropout = 0.4, generator = ty.generator(1)})", {3, 2}, {4, 2}, {2, 4, 3}, {4}},
    {"ty.nn.@(a, b, c, {length = int{3, 1}, window = 2}), ty.nn.@(a, b, c, {length = int(3)})",
      {2, 4, 2, 2}, {2, 2, 4, 2}, {2, 4, 1}},
  },
}

local function heads_of(matrices)
  return matrices:dim() > 2 and matrices:size(-3) or 1
end

-- Gives k or v with a head for each of q's, and a function that sums a gradient over each group again.
local function ungrouped(matrices, q)
  local groups, heads = heads_of(matrices), heads_of(q)
  if groups == 1 or groups >= heads then return matrices, tools.same end
  local size = heads // groups
  return matrices:index_select(-3, (tools.numbered(ty.shape{heads}, q:device()) - 1) // size + 1),
    function(gradient) return gradient:unfold(-3, size, size):sum(-1) end
end

-- `length` is a number, or broadcasts to the scores.
local function probabilities_of(scores, causal, window, mask, length)
  if mask then scores = mask:dtype() == "bool" and mask:where(scores, -math.huge) or scores + mask end
  local queries, device = scores:size(-2), scores:device()
  local last_seen = causal and tools.numbered(ty.shape{queries, 1}, device) - queries + length or length
  local ages = last_seen - tools.numbered(ty.shape{scores:size(-1)}, device)
  scores = (window > 0 and ages:ge(0) & ages:lt(window) or ages:ge(0)):where(scores, -math.huge)
  local is_blind = scores:eq(-math.huge):all(-1, {keepdim = true})
  return scores:masked_fill(is_blind, 0):softmax(-1):masked_fill(is_blind, 0)
end

-- This holds all the scores, as does the gradient of a mask.
local function of_attention(g, q, k, v, causal, dropout, window, mask, scale, seed, length)
  g, q, k, v, scale = widened(g), widened(q), widened(k), widened(v), scale or q:size(-1) ^ -0.5
  local regroup_k, regroup_v
  k, regroup_k = ungrouped(k, q)
  v, regroup_v = ungrouped(v, q)
  if length then
    length = tools.beside(length, q):to("int64")
    while length:dim() < g:dim() do length = length:unsqueeze(-1) end
    local is_used = tools.numbered(ty.shape{k:size(-2), 1}, q:device()):le(length)
    k, v = is_used:where(k, 0), is_used:where(v, 0)
  end
  local probabilities = probabilities_of(q:matmul(transposed(k)) * scale, causal, window, mask, length or k:size(-2))
  local weights, by_weights = probabilities, g:matmul(transposed(v))
  if seed then
    weights = weights * internal.attention_kept(by_weights, dropout, seed) * (dropout < 1 and 1 / (1 - dropout) or 0)
  end
  local terms = weights * by_weights
  local by_scores = terms - probabilities * terms:sum(-1, {keepdim = true})
  return by_scores:matmul(k) * scale, regroup_k(transposed(by_scores):matmul(q) * scale),
    regroup_v(transposed(weights):matmul(g)), by_scores
end

local PARAMETERS = "q: Tensor, k: Tensor, v: Tensor, causal: boolean, dropout: number, window: integer, "
  .. "mask?: Tensor, scale?: number, seed?: Tensor, length?: Tensor"
local INPUTS = "&(ty_attention_inputs){q, k, v, mask, {causal, has_scale ? scale : usual_attention_scale(q)}, dropout, "
  .. "seed, length, window}"

op "internal.attention" {
  "Does attention, and while a gradient is being taken also gives the statistics of its softmax.",
  parameters = PARAMETERS, results = "result, statistics",
  c = ("ty_attention_forward(%s, is_a_tape_open(call), result, statistics)"):format(INPUTS),
  derivative = {
    ["q k v mask"] = function(g, q, k, v, causal, dropout, window, mask, scale, seed, length, result, statistics,
                              wanted, nested)
      if nested or wanted.mask then
        return of_attention(g, q, k, v, causal, dropout, window, mask, scale, seed, length)
      end
      return internal.attention_gradient(g, result, statistics, q, k, v, causal, dropout, window, mask, scale, seed,
        length)
    end,
    seed = "zero", length = "zero",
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
