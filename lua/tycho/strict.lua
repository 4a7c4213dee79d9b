-- Makes reading a name that does not exist an error that says what was probably meant. rawget still gives nil.
local strict = {}

local require = require

-- Tools probe tables for numbers and for names such as __pairs.
local function refuse_unknown(names, complain)
  local metatable = getmetatable(names) or {}
  -- The binding's tables outlive a test runner's reload, which must not wrap the earlier refusal.
  if metatable.__lenient_index == nil then metatable.__lenient_index = metatable.__index or false end
  local find = metatable.__lenient_index
  function metatable.__index(_, name)
    local found = type(find) == "function" and find(names, name) or type(find) == "table" and find[name] or nil
    if found ~= nil or type(name) ~= "string" or name:find("^_") then return found end
    error(complain(require "tycho.help.advice", name), 2)
  end
  setmetatable(names, metatable)
  return metatable
end

-- For a table of functions, and for those inside it.
function strict.module(module, path)
  for name, value in next, module do
    if type(value) == "table" then strict.module(value, path .. "." .. name) end
  end
  local metatable = refuse_unknown(module, function(advice, name)
    return ("%s has no '%s'%s"):format(path, name:sub(1, 60), advice.on_function(name, module, path .. "."))
  end)
  function metatable.__tostring() return ("table of Tycho's functions: see ty.help(%s)"):format(path) end
end

function strict.methods(methods, noun)
  refuse_unknown(methods, function(advice, name)
    return ("%s: no method '%s'%s"):format(noun, name:sub(1, 60), advice.on_method(name, methods, noun))
  end)
end

return strict
