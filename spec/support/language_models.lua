-- Tiny language models: with random weights, or following a script.
local json = require "dkjson"
local ty = require "tycho"

local models = {}

local SMALL = {
  vocab_size = 260, hidden_size = 32, intermediate_size = 64, num_hidden_layers = 2, num_attention_heads = 4,
  num_key_value_heads = 2, head_dim = 8, max_position_embeddings = 100,
  n_embd = 32, n_layer = 2, n_head = 4, n_positions = 100,
}

function models.merged(...)
  local all = {}
  for _, part in ipairs{...} do
    for name, value in pairs(part) do all[name] = value end
  end
  return all
end

function models.config(model_type, changes)
  return models.merged(SMALL, {model_type = model_type}, changes)
end

-- Also gives the weights, by name.
function models.random(config, options)
  local generator, tensors = ty.generator(1), {}
  return ty.text.build(config, function(name, shape)
    local noise = ty.randn(shape, {generator = generator})
    tensors[name] = name:find("norm") and noise / 4 + 1 or noise / 4
    return tensors[name]:clone()
  end, options), tensors
end

function models.ids(count, seed)
  return ty.randint(0, SMALL.vocab_size - 1, {count, generator = ty.generator(seed or count)}):totable()
end

-- The ids that follow, each the likeliest, found without a cache.
function models.greedy(model, prompt, count)
  local ids = {table.unpack(prompt)}
  for _ = 1, count do ids[#ids + 1] = model:logits(ids)[-1]:argmax():item() - 1 end
  return {table.unpack(ids, #prompt + 1)}
end

-- ---- Folders. A byte's id is its value, and the control tokens follow ----

models.END, models.USER, models.ASSISTANT = 256, 257, 258

local TEMPLATE = "{% for m in messages %}{% if m.role == 'user' %}<|user|>{% else %}<|assistant|>{% endif %}"
  .. "{{ m.content }}<|end|>{% endfor %}{% if add_generation_prompt %}<|assistant|>{% endif %}"

local function tokenizer_json()
  local vocabulary, added, spare = {}, {}, 0x100
  for byte = 0, 255 do
    local code = byte
    if byte <= 0x20 or byte >= 0x7f and byte <= 0xa0 or byte == 0xad then code, spare = spare, spare + 1 end
    vocabulary[utf8.char(code)] = byte
  end
  for i, name in ipairs{"end", "user", "assistant", "endoftext"} do
    added[i] = {id = 255 + i, content = ("<|%s|>"):format(name), special = true, normalized = false}
  end
  return json.encode{
    model = {type = "BPE", vocab = vocabulary, merges = {}}, added_tokens = added,
    pre_tokenizer = {type = "ByteLevel", add_prefix_space = false}, decoder = {type = "ByteLevel"},
  }
end

function models.write(folder, config, tensors)
  folder:write("config.json", json.encode(models.merged({eos_token_id = models.END}, config)))
  folder:write("tokenizer.json", tokenizer_json())
  folder:write("tokenizer_config.json", json.encode{chat_template = TEMPLATE})
  ty.save(folder:path("model.safetensors"), tensors)
  return folder.root
end

-- Writes a model that follows each token by the next in `script`, which lists ids and strings. None may come twice.
function models.write_scripted(folder, script, changes)
  local ids = {}
  for _, part in ipairs(script) do
    for _, id in ipairs(type(part) == "string" and {part:byte(1, -1)} or {part}) do ids[#ids + 1] = id end
  end
  local config = models.merged(models.config("llama", {hidden_size = SMALL.vocab_size, num_hidden_layers = 1}), changes)
  local tensors = ty.tree.flatten(ty.text.build(config, function(name, shape)
    return name:find("embed") and ty.eye(shape[1]) or ty.full(shape, name:find("norm") and 9.0 or 0.0)
  end))
  for i = 2, #ids do tensors["lm_head.weight"]:set_(ids[i] + 1, ids[i - 1] + 1, 1) end
  return models.write(folder, config, tensors)
end

return models
