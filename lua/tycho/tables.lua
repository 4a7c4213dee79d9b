-- For copies of a script's tables.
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

return tables
