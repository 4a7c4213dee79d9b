-- Attention by its definition, for the specs to hold ty.nn.attention against.
local ty = require "tycho"
local layers = require "spec.support.layers"

local attention = {}

function attention.probabilities(q, k, options)
  local mask, queries, keys = layers.exact(options.mask), q:size(-2), k:size(-2)
  local scores = q:matmul(k:transpose(-2, -1)) * (options.scale or q:size(-1) ^ -0.5)
  local powers = (mask and mask:dtype() ~= "bool" and scores + mask or scores):exp()
  if mask and mask:dtype() == "bool" then powers = powers * mask end
  if options.causal then powers = powers:tril(keys - queries) end
  local sums = powers:sum(-1, {keepdim = true})
  return powers / (sums + sums:eq(0))
end

-- Compares the results and the gradients.
function attention.check(q, k, v, options)
  layers.expect_same(function(a, b, c) return ty.nn.attention(a, b, c, options) end,
    function(a, b, c) return attention.probabilities(a, b, options):matmul(c) end, q, k, v)
end

-- The gradients of q, k and v, given that of the result.
function attention.gradients(q, k, v, gradient, options)
  return ty.grad(function(x) return (ty.nn.attention(x[1], x[2], x[3], options) * gradient:detach()):sum() end){q, k, v}
end

return attention
