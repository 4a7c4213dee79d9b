-- GPT-2 and BERT as they were saved before tokenizer.json, in the form of one. Other models have files of the same
-- names, but cut words in ways that no file states.
local checks = require "tycho.checks"
local fields = require "tycho.text.tokenizer.fields"

local older = {}

local function read_lines(path)
  local file <close>, reason = io.open(path, "rb")
  local text = file and file:read("a") or checks.refuse("%s", reason or path .. " is not a file")
  local lines = {}
  for line in text:gsub("^\u{FEFF}", ""):gsub("[^\n]$", "%0\n"):gmatch("([^\n]*)\n") do
    lines[#lines + 1] = line:gsub("\r$", "")
  end
  return lines
end

local function refuse(source, reason, ...)
  checks.refuse("'%s' needs a tokenizer.json, as " .. reason, source.name, ...)
end

local function check_class(source, class, ...)
  for _, name in ipairs{...} do
    if tostring(class):lower():gsub("tokenizer.*", "") == name then return end
  end
  refuse(source, "its tokenizer is %s", class or "not named")
end

-- ---- Added tokens ----

-- A file gives a token as its text, or as an object.
local function as_token(token) return type(token) == "table" and token or {content = token} end

-- `named` has special tokens under keys such as "pad_token". They come last, as the others have ids.
local function added_tokens(source, named)
  local special, by_content = {}, {}
  local function add_special(token)
    token = as_token(token)
    if type(token.content) ~= "string" then return end
    token.special, special[#special + 1], by_content[token.content] = true, token, token
  end
  for _, name in ipairs{"bos", "eos", "unk", "sep", "pad", "cls", "mask"} do add_special(named[name .. "_token"]) end
  for _, token in ipairs(fields.list(named, "additional_special_tokens", {})) do add_special(token) end

  local ids, tokens = fields.read(source, "added_tokens.json") or {}, {}
  for content in pairs(ids) do
    tokens[#tokens + 1] = by_content[content] or {content = content}
    fields.get(ids, content, "integer")
  end
  table.sort(tokens, function(a, b) return ids[a.content] < ids[b.content] end)
  return table.move(special, 1, #special, #tokens + 1, tokens)
end

-- ---- The two kinds ----

local END_OF_TEXT = "<|endoftext|>"

local function gpt2(source, config, merges_path)
  local ids, merges = fields.read(source, "vocab.json") or {}, {}
  check_class(source, config.tokenizer_class or not ids["</s>"] and "gpt2" or nil, "gpt2")
  if config.add_bos_token then refuse(source, "it sets 'add_bos_token'") end
  for number, line in ipairs(read_lines(merges_path)) do
    if line ~= "" and not (number == 1 and line:find("^#version")) then merges[#merges + 1] = line end
  end
  for _, key in ipairs{"bos_token", "eos_token", "unk_token"} do
    config[key] = config[key] or ids[END_OF_TEXT] and END_OF_TEXT
  end
  return {
    model = {type = "BPE", vocab = ids, merges = merges},
    pre_tokenizer = {type = "ByteLevel", add_prefix_space = config.add_prefix_space == true},
    decoder = {type = "ByteLevel"},
  }
end

local function bert(source, config, path)
  local model = config.tokenizer_class and config or fields.read(source, "config.json") or {}
  check_class(source, model.tokenizer_class or model.model_type, "bert", "distilbert", "electra")
  if config.do_lower_case == nil then refuse(source, "no tokenizer_config.json states its 'do_lower_case'") end
  local ids, special = {}, {}
  for number, token in ipairs(read_lines(path)) do ids[token] = number - 1 end
  for _, name in ipairs{"unk", "sep", "pad", "cls", "mask"} do
    local key = name .. "_token"
    config[key] = config[key] or ("[%s]"):format(name:upper())
    local content = as_token(config[key]).content
    special[name] = {content, ids[content] or checks.refuse("%s lacks the %s '%s'", path, key, content)}
  end
  return {
    model = {type = "WordPiece", vocab = ids, unk_token = special.unk[1]},
    normalizer = {
      type = "BertNormalizer", lowercase = config.do_lower_case, strip_accents = config.strip_accents,
      handle_chinese_chars = config.tokenize_chinese_chars,
    },
    pre_tokenizer = {type = "BertPreTokenizer"},
    post_processor = {type = "BertProcessing", cls = special.cls, sep = special.sep},
    decoder = {type = "WordPiece"},
  }
end

---@param source tycho.text.Source
---@param config table Its tokenizer_config.json, which gets the special tokens that are named elsewhere.
---@return table description
---@return string origin For errors.
function older.describe(source, config)
  local merges = source:find("vocab.json") and source:find("merges.txt")
  local path = merges or source:find("vocab.txt")
  if not path then
    checks.refuse("'%s' has no tokenizer.json, nor vocab.txt, nor vocab.json with merges.txt", source.name)
  end
  -- A configuration that lists the added tokens has replaced the two files that did.
  local is_listed = next(fields.get(config, "added_tokens_decoder", "table", {})) ~= nil
  for key, token in pairs(not is_listed and fields.read(source, "special_tokens_map.json") or {}) do
    config[key] = token
  end
  local description = (merges and gpt2 or bert)(source, config, path)
  description.added_tokens = is_listed and {} or added_tokens(source, config)
  return description, merges and source:find("vocab.json") .. " and merges.txt" or path --[[@as string]]
end

return older
