-- Attention by its definition, for the specs to hold ty.nn.attention against.
local ty = require "tycho"
local layers = require "spec.support.layers"

local attention = {}

-- With a copy of each head for every head of q in its group.
function attention.for_each_head(matrices, q)
  if matrices:dim() < 3 or q:dim() < 3 or matrices:size(-3) >= q:size(-3) then return matrices end
  return matrices:index_select(-3, ty.range(0, q:size(-3) - 1) // (q:size(-3) // matrices:size(-3)) + 1)
end

function attention.probabilities(q, k, options)
  k = attention.for_each_head(k, q)
  local mask, queries, keys = layers.exact(options.mask), q:size(-2), k:size(-2)
  local scores = q:matmul(k:transpose(-2, -1)) * (options.scale or q:size(-1) ^ -0.5)
  local powers = (mask and mask:dtype() ~= "bool" and scores + mask or scores):exp()
  if mask and mask:dtype() == "bool" then powers = powers * mask end
  if options.causal or options.window then powers = powers:tril(keys - queries) end
  if options.window then powers = powers:triu(keys - queries - options.window + 1) end
  local sums = powers:sum(-1, {keepdim = true})
  return powers / (sums + sums:eq(0))
end

-- With a length, each batch attends by itself to just the keys that it uses.
function attention.define(q, k, v, options)
  if not options.length then return attention.probabilities(q, k, options):matmul(attention.for_each_head(v, q)) end
  local results, lengths = {}, options.length:cpu():expand(q:size(1)):totable()
  for batch, length in ipairs(lengths) do
    local own = {causal = options.causal, window = options.window, scale = options.scale}
    own.mask = options.mask and options.mask:narrow(-1, 1, length)
    results[batch] = attention.define(q[batch], k[batch]:narrow(-2, 1, length), v[batch]:narrow(-2, 1, length), own)
  end
  return ty.stack(results)
end

-- Compares the results and the gradients.
function attention.check(q, k, v, options)
  layers.expect_same(function(a, b, c) return ty.nn.attention(a, b, c, options) end,
    function(a, b, c) return attention.define(a, b, c, options) end, q, k, v)
end

-- The gradients of q, k and v, given that of the result.
function attention.gradients(q, k, v, gradient, options)
  return ty.grad(function(x) return (ty.nn.attention(x[1], x[2], x[3], options) * gradient:detach()):sum() end){q, k, v}
end

return attention
