-- The model of a tokenizer.json, as src/binding/encoders.c takes it, and the added tokens.
local checks = require "tycho.checks"
local fields = require "tycho.text.tokenizer.fields"

local get, optional = fields.get, fields.optional

local vocabulary = {}

-- ---- Models. Each has `ids` by token, or else a list of `tokens`, as a GGUF file gives. ----

local function with_vocabulary(model, given)
  model.tokens, model.scores = optional(given, "tokens", "table"), optional(given, "scores", "table")
  model.ids = not model.tokens and get(given, "vocab", "table") or nil
  local token = optional(given, "unk_token", "string")
  model.unknown = optional(given, "unk_id", "integer") or token and model.ids and model.ids[token]
  if token and not model.unknown then checks.refuse("the vocabulary lacks the unknown token '%s'", token:sub(1, 60)) end
  return model
end

local MODELS = {}

function MODELS.BPE(given)
  for _, name in ipairs{"continuing_subword_prefix", "end_of_word_suffix"} do
    if get(given, name, "string", "") ~= "" then checks.refuse("BPE with '%s' is not supported", name) end
  end
  if (given.dropout or 0) ~= 0 then checks.refuse("BPE with 'dropout' is not supported") end
  return with_vocabulary({
    kind = "BPE",
    merges = not given.scores and fields.list(given, "merges") or nil,
    fuse_unknown = optional(given, "fuse_unk", "boolean"),
    byte_fallback = optional(given, "byte_fallback", "boolean"),
    ignore_merges = optional(given, "ignore_merges", "boolean"),
  }, given)
end

function MODELS.WordPiece(given)
  local model = with_vocabulary({
    kind = "WordPiece",
    prefix = get(given, "continuing_subword_prefix", "string", "##"),
    longest_word = get(given, "max_input_chars_per_word", "integer", 100),
  }, given)
  return model.unknown and model or checks.refuse("'unk_token' is missing")
end

function MODELS.Unigram(given)
  local model = {kind = "Unigram", byte_fallback = optional(given, "byte_fallback", "boolean")}
  if not given.tokens then
    model.has_decimal_scores = true
    given.tokens, given.scores = {}, {}
    for position, pair in ipairs(fields.list(given, "vocab")) do
      if type(pair) ~= "table" then checks.refuse("token %d is not a string with a score", position - 1) end
      given.tokens[position], given.scores[position] = pair[1] or false, pair[2]
    end
  end
  return with_vocabulary(model, given)
end

---@param description table A tokenizer.json. Older ones do not name their model.
---@return table
function vocabulary.model(description)
  local given = get(description, "model", "table")
  local likely = given.merges and "BPE" or given.max_input_chars_per_word and "WordPiece" or "Unigram"
  return fields.choose(MODELS, get(given, "type", "string", likely), "model")(given)
end

-- ---- Added tokens ----

---@class tycho.text.AddedToken
---@field id integer
---@field content string
---@field special boolean Decoding can skip it.
---@field is_control boolean A user's text never gives it.
---@field normalized boolean
---@field lstrip? boolean
---@field rstrip? boolean
---@field single_word? boolean
---@field matched? string The content as the encoder looks for it.

-- Gemma adds these as ordinary text. It has <s> too, which starts a text in too many other models.
local HTML_TAGS = [[ a b bbox blockquote body caption code div em footer h1 h2 h3 h4 h5 h6 html i iframe img li span
  strong sub sup table tbody td tfoot th thead tr u ul ]]

local function is_delimiter(code)
  if code < 0x80 then return string.char(code):find("%p") ~= nil end
  local is_symbol, is_bracket = code >= 0x2190 and code <= 0x2bff, code >= 0x3008 and code <= 0x301b
  return is_symbol and code ~= utf8.codepoint("▁") or is_bracket
end

-- Publishers leave markers such as <tool_call> unmarked, so that decoding keeps them. They also add words and runs of
-- white space, which are text. A marker is a name between delimiters.
local function is_marker(content)
  local tag = content:match("^</?(%w+)>$")
  if tag and HTML_TAGS:find("%s" .. tag .. "%s") or not utf8.len(content) then return false end
  local first, last = utf8.codepoint(content), utf8.codepoint(content, utf8.offset(content, -1))
  if not (is_delimiter(first) and is_delimiter(last)) then return false end
  for _, code in utf8.codes(content) do
    if not is_delimiter(code) then return true end
  end
  return false
end

-- The model's ids, for at least the tokens that are wanted, and the first id past its own.
local function find_ids(model, wanted)
  local ids, last, number_type = model.ids or {}, -1, math.type
  for _, id in next, ids do
    if number_type(id) == "integer" and id > last then last = id end
  end
  for position, token in ipairs(model.tokens or {}) do
    last = position - 1
    if wanted[token] then ids[token] = last end
  end
  return ids, last + 1
end

---As in the `tokenizers` package, a token that the model lacks gets the next free id, whichever the file gives it.
---@param description table
---@param model table
---@return tycho.text.AddedToken[] tokens
---@return integer size One more than the highest id.
function vocabulary.added_tokens(description, model)
  local tokens, by_content = {}, {}
  for _, given in ipairs(fields.list(description, "added_tokens", {})) do
    local content, special = get(given, "content", "string"), get(given, "special", "boolean", false)
    if content ~= "" and not by_content[content] then
      local token = {content = content, special = special, is_control = special or is_marker(content)}
      token.normalized = get(given, "normalized", "boolean", not special)
      for _, name in ipairs{"lstrip", "rstrip", "single_word"} do token[name] = optional(given, name, "boolean") end
      tokens[#tokens + 1], by_content[content] = token, token
    end
  end
  local ids, size = find_ids(model, by_content)
  for _, token in ipairs(tokens) do
    token.id = math.tointeger(ids[token.content] or size) or checks.refuse("the vocabulary must map tokens to ids")
    size = math.max(size, token.id + 1)
  end
  return tokens, size
end

return vocabulary
