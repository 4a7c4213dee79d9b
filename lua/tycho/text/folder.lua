-- A model as transformers saves it: config.json, generation_config.json, and its weights in one file or in shards.
local architectures = require "tycho.text.architectures"
local checks = require "tycho.checks"
local core = require "tycho.core"
local pieces = require "tycho.text.pieces"
local ty = require "tycho"

local internal = core.internal

-- Constants that older versions saved, and the parts of a multimodal model that see pictures.
local UNUSED = {"%.inv_freq$", "%.attn%.bias$", "%.attn%.masked_bias$", "vision_tower%.", "multi_modal_projector%."}

local function find(source, file, description)
  local path = source:find(file)
  if not path then checks.refuse("'%s' has no %s", source.name, description) end
  return path --[[@as string]]
end

local function read_object(path)
  local value = internal.read_json(path)
  if type(value) ~= "table" then checks.refuse("%s is not a JSON object", path) end
  return value
end

-- Null means no window, and a config without the setting means the architecture's own.
local function read_config(source)
  local path = find(source, "config.json", "config.json; for a repository of GGUF files, give the option 'file'")
  local config = read_object(path)
  local file <close> = assert(io.open(path, "rb"))
  if file:read("a"):find('"sliding_window"%s*:%s*null') then config.sliding_window = false end
  return config
end

local function names_in(path)
  local names = {}
  for _, name in ipairs(internal.tensor_names(path)) do names[name] = true end
  return names
end

local function names_in_shards(source, path)
  ty.load(path, {keys = {}}) -- checks the names of the shards
  local shards, is_found = read_object(path).weight_map, {}
  for _, shard in pairs(shards) do is_found[shard] = is_found[shard] or find(source, shard, shard) end
  return shards
end

-- Gives the path to load from, and a table whose keys are the names of the tensors.
local function find_tensors(source)
  for _, file in ipairs{"model.safetensors", "pytorch_model.bin"} do
    local path = source:find(file)
    if path then return path, names_in(path) end
    path = source:find(file .. ".index.json")
    if path then return path, names_in_shards(source, path) end
  end
  error(("'%s' has no model.safetensors or pytorch_model.bin, and no index of shards"):format(source.name), 0)
end

-- Files of a bare decoder lack the first part of each name, and those of a multimodal model have more.
local function stored_name(names, name)
  local rest = name:gsub("^model%.", ""):gsub("^transformer%.", "")
  for _, form in ipairs{name, rest, "language_model." .. name, "model.language_model." .. rest} do
    if names[form] then return form end
  end
end

---@param source tycho.text.Source
---@return tycho.text.Checkpoint
return function(source)
  local values = read_config(source)
  local architecture, config = architectures.find(values) -- before any weights are downloaded
  local defaults = source:find "generation_config.json" -- Older models have these settings in their config.
  local path, names = find_tensors(source)
  local unread = {}
  for name in pairs(names) do
    unread[name] = true
    for _, pattern in ipairs(UNUSED) do unread[name] = unread[name] and not name:find(pattern) or nil end
  end

  local function claim(name)
    local is_embeddings = name:find("embed_tokens") or name:find("wte")
    local key = stored_name(names, name)
      or is_embeddings and config:flag "tie_word_embeddings" and stored_name(names, "lm_head.weight")
    if not key then return nil end
    unread[key] = nil
    return key
  end

  ---@return any
  local function read(name, device)
    local key = claim(name)
    return key and ty.load(path, {keys = {key}, device = device, metadata = false})[key]
  end

  -- A file may have both of two tied matrices. If they differ, they were trained apart.
  if config:flag "tie_word_embeddings" and stored_name(names, "lm_head.weight") then
    local embeddings = values.model_type == "gpt2" and "transformer.wte.weight" or "model.embed_tokens.weight"
    local head, other = assert(claim "lm_head.weight"), assert(claim(embeddings))
    config.values.tie_word_embeddings = pieces.are_equal(path, head, other)
  end
  return {
    architecture = architecture, config = config, defaults = defaults and read_object(defaults) or values,
    path = path, claim = claim, read = read, unread = unread,
  }
end
