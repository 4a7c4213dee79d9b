-- GPT-2.
local checks = require "tycho.checks"
local layers = require "tycho.text.layers"
local ty = require "tycho"

local nn, Conv1D, LayerNorm = ty.nn, layers.Conv1D, layers.LayerNorm

local gpt2 = {
  defaults = {
    vocab_size = 50257, n_positions = 1024, n_embd = 768, n_layer = 12, n_head = 12, activation_function = "gelu_new",
    layer_norm_epsilon = 1e-5, scale_attn_weights = true, tie_word_embeddings = true,
  },
}

local function Attention(weight, name, config, index)
  local width, heads = config:size "n_embd", config:size "n_head"
  local scale = config:flag "scale_attn_weights" and (width // heads) ^ -0.5 or 1
  if config:flag "scale_attn_by_inverse_layer_idx" then scale = scale / index end
  return nn.Module({
    c_attn = Conv1D(weight, name .. ".c_attn", width, 3 * width),
    c_proj = Conv1D(weight, name .. ".c_proj", width, width),
  }, function(self, x, pass)
    local q, k, v = table.unpack(layers.split_heads(self.c_attn(x), width // heads):chunk(3, 1))
    return self.c_proj(layers.attend(pass, {scale = scale}, q, k, v))
  end)
end

local function Mlp(weight, name, config)
  local width, activation = config:size "n_embd", layers.activation(config, "activation_function")
  local inner = config:size("n_inner", 4 * width)
  return nn.Module({
    c_fc = Conv1D(weight, name .. ".c_fc", width, inner),
    c_proj = Conv1D(weight, name .. ".c_proj", inner, width),
  }, function(self, x) return self.c_proj(activation(self.c_fc(x))) end)
end

local function Norm(weight, name, config)
  return LayerNorm(weight, name, config:size "n_embd", config:positive "layer_norm_epsilon")
end

local function Block(weight, config, index)
  local name = ("transformer.h.%d."):format(index - 1)
  return nn.Module({
    ln_1 = Norm(weight, name .. "ln_1", config), attn = Attention(weight, name .. "attn", config, index),
    ln_2 = Norm(weight, name .. "ln_2", config), mlp = Mlp(weight, name .. "mlp", config),
  }, function(self, x, pass)
    x = x + self.attn(self.ln_1(x), pass)
    return pass.only_stores and x or x + self.mlp(self.ln_2(x))
  end)
end

local function placement(body)
  return layers.placement(body, body.wte, body.ln_f)
end

local function through_blocks(body, labels, pass)
  local dtype = placement(body)
  local x = body.wte(labels):to(dtype) + body.wpe(pass.positions:view(labels:shape())):to(dtype)
  return layers.in_turn(body.h, x, pass)
end

---@param config tycho.text.Config
---@param weight tycho.text.Weight
---@return tycho.text.Network
function gpt2.build(config, weight)
  config:assume{add_cross_attention = false}
  local width, heads, positions = config:size "n_embd", config:size "n_head", config:size "n_positions"
  if width % heads ~= 0 then checks.refuse("n_embd, %d, is no multiple of n_head, %d", width, heads) end
  local embeddings = weight("transformer.wte.weight", {config:size "vocab_size", width})
  local head, body = layers.Head(weight, config, embeddings, width), {wte = layers.Embedding(embeddings), h = {}}
  body.wpe = layers.Embedding(weight("transformer.wpe.weight", {positions, width}, "dense"))
  for index = 1, config:size "n_layer" do body.h[index] = Block(weight, config, index) end
  body.ln_f = Norm(weight, "transformer.ln_f", config)
  return {
    parts = {transformer = nn.Module(body, through_blocks), lm_head = head},
    width = width, kv_heads = heads, head_dim = width // heads, positions = positions,
    prepare = function() end,
    placement = function(self) return placement(self.transformer) end,
    hidden = function(self, labels, pass) return self.transformer(labels, pass) end,
    blocks = function(self) return self.transformer.h end,
    head = function(self, x) return self.lm_head(self.transformer.ln_f(x)) end,
  }
end

return gpt2
