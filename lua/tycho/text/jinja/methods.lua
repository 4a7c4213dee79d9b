-- The methods of Python's strings, lists and dicts, by the kind of value.
local calls = require "tycho.text.jinja.calls"
local limits = require "tycho.text.jinja.limits"
local printing = require "tycho.text.jinja.printing"
local refuse = require "tycho.checks".refuse
local strings = require "tycho.text.jinja.strings"
local unicode = require "tycho.text.jinja.unicode"
local values = require "tycho.text.jinja.values"

local expect, bytes_of, sequence = values.expect, strings.bytes, values.sequence

-- ---- Strings ----

local of_strings, define = calls.registry()

local function most_times(count)
  count = count ~= nil and expect(count, "integer", "the count") or -1
  return count < 0 and math.huge or count
end

for name, ends in pairs{strip = "both", lstrip = "left", rstrip = "right"} do
  define(name, "chars?", function(s, characters)
    if values.is_absent(characters) then return strings.strip(s, ends) end
    local codes = {}
    for _, character in ipairs(strings.characters(expect(characters, "string", name))) do
      codes[utf8.codepoint(bytes_of(character))] = true
    end
    return strings.strip(s, ends, codes)
  end)
end

local function split_at_spaces(s, most)
  local words, first = {}, nil
  limits.steps(#bytes_of(s))
  for position, code in utf8.codes(bytes_of(s)) do
    if not strings.SPACES[code] then
      first = first or position
      if #words == most then break end
    elseif first then
      words[#words + 1], first = strings.sub(s, first, position - 1), nil
    end
  end
  words[#words + 1] = first and strings.sub(s, first)
  return words
end

local function separator_size(separator)
  local size = #bytes_of(expect(separator, "string", "the separator"))
  if size == 0 then refuse("the separator is empty") end
  return size
end

-- As strings.places, but it takes them from the end.
local function last_places(s, part, most)
  local places = strings.places(strings.read(s):reverse(), strings.read(part):reverse(), most)
  for i, place in ipairs(places) do places[i] = #bytes_of(s) - #bytes_of(part) - place + 2 end
  table.sort(places)
  return places
end

define("split", "sep? maxsplit?", function(s, separator, count)
  if values.is_absent(separator) then return sequence("list", split_at_spaces(s, most_times(count))) end
  local size = separator_size(separator)
  return sequence("list", strings.cut(s, strings.places(s, separator, most_times(count)), size))
end)

define("rsplit", "sep maxsplit?", function(s, separator, count)
  local size = separator_size(separator)
  return sequence("list", strings.cut(s, last_places(s, separator, most_times(count)), size))
end)

define("splitlines", "", function(s)
  local bytes, lines, first = bytes_of(s), {}, 1
  for position, character in strings.matches(s, "[\n-\r\x1c-\x1e\xC2\xE2][\x80-\xBF]*") do
    limits.steps(1)
    local is_break = #character == 1 or character == "\u{85}" or character == "\u{2028}" or character == "\u{2029}"
    if is_break and position >= first then
      lines[#lines + 1] = strings.sub(s, first, position - 1)
      first = position + (bytes:sub(position, position + 1) == "\r\n" and 2 or #character)
    end
  end
  if first <= #bytes then lines[#lines + 1] = strings.sub(s, first) end
  return sequence("list", lines)
end)

define("replace", "old new count?", function(s, old, new, count)
  local places = strings.places(s, expect(old, "string", "replace"), most_times(count))
  return strings.join(strings.cut(s, places, #bytes_of(old)), expect(new, "string", "replace"))
end)

define("join", "iterable", function(s, items)
  return strings.join(values.map(items, function(item) return expect(item, "string", "join") end), s)
end)

define("count", "sub", function(s, part) return #strings.places(s, expect(part, "string", "count"), math.huge) end)

for name, find in pairs{find = strings.places, rfind = last_places} do
  define(name, "sub", function(s, part)
    if bytes_of(expect(part, "string", name)) == "" then return name == "find" and 0 or values.length(s) end
    local place = find(s, part, 1)[1]
    return place and utf8.len(bytes_of(s), 1, place - 1) or -1
  end)
end

-- Gives the first and the last byte of what is left without `part` at that end, if it is there.
local function without(s, part, is_prefix)
  local bytes, wanted = bytes_of(s), strings.read(expect(part, "string", is_prefix and "a prefix" or "a suffix"))
  if is_prefix and bytes:sub(1, #wanted) == wanted then return #wanted + 1, #bytes end
  if not is_prefix and bytes:sub(math.max(#bytes - #wanted, 0) + 1) == wanted then return 1, #bytes - #wanted end
end

for is_prefix, names in pairs{[true] = {"startswith", "removeprefix"}, [false] = {"endswith", "removesuffix"}} do
  define(names[1], "affix", function(s, parts)
    local function matches(part) return without(s, part, is_prefix) end
    return #values.map(values.kind(parts) == "tuple" and parts or sequence("tuple", {parts}), matches) > 0
  end)
  define(names[2], "affix", function(s, part)
    local first, last = without(s, part, is_prefix)
    return first and strings.sub(s, first, last) or s
  end)
end

for _, name in ipairs{"lower", "upper", "capitalize", "title"} do define(name, "", unicode[name]) end

define("format", "...", function(s, arguments)
  local count, is_numbered = 0, false
  local pieces, position, bytes = {}, 1, bytes_of(s)
  for first, brace in strings.matches(s, "[{}]") do
    limits.steps(1)
    if first >= position then
      local field, after = bytes:match("^{([%w_]*)}()", first)
      local value
      if bytes:sub(first + 1, first + 1) == brace then
        value, after = strings.sub(s, first, first), first + 2
      elseif not field then
        refuse("the format '%s' is not supported", strings.excerpt(bytes:sub(first)))
      elseif field == "" then
        count = count + 1
        value = arguments[count]
      elseif field:find("^%d+$") then
        value, is_numbered = arguments[tonumber(field) + 1], true
      else
        value = values.get(arguments.named, field)
      end
      if value == nil or is_numbered and count > 0 then
        refuse("format has no value for {%s}", strings.excerpt(field))
      end
      pieces[#pieces + 1] = strings.sub(s, position, first - 1)
      pieces[#pieces + 1], position = printing.str(value), after
    end
  end
  pieces[#pieces + 1] = strings.sub(s, position)
  return strings.join(pieces)
end)

-- ---- Lists and tuples ----

local of_lists, define_for_lists = calls.registry()

define_for_lists("count", "value", function(list, value)
  return #values.map(list, function(item) return values.equal(item, value) or nil end)
end)

define_for_lists("index", "value", function(list, value)
  for i, item in ipairs(list) do
    if limits.nested(values.equal, item, value) then return i - 1 end
  end
  refuse("index: the value is not in the list")
end)

-- ---- Dicts ----

local of_dicts, define_for_dicts = calls.registry()

define_for_dicts("items", "", function(dict) return sequence("view", values.pairs(dict)) end)
define_for_dicts("keys", "", function(dict) return sequence("view", values.map(dict)) end)
define_for_dicts("values", "", function(dict)
  return sequence("view", values.map(dict, function(key) return values.get(dict, key) end))
end)

define_for_dicts("get", "key default?", function(dict, key, default)
  local value = values.get(dict, key)
  if value == nil then value = default end
  return value == nil and values.NONE or value
end)

---@type table<string, table<string, tycho.jinja.Builtin>>
return {string = of_strings, list = of_lists, tuple = of_lists, dict = of_dicts}
