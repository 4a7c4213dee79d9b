-- Whether all that was in a recording's reach is still as it was. A fingerprint in C answers at once if nothing has
-- moved. Otherwise this looks at what matters, as a table may only have been reordered or have gained another key.
local core = require "tycho.core"
local Reach = require "tycho.compiling.reach"
local tables = require "tycho.tables"

local internal, are_same = core.internal, tables.are_same
local locate = internal.locator()

---@class tycho.Guards
---@field reach tycho.Reach
---@field hold fun(): boolean the quick test
---@field excess string? the name of the largest table, if there is too much to check for each call
local Guards = {}
Guards.__index = Guards

Guards.MOST_ENTRIES = 100000

-- ---- What has changed ----

local function changed_key(reach, known)
  local keys = reach:keys_of(known)
  for key in next, keys or known.values do
    if not are_same(rawget(known.table, key), known.values[key]) then return key end
  end
  for key in next, keys and {} or known.table do
    if known.values[key] == nil and reach:has(known, key) then return key end
  end
end

local function change_in(reach, known)
  local key = changed_key(reach, known)
  if key ~= nil then return Reach.name_of_entry(known.name, key), known.values[key] end
  if not rawequal(debug.getmetatable(known.table), known.metatable) then return "the metatable of " .. known.name end
  if reach.takes_lengths and reach:keys_of(known) ~= known.fields and rawlen(known.table) ~= known.length then
    return "the length of " .. known.name
  end
end

---Gives the name of something that has changed, and the value that it had.
---@return string?, any
function Guards:change()
  local reach = self.reach
  for _, upvalue in ipairs(reach.upvalues) do
    if not are_same(select(2, debug.getupvalue(upvalue.f, upvalue.index)), upvalue.value) then
      return upvalue.name == "" and "_ENV" or upvalue.name, upvalue.value
    end
  end
  for _, known in ipairs(reach.tables) do
    local name, value = change_in(reach, known)
    if name then return name, value end
  end
  for _, tensor in ipairs(reach.tensors) do
    if not locate(tensor) then return reach.names[tensor], tensor end
  end
end

-- ---- The fingerprint ----

local function list_of(set)
  local list = {}
  for key in next, set do list[#list + 1] = key end
  return list
end

-- A table is gone through, unless there are fewer keys to look up.
local function selector_of(reach, known)
  local keys, marks = reach:keys_of(known), {}
  keys = keys and list_of(keys)
  for key in next, known.table do
    if #marks == (keys and #keys or Guards.MOST_ENTRIES + 1) then return keys or table.concat(marks) end
    marks[#marks + 1] = known.values[key] ~= nil and "1" or "0"
  end
  return table.concat(marks)
end

local function never()
  return false
end

local function renew(self)
  local reach, places, count, largest, excess = self.reach, {}, 0, 0, nil
  for _, upvalue in ipairs(reach.upvalues) do table.move({upvalue.f, upvalue.index}, 1, 2, #places + 1, places) end
  for _, known in ipairs(reach.tables) do
    local selector = selector_of(reach, known)
    table.move({known.table, selector}, 1, 2, #places + 1, places)
    count = count + #selector
    if #selector > largest then largest, excess = #selector, known.name end
  end
  self.excess = count > Guards.MOST_ENTRIES and excess or nil
  local hold = self.excess and never or internal.take_fingerprint(places)
  self.hold = self:change() and never or hold -- A finalizer may have run meanwhile.
end

---As `change`. If nothing has changed, the quick test is made to agree.
---@return string?, any
function Guards:review()
  local name, value = self:change()
  if not name then renew(self) end
  return name, value
end

---@param reach tycho.Reach which has stopped growing
---@return tycho.Guards
function Guards.new(reach)
  for _, known in ipairs(reach.tables) do known.others = {} end
  return setmetatable({reach = reach, hold = never}, Guards)
end

return Guards
