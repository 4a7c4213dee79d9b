-- ty.text.tokenizer. Every source is first put in the form of a tokenizer.json. The vocabulary and the encoding are in
-- C, and only the added tokens stay in Lua's heap.
local checks = require "tycho.checks"
local core = require "tycho.core"
local decoders = require "tycho.text.tokenizer.decoders"
local fields = require "tycho.text.tokenizer.fields"
local layouts = require "tycho.text.tokenizer.layouts"
local steps = require "tycho.text.tokenizer.steps"
local vocabulary = require "tycho.text.tokenizer.vocabulary"

local internal = core.internal

local tokenizer = {}

---@class tycho.text.TokenizerParts
---@field name string
---@field encoder userdata
---@field size integer
---@field added_by_id table<integer, tycho.text.AddedToken>
---@field added_ids table<string, integer>
---@field layouts tycho.text.Layout[]
---@field start_decoding fun(): fun(token: string?): string
---@field pad_id integer

-- A tokenizer is an empty table, so that nothing that walks a model's tables goes through its tokens.
---@type table<table, tycho.text.TokenizerParts>
local parts_of = setmetatable({}, {__mode = "k"})

local methods = {}
tokenizer.methods = methods

local Tokenizer = {__name = "tycho.tokenizer", __index = methods}

function Tokenizer:__tostring() return ("tokenizer of %s, with %d tokens"):format(parts_of[self].name, self:size()) end

local function method(name, parameters, body)
  methods[name] = internal.define(name, parameters, false, function(self, ...)
    checks.argument(parts_of[self], "a tokenizer", "tokenizer", self)
    return body(parts_of[self], ...)
  end)
end

-- ---- The vocabulary ----

local function check_string(value, name) checks.argument(type(value) == "string", "a string", name, value) end

local function token_to_id(parts, token)
  check_string(token, "token")
  return parts.added_ids[token] or internal.token_to_id(parts.encoder, token)
end

method("token_to_id", "tokenizer token", token_to_id)

method("id_to_token", "tokenizer id", function(parts, id)
  local added = parts.added_by_id[checks.integer(id, "id")]
  return added and added.content or internal.id_to_token(parts.encoder, id)
end)

method("size", "tokenizer", function(parts) return parts.size end)

-- ---- Encoding ----

method("encode", "tokenizer text options?", function(parts, text, options)
  check_string(text, "text")
  options = checks.options(options, {"add_special_tokens"})
  local ids, layout = internal.encode(parts.encoder, text), parts.layouts[1]
  local adds_special = fields.get(options, "add_special_tokens", "boolean", true)
  return adds_special and layouts.count_special(layout) > 0 and layouts.fill(layout, {ids}, true) or ids
end)

method("encode_marked", "tokenizer text plain", function(parts, text, plain)
  check_string(text, "text")
  checks.argument(type(plain) == "table" and #plain % 2 == 0, "a list of first and last bytes", "plain", plain)
  return internal.encode(parts.encoder, text, plain)
end)

method("encode_batch", "tokenizer texts options?", function(parts, texts, options)
  return require("tycho.text.tokenizer.batches").encode(parts, texts, options)
end)

-- ---- Decoding ----

-- A model may have more rows than its tokenizer has tokens. Such an id has no text.
local function start_decoding(parts, options)
  options = checks.options(options, {"skip_special_tokens"})
  local skips_special, stream = fields.get(options, "skip_special_tokens", "boolean", false), parts.start_decoding()
  return function(id)
    if id == nil then return stream(nil) end
    checks.argument(math.type(id) and math.tointeger(id) and id >= 0, "an integer from 0", "id", id)
    local added = parts.added_by_id[id]
    if added then return skips_special and added.special and "" or stream(added.matched) end
    local token = internal.id_to_token(parts.encoder, id)
    return token and stream(token) or ""
  end
end

method("decoder", "tokenizer options?", function(parts, options)
  return internal.define("decoder", "id?", false, start_decoding(parts, options))
end)

method("decode", "tokenizer ids options?", function(parts, ids, options)
  if core.functions.is_tensor(ids) and ids:dim() == 1 then ids = ids:totable() end
  checks.argument(type(ids) == "table" and (#ids > 0 or not next(ids)), "a list or a vector", "ids", ids)
  local decode, texts = start_decoding(parts, options), {}
  for position = 1, #ids do
    if ids[position] == nil then checks.refuse("the ids have a gap at %d", position) end
    texts[position] = decode(ids[position])
  end
  return table.concat(texts) .. decode()
end)

-- ---- Loading ----

local function find_pad_id(parts, description)
  local padding = fields.get(description, "padding", "table", {})
  local named = padding.pad_token or description.pad_token or false
  for _, token in ipairs{named, "[PAD]", "<pad>", "<|endoftext|>"} do
    local id = type(token) == "string" and token_to_id(parts, token)
    if id then return id end
  end
  return 0
end

local function build(description, name)
  local model = vocabulary.model(description)
  local added, size = vocabulary.added_tokens(description, model)
  local parts = {name = name, size = size, added_by_id = {}, added_ids = {}}
  parts.encoder = internal.new_encoder(model, steps.of(description, added))
  parts.layouts, parts.start_decoding = layouts.of(description, size), decoders.of(description)
  for _, token in ipairs(added) do parts.added_by_id[token.id], parts.added_ids[token.content] = token, token.id end
  parts.pad_id = find_pad_id(parts, description)
  return parts
end

local function in_file(origin, work, ...)
  local succeeded, result = pcall(work, ...)
  return succeeded and result or checks.refuse("%s: %s", origin, result)
end

local function read_parts(source, metadata)
  if source.gguf and not metadata then metadata = select(2, core.functions.load(source.gguf, {keys = {}})) end
  if not metadata then
    local description, origin = require("tycho.text.tokenizer.folder").describe(source)
    return in_file(origin, build, description, source.name)
  end
  local origin = source.gguf or source.name
  return in_file(origin, build, in_file(origin, require("tycho.text.tokenizer.gguf").describe, metadata), source.name)
end

---@param source tycho.text.Source
---@param metadata? table<string, any> That of the source's GGUF file, if it has been read.
---@return tycho.Tokenizer
function tokenizer.open(source, metadata)
  local self = setmetatable({}, Tokenizer)
  parts_of[self] = read_parts(source, metadata)
  -- The parsed files took ten times the memory that the tokenizer keeps.
  collectgarbage()
  internal.trim_heap()
  return self
end

---@param name string
---@param options table
---@return tycho.Tokenizer
function tokenizer.tokenizer(name, options)
  return tokenizer.open(require("tycho.text.source").open(name, options))
end

return tokenizer
