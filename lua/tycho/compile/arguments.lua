-- The arguments of a call that is being recorded, and what the function does to them apart from their elements.
local core = require "tycho.core"
local tables = require "tycho.tables"

local internal, is_tensor = core.internal, core.functions.is_tensor

---@class tycho.Arguments
---@field list table the values, and their number as `n`
---@field key string their signature
---@field objects any[] its list of the tensors, tables and other objects in them
---@field positions table<any, integer> in that list
---@field held any[] the list with second handles on the tensors, which the function cannot free
---@field contents table<table, table> what each table held at first
---@field keeps integer[] how often each had been kept
---@field identities table<any, true> what the signature knows by address, which must not be reused
local Arguments = {}
Arguments.__index = Arguments

---@param ... any
---@return tycho.Arguments
function Arguments.new(...)
  local self = setmetatable({
    list = table.pack(...), positions = {}, held = {}, contents = {}, keeps = {}, identities = {},
  }, Arguments)
  self.key, self.objects = internal.signature(...)
  for position, object in ipairs(self.objects) do
    self.positions[object], self.keeps[position] = position, internal.count_keeps(object)
    self.held[position] = is_tensor(object) and not internal.is_freed(object) and internal.hold(object) or object
    if type(object) == "table" then self.contents[object] = tables.copy(object) end
  end
  return self
end

---The signature covers the contents of tables, but not what strings, functions and metatables lead to.
---@param reach tycho.Reach
function Arguments:add_to(reach)
  local function add_values(holder)
    for key, value in next, holder do
      if type(key) == "table" then self.identities[key] = true end
      if type(key) == "string" then reach:add(key, "") end
      if type(value) == "string" then reach:add(value, "") end
    end
  end
  add_values(self.list)
  for _, object in ipairs(self.objects) do
    local metatable = type(object) == "table" and debug.getmetatable(object)
    if metatable then reach:add(metatable, "getmetatable(argument)") end
    if type(object) == "table" then
      add_values(object)
    elseif not is_tensor(object) then
      reach:add(object, "argument")
    end
  end
end

---@return boolean
function Arguments:have_changed()
  local key, objects = internal.signature(table.unpack(self.list, 1, self.list.n))
  for position, object in ipairs(objects) do
    if not rawequal(object, self.objects[position]) then return true end
  end
  return key ~= self.key
end

---Gives, by position, the arguments that are upvalues or globals too. The function may have compared their identity.
---@param reach tycho.Reach
---@return table<integer, any>
function Arguments:known_to(reach)
  local known = {}
  for position, object in ipairs(self.objects) do known[position] = reach.names[object] and object end
  return known
end

---Gives, by position, the method that the function has called to change a tensor's lifetime.
---@return table<integer, "keep"|"free">
function Arguments:lifetimes()
  local methods = {}
  for position, object in ipairs(self.objects) do
    local is_kept = internal.count_keeps(object) ~= self.keeps[position]
    methods[position] = is_tensor(object) and (internal.is_freed(object) and "free" or is_kept and "keep") or nil
  end
  return methods
end

function Arguments:__close()
  for position, held in ipairs(self.held) do
    if not rawequal(held, self.objects[position]) then held:free() end
  end
end

return Arguments
