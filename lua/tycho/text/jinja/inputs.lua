-- Copies a caller's Lua values into a template's, with every string marked as users' text.
local core = require "tycho.core"
local limits = require "tycho.text.jinja.limits"
local refuse = require "tycho.checks".refuse
local strings = require "tycho.text.jinja.strings"
local values = require "tycho.text.jinja.values"

local inputs = {}

local MOST_LEVELS, MOST_BYTES = 100, 64 << 20
-- What a value counts for in the size of the input, besides its text.
local BYTES_PER_VALUE = 64

-- Lua's tables have no order. These keys come first, as messages and JSON schemas are usually written, and then the
-- others by code point.
local USUAL_ORDER = {
  "role", "type", "id", "name", "description", "content", "function", "arguments", "parameters", "properties", "items",
  "enum", "required",
}
-- Inside a tool, an empty table is a dict, except under these keys of a JSON schema.
local HOLDS_LIST = {required = true, enum = true, default = true, examples = true, anyOf = true, oneOf = true}

local function ranks_of(order)
  local ranks = {}
  for i, key in ipairs(order) do ranks[key] = i end
  return ranks
end
local USUAL_RANKS = ranks_of(USUAL_ORDER)

local function fail(state, problem, ...)
  local path = {state.keys[1]}
  for i = 2, #state.keys do
    local key = state.keys[i]
    path[i] = type(key) == "string" and "." .. strings.excerpt(key) or ("[%d]"):format(key)
  end
  refuse("%s " .. problem, strings.excerpt(table.concat(path), 200), ...)
end

local function grow(state, size)
  state.size = state.size + size
  if state.size > MOST_BYTES then refuse("the messages, tools and variables are over %d MiB", MOST_BYTES >> 20) end
end

-- JSON libraries for Lua say in these fields of a metatable what a table alone cannot.
local function hint(source, field)
  local metatable = getmetatable(source)
  return type(metatable) == "table" and rawget(metatable, field) or nil
end

local convert

local function convert_at(state, key, value)
  state.keys[#state.keys + 1] = key
  local converted = convert(state, value)
  state.keys[#state.keys] = nil
  return converted
end

local function convert_dict(state, entries, names, order)
  local dict, ranks = values.dict(), type(order) == "table" and ranks_of(order) or USUAL_RANKS
  table.sort(names, function(a, b)
    if ranks[a] or ranks[b] then return (ranks[a] or math.huge) < (ranks[b] or math.huge) end
    return strings.is_before(a, b)
  end)
  for _, name in ipairs(names) do values.put(dict, convert(state, name), convert_at(state, name, entries[name])) end
  return dict
end

local function is_empty_dict(state, source)
  local stated, keys = hint(source, "__jsontype"), state.keys
  if stated then return stated == "object" end
  if keys[1] ~= "tools" then return keys[#keys] == "arguments" end
  return #keys > 1 and (keys[#keys - 1] == "properties" or not HOLDS_LIST[keys[#keys]])
end

local function convert_table(state, source)
  local entries, names, count = {}, {}, 0
  for key, value in pairs(source) do
    if type(key) == "string" then
      if not utf8.len(key) then fail(state, "has a key that is not valid UTF-8") end
      names[#names + 1] = key
    elseif math.type(key) ~= "integer" then
      fail(state, "has a key that is %s", core.internal.describe(key))
    end
    entries[key], count = value, count + 1
  end
  if #names == count and (count > 0 or is_empty_dict(state, source)) then
    return convert_dict(state, entries, names, hint(source, "__jsonorder"))
  end
  if #names > 0 then fail(state, "has both positions and names as keys") end
  local list = {kind = "list"}
  for i = 1, count do
    if entries[i] == nil then fail(state, "is a list with a gap at %d", i) end
    list[i] = convert_at(state, i, entries[i])
  end
  return list
end

function convert(state, value)
  grow(state, BYTES_PER_VALUE)
  if type(value) == "number" or type(value) == "boolean" then return value end
  if type(value) == "string" then
    grow(state, #value)
    local is_valid, position = utf8.len(value)
    if not is_valid then fail(state, "is not valid UTF-8 at byte %d", position) end
    return strings.from_user(value)
  end
  if type(value) ~= "table" then fail(state, "is %s, which a template cannot take", core.internal.describe(value)) end
  if state.is_open[value] then fail(state, "is a table that contains itself") end
  if #state.keys > MOST_LEVELS then fail(state, "is more than %d tables deep", MOST_LEVELS) end
  state.is_open[value] = true
  local converted = convert_table(state, value)
  state.is_open[value] = nil
  return converted
end

---Gives the variables as a template takes them, and their size in bytes.
---@param variables table<string, any>
---@return table<string, any>
---@return integer size
function inputs.convert(variables)
  limits.start(MOST_BYTES)
  local state, converted = {keys = {}, is_open = {}, size = 0}, {}
  for name, value in pairs(variables) do converted[name] = convert_at(state, name, value) end
  return converted, state.size
end

return inputs
