-- The tokenizer of a folder or a repository: its tokenizer.json, or else GPT-2's two older files in that form.
local checks = require "tycho.checks"
local core = require "tycho.core"
local fields = require "tycho.text.tokenizer.fields"

local folder = {}

local function read_object(path)
  local value = core.internal.read_json(path)
  if type(value) ~= "table" then checks.refuse("%s: expected a JSON object", path) end
  return value
end

local function read_merges(path)
  local file <close>, reason = io.open(path, "rb")
  local text = file and file:read("a") or checks.refuse("%s", reason or path .. " is not a file")
  local merges = {}
  text = text:gsub("^\u{FEFF}", ""):gsub("^#version[^\n]*", "")
  for line in text:gmatch("[^\r\n]+") do merges[#merges + 1] = line end
  return merges
end

local END_OF_TEXT = "<|endoftext|>"
local GPT2_CLASSES = {GPT2Tokenizer = true, GPT2TokenizerFast = true}

-- Other models have the same two files, but cut words in ways that no file states.
local function in_older_form(source, config)
  local vocabulary = source:find("vocab.json")
  local merges = vocabulary and source:find("merges.txt")
  if not merges then checks.refuse("'%s' has no tokenizer.json, nor vocab.json with merges.txt", source.name) end
  local ids, class = read_object(vocabulary), config.tokenizer_class
  if class ~= nil and not GPT2_CLASSES[class] or class == nil and ids["</s>"] then
    checks.refuse("'%s' needs a tokenizer.json, as its tokenizer is %s", source.name, class or "not GPT-2's")
  end
  return {
    model = {type = "BPE", vocab = ids, merges = read_merges(merges)},
    added_tokens = {ids[END_OF_TEXT] and {content = END_OF_TEXT, special = true}},
    pre_tokenizer = {type = "ByteLevel", add_prefix_space = config.add_prefix_space == true},
    decoder = {type = "ByteLevel"},
  }, ("%s and merges.txt"):format(vocabulary)
end

-- tokenizer_config.json may list added tokens that the other files lack.
local function add_listed_tokens(description, listed)
  local ids, tokens = {}, description.added_tokens or {}
  if type(listed) ~= "table" or type(tokens) ~= "table" then return end
  for id in pairs(listed) do ids[#ids + 1] = tonumber(id) and id or nil end
  table.sort(ids, function(a, b) return tonumber(a) < tonumber(b) end)
  for _, id in ipairs(ids) do tokens[#tokens + 1] = listed[id] end
  description.added_tokens = tokens
end

---@param source tycho.text.Source
---@return table description A tokenizer.json, with the `pad_token` of the configuration.
---@return string origin For errors.
function folder.describe(source)
  local path, config_path = source:find("tokenizer.json"), source:find("tokenizer_config.json")
  local config = config_path and read_object(config_path) or {}
  local description, origin = path and read_object(path), path
  if not description then description, origin = in_older_form(source, config) end
  add_listed_tokens(description, config.added_tokens_decoder)
  local pad = config.pad_token or config.eos_token
  description.pad_token = type(pad) == "table" and fields.get(pad, "content", "string") or pad
  return description, origin --[[@as string]]
end

return folder
