-- Python's rules for the case and the class of characters. Only those outside ASCII need utf8proc.
local core = require "tycho.core"
local refuse = require "tycho.checks".refuse
local strings = require "tycho.text.jinja.strings"

local unicode = {}

local SIGMA, FINAL_SIGMA, DOTTED_I, SHARP_S = 0x3A3, 0x3C2, 0x130, 0xDF
-- Ranges with ligatures and accented letters whose capitals are several characters, which utf8proc does not give.
local LONG_CAPITALS = {
  {0x149, 0x149}, {0x1F0, 0x1F0}, {0x390, 0x390}, {0x3B0, 0x3B0}, {0x587, 0x587}, {0x1E96, 0x1E9A}, {0x1F50, 0x1F56},
  {0x1F80, 0x1FFC}, {0xFB00, 0xFB17},
}
local WITHIN_WORDS = "'.:^`\u{b7}\u{387}\u{55f}\u{5f4}\u{2018}\u{2019}\u{2024}\u{2027}\u{fe13}\u{fe52}\u{fe55}\z
  \u{ff07}\u{ff0e}\u{ff1a}"

-- Gives the general category, such as "Lu", then the code points of the lower, upper and title case.
local function describe(code)
  if code >= 0x80 then return core.internal.describe_character(code) end
  local lower = code | 0x20
  if lower < 0x61 or lower > 0x7A then return (code < 0x20 or code == 0x7F) and "Cc" or "Po", code, code, code end
  return code == lower and "Ll" or "Lu", lower, lower - 0x20, lower - 0x20
end

---@param code integer
---@return boolean
function unicode.is_printable(code)
  return code == 0x20 or not describe(code):find("^[CZ]")
end

---Whether it is a decimal digit of a script other than ASCII's.
---@param code integer
---@return boolean
function unicode.is_other_digit(code)
  return code >= 0x80 and describe(code) == "Nd"
end

local function changes_case(code)
  local category, lower, upper = describe(code)
  return lower ~= upper or category == "Ll"
end

local function is_cased(code)
  local category, lower, upper = describe(code)
  -- Some modifier letters and letters in squares have a case, and utf8proc does not say which.
  if category == "Lm" or code >= 0x1F130 and code <= 0x1F189 then
    refuse("the case of U+%04X is not supported", code)
  end
  return category:find("^L[ult]") ~= nil or lower ~= upper or code == 0xAA or code == 0xBA
end

-- Whether the nearest letter on one side has a case. Accents and apostrophes are passed over.
local function has_cased_neighbour(bytes, position, is_after)
  while true do
    position = utf8.offset(bytes, is_after and 2 or -1, position)
    if not position or position > #bytes then return false end
    local code = utf8.codepoint(bytes, position)
    local is_ignored = ("Mn Me Cf Lm Sk"):find((describe(code))) or WITHIN_WORDS:find(utf8.char(code), 1, true)
    if not is_ignored then return is_cased(code) end
  end
end

local function lower_case(code, bytes, position)
  if code == DOTTED_I then return "i\u{307}" end
  local is_final_sigma = code == SIGMA and has_cased_neighbour(bytes, position, false)
    and not has_cased_neighbour(bytes, position, true)
  return utf8.char(is_final_sigma and FINAL_SIGMA or (select(2, describe(code))))
end

local function capital(code, is_title)
  if code == SHARP_S then return is_title and "Ss" or "SS" end
  for _, range in ipairs(code >= 0x80 and LONG_CAPITALS or {}) do
    if code >= range[1] and code <= range[2] then refuse("the capital of U+%04X is not supported", code) end
  end
  return utf8.char((select(is_title and 4 or 3, describe(code))))
end

-- Lowers all characters that match, but for those of which `starts_word` says otherwise.
local function lowering(pattern, starts_word)
  return function(s)
    local bytes = strings.bytes(s)
    return strings.gsub(s, pattern, function(character, position)
      local code = utf8.codepoint(character)
      if not changes_case(code) then return nil end
      return starts_word(bytes, position) and capital(code, true) or lower_case(code, bytes, position)
    end)
  end
end

unicode.lower = lowering("[A-Z\xC2-\xF4][\x80-\xBF]*", function() return false end)
unicode.capitalize = lowering(utf8.charpattern, function(_, position) return position == 1 end)
unicode.title = lowering(utf8.charpattern, function(bytes, position)
  return position == 1 or not is_cased(utf8.codepoint(bytes, utf8.offset(bytes, -1, position)))
end)

---@param s tycho.jinja.String
---@return tycho.jinja.String
function unicode.upper(s)
  return strings.gsub(s, "[a-z\xC2-\xF4][\x80-\xBF]*", function(c) return capital(utf8.codepoint(c), false) end)
end

return unicode
