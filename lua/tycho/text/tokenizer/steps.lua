-- The normalisers and pre-tokenizers of tokenizer.json, as the few kinds of step that src/text/encoder.h has.
local checks = require "tycho.checks"
local fields = require "tycho.text.tokenizer.fields"

local get, add = fields.get, table.insert

local steps = {}

local GPT2_WORDS = [['s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+]]

-- ---- Patterns ----

-- The files are written for Oniguruma, to which these mean something else than to PCRE2: other classes of characters,
-- classes within classes, a repeat of a repeat, and flags.
local OTHER_ESCAPES = "[wWbBhHvVQEKGXNR]"
local OTHER_SYNTAX = {"%[[^]]*&&", "%[[^]]*%[", "{[%d,]+}%+", "{,%d+}", "%(%?[i-]*[a-hj-z]", "%(%*"}

local function check_regex(regex)
  local function refuse(syntax)
    checks.refuse("'%s' is not supported in the regular expression '%s'", syntax:sub(-20), regex:sub(1, 100))
  end
  local unescaped = regex:gsub("\\(.)", function(letter)
    return letter:find(OTHER_ESCAPES) and refuse("\\" .. letter) or "_"
  end)
  for _, syntax in ipairs(OTHER_SYNTAX) do
    local found = unescaped:sub(1, 4096):match(syntax)
    if found then refuse(found) end
  end
  return regex
end

local function with_pattern(step, part)
  local pattern = get(part, "pattern", "table")
  step.by = pattern.Regex and "regex" or "string"
  step.pattern = pattern.Regex and check_regex(get(pattern, "Regex", "string")) or get(pattern, "String", "string")
  return step
end

local function replacing_class(class, text) return {kind = "replace", by = "class", pattern = class, text = text} end

local function splitting_class(class, behavior)
  return {kind = "split", by = "class", pattern = class, behavior = behavior}
end

-- ---- Normalisers ----

local SEXTETS = {}
for position, digit in ("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"):gmatch("()(.)") do
  SEXTETS[digit:byte()] = position - 1
end

local function from_base64(text)
  local digits = text:match("^([A-Za-z0-9+/]*)=?=?$") or checks.refuse("the precompiled_charsmap is not base64")
  local bytes = (digits .. "AAA"):gsub("....", function(group)
    local a, b, c, d = group:byte(1, 4)
    return (">I3"):pack(SEXTETS[a] << 18 | SEXTETS[b] << 12 | SEXTETS[c] << 6 | SEXTETS[d])
  end)
  return bytes:sub(1, #digits * 3 // 4)
end

local function normal_form(part, list)
  add(list, {kind = "normal_form", compose = part.type:find("C"), compatibly = part.type:find("K")})
end

local NORMALIZERS = {NFC = normal_form, NFD = normal_form, NFKC = normal_form, NFKD = normal_form}

function NORMALIZERS.Lowercase(_, list) add(list, {kind = "lowercase"}) end

function NORMALIZERS.StripAccents(_, list) add(list, replacing_class("mark", "")) end

function NORMALIZERS.Prepend(part, list) add(list, {kind = "prepend", text = get(part, "prepend", "string")}) end

function NORMALIZERS.Replace(part, list)
  add(list, with_pattern({kind = "replace", text = get(part, "content", "string")}, part))
end

function NORMALIZERS.Strip(part, list)
  add(list, {kind = "strip", left = get(part, "strip_left", "boolean"), right = get(part, "strip_right", "boolean")})
end

-- A GGUF file gives the bytes themselves.
function NORMALIZERS.Precompiled(part, list)
  local bytes = fields.optional(part, "bytes", "string") or from_base64(get(part, "precompiled_charsmap", "string", ""))
  if bytes ~= "" then add(list, {kind = "charsmap", text = bytes}) end
end

function NORMALIZERS.BertNormalizer(part, list)
  local lowercase = get(part, "lowercase", "boolean", true)
  if get(part, "clean_text", "boolean", true) then
    add(list, replacing_class("control", ""))
    add(list, replacing_class("space", " "))
  end
  if get(part, "handle_chinese_chars", "boolean", true) then
    add(list, {kind = "surround", by = "class", pattern = "ideograph", text = " "})
  end
  if get(part, "strip_accents", "boolean", lowercase) then
    add(list, {kind = "normal_form"})
    add(list, replacing_class("accent", ""))
  end
  if lowercase then add(list, {kind = "lowercase"}) end
end

-- ---- Pre-tokenizers ----

local PRE_TOKENIZERS = {}

local BEHAVIORS = {Isolated = true, Removed = true, Contiguous = true, MergedWithPrevious = true, MergedWithNext = true}

local function behavior_of(part)
  local behavior = get(part, "behavior", "string", "Isolated")
  return fields.choose(BEHAVIORS, behavior, "behavior") and behavior
end

function PRE_TOKENIZERS.Split(part, list)
  local invert = get(part, "invert", "boolean", false)
  add(list, with_pattern({kind = "split", behavior = behavior_of(part), invert = invert}, part))
end

function PRE_TOKENIZERS.WhitespaceSplit(_, list) add(list, splitting_class("space", "Removed")) end

function PRE_TOKENIZERS.Whitespace(_, list)
  add(list, splitting_class("space", "Removed"))
  add(list, splitting_class("word", "Contiguous"))
end

function PRE_TOKENIZERS.Punctuation(part, list) add(list, splitting_class("punctuation", behavior_of(part))) end

function PRE_TOKENIZERS.BertPreTokenizer(_, list)
  add(list, splitting_class("space", "Removed"))
  add(list, splitting_class("punctuation", "Isolated"))
end

function PRE_TOKENIZERS.Digits(part, list)
  add(list, splitting_class("number", get(part, "individual_digits", "boolean") and "Isolated" or "Contiguous"))
end

function PRE_TOKENIZERS.ByteLevel(part, list)
  if get(part, "add_prefix_space", "boolean") then add(list, {kind = "prepend", text = " ", unless_present = true}) end
  if get(part, "use_regex", "boolean", true) then add(list, {kind = "split", by = "regex", pattern = GPT2_WORDS}) end
  add(list, {kind = "byte_level"})
end

function PRE_TOKENIZERS.Metaspace(part, list)
  local space, scheme = get(part, "replacement", "string"), fields.prepend_scheme(part)
  add(list, {kind = "replace", pattern = " ", text = space})
  if scheme ~= "never" then
    add(list, {kind = "prepend", text = space, unless_present = true, only_first = scheme == "first"})
  end
  if get(part, "split", "boolean", true) then
    add(list, {kind = "split", pattern = space, behavior = "MergedWithNext"})
  end
end

---Some added tokens are looked for in the text as it is given, and the others once it is normalised.
---@param description table A tokenizer.json.
---@param added tycho.text.AddedToken[]
---@return table[]
function steps.of(description, added)
  local given, normalized = {}, {}
  for _, token in ipairs(added) do add(token.normalized and normalized or given, token) end
  local list = {{kind = "added_tokens", tokens = given}}
  fields.each_part(NORMALIZERS, description.normalizer, "normalizer", "normalizers", list)
  add(list, {kind = "added_tokens", tokens = normalized})
  fields.each_part(PRE_TOKENIZERS, description.pre_tokenizer, "pre_tokenizer", "pretokenizers", list)
  return list
end

return steps
