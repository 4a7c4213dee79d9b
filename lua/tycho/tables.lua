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

---1 is not 1.0, nor 0.0 the same as -0.0, but NaN is itself.
---@param a any
---@param b any
---@return boolean
function tables.are_same(a, b)
  if math.type(a) == "float" and math.type(b) == "float" then return string.pack("n", a) == string.pack("n", b) end
  return rawequal(a, b) and math.type(a) == math.type(b)
end

local NONE = {}

---Gives the keys whose values differ.
---@param before table
---@param after table
---@param originals table? by stand-in in `after`, what it stands for
---@return table<any, true>
function tables.changes(before, after, originals)
  local changed = {}
  originals = originals or NONE
  for key, entry in next, after do
    if not tables.are_same(originals[entry] or entry, rawget(before, key)) then changed[key] = true end
  end
  for key in next, before do
    if rawget(after, key) == nil then changed[key] = true end
  end
  return changed
end

---Does to `original` what has been done to its `copy`, since both were as `before`.
---@param original table
---@param before table
---@param copy table
---@param originals table by stand-in, what it stands for
function tables.copy_changes(original, before, copy, originals)
  for key in next, tables.changes(before, copy, originals) do
    local entry = rawget(copy, key)
    rawset(original, key, originals[entry] or entry)
  end
end

return tables
