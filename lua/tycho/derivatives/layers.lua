-- Linear layers, embeddings and the norms of rows.
local core = require "tycho.core"
local tools = require "tycho.derivatives.tools"

local same, widened = tools.same, tools.widened

local rules = {}

local function as_rows(tensor)
  return tensor:dim() == 2 and tensor or tensor:reshape(-1, tensor:size(-1))
end

rules.linear = {"x weight bias",
  x = function(g, weight) return g:matmul(weight) end,
  weight = function(g, x) return as_rows(g):t():matmul(as_rows(x)) end,
  bias = same,
}

rules.embedding = {"index weight", weight = function(g, index)
  return tools.added_at("index_add_", 1, index:reshape(-1), as_rows(g))
end}

-- ---- Norms ----

-- 1 / sqrt(variance + epsilon). The variance may overflow, so this starts from the variance times the answer, which is
-- the mean of x * normalized. Where the row was centred, any origin for x gives the same.
local function scale_of(x, normalized, epsilon, is_centred)
  local length, halves = x:size(-1), x * 0.5
  if is_centred and length > 0 then halves = halves - halves:narrow(-1, 1, 1) end
  local half = (normalized * (1 / length) * halves):sum(-1, {keepdim = true})
  return (half + half:hypot(math.sqrt(epsilon))):reciprocal()
end

local function of_norm(g, x, weight, row_ndim, epsilon, is_centred, wanted)
  local row, shape = {-1, keepdim = true}, x:shape()
  g, x = widened(g):flatten(-row_ndim), widened(x):flatten(-row_ndim)
  local normalized = (is_centred and core.nn.layer_norm or core.nn.rms_norm)(x, {eps = epsilon})
  local by_weight = wanted.weight and (g * normalized):view(shape)
  if not wanted.x then return nil, by_weight end
  if weight then g = g * weight:flatten() end
  local by_x = g - normalized * (g * normalized):mean(row)
  if is_centred then by_x = by_x - g:mean(row) end
  return (by_x * scale_of(x, normalized, epsilon, is_centred)):view(shape), by_weight
end

rules.layer_norm = {"x weight bias", bias = same, ["x weight"] = function(g, x, weight, bias, eps, wanted)
  local parameter = weight or bias
  return of_norm(g, x, weight, parameter and parameter:dim() or 1, eps or 1e-5, true, wanted)
end}

rules.rms_norm = {"x weight", ["x weight"] = function(g, x, weight, eps, wanted)
  local epsilon = eps or (x:dtype() == "float64" and 2.0 ^ -52 or 2.0 ^ -23)
  return of_norm(g, x, weight, weight and weight:dim() or 1, epsilon, false, wanted)
end}

return rules
