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

rules.embedding = {"index weight", weight = function(g, index, shape)
  return tools.zeros(shape, g):index_add_(1, index:reshape(-1), as_rows(g))
end}

-- ---- Norms ----

-- 1 / sqrt(variance + epsilon), from the variance times that: the variance itself may overflow.
local function scale_from(scaled_variance, epsilon)
  local half = scaled_variance * 0.5
  return (half + half:hypot(math.sqrt(epsilon))):reciprocal()
end

local function of_norm(g, x, weight, row_ndim, epsilon, is_centred, wanted)
  local row = {keepdim = true}
  for dim = 1, row_ndim do row[dim] = -dim end
  g, x = widened(g), widened(x)
  local normalize = is_centred and core.nn.layer_norm or core.nn.rms_norm
  local normalized = normalize(x:flatten(-row_ndim), {eps = epsilon}):view(x:shape())
  local by_weight = wanted.weight and g * normalized
  if not wanted.x then return nil, by_weight end
  if weight then g = g * weight end
  local scale = scale_from(((is_centred and x - x:mean(row) or x) * normalized):mean(row), epsilon)
  local by_x = g - normalized * (g * normalized):mean(row)
  return (is_centred and by_x - g:mean(row) or by_x) * scale, by_weight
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
