-- How each architecture of Llama's family reads its config, with the defaults that transformers has for it.
local Config = require "tycho.text.config"
local layers = require "tycho.text.layers"
local llama = require "tycho.text.architectures.llama"
local rope = require "tycho.text.rope"
local ty = require "tycho"

local variants = {}

local function rope_of(config, parameters, base, head_dim)
  local defaults = {rope_theta = base, original_max_position_embeddings = config:get "max_position_embeddings"}
  return rope.new(parameters or {}, defaults, head_dim)
end

local function common_design(config, activation)
  config:assume{partial_rotary_factor = 1, rope_interleaved = false, attn_logit_softcapping = false}
  local width, heads = config:size "hidden_size", config:size "num_attention_heads"
  local head_dim, has_bias = config:size("head_dim", width // heads), config:flag "attention_bias"
  return {
    layers = config:size "num_hidden_layers", width = width, inner = config:size "intermediate_size",
    heads = heads, kv_heads = config:size("num_key_value_heads", heads), head_dim = head_dim, scale = head_dim ^ -0.5,
    Norm = layers.RMSNorm, eps = config:positive("rms_norm_eps", 1e-6), qkv_bias = has_bias, output_bias = has_bias,
    activation = layers.activation(config, activation), window_of = function() return nil end,
  }
end

local function llama_design(config)
  local design = common_design(config, "hidden_act")
  local parameters = config:table "rope_scaling" or config:table "rope_parameters"
  local shared = rope_of(config, parameters, config:get "rope_theta" or 10000, design.head_dim)
  function design.rope_of() return shared end
  return design
end

-- Gives a function from a layer's index to its window. `slides(index)` decides if the config has no list.
local function windows(config, slides)
  local types = config:table "layer_types"
  return function(index)
    local is_sliding = slides(index)
    if types then
      is_sliding = Config.choose("layer_types", types[index], {full_attention = false, sliding_attention = true})
    end
    return is_sliding and config:size "sliding_window" or nil
  end
end

variants.llama = {defaults = {hidden_act = "silu", max_position_embeddings = 2048}}

function variants.llama.build(config, weight)
  local design = llama_design(config)
  design.mlp_bias = config:flag "mlp_bias"
  return llama(config, weight, design)
end

variants.mistral = {
  defaults = {hidden_act = "silu", max_position_embeddings = 131072, num_key_value_heads = 8, sliding_window = 4096},
}

function variants.mistral.build(config, weight)
  local design = llama_design(config)
  design.window_of = windows(config, function() return config:get "sliding_window" end)
  return llama(config, weight, design)
end

local function qwen_design(config)
  local design = llama_design(config)
  config:assume{dual_chunk_attention_config = false}
  local slides = config:flag "use_sliding_window" and config:get "sliding_window"
  local full_layers = config:get "max_window_layers" == 0 and 0 or config:size("max_window_layers", 28)
  design.window_of = windows(config, function(index) return slides and index > full_layers end)
  return design
end

variants.qwen2 = {defaults = {hidden_act = "silu", max_position_embeddings = 32768, sliding_window = 4096}}

function variants.qwen2.build(config, weight)
  local design = qwen_design(config)
  design.qkv_bias, design.output_bias = true, false
  return llama(config, weight, design)
end

variants.qwen3 = {
  defaults = {hidden_act = "silu", max_position_embeddings = 32768, sliding_window = 4096, head_dim = 128},
}

function variants.qwen3.build(config, weight)
  local design = qwen_design(config)
  design.norms_heads = true
  return llama(config, weight, design)
end

-- Its weight is the difference from 1, and the sum needs more digits than a half type has.
local function GemmaNorm(weight, name, width, eps)
  return ty.nn.Module({weight = weight(name .. ".weight", {width})}, function(self, x)
    return ty.nn.rms_norm(x, self.weight:to(x:dtype() == "float64" and "float64" or "float32") + 1, {eps = eps})
  end)
end

-- The config of a multimodal checkpoint leaves out all that equals these.
variants.gemma3_text = {
  defaults = {
    vocab_size = 262208, hidden_size = 2304, intermediate_size = 9216, num_hidden_layers = 26, num_attention_heads = 8,
    num_key_value_heads = 4, head_dim = 256, hidden_activation = "gelu_pytorch_tanh", max_position_embeddings = 131072,
    tie_word_embeddings = true, query_pre_attn_scalar = 256, sliding_window = 4096, sliding_window_pattern = 6,
    rope_theta = 1000000, rope_local_base_freq = 10000,
  },
  overflows_float16 = true,
}

function variants.gemma3_text.build(config, weight)
  config:assume{use_bidirectional_attention = false}
  local design, by_type = common_design(config, "hidden_activation"), Config.new(config:table "rope_parameters" or {})
  by_type:assume{rope_type = false, rope_theta = false} -- Each type of layer has its own.
  local scaling = config:table "rope_scaling" or by_type:table "full_attention"
  local far = rope_of(config, scaling, config:get "rope_theta", design.head_dim)
  local near = rope_of(config, by_type:table "sliding_attention", config:get "rope_local_base_freq", design.head_dim)
  design.window_of = windows(config, function(index) return index % config:size "sliding_window_pattern" ~= 0 end)
  function design.rope_of(index) return design.window_of(index) and near or far end
  design.Norm, design.norms_heads, design.norms_outputs = GemmaNorm, true, true
  design.scale, design.embedding_scale = config:positive "query_pre_attn_scalar" ^ -0.5, design.width ^ 0.5
  design.softcap = config:get "final_logit_softcapping" and config:positive "final_logit_softcapping"
  return llama(config, weight, design)
end

return variants
