-- A template's values, which behave as Python's do. Numbers, booleans and the template's own strings are Lua's. The
-- rest are tables with a `kind`. A template's names and keys never index these tables, so it cannot see into them.
local limits = require "tycho.text.jinja.limits"
local refuse = require "tycho.checks".refuse
local strings = require "tycho.text.jinja.strings"

local values = {}

local NOUNS = {
  none = "none", boolean = "a boolean", integer = "an integer", float = "a float", string = "a string",
  list = "a list", tuple = "a tuple", range = "a range", dict = "a dict",
  view = "a view of a dict", generator = "a generator", namespace = "a namespace", loop = "the loop",
  ["function"] = "a function",
}
-- These hold their items at 1, 2, 3 and so on.
local HAS_ITEMS = {list = true, tuple = true, range = true, view = true}

values.NONE = {kind = "none"}

---@param value any
---@return string
function values.kind(value)
  return type(value) == "table" and value.kind or math.type(value) or type(value)
end
local kind_of = values.kind

---`name` is what was looked for, and `owner` where. `reason` replaces the message that they would give.
---@param name any
---@param owner? any
---@param reason? string
---@return table
function values.undefined(name, owner, reason)
  return {kind = "undefined", name = name, owner = owner, reason = reason}
end

---Refuses an undefined value, and says where it came from.
---@param value any
---@return any value
function values.defined(value)
  if kind_of(value) ~= "undefined" then return value end
  if value.reason then refuse("%s", value.reason) end
  local name = kind_of(value.name) == "string" and ("'%s'"):format(strings.excerpt(value.name))
    or "item " .. (type(value.name) == "number" and value.name or "for that key")
  if value.owner == nil then refuse("%s is undefined", name) end
  refuse("%s has no %s", values.noun(value.owner), name)
end

---Jinja's `safe` gives a string of the kind "markup". Most operations on one would escape their other operands.
---@param value any
---@return any value
function values.unmarked(value)
  return kind_of(value) == "markup" and refuse("a string from 'safe' supports only printing, '+' and '~'") or value
end

---For a message about a value of the wrong kind. If it is undefined or markup, that is the error instead.
---@param value any
---@return string
function values.noun(value)
  return NOUNS[kind_of(values.unmarked(values.defined(value)))]
end

---@param value any
---@param kind string
---@param purpose string
---@return any value
function values.expect(value, kind, purpose)
  if kind == "integer" and type(value) == "boolean" then return value and 1 or 0 end
  if kind_of(value) ~= kind then refuse("expected %s for %s, got %s", NOUNS[kind], purpose, values.noun(value)) end
  return value
end

---@param value any
---@return boolean
function values.is_absent(value)
  return value == nil or value == values.NONE
end

---Gives nil for what is no number. A boolean is one.
---@param value any
---@return number?
function values.number(value)
  if type(value) == "boolean" then return value and 1 or 0 end
  return type(value) == "number" and value or nil
end

-- ---- Collections ----

---Makes a value of a fresh Lua list.
---@param kind "list"|"tuple"|"range"|"view"
---@param items table
---@return table
function values.sequence(kind, items)
  items.kind = kind
  return items
end

---What `map` and `select` give. It is always true, has no length, and makes its items when they are first needed.
---@param produce fun(): any[]
---@return table
function values.generator(produce)
  return {kind = "generator", produce = produce}
end

---@class tycho.jinja.Dict
---@field kind "dict"
---@field keys any[] In the order in which they were put.
---@field entries table<string, any>

---@return tycho.jinja.Dict
function values.dict()
  return {kind = "dict", keys = {}, entries = {}}
end

---A string that equal keys share. No text starts with the byte 255.
---@param key any
---@return string
function values.hash(key)
  local kind, number = kind_of(key), values.number(key)
  if kind == "string" then return strings.read(key) end
  if number then return "\255" .. (math.tointeger(number) or ("%a"):format(number)) end
  if kind ~= "none" and kind ~= "undefined" then refuse("%s as a key is not supported", values.noun(key)) end
  return "\255" .. kind
end

---@param dict tycho.jinja.Dict
---@param key any
---@return any?
function values.get(dict, key)
  return dict.entries[values.hash(key)]
end

---@param dict tycho.jinja.Dict
---@param key any
---@param value any
function values.put(dict, key, value)
  local hash = values.hash(key)
  if dict.entries[hash] == nil then dict.keys[#dict.keys + 1] = key end
  dict.entries[hash] = value
end

---A fresh list of a tuple for each key and its value.
---@param dict tycho.jinja.Dict
---@return table[]
function values.pairs(dict)
  limits.steps(#dict.keys)
  local tuples = {}
  for i, key in ipairs(dict.keys) do tuples[i] = {kind = "tuple", key, values.get(dict, key)} end
  return tuples
end

---What a loop over the value gives. The list may be the value's own, so it is not to be changed.
---@param value any
---@return any[]
function values.items(value)
  local kind = kind_of(value)
  if kind == "string" then return strings.characters(value) end
  if kind == "undefined" then return {} end
  if kind == "generator" then
    if value.is_used then refuse("going through a generator twice is not supported") end
    value.is_used = true
    return limits.nested(value.produce)
  end
  if kind ~= "dict" and not HAS_ITEMS[kind] then refuse("cannot loop over %s", values.noun(value)) end
  return kind == "dict" and value.keys or value
end

---A fresh list of what `change` gives for each item, without the nils. By default it is a copy.
---@param value any
---@param change? fun(item: any): any
---@return any[]
function values.map(value, change)
  local items, results = values.items(value), {}
  limits.steps(#items)
  for _, item in ipairs(items) do
    if change then results[#results + 1] = change(item) else results[#results + 1] = item end
  end
  return results
end

---@param value any
---@return integer
function values.length(value)
  local kind = kind_of(value)
  if kind == "string" then return utf8.len(strings.read(value)) --[[@as integer]] end
  if kind ~= "dict" and kind ~= "undefined" and not HAS_ITEMS[kind] then
    refuse("cannot take the length of %s", values.noun(value))
  end
  return #values.items(value)
end

-- ---- Truth and order ----

---@param value any
---@return boolean
function values.is_true(value)
  if type(value) ~= "table" then return value ~= false and value ~= 0 and value ~= "" end
  local kind = value.kind
  if kind == "markup" then return values.is_true(value.text) end
  if kind == "dict" or HAS_ITEMS[kind] then return #values.items(value) > 0 end
  return kind ~= "none" and kind ~= "undefined"
end

-- The first position at which two sequences differ, if the shorter does not end before.
local function first_difference(a, b)
  for i = 1, math.min(#a, #b) do
    if not limits.nested(values.equal, a[i], b[i]) then return i end
  end
end

local function equal_dicts(a, b)
  if #a.keys ~= #b.keys then return false end
  for _, key in ipairs(a.keys) do
    local other = values.get(b, key)
    if other == nil or not limits.nested(values.equal, values.get(a, key), other) then return false end
  end
  return true
end

---@param a any
---@param b any
---@return boolean
function values.equal(a, b)
  if kind_of(a) == "markup" then a = a.text end
  if kind_of(b) == "markup" then b = b.text end
  local kind = kind_of(a)
  if values.number(a) then return values.number(a) == values.number(b) end
  if kind ~= kind_of(b) then return false end
  if kind == "string" then return #strings.bytes(a) == #strings.bytes(b) and strings.read(a) == strings.bytes(b) end
  if a == b or kind == "undefined" then return true end
  if kind == "view" or kind == "function" then refuse("comparing %s with another is not supported", NOUNS[kind]) end
  if kind == "dict" then return equal_dicts(a, b) end
  return HAS_ITEMS[kind] and #a == #b and not first_difference(a, b) or false
end

---@param a any
---@param b any
---@return boolean
function values.less(a, b)
  if values.number(a) and values.number(b) then return values.number(a) < values.number(b) end
  local kind = kind_of(a)
  if kind ~= kind_of(b) or kind ~= "string" and kind ~= "list" and kind ~= "tuple" then
    refuse("cannot order %s and %s", values.noun(a), values.noun(b))
  end
  if kind == "string" then
    limits.steps(math.min(#strings.bytes(a), #strings.bytes(b)) // 4)
    return strings.is_before(strings.bytes(a), strings.bytes(b))
  end
  local i = first_difference(a, b)
  if i then return limits.nested(values.less, a[i], b[i]) end
  return #a < #b
end

---Sorts a Lua list by the key of each item. Items with equal keys keep their order.
---@param items any[]
---@param key_of fun(item: any): any
---@param is_reversed? boolean
---@return any[] sorted
function values.sorted(items, key_of, is_reversed)
  local order, keys = {}, {}
  for i, item in ipairs(items) do
    order[i], keys[i] = i, key_of(item)
    if not limits.nested(values.equal, keys[i], keys[i]) then refuse("cannot sort nan") end
  end
  table.sort(order, function(i, j)
    local a, b = keys[is_reversed and j or i], keys[is_reversed and i or j]
    if limits.nested(values.equal, a, b) then return i < j end
    return values.less(a, b)
  end)
  for i, position in ipairs(order) do order[i] = items[position] end
  return order
end

return values
