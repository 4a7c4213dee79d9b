-- Values as text, in the ways of Python's str, repr and json.dumps.
local limits = require "tycho.text.jinja.limits"
local refuse = require "tycho.checks".refuse
local strings = require "tycho.text.jinja.strings"
local unicode = require "tycho.text.jinja.unicode"
local values = require "tycho.text.jinja.values"

local printing = {}

local kind_of, join = values.kind, strings.join

-- The fewest digits that read back as the same float.
local function float_text(x)
  if x ~= x then return "nan" end
  if math.abs(x) == math.huge then return x > 0 and "inf" or "-inf" end
  local text
  for precision = 0, 16 do
    limits.steps(1)
    text = ("%." .. precision .. "e"):format(x)
    if tonumber(text) == x then break end
  end
  local sign, first, rest, exponent = text:match("^(-?)(%d)[^%de]*(%d*)e(.*)")
  local digits, point = first .. rest, tonumber(exponent) + 1
  if point > 16 or point < -3 then return sign .. first .. (rest == "" and "" or "." .. rest) .. "e" .. exponent end
  if point <= 0 then return sign .. "0." .. ("0"):rep(-point) .. digits end
  digits = digits .. ("0"):rep(point + 1 - #digits)
  return sign .. digits:sub(1, point) .. "." .. digits:sub(point + 1)
end

-- ---- repr and str ----

local ESCAPES = {["\\"] = "\\\\", ["\n"] = "\\n", ["\r"] = "\\r", ["\t"] = "\\t"}
local WORDS = {[true] = "True", [false] = "False", [values.NONE] = "None"}

local function quoted(s)
  local bytes = strings.read(s)
  local quote = bytes:find("'", 1, true) and not bytes:find('"', 1, true) and '"' or "'"
  return join{quote, strings.gsub(s, "[\0-\31\\" .. quote .. "\127\xC2-\xF4][\x80-\xBF]*", function(character)
    local code = utf8.codepoint(character)
    if ESCAPES[character] or character == quote then return ESCAPES[character] or ("\\" .. quote) end
    if unicode.is_printable(code) then return nil end
    return (code < 0x100 and "\\x%02x" or code < 0x10000 and "\\u%04x" or "\\U%08x"):format(code)
  end), quote}
end

local function repr(value)
  local kind = kind_of(value)
  if WORDS[value] then return WORDS[value] end
  if kind == "string" then return quoted(value) end
  if kind == "integer" then return ("%d"):format(value) end
  if kind == "float" then return float_text(value) end
  if kind == "undefined" then return "Undefined" end
  if kind == "dict" then
    return join{"{", join(values.map(value, function(key)
      return join{printing.repr(key), ": ", printing.repr(values.get(value, key))}
    end), ", "), "}"}
  end
  if kind ~= "list" and kind ~= "tuple" then refuse("printing %s is not supported", values.noun(value)) end
  local items = join(values.map(value, printing.repr), ", ")
  return join(kind == "list" and {"[", items, "]"} or {"(", items, #value == 1 and ",)" or ")"})
end

---@param value any
---@return tycho.jinja.String
function printing.repr(value)
  return limits.nested(repr, value)
end

---@param value any
---@return tycho.jinja.String
function printing.str(value)
  local kind = kind_of(value)
  if kind == "string" then return value end
  return kind == "undefined" and "" or kind == "markup" and value.text or printing.repr(value)
end

-- ---- JSON ----

local JSON_ESCAPES = {['"'] = '\\"', ["\b"] = "\\b", ["\f"] = "\\f"}
local JSON_WORDS = {
  True = "true", False = "false", None = "null", nan = "NaN", inf = "Infinity", ["-inf"] = "-Infinity",
}

local function json_escape(character)
  local code = utf8.codepoint(character)
  if code < 0x10000 then return ESCAPES[character] or JSON_ESCAPES[character] or ("\\u%04x"):format(code) end
  return ("\\u%04x\\u%04x"):format(0xD800 + (code - 0x10000 >> 10), 0xDC00 + (code & 0x3FF))
end

---@class tycho.jinja.JsonStyle
---@field comma tycho.jinja.String
---@field colon tycho.jinja.String
---@field indent? tycho.jinja.String
---@field is_ascii boolean
---@field is_sorted boolean

local function json_scalar(value, style)
  if kind_of(value) == "string" then
    local pattern = style.is_ascii and '[\0-\31"\\\127\xC2-\xF4][\x80-\xBF]*' or '[\0-\31"\\]'
    return join{'"', strings.gsub(value, pattern, json_escape), '"'}
  end
  if value ~= values.NONE and not values.number(value) then refuse("cannot write %s as JSON", values.noun(value)) end
  local text = repr(value)
  return JSON_WORDS[text] or text
end

local function json(value, style, level)
  local kind = kind_of(value)
  if kind ~= "dict" and kind ~= "list" and kind ~= "tuple" then return json_scalar(value, style) end
  local items, open, close = values.map(value), kind == "dict" and "{" or "[", kind == "dict" and "}" or "]"
  if #items == 0 then return open .. close end
  if kind == "dict" and style.is_sorted then items = values.sorted(items, function(key) return key end) end
  for i, item in ipairs(items) do
    if kind == "dict" then
      local key = json_scalar(kind_of(item) == "string" and item or json_scalar(item, style), style)
      items[i] = join{key, style.colon, limits.nested(json, values.get(value, item), style, level + 1)}
    else
      items[i] = limits.nested(json, item, style, level + 1)
    end
  end
  local function new_line(depth) return style.indent and join{"\n", strings.rep(style.indent, depth)} or "" end
  return join{open, new_line(level + 1), join(items, join{style.comma, new_line(level + 1)}), new_line(level), close}
end

---@param value any
---@param style tycho.jinja.JsonStyle
---@return tycho.jinja.String
function printing.json(value, style)
  return json(value, style, 0)
end

return printing
