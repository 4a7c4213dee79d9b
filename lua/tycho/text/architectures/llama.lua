-- Llama's decoder, which Mistral, Qwen and Gemma vary. Their differences are in variants.lua.
local checks = require "tycho.checks"
local layers = require "tycho.text.layers"
local ty = require "tycho"

local nn, Linear, split_heads = ty.nn, layers.Linear, layers.split_heads

local function Attention(weight, name, design, index)
  local width, head_dim, rope = design.width, design.head_dim, design.rope_of(index)
  local queries, keys = design.heads * head_dim, design.kv_heads * head_dim
  local layer = {scale = design.scale * rope.gain, window = design.window_of(index)}
  return nn.Module({
    q_proj = Linear(weight, name .. ".q_proj", width, queries, design.qkv_bias),
    k_proj = Linear(weight, name .. ".k_proj", width, keys, design.qkv_bias),
    v_proj = Linear(weight, name .. ".v_proj", width, keys, design.qkv_bias),
    o_proj = Linear(weight, name .. ".o_proj", queries, width, design.output_bias),
    q_norm = design.norms_heads and design.Norm(weight, name .. ".q_norm", head_dim, design.eps) or nil,
    k_norm = design.norms_heads and design.Norm(weight, name .. ".k_norm", head_dim, design.eps) or nil,
  }, function(self, x, pass)
    local q, k, v = self.q_proj(x), self.k_proj(x), self.v_proj(x)
    q = rope.turn(split_heads(q, head_dim, self.q_norm), pass.positions)
    k = rope.turn(split_heads(k, head_dim, self.k_norm), pass.positions)
    return self.o_proj(layers.attend(pass, layer, q, k, split_heads(v, head_dim)))
  end)
end

local function Mlp(weight, name, design)
  local width, inner, activation = design.width, design.inner, design.activation
  return nn.Module({
    gate_proj = Linear(weight, name .. ".gate_proj", width, inner, design.mlp_bias),
    up_proj = Linear(weight, name .. ".up_proj", width, inner, design.mlp_bias),
    down_proj = Linear(weight, name .. ".down_proj", inner, width, design.mlp_bias),
  }, function(self, x)
    local gate, up = self.gate_proj(x), self.up_proj(x)
    return self.down_proj(activation(gate) * up)
  end)
end

local function norm_before(self, x, pass)
  x = x + self.self_attn(self.input_layernorm(x), pass)
  return pass.only_stores and x or x + self.mlp(self.post_attention_layernorm(x))
end

local function norm_around(self, x, pass)
  x = x + self.post_attention_layernorm(self.self_attn(self.input_layernorm(x), pass))
  if pass.only_stores then return x end
  return x + self.post_feedforward_layernorm(self.mlp(self.pre_feedforward_layernorm(x)))
end

local function Block(weight, design, index)
  local name = ("model.layers.%d."):format(index - 1)
  local function Norm(part) return design.Norm(weight, name .. part, design.width, design.eps) end
  return nn.Module({
    input_layernorm = Norm "input_layernorm",
    self_attn = Attention(weight, name .. "self_attn", design, index),
    post_attention_layernorm = Norm "post_attention_layernorm",
    pre_feedforward_layernorm = design.norms_outputs and Norm "pre_feedforward_layernorm" or nil,
    mlp = Mlp(weight, name .. "mlp", design),
    post_feedforward_layernorm = design.norms_outputs and Norm "post_feedforward_layernorm" or nil,
  }, design.norms_outputs and norm_around or norm_before)
end

local function placement(body)
  return layers.placement(body, body.embed_tokens, body.norm)
end

---@param config tycho.text.Config
---@param weight tycho.text.Weight
---@param design table What the variant has read from the config.
---@return tycho.text.Network
return function(config, weight, design)
  if design.heads % design.kv_heads ~= 0 then
    checks.refuse("num_attention_heads, %d, is no multiple of num_key_value_heads, %d", design.heads, design.kv_heads)
  end
  checks.argument(design.head_dim % 2 == 0, "an even number", "head_dim", design.head_dim)
  local embeddings, blocks = weight("model.embed_tokens.weight", {config:size "vocab_size", design.width}), {}
  local head, softcap = layers.Head(weight, config, embeddings, design.width), design.softcap
  for index = 1, design.layers do blocks[index] = Block(weight, design, index) end
  local norm = design.Norm(weight, "model.norm", design.width, design.eps)

  local parts = {embed_tokens = layers.Embedding(embeddings), layers = blocks, norm = norm}
  local body = nn.Module(parts, function(self, labels, pass)
    local x = self.embed_tokens(labels):to((placement(self)))
    return layers.in_turn(self.layers, design.embedding_scale and x * design.embedding_scale or x, pass)
  end)
  return {
    parts = {model = body, lm_head = head},
    width = design.width, kv_heads = design.kv_heads, head_dim = design.head_dim,
    positions = config:size "max_position_embeddings", extrapolates = true,
    placement = function(self) return placement(self.model) end,
    prepare = function(device)
      for index = 1, design.layers do design.rope_of(index).prepare(device) end
    end,
    hidden = function(self, labels, pass) return self.model(labels, pass) end,
    blocks = function(self) return self.model.layers end,
    head = function(self, x)
      local logits = self.lm_head(self.model.norm(x))
      return softcap and (logits / softcap):tanh() * softcap or logits
    end,
  }
end
