-- Copying and comparing a script's tables.
local checks = require "tycho.checks"

---@class tycho.TableTools
---@field like fun(original: table): table an empty one, with room for the same keys
---@field copy fun(original: table): table the same entries, with no metatable
---@field are_same fun(a: any, b: any): boolean raw equality that tells 1 from 1.0 and 0.0 from -0.0, and finds NaN
---@field changes fun(before: table, after: table): table<any, true>? the keys whose values differ, if any do
local tables = require("tycho.core").internal.table_tools()

---Gives the copy the metatable, but not its finalizer: Lua looks for one only as the metatable is set.
function tables.dressed(copy, metatable)
  local finalizer = metatable and rawget(metatable, "__gc")
  if not finalizer then return setmetatable(copy, metatable) end
  rawset(metatable, "__gc", nil)
  setmetatable(copy, metatable)
  rawset(metatable, "__gc", finalizer)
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

return tables
