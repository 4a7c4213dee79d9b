-- The tokenizer of a GGUF file, in the form of a tokenizer.json. The file only names its kind, so what each kind does
-- is written here.
local checks = require "tycho.checks"
local fields = require "tycho.text.tokenizer.fields"

local gguf = {}

local SPACE = "▁"
local UNKNOWN, CONTROL, USER_DEFINED, BYTE = 2, 3, 4, 6 -- the types of token

local function setting(metadata, name, kind, default)
  local value = fields.optional(metadata, "tokenizer.ggml." .. name, kind)
  if value == nil then return default end
  return value
end

local function list(metadata, name) return fields.list(metadata, "tokenizer.ggml." .. name) end

-- ---- Byte-level BPE, by the name of its way to cut words ----

local CONTRACTION = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
local BEFORE_WORD, SPACES = [[[^\r\n\p{L}\p{N}]?]], [[\s*[\r\n]+|\s+(?!\S)|\s+]]
local UPPER, LOWER = "[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]", "[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]"

local function by_regex(...)
  local split = {type = "Split", pattern = {Regex = table.concat({...}, "|")}}
  return {split, {type = "ByteLevel", add_prefix_space = false, use_regex = false}}
end

local function by_letters(digits)
  return by_regex(CONTRACTION, BEFORE_WORD .. [[\p{L}+]], digits, [[ ?[^\s\p{L}\p{N}]+[\r\n]*]], SPACES)
end

local function by_case(ending, digits)
  return by_regex(("%s%s*%s+%s"):format(BEFORE_WORD, UPPER, LOWER, ending),
    ("%s%s+%s*%s"):format(BEFORE_WORD, UPPER, LOWER, ending), digits, [[ ?[^\s\p{L}\p{N}]+[\r\n/]*]], SPACES)
end

local GPT2 = {type = "ByteLevel", add_prefix_space = false}

local PRE_TOKENIZERS = {}
for names, kind in pairs{
  ["gpt-2 phi-2"] = {steps = {GPT2}},
  ["mpt olmo"] = {steps = {GPT2}, nfc = true},
  ["smollm starcoder refact"] = {steps = {{type = "Digits", individual_digits = true}, GPT2}},
  ["llama-bpe llama3 llama-v3"] = {steps = by_letters [[\p{N}{1,3}]], ignore_merges = true, add_bos = true},
  ["dbrx smaug-bpe"] = {steps = by_letters [[\p{N}{1,3}]]},
  ["qwen2 deepseek-r1-qwen"] = {steps = by_letters [[\p{N}]], nfc = true},
  ["tekken"] = {steps = by_case("", [[\p{N}]]), ignore_merges = true, add_bos = true},
  ["gpt-4o"] = {steps = by_case(CONTRACTION .. "?", [[\p{N}{1,3}]]), ignore_merges = true},
} do
  for name in names:gmatch("%S+") do PRE_TOKENIZERS[name] = kind end
end

-- ---- Models. Each also gives the ids of its special tokens, for a file that has none. ----

local MODELS = {}

function MODELS.gpt2(metadata, tokens)
  local kind = fields.choose(PRE_TOKENIZERS, fields.get(metadata, "tokenizer.ggml.pre", "string"), "tokenizer.ggml.pre")
  return {
    model = {type = "BPE", tokens = tokens, merges = list(metadata, "merges"), ignore_merges = kind.ignore_merges},
    normalizer = setting(metadata, "normalizer.nfc", "boolean", kind.nfc) and {type = "NFC"} or nil,
    pre_tokenizer = {type = "Sequence", pretokenizers = kind.steps},
    decoder = {type = "ByteLevel"},
  }, {add_bos = kind.add_bos}
end

local function replacing(old, new) return {type = "Replace", pattern = {String = old}, content = new} end

local function sentencepiece_decoder(has_prefix)
  local strip = has_prefix and {type = "Strip", content = " ", start = 1, stop = 0} or nil
  return {type = "Sequence", decoders = {replacing(SPACE, " "), {type = "ByteFallback"}, {type = "Fuse"}, strip}}
end

function MODELS.llama(metadata, tokens)
  local has_prefix = setting(metadata, "add_space_prefix", "boolean", true)
  local prefix = has_prefix and {type = "Prepend", prepend = SPACE} or nil
  return {
    model = {type = "BPE", tokens = tokens, scores = list(metadata, "scores"), byte_fallback = true, fuse_unk = true},
    normalizer = {type = "Sequence", normalizers = {replacing(" ", SPACE), prefix}},
    decoder = sentencepiece_decoder(has_prefix),
  }, {add_bos = true, unknown = 0, bos = 1, eos = 2}
end

local function charsmap_of(metadata)
  local bytes = {}
  for position, byte in ipairs(setting(metadata, "precompiled_charsmap", "table", {})) do
    checks.argument(math.type(byte) == "integer", "bytes", "tokenizer.ggml.precompiled_charsmap", byte)
    bytes[position] = string.char(byte & 0xff)
  end
  return table.concat(bytes)
end

function MODELS.t5(metadata, tokens, types)
  local has_prefix, has_bytes = setting(metadata, "add_space_prefix", "boolean", true), false
  for _, kind in ipairs(types) do has_bytes = has_bytes or kind == BYTE end
  local steps = {{type = "Metaspace", replacement = SPACE, add_prefix_space = has_prefix}}
  if setting(metadata, "remove_extra_whitespaces", "boolean") then
    table.insert(steps, 1, {type = "WhitespaceSplit"})
  end
  return {
    model = {type = "Unigram", tokens = tokens, scores = list(metadata, "scores"), byte_fallback = has_bytes},
    normalizer = {type = "Precompiled", bytes = charsmap_of(metadata)},
    pre_tokenizer = {type = "Sequence", pretokenizers = steps},
    decoder = sentencepiece_decoder(has_prefix),
  }, {add_eos = true, unknown = 2, eos = 1}
end

-- The file marks the tokens that start a word, where BERT marks the others.
function MODELS.bert(metadata, tokens, types)
  local spelt = {}
  for position, token in ipairs(tokens) do
    local is_word = types[position] ~= CONTROL and types[position] ~= UNKNOWN and not token:find("^%[%w+%]$")
    spelt[position] = token:match("^▁(.*)") or is_word and "##" .. token or token
  end
  return {
    model = {type = "WordPiece", tokens = spelt},
    normalizer = {
      type = "BertNormalizer",
      lowercase = setting(metadata, "normalizer.lowercase", "boolean"),
      strip_accents = setting(metadata, "normalizer.strip_accents", "boolean"),
    },
    pre_tokenizer = {type = "BertPreTokenizer"},
    decoder = {type = "WordPiece"},
  }, {unknown = 100, bos = 101, seperator = 102, is_bert = true}
end

-- ---- Special tokens ----

local function template(first, last)
  local function around(name, type_id, items)
    if first then table.insert(items, {SpecialToken = {id = "first", type_id = type_id}}) end
    table.insert(items, {Sequence = {id = name, type_id = type_id}})
    if last then table.insert(items, {SpecialToken = {id = "last", type_id = type_id}}) end
    return items
  end
  return {
    type = "TemplateProcessing", single = around("A", 0, {}), pair = around("B", 0, around("A", 0, {})),
    special_tokens = {first = {ids = {first}}, last = {ids = {last}}},
  }
end

local function post_processor(metadata, ids, defaults)
  if defaults.is_bert then
    return {type = "BertProcessing", cls = {"", ids.cls or ids.bos}, sep = {"", ids.seperator}}
  end
  local function added(name)
    if not setting(metadata, ("add_%s_token"):format(name), "boolean", defaults["add_" .. name]) then return nil end
    return ids[name] or checks.refuse("'tokenizer.ggml.%s_token_id' is missing", name)
  end
  return template(added("bos"), added("eos"))
end

-- Some converters gave the markers of turns the type of ordinary tokens.
local function added_tokens(tokens, types, ids)
  local added = {}
  for position, token in ipairs(tokens) do
    local kind, id = types[position], position - 1
    local special = kind == CONTROL or kind == UNKNOWN or id == ids.bos or id == ids.eos
      or kind ~= USER_DEFINED and (token:find("^<|[%w_]+|>$") or token:find("^<%l+_of_turn>$")) ~= nil
    if special or kind == USER_DEFINED then
      added[#added + 1] = {content = token, special = special, normalized = false}
    end
  end
  return added
end

---@param metadata table<string, any>
---@return table description A tokenizer.json, with the name of its `pad_token`.
function gguf.describe(metadata)
  local describe = fields.choose(MODELS, fields.get(metadata, "tokenizer.ggml.model", "string"), "tokenizer.ggml.model")
  local tokens, types = list(metadata, "tokens"), setting(metadata, "token_type", "table", {})
  for _, token in ipairs(tokens) do
    checks.argument(type(token) == "string", "strings", "tokenizer.ggml.tokens", token)
  end
  local description, defaults = describe(metadata, tokens, types)
  local ids = {}
  for _, name in ipairs{"unknown", "bos", "eos", "cls", "seperator", "padding"} do -- spelt as in the format
    ids[name] = setting(metadata, name .. "_token_id", "integer", defaults[name])
  end
  tokens = description.model.tokens
  description.model.unk_id = defaults.unknown and ids.unknown
  description.added_tokens = added_tokens(tokens, types, ids)
  description.post_processor = post_processor(metadata, ids, defaults)
  description.pad_token = tokens[(ids.padding or ids.eos or 0) + 1]
  return description
end

return gguf
