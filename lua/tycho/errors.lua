-- For public functions that call the user's own. The user's errors must pass unchanged, so the binding cannot add a
-- name and a line to all errors there. These add them to Tycho's.
local core = require "tycho.core"

local errors = {}

local OWN_SOURCES = debug.getinfo(1, "S").source:match("^(.*)errors")

---Gives the first word of the module's name, if it is the source of one of Tycho's.
---@param source string
---@return string?
function errors.part_of_tycho(source)
  return OWN_SOURCES and source:sub(1, #OWN_SOURCES) == OWN_SOURCES and source:match("^%a*", #OWN_SOURCES + 1) or nil
end

local function raise_for_caller(message)
  local level = 1
  repeat
    level = level + 1
    local caller = debug.getinfo(level, "Sl")
  until not caller or caller.currentline > 0 and not errors.part_of_tycho(caller.source)
  error(message, level)
end

-- As pcall, but Tycho's functions raise only their messages inside it.
local attempt = core.internal.define("attempt", "work arguments?...", false, pcall)

local function settle(name, succeeded, ...)
  if succeeded then return ... end
  if type(...) ~= "string" then error(..., 0) end
  raise_for_caller(("%s: %s"):format(name, ...))
end

---Calls `work`, and adds `name` and the user's line to its errors.
---@param name string
---@param work function
---@param ... any
---@return any ...
function errors.in_name_of(name, work, ...)
  return settle(name, attempt(work, ...))
end

---The same for a check of two arguments, which refuses a third.
---@param name string
---@param check fun(first: any, second: any): any
---@param first any
---@param second any
---@param ... any
---@return any
function errors.arguments_of(name, check, first, second, ...)
  if select("#", ...) > 0 then raise_for_caller(name .. ": argument 3 is one too many") end
  return (settle(name, pcall(check, first, second)))
end

return errors
