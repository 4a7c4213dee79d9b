-- The layers that the architectures share. Each takes its tensors by name from a function, `weight(name, shape)`.
local Config = require "tycho.text.config"
local core = require "tycho.core"
local ty = require "tycho"

local nn = ty.nn

local layers = {}

---@alias tycho.text.Weight fun(name: string, shape: integer[], layout?: "transposed"|"dense"): any

---One run of some tokens through the layers.
---@class tycho.text.Pass
---@field batch integer
---@field positions tycho.Tensor Of each token, from 1, as {batch * tokens}.
---@field lengths? tycho.Tensor Of each sequence, with the tokens that came before these.
---@field index? integer The place of the block that is running, which decides its part of the cache.
---Stores a block's new keys and values, and gives all that it has, as {heads, batch * slots, head_dim}.
---@field remember? fun(index: integer, k: tycho.Tensor, v: tycho.Tensor): tycho.Tensor, tycho.Tensor
---@field defers_last? boolean Whether the last block only stores its keys and values, and its input is the result.
---@field only_stores? boolean True within that block, which may then stop after its attention.
---@field frees? boolean Whether to free what each layer makes as soon as it ends.

-- A model that was moved to another device may have its vectors in another dtype than its activations.
local function like(x, vector)
  return vector and vector:to(x:dtype())
end

-- Where the processor multiplies bfloat16 itself, many rows are twice as quick in that.
local FEW_ROWS, MULTIPLIES_BFLOATS = 32, core.internal.cpu_info() == "avx512_bf16"

local function project(x, weight, bias)
  if MULTIPLIES_BFLOATS and ty.is_tensor(weight) and weight:dtype() == "bfloat16" and x:dtype() == "float32"
    and x:is_cpu() and x:numel() > FEW_ROWS * x:size(-1) then
    local narrow = x:to("bfloat16")
    return nn.linear(narrow, weight, like(narrow, bias)):to("float32")
  end
  return nn.linear(x, weight, like(x, bias))
end

local function linear(self, x)
  return project(x, self.weight, self.bias)
end

---@param weight tycho.text.Weight
---@param name string
---@param inputs integer
---@param outputs integer
---@param has_bias? boolean
---@return tycho.Module
function layers.Linear(weight, name, inputs, outputs, has_bias)
  local matrix = weight(name .. ".weight", {outputs, inputs})
  return nn.Module({weight = matrix, bias = has_bias and weight(name .. ".bias", {outputs}) or nil}, linear)
end

local function transposed_linear(self, x)
  return project(x, ty.is_tensor(self.weight) and self.weight:t() or self.weight, self.bias)
end

---A linear layer with a bias, whose weight is {inputs, outputs} unless it is quantised.
---@param weight tycho.text.Weight
---@param name string
---@param inputs integer
---@param outputs integer
---@return tycho.Module
function layers.Conv1D(weight, name, inputs, outputs)
  local matrix = weight(name .. ".weight", {inputs, outputs}, "transposed")
  return nn.Module({weight = matrix, bias = weight(name .. ".bias", {outputs})}, transposed_linear)
end

---@param matrix any
---@return tycho.Module
function layers.Embedding(matrix)
  return nn.Module({weight = matrix}, function(self, labels) return nn.embedding(labels, self.weight) end)
end

---The layer that gives the logits, which may share the matrix of the tokens' embeddings.
---@param weight tycho.text.Weight
---@param config tycho.text.Config
---@param embeddings any
---@param width integer
---@return tycho.Module
function layers.Head(weight, config, embeddings, width)
  if config:flag "tie_word_embeddings" then return nn.Module({weight = embeddings}, linear) end
  return layers.Linear(weight, "lm_head", width, config:size "vocab_size")
end

---@param weight tycho.text.Weight
---@param name string
---@param width integer
---@param eps number
---@return tycho.Module
function layers.RMSNorm(weight, name, width, eps)
  return nn.Module({weight = weight(name .. ".weight", {width})}, function(self, x)
    return nn.rms_norm(x, like(x, self.weight), {eps = eps})
  end)
end

---@param weight tycho.text.Weight
---@param name string
---@param width integer
---@param eps number
---@return tycho.Module
function layers.LayerNorm(weight, name, width, eps)
  local parts = {weight = weight(name .. ".weight", {width}), bias = weight(name .. ".bias", {width})}
  return nn.Module(parts, function(self, x)
    return nn.layer_norm(x, like(x, self.weight), like(x, self.bias), {eps = eps})
  end)
end

local function gelu_tanh(x)
  return x:gelu({approximate = "tanh"})
end

local ACTIVATIONS = {
  silu = ty.silu, gelu = ty.gelu, relu = ty.relu, gelu_new = gelu_tanh, gelu_pytorch_tanh = gelu_tanh,
}

---@param config tycho.text.Config
---@param name string Of the setting.
---@return fun(x: tycho.Tensor): tycho.Tensor
function layers.activation(config, name)
  return Config.choose(name, config:get(name), ACTIVATIONS)
end

---From {batch, tokens, heads * head_dim} to {heads, batch * tokens, head_dim}.
---@param x tycho.Tensor
---@param head_dim integer
---@param norm? tycho.Module For each head.
---@return tycho.Tensor
function layers.split_heads(x, head_dim, norm)
  local heads = x:reshape(x:size(1) * x:size(2), -1, head_dim)
  return (norm and norm(heads) or heads):transpose(1, 2)
end

---From {heads, batch * tokens, head_dim} to {batch, heads, tokens, head_dim}.
---@param heads tycho.Tensor
---@param batch integer
---@return tycho.Tensor
function layers.by_sequence(heads, batch)
  return heads:view(heads:size(1), batch, -1, heads:size(3)):transpose(1, 2)
end

---Takes split heads, and gives {batch, tokens, heads * head_dim}.
---@param pass tycho.text.Pass
---@param layer {scale: number, window?: integer}
---@param q tycho.Tensor
---@param k tycho.Tensor
---@param v tycho.Tensor
---@return tycho.Tensor
function layers.attend(pass, layer, q, k, v)
  if pass.remember then k, v = pass.remember(pass.index, k, v) end
  if pass.only_stores then
    return ty.zeros{pass.batch, 1, q:size(1) * q:size(3), dtype = q:dtype(), device = q:device()}
  end
  q, k, v = layers.by_sequence(q, pass.batch), layers.by_sequence(k, pass.batch), layers.by_sequence(v, pass.batch)
  local options = {causal = true, length = pass.lengths, scale = layer.scale, window = layer.window}
  return nn.attention(q, k, v, options):transpose(2, 3):flatten(3)
end

---@param blocks tycho.Module[]
---@param x tycho.Tensor
---@param pass tycho.text.Pass
---@return tycho.Tensor
function layers.in_turn(blocks, x, pass)
  for index, block in ipairs(blocks) do
    local input = x
    pass.index, pass.only_stores = index, pass.defers_last and index == #blocks
    x = pass.frees and ty.scope(function() return block(input, pass) end) or block(input, pass)
    if pass.only_stores then return input end
    if pass.frees and x ~= input then input:free() end
  end
  return x
end

---Runs the block that a pass has deferred. A recording watches a list only if Tycho's code goes through all of it.
---@param blocks tycho.Module[]
---@param x tycho.Tensor
---@param pass tycho.text.Pass
---@return tycho.Tensor
function layers.last_turn(blocks, x, pass)
  for index in ipairs(blocks) do pass.index = index end
  return blocks[pass.index](x, pass)
end

local function dense_weight(layer)
  return type(layer) == "table" and ty.is_tensor(layer.weight) and layer.weight
end

-- Both of the usual layers may have been replaced.
local function first_dense_weight(body)
  local first, tensors = nil, ty.tree.flatten(body)
  for name, tensor in pairs(tensors) do
    if ty.is_tensor(tensor) and name:find("weight$") and not (first and first < name) then first = name end
  end
  return tensors[first]
end

---The dtype of the activations. The CPU widens half weights as it reads them, and does the rest faster in float32.
---@param body tycho.Module
---@param embedding any
---@param norm any
---@return tycho.Dtype
---@return tycho.Device
function layers.placement(body, embedding, norm)
  local weight = dense_weight(embedding) or dense_weight(norm) or first_dense_weight(body)
  return weight:is_cpu() and weight:dtype() ~= "float64" and "float32" or weight:dtype(), weight:device()
end

return layers
