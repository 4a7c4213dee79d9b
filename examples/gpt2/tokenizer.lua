-- GPT-2's tokenizer: text is cut into words, whose bytes are merged pair by pair. Tokens count from 1.
local rex = require "rex_pcre2"

local Tokenizer = {}
Tokenizer.__index = Tokenizer

local END_OF_TEXT = "<|endoftext|>"
local SPACE = [[\t-\r\x{85}\p{Z}]]
local WORD = rex.new(
  ([[(*UTF)'(?:[stmd]|re|ve|ll)| ?\p{L}+| ?\p{N}+| ?[^%s\p{L}\p{N}]+|[%s]+(?![^%s])|[%s]+]])
    :format(SPACE, SPACE, SPACE, SPACE))
local CHECKED = rex.flags().NO_UTF_CHECK

-- The files spell each byte as a visible character: itself if it is one in Latin-1, or else the next from U+0100.
local character_of, byte_of, spare = {}, {}, 0x100
for byte = 0, 255 do
  local code = byte
  if byte <= 0x20 or byte >= 0x7f and byte <= 0xa0 or byte == 0xad then code, spare = spare, spare + 1 end
  character_of[byte], byte_of[utf8.char(code)] = utf8.char(code), string.char(byte)
end

-- `vocabulary` is vocab.json, decoded, and `merges` the text of merges.txt.
function Tokenizer.new(vocabulary, merges)
  local self, rank = setmetatable({tokens = {}, spellings = {}, ranks = {}}, Tokenizer), 0
  for spelling, id in pairs(vocabulary) do self.tokens[spelling], self.spellings[id + 1] = id + 1, spelling end
  for pair in merges:gsub("^#version[^\n]*", ""):gmatch("[^\r\n]+") do rank, self.ranks[pair] = rank + 1, rank end
  self.end_of_text = self:token_of(END_OF_TEXT)
  return self
end

function Tokenizer:token_of(spelling)
  return self.tokens[spelling] or error(("the vocabulary lacks '%s'"):format(spelling))
end

-- The first of the neighbours that merges.txt lists soonest, if it lists any.
function Tokenizer:best_pair(parts)
  local best, lowest = nil, math.huge
  for i = 1, #parts - 1 do
    local rank = self.ranks[parts[i] .. " " .. parts[i + 1]]
    if rank and rank < lowest then best, lowest = i, rank end
  end
  return best
end

function Tokenizer:add_word(tokens, word)
  local parts = {}
  for i = 1, #word do parts[i] = character_of[word:byte(i)] end
  for i in function() return self:best_pair(parts) end do parts[i] = parts[i] .. table.remove(parts, i + 1) end
  for _, part in ipairs(parts) do tokens[#tokens + 1] = self:token_of(part) end
end

function Tokenizer:encode(text)
  local is_valid, bad_byte = utf8.len(text)
  if not is_valid then error(("the text is not UTF-8, at byte %d"):format(bad_byte)) end
  local tokens = {}
  for passage in (text .. END_OF_TEXT):gmatch("(.-)" .. END_OF_TEXT) do
    for word in rex.gmatch(passage, WORD, nil, CHECKED) do self:add_word(tokens, word) end
    tokens[#tokens + 1] = self.end_of_text
  end
  tokens[#tokens] = nil
  return tokens
end

-- Whether more bytes could make these a character. The lowest or the highest that may follow will, if any does.
local function is_unfinished(bytes)
  for _, rest in ipairs{"\x80", "\x80\x80", "\xbf\xbf", "\x80\x80\x80", "\xbf\xbf\xbf"} do
    if utf8.len(bytes .. rest) == 1 then return true end
  end
  return false
end

-- A token may end inside a character. This gives a function from each token to the whole characters that are new, with
-- U+FFFD for bytes that make none. Called without a token, it gives up on what it has held back.
function Tokenizer:decoder()
  local held = ""
  return function(token)
    if not token then return held == "" and "" or "\u{FFFD}" end
    local spelling = self.spellings[token] or error(("the vocabulary lacks token %d"):format(token))
    return (spelling:gsub(utf8.charpattern, byte_of):gsub(".", function(byte)
      local text = ""
      if held ~= "" and not (utf8.len(held .. byte) or is_unfinished(held .. byte)) then text, held = "\u{FFFD}", "" end
      held = held .. byte
      if is_unfinished(held) then return text end
      text, held = text .. (utf8.len(held) and held or "\u{FFFD}"), ""
      return text
    end))
  end
end

return Tokenizer
