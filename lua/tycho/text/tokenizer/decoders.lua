-- The decoder of a tokenizer.json, as a chain of stages that stream. A stage takes the next token and gives its text,
-- or nil if it has none yet. Called with nil, it gives what it has held back.
local checks = require "tycho.checks"
local fields = require "tycho.text.tokenizer.fields"

local get = fields.get

local decoders = {}

local REPLACEMENT = "\u{FFFD}"

local function replacing(old, new)
  local pattern, replacement = old:gsub("%p", "%%%0"), new:gsub("%%", "%%%%")
  return function(text) return (text:gsub(pattern, replacement)) end
end

-- ---- Bytes to characters ----

local SECOND_BYTES = {[0xe0] = {0xa0, 0xbf}, [0xed] = {0x80, 0x9f}, [0xf0] = {0x90, 0xbf}, [0xf4] = {0x80, 0x8f}}
local ANY_CONTINUATION = {0x80, 0xbf}

-- How many bytes from `at` on are the start of a character, which is known not to be whole.
local function started_length(bytes, at)
  local lead, second, third = bytes:byte(at, at + 2)
  if lead < 0xc2 or lead > 0xf4 then return 0 end
  local range = SECOND_BYTES[lead] or ANY_CONTINUATION
  if not second or second < range[1] or second > range[2] then return 1 end
  return third and third & 0xc0 == 0x80 and 3 or 2
end

-- Gives the whole characters, with U+FFFD for what makes none, and then the start of one that is not finished.
local function whole_characters(bytes)
  if utf8.len(bytes) then return bytes, "" end
  local text, at = "", 1
  while true do
    local _, bad = utf8.len(bytes, at)
    if not bad then return text .. bytes:sub(at), "" end
    local length = started_length(bytes, bad)
    text = text .. bytes:sub(at, bad - 1)
    if bad + length > #bytes then return text, bytes:sub(bad) end
    text, at = text .. REPLACEMENT, bad + math.max(length, 1)
  end
end

-- A byte is spelt as itself if it is visible in Latin-1. The others take the characters from U+0100 on, in order.
local BYTE_OF, spare = {}, 0x100
for byte = 0, 255 do
  local code = byte
  if byte <= 0x20 or byte >= 0x7f and byte <= 0xa0 or byte == 0xad then code, spare = spare, spare + 1 end
  BYTE_OF[utf8.char(code)] = string.char(byte)
end

-- An added token need not be spelt so.
local function spelt_bytes(token)
  if not token:find("[^!-~]") then return token end
  local bytes, count = token:gsub(utf8.charpattern, BYTE_OF)
  return #bytes == count and not token:find("[\0- \x7f]") and bytes or token
end

-- ---- Stages. Each of these reads its settings, and gives a function that starts one. ----

local STAGES = {}

function STAGES.ByteLevel()
  return function()
    local held, text = "", ""
    return function(token)
      if token then
        text, held = whole_characters(held .. spelt_bytes(token))
      else
        text, held = held == "" and "" or REPLACEMENT, ""
      end
      return text
    end
  end
end

function STAGES.ByteFallback()
  return function()
    local held, text = "", ""
    return function(token)
      local digits = token and token:match("^<0x(%x%x)>$")
      if digits then
        text, held = whole_characters(held .. string.char(tonumber(digits, 16)))
        return text ~= "" and text or nil
      end
      text, held = held == "" and token or held ~= "" and REPLACEMENT:rep(#held) .. (token or ""), ""
      return text or nil
    end
  end
end

-- For a stage that holds nothing back. `change` also learns whether the token is the first.
local function for_each_token(change)
  return function()
    local count = 0
    return function(token)
      if not token then return nil end
      count = count + 1
      return change(token, count == 1)
    end
  end
end

function STAGES.Replace(part)
  local pattern = get(part, "pattern", "table")
  if pattern.Regex then checks.refuse("the decoder 'Replace' with a 'Regex' is not supported") end
  local old, new = get(pattern, "String", "string"), get(part, "content", "string")
  if utf8.len(old) == 0 or utf8.len(new) > utf8.len(old) then
    checks.refuse("the decoder 'Replace' is not supported with a 'content' that is longer than its pattern")
  end
  return for_each_token(replacing(old, new))
end

function STAGES.Metaspace(part)
  local space, is_prepended = get(part, "replacement", "string"), fields.prepend_scheme(part) ~= "never"
  checks.argument(utf8.len(space) == 1, "one character", "replacement", space)
  local in_first, in_others = replacing(space, is_prepended and "" or " "), replacing(space, " ")
  return for_each_token(function(token, is_first) return (is_first and in_first or in_others)(token) end)
end

local CLEANUPS = {
  replacing(" .", "."), replacing(" ?", "?"), replacing(" !", "!"), replacing(" ,", ","), replacing(" ' ", "'"),
  replacing(" n't", "n't"), replacing(" 'm", "'m"), replacing(" do not", " don't"), replacing(" 's", "'s"),
  replacing(" 've", "'ve"), replacing(" 're", "'re"),
}

function STAGES.WordPiece(part)
  local prefix, cleans = get(part, "prefix", "string", "##"), get(part, "cleanup", "boolean", true)
  return for_each_token(function(token, is_first)
    if not is_first then token = token:sub(1, #prefix) == prefix and token:sub(#prefix + 1) or " " .. token end
    if not cleans or not token:find(" [.?!,'nd]") then return token end
    for _, clean in ipairs(CLEANUPS) do token = clean(token) end
    return token
  end)
end

-- Once the tokens are fused, it strips the start of the whole text.
function STAGES.Strip(part, is_fused)
  local content, most = get(part, "content", "string"), get(part, "start", "integer")
  checks.argument(utf8.len(content) == 1, "one character", "content", content)
  if get(part, "stop", "integer") ~= 0 then checks.refuse("the decoder 'Strip' with a 'stop' is not supported") end
  return function()
    local left = most
    return function(token)
      if not token then return nil end
      if not is_fused then left = most end
      while left > 0 and token:sub(1, #content) == content do token, left = token:sub(#content + 1), left - 1 end
      if token ~= "" then left = 0 end
      return token
    end
  end
end

-- ---- Chains ----

local MOST_STAGES = 64

-- Once tokens are one text, a stage could match across their borders, which a stream cannot follow.
local PARTS = {Fuse = function(_, chain) chain.is_fused = true end}
for name, stage in pairs(STAGES) do
  PARTS[name] = function(part, chain)
    if chain.is_fused and name ~= "Strip" then
      checks.refuse("the decoder '%s' is not supported after 'Fuse' or 'ByteLevel'", name)
    end
    if #chain == MOST_STAGES then checks.refuse("it has more than %d decoders", MOST_STAGES) end
    table.insert(chain, stage(part, chain.is_fused))
    chain.is_fused = chain.is_fused or name == "ByteLevel"
  end
end

local joining_by_spaces = for_each_token(function(token, is_first) return is_first and token or " " .. token end)

---Gives a function that starts a stream. That takes each token and then nil, and gives the text that is new.
---@param description table A tokenizer.json.
---@return fun(): fun(token: string?): string
function decoders.of(description)
  local chain = {description.decoder == nil and joining_by_spaces or nil}
  fields.each_part(PARTS, description.decoder, "decoder", "decoders", chain)
  return function()
    local stages = {}
    for position, start in ipairs(chain) do stages[position] = start() end
    local function pass(text, first)
      for position = first, #stages do text = text and stages[position](text) end
      return text or ""
    end
    return function(token)
      if token then return pass(token, 1) end
      local text = ""
      for position, stage in ipairs(stages) do text = text .. pass(stage(nil), position + 1) end
      return text
    end
  end
end

return decoders
