-- GPT-2, with a cache of keys and values. Tokens and positions count from 1.
local ty = require "tycho"

local nn = ty.nn

local Model = {}
Model.__index = Model

-- `tensors` and `config` are as published, in model.safetensors and config.json. The options are `device` and `dtype`.
function Model.new(tensors, config, options)
  local function tensor(name)
    return assert(tensors[name] or tensors["transformer." .. name], "the weights lack " .. name):to(options)
  end
  local function norm(name)
    return {weight = tensor(name .. ".weight"), bias = tensor(name .. ".bias"), eps = config.layer_norm_epsilon}
  end
  -- The file has {inputs, outputs}, and a row for each output is quicker to read.
  local function linear(name)
    return {weight = tensor(name .. ".weight"):t():contiguous(), bias = tensor(name .. ".bias")}
  end

  local blocks = {}
  for i = 1, config.n_layer do
    local prefix = ("h.%d."):format(i - 1)
    blocks[i] = {
      attention_norm = norm(prefix .. "ln_1"),
      qkv = linear(prefix .. "attn.c_attn"),
      mix = linear(prefix .. "attn.c_proj"),
      mlp_norm = norm(prefix .. "ln_2"),
      up = linear(prefix .. "mlp.c_fc"),
      down = linear(prefix .. "mlp.c_proj"),
    }
  end
  return setmetatable({
    tokens = tensor("wte.weight"),
    positions = tensor("wpe.weight"),
    blocks = blocks,
    last_norm = norm("ln_f"),
    heads = config.n_head,
  }, Model)
end

-- For each block, {keys and values, heads, slots, head_dim}.
function Model:new_cache(slots)
  local device, dtype, head_dim = self.tokens:device(), self.tokens:dtype(), self.tokens:size(2) // self.heads
  local cache = {slots = ty.range(1, slots, {device = device})}
  for i = 1, #self.blocks do cache[i] = ty.zeros{2, self.heads, slots, head_dim, device = device, dtype = dtype} end
  return cache
end

local function linear(layer, x) return nn.linear(x, layer.weight, layer.bias) end
local function norm(layer, x) return nn.layer_norm(x, layer.weight, layer.bias, {eps = layer.eps}) end

-- It looks at every slot, through the mask, so that no shape changes as the cache fills.
local function attend(block, x, positions, cached, mask)
  local qkv = linear(block.qkv, x):view(#x, 3, cached:size(2), -1):permute(2, 3, 1, 4)
  cached:index_copy_(3, positions, qkv:narrow(1, 2, 2))
  local heads = nn.attention(qkv[1], cached[1], cached[2], {mask = mask})
  return linear(block.mix, heads:transpose(1, 2):reshape(#x, -1))
end

local function mlp(block, x)
  return linear(block.down, linear(block.up, x):gelu({approximate = "tanh"}))
end

-- Writes `tokens` into the cache at `positions`, both vectors, and gives the logits of the token after the last.
function Model:forward(tokens, positions, cache)
  local x = nn.embedding(tokens, self.tokens) + nn.embedding(positions, self.positions)
  local mask = cache.slots:le(positions:unsqueeze(2))
  for i, block in ipairs(self.blocks) do
    x = x + attend(block, norm(block.attention_norm, x), positions, cache[i], mask)
    x = x + mlp(block, norm(block.mlp_norm, x))
  end
  return nn.linear(norm(self.last_norm, x[-1]), self.tokens)
end

-- Less the largest, no logit overflows at any temperature.
local function choose(logits, temperature, generator)
  if temperature == 0 then return logits:argmax():view(1) end
  logits = logits:to("float64")
  return ((logits - logits:max()) / temperature):softmax(1):multinomial(1, {generator = generator})
end

-- Iterates over the `count` tokens that follow the list `prompt`. At a `temperature` of 0, each is the likeliest.
function Model:generate(prompt, count, temperature, generator)
  local most, device = #self.positions, self.tokens:device()
  assert(#prompt > 0, "the prompt has no tokens")
  if count > most - #prompt then
    error(("the prompt's %d tokens and %d more do not fit the model's %d positions"):format(#prompt, count, most))
  end
  local cache = self:new_cache(#prompt + count)
  local step = ty.compile(function(token, position) return self:forward(token, position, cache), position + 1 end)
  local made, token, position = 0, nil, ty.tensor({#prompt + 1}, {device = device})
  return function()
    if made == count then return nil end
    local logits
    if token then
      logits, position = step(token, position)
    else
      logits = self:forward(ty.tensor(prompt, {device = device}), cache.slots:narrow(1, 1, #prompt), cache)
    end
    made, token = made + 1, choose(logits, temperature, generator)
    return token:item()
  end
end

return Model
