-- A model in a GGUF file, as llama.cpp converts it. This gives it back the config and the tensors that it came from.
local architectures = require "tycho.text.architectures"
local checks = require "tycho.checks"
local Config = require "tycho.text.config"
local core = require "tycho.core"
local pieces = require "tycho.text.pieces"
local ty = require "tycho"

-- ---- Settings ----

-- Gives the architecture's settings without their prefix, and notes which are asked for.
local function own_settings(metadata, prefix)
  local values, unread = {}, {}
  for key, value in pairs(metadata) do
    if key:sub(1, #prefix) == prefix then values[key:sub(#prefix + 1)], unread[key] = value, value ~= 0 and value end
  end
  return Config.new(setmetatable({}, {__index = function(_, name)
    unread[prefix .. name] = nil
    return values[name]
  end})), unread
end

local function rope_parameters(own, read)
  local divisors, factor = read "rope_freqs.weight", own:get "rope.scaling.factor" or own:get "rope.scale_linear"
  local kind = own:get "rope.scaling.type" or "linear"
  local parameters = {
    rope_type = (kind == "none" or kind == "linear" and (factor or 0) == 0) and "default" or kind, factor = factor,
    original_max_position_embeddings = own:get "rope.scaling.original_context_length",
    beta_fast = own:get "rope.scaling.yarn_beta_fast", beta_slow = own:get "rope.scaling.yarn_beta_slow",
    truncate = own:get "rope.scaling.yarn_truncate", finetuned = own:get "rope.scaling.finetuned",
  }
  if not divisors then return parameters end
  if parameters.rope_type ~= "default" then checks.refuse("rope_freqs.weight with %s is not supported", kind) end
  checks.tensor(divisors, "rope_freqs.weight")
  return {rope_type = "divisors", divisors = divisors:totable()}
end

local function decoder_config(own, names, read, model_type)
  local width, heads = own:size "embedding_length", own:size "attention.head_count"
  local head_dim = own:size("attention.key_length", width // heads)
  own:assume{["attention.value_length"] = head_dim, ["rope.dimension_count"] = head_dim, ["attention.causal"] = true}
  return {
    model_type = model_type, hidden_size = width, num_attention_heads = heads, head_dim = head_dim,
    num_key_value_heads = own:size("attention.head_count_kv", heads), num_hidden_layers = own:size "block_count",
    intermediate_size = own:size "feed_forward_length", max_position_embeddings = own:size "context_length",
    rms_norm_eps = own:positive "attention.layer_norm_rms_epsilon", rope_theta = own:get "rope.freq_base",
    rope_scaling = rope_parameters(own, read), attention_bias = names["blk.0.attn_output.bias"] ~= nil,
    mlp_bias = names["blk.0.ffn_down.bias"] ~= nil,
  }
end

local CONFIGS = {qwen2 = decoder_config, qwen3 = decoder_config}

-- Mistral goes under Llama's name.
function CONFIGS.llama(own, names, read)
  local window = own:get "attention.sliding_window" or 0
  local config = decoder_config(own, names, read, window == 0 and "llama" or "mistral")
  config.sliding_window = window
  return config
end

local LAYERS_OF_GEMMA_27B = 62

function CONFIGS.gemma3(own, names, read)
  local config = decoder_config(own, names, read, "gemma3_text")
  local window, pattern = own:get "attention.sliding_window" or 0, own:get "attention.sliding_window_pattern"
  config.sliding_window, config.sliding_window_pattern = window, window == 0 and 1 or pattern
  if type(pattern) == "table" then
    config.layer_types, config.sliding_window_pattern = {}, nil
    for i, slides in ipairs(pattern) do config.layer_types[i] = slides and "sliding_attention" or "full_attention" end
  end
  config.rope_local_base_freq = own:get "rope.freq_base_swa"
  config.final_logit_softcapping = own:get "final_logit_softcapping" ~= 0 and own:get "final_logit_softcapping"
  -- The file does not have this setting, so llama.cpp too knows the one model that differs by its size.
  config.query_pre_attn_scalar = config.num_hidden_layers == LAYERS_OF_GEMMA_27B
    and config.hidden_size // config.num_attention_heads or config.head_dim
  return config
end

function CONFIGS.gpt2(own)
  return {
    model_type = "gpt2", n_embd = own:size "embedding_length", n_head = own:size "attention.head_count",
    n_layer = own:size "block_count", n_inner = own:size "feed_forward_length", n_positions = own:size "context_length",
    layer_norm_epsilon = own:positive "attention.layer_norm_epsilon",
  }
end

-- A file names one end token of each kind, and chat models end with others too.
local END_TOKENS = {
  ["<|endoftext|>"] = true, ["<|im_end|>"] = true, ["<|end_of_text|>"] = true, ["<|eot_id|>"] = true,
  ["<|eom_id|>"] = true, ["<end_of_turn>"] = true, ["<eos>"] = true,
}

local function generation_defaults(metadata)
  local ends, tokens = {}, metadata["tokenizer.ggml.tokens"]
  for _, kind in ipairs{"eos", "eot", "eom"} do ends[#ends + 1] = metadata["tokenizer.ggml." .. kind .. "_token_id"] end
  for position, token in ipairs(type(tokens) == "table" and tokens or {}) do
    if END_TOKENS[token] then ends[#ends + 1] = position - 1 end
  end
  local function setting(name) return metadata["general.sampling." .. name] end
  local top_k = math.type(setting "top_k") and math.max(setting "top_k", 0)
  return {
    eos_token_id = ends, temperature = setting "temp", top_k = top_k, top_p = setting "top_p",
    min_p = setting "min_p", repetition_penalty = setting "penalty_repeat",
    mirostat = setting "mirostat", xtc_probability = setting "xtc_probability",
    do_sample = (setting "temp" or setting "top_k" or setting "top_p" or setting "min_p") ~= nil,
  }
end

-- ---- Tensors ----

local NAMES = {
  ["model.embed_tokens"] = "token_embd", ["model.norm"] = "output_norm", lm_head = "output",
  ["transformer.wte"] = "token_embd", ["transformer.wpe"] = "position_embd", ["transformer.ln_f"] = "output_norm",

  input_layernorm = "attn_norm", post_attention_layernorm = "ffn_norm",
  pre_feedforward_layernorm = "ffn_norm", post_feedforward_layernorm = "post_ffw_norm",
  ["self_attn.q_proj"] = "attn_q", ["self_attn.k_proj"] = "attn_k", ["self_attn.v_proj"] = "attn_v",
  ["self_attn.o_proj"] = "attn_output", ["self_attn.q_norm"] = "attn_q_norm", ["self_attn.k_norm"] = "attn_k_norm",
  ["mlp.gate_proj"] = "ffn_gate", ["mlp.up_proj"] = "ffn_up", ["mlp.down_proj"] = "ffn_down",

  ln_1 = "attn_norm", ["attn.c_attn"] = "attn_qkv", ["attn.c_proj"] = "attn_output", ln_2 = "ffn_norm",
  ["mlp.c_fc"] = "ffn_up", ["mlp.c_proj"] = "ffn_down",
}

local function stored_name(name, kind)
  local layer, part, suffix = name:match("%.(%d+)%.(.*)(%.%a+)$")
  if not layer then return NAMES[name:match("^(.*)%.")] .. name:match("%.%a+$") end
  local is_after_attention = kind == "gemma3" and part == "post_attention_layernorm"
  return ("blk.%s.%s%s"):format(layer, is_after_attention and "post_attention_norm" or NAMES[part], suffix)
end

-- llama.cpp makes neighbours of the two halves of each of Llama's heads, as its RoPE turns neighbours.
local function in_halves(rows, head_dim)
  local count = rows:shape()[1] or 0
  if count == 0 or count % head_dim ~= 0 then return rows end -- Its shape is about to be refused.
  local pairs_of_rows = ty.range(1, count, {device = rows:device()}):view(-1, head_dim // 2, 2)
  return rows:index_select(1, pairs_of_rows:transpose(2, 3):flatten())
end

local function restored(value, name, kind, config)
  if kind == "llama" and name:find("%.[qk]_proj%.") then return in_halves(value, config:size "head_dim") end
  if not ty.is_tensor(value) then return value end
  if kind == "gemma3" and name:find("norm%.weight$") then return value - 1 end
  return kind == "gpt2" and name:find("%.c_%l+%.weight$") and value:dim() == 2 and value:t() or value
end

-- Gives a function that reads a tensor, and two tables by name: of all tensors, and of those not yet asked for.
-- Each load goes through the whole header, with its vocabulary, so the tensors of a layer are loaded together.
local function open_tensors(path)
  local names, unread, groups, waiting = {}, {}, {}, {}
  for _, name in ipairs(core.internal.tensor_names(path)) do
    local group = name:match("^blk%.%d+%.") or name
    groups[group] = groups[group] or {}
    names[name], unread[name], groups[group][#groups[group] + 1] = groups[group], true, name
  end
  return function(name, device)
    if not names[name] then return nil end
    if not waiting[name] then
      waiting = ty.load(path, {keys = names[name], device = device, metadata = false})
      for _, value in pairs(waiting) do value:keep() end
    end
    local value = waiting[name]
    waiting[name], unread[name] = nil, nil
    core.internal.let_go(ty.is_tensor(value) and value or value.strips) -- into the caller's scope
    return value
  end, names, unread
end

-- The values of `general.file_type` whose matrices are not quantised.
local DENSE_FILES = {[0] = true, [1] = true, [32] = true}

---@param source tycho.text.Source
---@return tycho.text.Checkpoint
return function(source)
  local path = source.gguf --[[@as string]]
  local _, metadata = ty.load(path, {keys = {}}) --[[@as table]]
  local kind = metadata["general.architecture"]
  local to_config = Config.choose("general.architecture", kind, CONFIGS)
  local read_stored, names, unread = open_tensors(path)

  local own, other_settings = own_settings(metadata, kind .. ".")
  local values = to_config(own, names, read_stored, kind)
  if not names["token_embd.weight"] then checks.refuse("the weights lack token_embd.weight") end
  values.vocab_size = pieces.describe(path, "token_embd.weight")[1]
  values.tie_word_embeddings = not names["output.weight"]
  own:get "vocab_size" -- Gemma's counts rows that the file leaves out.
  for name in pairs(other_settings) do Config.new(other_settings):assume{[name] = false} end
  local architecture, config = architectures.find(values)

  local function claim(name)
    local key = stored_name(name, kind)
    unread[key] = nil
    return names[key] and key
  end

  local function read(name, device)
    local value = read_stored(stored_name(name, kind), device)
    return value and restored(value, name, kind, config)
  end
  return {
    architecture = architecture, config = config, defaults = generation_defaults(metadata), metadata = metadata,
    path = path, claim = claim, read = read, unread = unread,
    dtype = not DENSE_FILES[metadata["general.file_type"] or 0] and "bfloat16" or nil,
  }
end
