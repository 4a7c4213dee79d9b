-- Copying and comparing a script's tables.
local checks = require "tycho.checks"

local tables = {}

---Gives the copy the metatable, but not its finalizer: Lua looks for one only as the metatable is set.
function tables.dressed(copy, metatable)
  local finalizer = metatable and rawget(metatable, "__gc")
  if not finalizer then return setmetatable(copy, metatable) end
  rawset(metatable, "__gc", nil)
  setmetatable(copy, metatable)
  rawset(metatable, "__gc", finalizer)
  return copy
end

---Gives the same entries, with no metatable.
---@param original table
---@return table
function tables.copy(original)
  local copy = {}
  for key, entry in next, original do copy[key] = entry end
  return copy
end

---Whether it is the metatable of one of Tycho's kinds of object.
---@param metatable table?
---@return boolean
function tables.is_tychos(metatable)
  return tostring(metatable and rawget(metatable, "__name")):find("^tycho%.") ~= nil
end

---The set of the keys that are no parameters, in tables with that metatable.
---@param metatable table?
---@return table<any, any>?
function tables.buffers_of(metatable)
  local buffers = metatable and rawget(metatable, "__buffers")
  if buffers and type(buffers[1]) == "string" then
    checks.refuse("expected a set for __buffers, as in {%s = true}, got a list", buffers[1])
  end
  return buffers
end

---1 is not 1.0, nor 0.0 the same as -0.0, but NaN is itself.
---@param a any
---@param b any
---@return boolean
function tables.are_same(a, b)
  if math.type(a) == "float" and math.type(b) == "float" then return string.pack("n", a) == string.pack("n", b) end
  return rawequal(a, b) and math.type(a) == math.type(b)
end

local are_same, next, rawequal, rawget = tables.are_same, next, rawequal, rawget

---Gives the keys whose values differ, or nil if there are none.
---@param before table with no metatable
---@param after table
---@return table<any, true>?
function tables.changes(before, after)
  local changed
  for key, entry in next, after do
    local old = before[key]
    if not (type(entry) ~= "number" and rawequal(entry, old) or are_same(entry, old)) then
      changed = changed or {}
      changed[key] = true
    end
  end
  for key in next, before do
    if rawget(after, key) == nil then
      changed = changed or {}
      changed[key] = true
    end
  end
  return changed
end

return tables
