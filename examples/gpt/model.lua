-- GPT-2's architecture, as a module that maps tokens of {batch, time} to logits of {batch, time, vocabulary}.
local ty = require "tycho"

local nn = ty.nn

local SPREAD = 0.02 -- of the starting weights

local function with_normal_weight(layer, spread)
  layer.weight:copy_(ty.randn(layer.weight:shape(), {device = layer.weight:device()}) * spread)
  if layer.bias then layer.bias:fill_(0) end
  return layer
end

local function Linear(inputs, outputs, spread, device)
  return with_normal_weight(nn.Linear(inputs, outputs, {device = device}), spread)
end

local function attend(qkv, heads)
  local batch, time = qkv:size(1), qkv:size(2)
  local parts = qkv:view(batch, time, 3, heads, -1):permute(3, 1, 4, 2, 5)
  return nn.attention(parts[1], parts[2], parts[3], {causal = true}):transpose(2, 3):reshape(batch, time, -1)
end

local function Block(sizes, device)
  local width, heads = sizes.width, sizes.heads
  local residual_spread = SPREAD / math.sqrt(2 * sizes.layers) -- so that their sum does not grow with depth
  return nn.Module({
    attention_norm = nn.LayerNorm(width, {device = device}),
    qkv = Linear(width, 3 * width, SPREAD, device),
    mix = Linear(width, width, residual_spread, device),
    mlp_norm = nn.LayerNorm(width, {device = device}),
    up = Linear(width, 4 * width, SPREAD, device),
    down = Linear(4 * width, width, residual_spread, device),
  }, function(self, x)
    x = x + self.mix(attend(self.qkv(self.attention_norm(x)), heads))
    return x + self.down(self.up(self.mlp_norm(x)):gelu{approximate = "tanh"})
  end)
end

-- `sizes` has `vocabulary`, `context`, `layers`, `heads` and `width`. Tokens count from 1.
return function(sizes, device)
  local blocks = {}
  for i = 1, sizes.layers do blocks[i] = Block(sizes, device) end
  return nn.Module({
    tokens = with_normal_weight(nn.Embedding(sizes.vocabulary, sizes.width, {device = device}), SPREAD),
    positions = with_normal_weight(nn.Embedding(sizes.context, sizes.width, {device = device}), SPREAD),
    blocks = nn.Sequential(blocks),
    last_norm = nn.LayerNorm(sizes.width, {device = device}),
  }, function(self, tokens)
    local x = self.tokens(tokens) + self.positions.weight:narrow(1, 1, tokens:size(2))
    return nn.linear(self.last_norm(self.blocks(x)), self.tokens.weight) -- tied to the embedding
  end)
end
