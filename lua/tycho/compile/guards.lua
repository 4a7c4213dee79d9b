-- Whether all that was in a recording's reach is still as it was. A fingerprint in C answers at once if nothing has
-- moved. Otherwise this looks at what matters, as a table may only have been reordered or have gained another key.
local core = require "tycho.core"
local Reach = require "tycho.compile.reach"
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

local function find_changed_entry(reach, known, visit)
  local keys, now = reach:keys_of(known), known.table
  local function visit_key(key)
    return visit(Reach.name_of_entry(known.name, key), known.values[key], rawset, now, key)
  end
  for key in next, keys or known.values do
    local found = not are_same(rawget(now, key), known.values[key]) and not known.ignored[key] and visit_key(key)
    if found then return found end
  end
  for key in next, keys and {} or now do
    local found = known.values[key] == nil and reach:has(known, key) and visit_key(key)
    if found then return found end
  end
end

local function set_metatable(subject, _, metatable)
  debug.setmetatable(subject, metatable)
end

local function set_role(tensor, _, role)
  internal.set_role(tensor, role)
end

local function find_change_in(reach, known, visit)
  return find_changed_entry(reach, known, visit)
    or not rawequal(debug.getmetatable(known.table), known.metatable)
      and visit("the metatable of " .. known.name, known.metatable, set_metatable, known.table)
    or reach.takes_lengths and rawlen(known.table) ~= known.length and visit("the length of " .. known.name)
end

---Calls `visit` for each thing that has changed, until it gives a result. `assign(subject, key, old)` would undo it.
---@generic T
---@param visit fun(name: string, old: any, assign: function?, subject: any, key: any): T?
---@return T?
function Guards:find_change(visit)
  local reach = self.reach
  for _, upvalue in ipairs(reach.upvalues) do
    local f, index = upvalue.f, upvalue.index
    local found = not are_same(select(2, debug.getupvalue(f, index)), upvalue.value)
      and visit(upvalue.name == "" and "_ENV" or upvalue.name, upvalue.value, debug.setupvalue, f, index)
    if found then return found end
  end
  for _, known in ipairs(reach.tables) do
    local found = find_change_in(reach, known, visit)
    if found then return found end
  end
  for _, tensor in ipairs(reach.tensors) do
    local found = not locate(tensor) and visit(reach.names[tensor], tensor)
      or internal.role_of(tensor) ~= reach.roles[tensor]
        and visit(("whether %s is frozen"):format(reach.names[tensor]), reach.roles[tensor], set_role, tensor)
    if found then return found end
  end
end

local function first(name)
  return name
end

---Whether a tensor, table or function that was in reach has been replaced.
---@return boolean?
function Guards:has_lost_an_object()
  return not self.hold() and self:find_change(function(_, old) return self.reach.names[old] ~= nil end)
end

-- ---- The fingerprint ----

local function list_of(set, left_out)
  local list = {}
  for key in next, set do
    if not left_out[key] then list[#list + 1] = key end
  end
  return list
end

-- Chooses the cheaper check: to look up the watched keys, or to go through the whole table.
local function selector_of(reach, known)
  local keys, marks = reach:keys_of(known), {}
  keys = keys and list_of(keys, known.ignored)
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
  self.hold = self:find_change(first) and never or hold -- A finalizer may have run meanwhile.
end

---Gives the name of something that has changed. If nothing has, the quick test is made to agree.
---@return string?
function Guards:review()
  local name = self:find_change(first)
  if not name then renew(self) end
  return name
end

---Gives a test of whether nothing has changed, and no tensor in reach has been written from now on.
---@return fun(): boolean
function Guards:watch()
  local tensors, versions = self.reach.tensors, {}
  for i, tensor in ipairs(tensors) do versions[i] = select(2, locate(tensor)) end
  return function()
    for i, tensor in ipairs(tensors) do
      if select(2, locate(tensor)) ~= versions[i] then return false end
    end
    return self.hold() or not self:review()
  end
end

---@param reach tycho.Reach which stops growing
---@return tycho.Guards
function Guards.new(reach)
  reach:finish()
  return setmetatable({reach = reach, hold = never}, Guards)
end

return Guards
