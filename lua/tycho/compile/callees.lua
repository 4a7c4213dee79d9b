-- What kind of function a compiled function has called. A function in C cannot be looked into, so it is known by name.
local core = require "tycho.core"
local errors = require "tycho.errors"
local structure = require "tycho.trees.structure"

local callees = {}

---@alias tycho.CalleeKind
---| "script" # in Lua, and the script's own
---| "opaque" # Tycho's Lua, or a function that does not look into tables
---| "passes" # likewise, but it may give a string
---| "lists" # it may read any entry of a table that it is given
---| "walks" # and of the tables inside that
---| "frees" # the tensor that it is given
---| "unknown" # in C, and impure unless only Tycho can have called it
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
declare("lists", _G, "ipairs next pairs rawget rawlen rawset")
declare("passes", _G, "assert collectgarbage error getmetatable rawequal select setmetatable tonumber tostring type")
declare("passes", _G, "pcall require xpcall")
declare("passes", debug, "getmetatable traceback")
declare("passes", table, "pack")
declare("opaque", core.internal)
declare("opaque", core.functions, "is_tensor scope")
declare("impure", core.functions, "clock set_default_dtype set_threads")
declare("impure", coroutine, "isyieldable running")
declare("impure", core.memory)
declare("impure", core.cuda, "mem_info set_device")
declare("impure", core.methods.arena, "stats trim set_limit reset_peak")
declare("impure", core.methods.event, "record elapsed_ms")
declare("frees", core.methods.tensor, "free")
declare("frees", core.tensor_metatable, "__close")
declare("walks", structure, "flatten follow")
declare("walks", getmetatable(core.cuda), "__call")
declare(nil, math, "random randomseed")

-- Each source of Tycho's starts with this, whether it is a file or built in. Stripped ones pass for the script's.
-- The parts of Tycho that print, keep settings or look at the machine.
local IMPURE_PARTS = {help = true, info = true, printing = true, profiling = true, terminal = true, timing = true}

---Gives the first word of its module's name, if it is one of Tycho's functions in Lua.
---@param f any
---@return string?
function callees.part_of_tycho(f)
  return type(f) == "function" and errors.part_of_tycho(debug.getinfo(f, "S").source) or nil
end

---@param f function
---@return tycho.CalleeKind
function callees.kind_of(f)
  if kinds[f] then return kinds[f] end
  if is_in_c(f) then return select(2, debug.getupvalue(f, 2)) == core.tensor_metatable and "walks" or "unknown" end
  local part = callees.part_of_tycho(f)
  return IMPURE_PARTS[part] and "impure" or part and "opaque" or "script"
end

return callees
