-- Tycho's side of the rows for attention. attention.py has PyTorch's, and the shapes.
local ty = require "tycho"

local attention = {}

-- `padding` is one more than the keys that are hidden at the end of each batch. Without it, attention is causal.
local function attending(q, k, v, padding)
  local keys = k:size(-2)
  local mask = padding and ty.range(1, keys, {device = k:device()}):le(keys + 1 - padding)
  local options = {causal = not mask, mask = mask}
  return function(x) return ty.nn.attention(x[1], x[2], x[3], options) end, {q, k, v}
end

function attention.forward(...)
  local attend, inputs = attending(...)
  return function() return attend(inputs) end
end

function attention.with_gradients(...)
  local attend, inputs = attending(...)
  local gradient = inputs[3]:clone()
  return function()
    local _, backward = ty.vjp(attend, inputs)
    return backward(gradient)[1]
  end
end

return attention
