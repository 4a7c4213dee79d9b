-- value.name, value[key] and value[start:stop:step]. As in Jinja, the first prefers an attribute and the second an
-- item, and each falls back on the other. So `schema.items` is a method, even if the schema has that key.
local calls = require "tycho.text.jinja.calls"
local limits = require "tycho.text.jinja.limits"
local methods = require "tycho.text.jinja.methods"
local refuse = require "tycho.checks".refuse
local strings = require "tycho.text.jinja.strings"
local values = require "tycho.text.jinja.values"

local access = {}

local kind_of = values.kind

local function set_of(names)
  local set = {}
  for name in names:gmatch("%S+") do set[name] = true end
  return set
end

local OF_INTEGERS = set_of "real imag numerator denominator conjugate bit_length bit_count to_bytes as_integer_ratio"
-- Python has these too, so a template must not find them undefined.
local UNSUPPORTED = {
  string = set_of [[casefold center encode expandtabs format_map index isalnum isalpha isascii isdecimal isdigit
    isidentifier islower isnumeric isprintable isspace istitle isupper ljust maketrans partition rindex rjust rpartition
    swapcase translate zfill]],
  list = set_of "copy", dict = set_of "copy fromkeys", range = set_of "start stop step count index",
  view = set_of "isdisjoint mapping", loop = set_of "changed", integer = OF_INTEGERS, boolean = OF_INTEGERS,
  float = set_of "real imag conjugate is_integer hex as_integer_ratio",
}
-- The sandbox of transformers makes these undefined.
local CHANGING = {
  list = set_of "append clear extend insert pop remove reverse sort",
  dict = set_of "clear pop popitem setdefault update",
}
local IS_INDEXED = set_of "string list tuple range"

local function find_attribute(value, name)
  local kind = kind_of(value)
  if methods[kind] and methods[kind][name] then return calls.value(name, methods[kind][name], value) end
  if UNSUPPORTED[kind] and UNSUPPORTED[kind][name] then
    refuse("'%s' of %s is not supported", name, values.noun(value))
  end
  if CHANGING[kind] and CHANGING[kind][name] then
    return values.undefined(name, value, ("'%s' is not allowed, as a template cannot change a %s"):format(name, kind))
  end
  if kind == "namespace" then return values.get(value.attributes, name) end
  if kind == "loop" then return value.attribute(name) end
end

-- The characters from `first` up to `after`, which count from 0.
local function substring(s, first, after)
  local bytes = strings.bytes(s)
  return strings.sub(s, utf8.offset(bytes, first + 1), utf8.offset(bytes, after + 1) - 1)
end

local function find_item(value, key)
  local kind, index = kind_of(value), values.number(key)
  if kind == "dict" then return values.get(value, key) end
  if not IS_INDEXED[kind] or math.type(index or 0.0) ~= "integer" then return nil end
  local length = values.length(value)
  if index < 0 then index = index + length end
  if index < 0 or index >= length then return nil end
  if kind == "string" then return substring(value, index, index + 1) end
  return value[index + 1]
end

---@param value any
---@param name string
---@return any
function access.attribute(value, name)
  local found = find_attribute(values.unmarked(values.defined(value)), name)
  if found == nil then found = find_item(value, name) end
  return found == nil and values.undefined(name, value) or found
end

---@param value any
---@param key any
---@return any
function access.item(value, key)
  local found = find_item(values.unmarked(values.defined(value)), key)
  if found == nil and kind_of(key) == "string" then found = find_attribute(value, strings.read(key)) end
  return found == nil and values.undefined(key, value) or found
end

local function slice_bound(bound, default, length, step)
  if values.is_absent(bound) then return default end
  local index, shift = values.expect(bound, "integer", "a slice"), step < 0 and -1 or 0
  return math.max(shift, math.min(index < 0 and index + length or index, length + shift))
end

---@param value any
---@param start any
---@param stop any
---@param step any
---@return any
function access.slice(value, start, stop, step)
  local kind = kind_of(value)
  if not IS_INDEXED[kind] then refuse("cannot slice %s", values.noun(value)) end
  step = values.is_absent(step) and 1 or values.expect(step, "integer", "a slice")
  if step == 0 then refuse("the step of a slice is zero") end
  local length = values.length(value)
  local first = slice_bound(start, step < 0 and length - 1 or 0, length, step)
  local after = slice_bound(stop, step < 0 and -1 or length, length, step)
  if kind == "string" and step == 1 then return substring(value, first, math.max(first, after)) end
  local items, result = values.items(value), {}
  for i = first, after + (step < 0 and 1 or -1), step do result[#result + 1] = items[i + 1] end
  limits.items(#result)
  return kind == "string" and strings.join(result) or values.sequence(kind, result)
end

return access
