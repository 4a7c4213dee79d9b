-- Copying and comparing a script's tables.
local checks = require "tycho.checks"
local core = require "tycho.core"

---@class tycho.TableTools
---@field copy fun(original: table): table the same entries, with no metatable
---@field with_metatable fun(copy: table, metatable: table?): table gives it the metatable, but not its finalizer
---@field clone fun(original: table): table both of those
---@field are_same fun(a: any, b: any): boolean raw equality that tells 1 from 1.0 and 0.0 from -0.0, and finds NaN
---@field changes fun(before: table, after: table): table<any, true>? the keys whose values differ, if any do
local tables = core.internal.table_tools()

---Whether it is the metatable of one of Tycho's kinds of object.
---@param metatable table?
---@return boolean
function tables.is_tychos(metatable)
  local name = metatable and rawget(metatable, "__name")
  return type(name) == "string" and name:find("^tycho%.") ~= nil
end

---@param value any
---@return boolean
function tables.is_quantized(value)
  return type(value) == "table" and debug.getmetatable(value) == core.quantized_metatable
end

---The name of its kind, if its metatable has one.
---@param value any
---@return string?
function tables.name_of(value)
  local metatable = debug.getmetatable(value)
  return metatable and rawget(metatable, "__name")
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
