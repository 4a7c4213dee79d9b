-- For public functions written in Lua. These raise only a message. The binding adds the function's name to it, and the
-- caller's line.
local core = require "tycho.core"

local checks = {}

function checks.refuse(format, ...)
  error(format:format(...), 0)
end

function checks.argument(is_valid, expected, name, value)
  if not is_valid then checks.refuse("expected %s for '%s', got %s", expected, name, core.internal.describe(value)) end
end

function checks.tensor(value, name)
  checks.argument(core.functions.is_tensor(value), "a tensor", name, value)
end

-- Gives the value as an integer, or the default for nil, if there is one.
function checks.integer(value, name, default)
  if value == nil then value = default end
  checks.argument(type(value) == "number" and math.tointeger(value), "an integer", name, value)
  return math.floor(value)
end

-- Gives a table, also for nil. `known` lists the names that it may have.
function checks.options(options, known)
  checks.argument(options == nil or type(options) == "table", "a table", "options", options)
  local list = (" %s "):format(table.concat(known, " "))
  for name in pairs(options or {}) do
    if type(name) ~= "string" or name:find(" ") or not list:find((" %s "):format(name), 1, true) then
      checks.refuse("unknown option '%s'; the options are:%s", name, list:sub(1, -2))
    end
  end
  return options or {}
end

function checks.callable(value, name)
  local metatable = debug.getmetatable(value)
  checks.argument(type(value) == "function" or metatable and rawget(metatable, "__call"), "a function", name, value)
end

return checks
