-- What follows `|`, by name.
local access = require "tycho.text.jinja.access"
local calls = require "tycho.text.jinja.calls"
local limits = require "tycho.text.jinja.limits"
local methods = require "tycho.text.jinja.methods"
local operators = require "tycho.text.jinja.operators"
local printing = require "tycho.text.jinja.printing"
local refuse = require "tycho.checks".refuse
local strings = require "tycho.text.jinja.strings"
local tests = require "tycho.text.jinja.tests"
local unicode = require "tycho.text.jinja.unicode"
local values = require "tycho.text.jinja.values"

local filters, define = calls.registry()

local kind_of, expect, sequence, is_absent = values.kind, values.expect, values.sequence, values.is_absent

local function is_set(option)
  return option ~= nil and values.is_true(option)
end

define("default d", "default_value? boolean?", function(value, default, for_false)
  if kind_of(value) ~= "undefined" and (values.is_true(value) or not is_set(for_false)) then return value end
  return default == nil and "" or default
end)

-- ---- Text ----

local function text_of(value)
  return printing.str(values.unmarked(value))
end

local function call_method(name, value, ...)
  return methods.string[name](text_of(value), {named = values.dict(), ...})
end

local function spaces(width)
  return kind_of(width) == "string" and width or strings.rep(" ", expect(width, "integer", "an indent"))
end

define("string", "", function(value) return kind_of(value) == "markup" and value or printing.str(value) end)
define("safe", "", function(value) return {kind = "markup", text = printing.str(value)} end)
define("trim", "chars?", function(value, characters) return call_method("strip", value, characters) end)
for _, name in ipairs{"lower", "upper", "capitalize"} do
  define(name, "", function(value) return unicode[name](text_of(value)) end)
end

-- Unlike the method, this starts a word only after white space, a hyphen or an opening bracket.
define("title", "", function(value)
  local s, pieces, first = text_of(value), {}, 1
  local function end_word(after)
    local word = strings.sub(s, first, after - 1)
    pieces[#pieces + 1] = unicode.upper(access.slice(word, 0, 1))
    pieces[#pieces + 1], first = unicode.lower(access.slice(word, 1)), after
  end
  limits.steps(#strings.bytes(s))
  for character, after in strings.bytes(s):gmatch("(" .. utf8.charpattern .. ")()") do
    if strings.SPACES[utf8.codepoint(character)] or character:find("[-({[<]") then end_word(after) end
  end
  end_word(#strings.bytes(s) + 1)
  return strings.join(pieces)
end)

define("replace", "old new count?", function(value, old, new, count)
  return call_method("replace", value, printing.str(old), printing.str(new), is_absent(count) and -1 or count)
end)

define("format", "...", function(value, arguments)
  if #arguments.named.keys > 0 then refuse("named arguments of 'format' are not supported") end
  return operators["%"](text_of(value), table.move(arguments, 1, #arguments, 1, {kind = "tuple"}))
end)

define("indent", "width? first? blank?", function(value, width, with_first, with_blank)
  local indent = spaces(width == nil and 4 or width)
  local lines = call_method("splitlines", strings.join{expect(value, "string", "indent"), "\n"})
  for i, line in ipairs(lines) do
    if i == 1 and is_set(with_first) or i > 1 and (line ~= "" or is_set(with_blank)) then
      lines[i] = strings.join{indent, line}
    end
  end
  return strings.join(lines, "\n")
end)

-- That of transformers, which leaves HTML alone and keeps the order of keys.
define("tojson", "ensure_ascii? indent? separators? sort_keys?", function(value, ascii, indent, separators, sorted)
  local marks = is_absent(separators) and {is_absent(indent) and ", " or ",", ": "} or values.items(separators)
  if #marks ~= 2 then refuse("expected 2 separators, got %d", #marks) end
  return printing.json(value, {
    comma = expect(marks[1], "string", "a separator"), colon = expect(marks[2], "string", "a separator"),
    indent = not is_absent(indent) and spaces(indent) or nil, is_ascii = is_set(ascii), is_sorted = is_set(sorted),
  })
end)

-- ---- Numbers ----

local NAMED_FLOATS = {inf = math.huge, infinity = math.huge, nan = 0 / 0}

-- Gives nil for what Python cannot read as a number.
local function to_number(value)
  if kind_of(values.unmarked(values.defined(value))) ~= "string" then return values.number(value) end
  limits.steps(#strings.bytes(value))
  local text = strings.bytes(strings.strip(value, "both")):gsub("(%d)_%f[%d]", "%1")
  for _, code in utf8.codes(text) do
    if unicode.is_other_digit(code) then refuse("digits outside ASCII are not supported") end
  end
  local named = NAMED_FLOATS[text:lower():match("^[+-]?(.*)")]
  if named then return text:find("^%-") and -named or named end
  return not text:find("[^%d.eE+-]") and tonumber(text) or nil
end

define("float", "default?", function(value, default)
  local number = to_number(value)
  if number then return number * 1.0 end
  return default == nil and 0.0 or default
end)

define("int", "default?", function(value, default)
  local number = to_number(value)
  if not number or number ~= number then return default == nil and 0 or default end
  return math.tointeger((math.modf(number))) or refuse("integers of more than 64 bits are not supported")
end)

define("abs", "", function(value)
  local number = values.number(value)
  if not number then return refuse("expected a number for abs, got %s", values.noun(value)) end
  return number < 0 and operators["-"](0, number) or math.abs(number)
end)

-- ---- Collections ----

-- A function that follows a path such as "function.name" from an item.
local function getter(path, default)
  local keys = is_absent(path) and {} or kind_of(path) ~= "string" and {path} or call_method("split", path, ".")
  for i, key in ipairs(keys) do
    if kind_of(key) == "string" and strings.read(key):find("^%d+$") then keys[i] = tonumber(strings.bytes(key)) end
  end
  return function(item)
    limits.steps(#keys)
    for _, key in ipairs(keys) do
      item = access.item(item, key)
      if kind_of(item) == "undefined" and not is_absent(default) then item = default end
    end
    return item
  end
end

local function sort_key(path, is_case_sensitive)
  if kind_of(path) == "string" and strings.read(path):find(",") then refuse("sorting by two keys is not supported") end
  local get = getter(path)
  return function(item)
    local key = get(item)
    return kind_of(key) == "string" and not is_set(is_case_sensitive) and unicode.lower(key) or key
  end
end

local function item_or_undefined(item)
  return item == nil and values.undefined(nil, nil, "the sequence is empty") or item
end

define("length count", "", values.length)
define("list", "", function(value) return sequence("list", values.map(value)) end)
define("first", "", function(value) return item_or_undefined(values.items(value)[1]) end)

define("last", "", function(value)
  local length = values.length(value)
  return item_or_undefined(values.items(value)[length])
end)

define("reverse", "", function(value)
  local kind = kind_of(value)
  local reversed = access.slice(kind == "string" and value or sequence("list", values.map(value)), nil, nil, -1)
  return (kind == "string" or kind == "generator") and reversed or values.generator(function() return reversed end)
end)

define("items", "", function(value)
  return values.generator(function()
    return kind_of(value) == "undefined" and {} or values.pairs(expect(value, "dict", "items"))
  end)
end)

define("join", "d? attribute?", function(value, separator, path)
  local get = getter(path)
  local pieces = values.map(value, function(item) return printing.str(get(item)) end)
  return strings.join(pieces, separator == nil and "" or printing.str(separator))
end)

define("sum", "attribute? start?", function(value, path, total)
  if total == nil then total = 0 end
  for _, item in ipairs(values.map(value, getter(path))) do total = operators["+"](total, item) end
  return total
end)

define("sort", "reverse? case_sensitive? attribute?", function(value, is_reversed, is_case_sensitive, path)
  return sequence("list", values.sorted(values.items(value), sort_key(path, is_case_sensitive), is_set(is_reversed)))
end)

define("dictsort", "case_sensitive? by? reverse?", function(value, is_case_sensitive, by, is_reversed)
  local position = (by == nil or values.equal(by, "key")) and 0 or values.equal(by, "value") and 1
    or refuse("dictsort sorts by 'key' or by 'value'")
  local entries = values.pairs(expect(value, "dict", "dictsort"))
  return sequence("list", values.sorted(entries, sort_key(position, is_case_sensitive), is_set(is_reversed)))
end)

for name, is_better in pairs{min = operators["<"], max = operators[">"]} do
  define(name, "case_sensitive? attribute?", function(value, is_case_sensitive, path)
    local key_of, best = sort_key(path, is_case_sensitive), nil
    for _, item in ipairs(values.map(value)) do
      if best == nil or is_better(key_of(item), key_of(best)) then best = item end
    end
    return item_or_undefined(best)
  end)
end

define("unique", "case_sensitive? attribute?", function(value, is_case_sensitive, path)
  local key_of, seen = sort_key(path, is_case_sensitive), {}
  local function if_new(item)
    local hash = values.hash(key_of(item))
    if seen[hash] then return nil end
    seen[hash] = true
    return item
  end
  return values.generator(function() return values.map(value, if_new) end)
end)

-- A function that applies the filter or test named by the argument at `position`, with the arguments after it.
local function applying(builtins, noun, arguments, position)
  local name = strings.read(expect(arguments[position], "string", "the name of a " .. noun))
  local builtin = builtins[name]
  if not builtin then refuse("the %s '%s' is not supported", noun, strings.excerpt(name)) end
  local rest = table.move(arguments, position + 1, #arguments, 1, {named = arguments.named})
  return function(item)
    limits.steps(#rest)
    return limits.nested(builtin, item, rest)
  end
end

-- These take whatever is false for an empty sequence, none included.
local function generate(value, change)
  return values.generator(function() return values.is_true(value) and values.map(value, change) or {} end)
end

define("map", "...", function(value, arguments)
  if #arguments > 0 then return generate(value, applying(filters, "filter", arguments, 1)) end
  local bound = calls.bind("map", {"attribute", "default"}, arguments)
  if bound[1] == nil then refuse("'map' needs a filter or an attribute") end
  return generate(value, getter(bound[1], bound[2]))
end)

for name, wanted in pairs{select = true, reject = false, selectattr = true, rejectattr = false} do
  local position = name:find("attr") and 2 or 1
  define(name, "...", function(value, arguments)
    if #arguments < position - 1 then refuse("'%s' needs an attribute", name) end
    local get = getter(arguments[position - 1])
    local test = #arguments >= position and applying(tests, "test", arguments, position) or values.is_true
    return generate(value, function(item)
      if test(get(item)) == wanted then return item end
    end)
  end)
end

return filters
