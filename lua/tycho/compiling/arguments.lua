-- While it is recorded, a function gets stand-ins for its tensors, in copies of their tables. So a tensor that it also
-- reaches from outside is not taken for an argument.
local checks = require "tycho.checks"
local core = require "tycho.core"
local tables = require "tycho.tables"

local is_tensor, signature = core.functions.is_tensor, core.internal.signature

local Arguments = {}
Arguments.__index = Arguments

local function substitute(self, value)
  if self.stand_ins[value] or type(value) ~= "table" then return self.stand_ins[value] or value end
  local copy, differs = {}, false
  self.stand_ins[value] = copy
  for key, entry in next, value do
    if not rawequal(substitute(self, key), key) then
      checks.refuse("a table among the arguments has a tensor in a key: key it by names or positions")
    end
    copy[key], self.identities[key] = substitute(self, entry), true
    differs = differs or self.stand_ins[entry] ~= nil and not rawequal(copy[key], entry)
  end
  local metatable = debug.getmetatable(value)
  if metatable then self.identities[metatable] = true end
  self.stand_ins[value] = differs and tables.dressed(copy, metatable) or value
  return self.stand_ins[value]
end

---`objects` is the signature's list, and `tensors` has the stand-ins for those among them. Its `identities` are what
---the signature knows by address, which must not be reused. Its `positions` are those in `objects`, by stand-in.
function Arguments.new(objects, tensors, ...)
  local self = setmetatable({objects = objects, stand_ins = {}, identities = {}, positions = {}}, Arguments)
  local count = 0
  for _, object in ipairs(objects) do
    if is_tensor(object) then
      count = count + 1
      self.stand_ins[object] = tensors[count]
    elseif type(object) ~= "table" then
      self.identities[object] = true
    end
  end
  self.list = table.pack(...)
  for i = 1, self.list.n do self.list[i] = substitute(self, self.list[i]) end
  for position, object in ipairs(objects) do self.positions[self.stand_ins[object] or object] = position end
  self.key, self.contents = signature(self:unpack())
  return self
end

function Arguments:unpack()
  return table.unpack(self.list, 1, self.list.n)
end

function Arguments:have_changed()
  local key, contents = signature(self:unpack())
  for position, object in ipairs(contents) do
    if not rawequal(object, self.contents[position]) then return true end
  end
  return key ~= self.key
end

---Does to the caller's tables what the function did to the copies.
function Arguments:copy_back()
  for original, copy in pairs(self.stand_ins) do
    if type(original) == "table" and not rawequal(original, copy) then
      for key in next, original do rawset(original, key, rawget(copy, key)) end
      for key, entry in next, copy do rawset(original, key, self.objects[self.positions[entry]] or entry) end
    end
  end
end

return Arguments
