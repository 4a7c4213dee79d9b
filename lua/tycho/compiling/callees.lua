-- What kind of function a compiled function has called. A function in C cannot be looked into, so it is known by name.
local core = require "tycho.core"

local callees = {}

---@alias tycho.CalleeKind
---| "script" # in Lua, and the script's own
---| "opaque" # Tycho's Lua, or a function that does not look into tables
---| "passes" # likewise, but it may give a string
---| "lists" # it may read any entry of a table that it is given
---| "walks" # and of the tables inside that
---| "impure" # its result or effect is not decided by its arguments

local kinds = {}

local function is_in_c(f)
  return type(f) == "function" and debug.getinfo(f, "S").what == "C"
end

local function declare(kind, library, names)
  for name, f in next, library do
    if is_in_c(f) and (not names or (" " .. names .. " "):find((" %s "):format(name), 1, true)) then kinds[f] = kind end
  end
end

for _, library in ipairs{math, string, table, utf8, coroutine} do declare("lists", library) end
declare("lists", _G, "ipairs next pairs rawget rawlen rawset setmetatable")
declare("passes", _G, "assert collectgarbage error getmetatable pcall rawequal select tonumber tostring type xpcall")
declare("passes", debug, "getmetatable traceback")
declare("passes", table, "pack")
declare("opaque", core.internal)
declare("opaque", core.functions, "is_tensor scope")
declare("impure", core.functions, "clock set_threads")
declare("impure", core.memory)
declare("impure", core.cuda, "mem_info set_device")
declare("impure", core.methods.arena, "stats trim set_limit reset_peak")
declare("impure", core.methods.event, "record elapsed_ms")
declare("walks", getmetatable(core.cuda), "__call")
declare(nil, math, "random randomseed")

-- Each source of Tycho's starts with this, whether it is a file or built in.
local OWN_SOURCES = debug.getinfo(1, "S").source:match("^(.*)compiling.callees")

---@param f any
---@return boolean
function callees.is_tychos_lua(f)
  return type(f) == "function" and debug.getinfo(f, "S").source:sub(1, #OWN_SOURCES) == OWN_SOURCES
end

---A function in C that was not in the script's reach is one that Tycho called, or that a harmless one gave, such as the
---iterator of `gmatch`.
---@param f function
---@param was_in_reach boolean
---@return tycho.CalleeKind
function callees.kind_of(f, was_in_reach)
  if kinds[f] then return kinds[f] end
  if not is_in_c(f) then return callees.is_tychos_lua(f) and "opaque" or "script" end
  if select(2, debug.getupvalue(f, 2)) == core.tensor_metatable then return "walks" end
  return was_in_reach and "impure" or "lists"
end

return callees
