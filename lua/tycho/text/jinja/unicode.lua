-- What Python's strings know of characters.
local refuse = require "tycho.checks".refuse
local strings = require "tycho.text.jinja.strings"

local unicode = {}

function unicode.is_printable(code)
  return code >= 0xA1 and code ~= 0xAD
end

function unicode.has_digits() return false end

local function changing(pattern, change)
  return function(s)
    if strings.read(s):find("[\128-\255]") then refuse("changing case outside ASCII is not supported") end
    return strings.gsub(s, pattern, change)
  end
end

local function capitalized(word) return word:sub(1, 1):upper() .. word:sub(2):lower() end

unicode.lower, unicode.upper = changing("[A-Z]", string.lower), changing("[a-z]", string.upper)
unicode.capitalize, unicode.title = changing(".+", capitalized), changing("[A-Za-z]+", capitalized)

return unicode
