-- While it is recorded, a function gets stand-ins for its tensors, in copies of their tables. So a tensor that it also
-- reaches from outside is not taken for an argument.
local checks = require "tycho.checks"
local core = require "tycho.core"
local tables = require "tycho.tables"

local is_tensor, signature = core.functions.is_tensor, core.internal.signature

local Arguments = {}
Arguments.__index = Arguments

local function substitute(self, value)
  if type(value) == "string" then self.texts[value] = true end
  if self.stand_ins[value] or type(value) ~= "table" then return self.stand_ins[value] or value end
  local copy, before, differs = {}, {}, false
  self.stand_ins[value], self.befores[value] = copy, before
  for key, entry in next, value do
    if not rawequal(substitute(self, key), key) then
      checks.refuse("a table among the arguments has a tensor in a key: key it by names or positions")
    end
    copy[key], self.identities[key] = substitute(self, entry), true
    before[key] = copy[key]
    differs = differs or self.stand_ins[entry] ~= nil and not rawequal(copy[key], entry)
  end
  local metatable = debug.getmetatable(value)
  if metatable then self.identities[metatable], self.metatables[metatable] = true, true end
  self.stand_ins[value] = differs and tables.dressed(copy, metatable) or value
  return self.stand_ins[value]
end

---`objects` is the signature's list, and `tensors` has the stand-ins for those among them. Its `identities` are what
---the signature knows by address, which must not be reused. Its `positions` are those in `objects`, by stand-in.
function Arguments.new(objects, tensors, ...)
  local self = setmetatable({
    objects = objects, stand_ins = {}, befores = {}, identities = {}, metatables = {}, texts = {}, positions = {},
  }, Arguments)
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

---The signature covers the contents of tables, but not what functions and metatables lead to.
function Arguments:add_to(reach)
  for text in next, self.texts do reach:add(text, "") end
  for metatable in next, self.metatables do reach:add(metatable, "getmetatable(argument)", true) end
  for _, object in ipairs(self.objects) do
    if type(object) ~= "table" and not is_tensor(object) then reach:add(object, "argument") end
  end
end

function Arguments:have_changed()
  local key, contents = signature(self:unpack())
  for position, object in ipairs(contents) do
    if not rawequal(object, self.contents[position]) then return true end
  end
  return key ~= self.key
end

-- Through one of the two ways, the function would not have seen what it wrote through the other.
local function check_one_way(reach, known, keys)
  for key in next, keys or {} do
    if reach:has(known, key) then
      checks.refuse("it changes %s, and has that table both as an argument and from outside: use just one of the two",
        reach.name_of_entry(known.name, key))
    end
  end
end

---Does to the caller's tables what the function did to the copies.
function Arguments:copy_back(reach)
  local originals = tables.inverse(self.stand_ins)
  for original, before in next, self.befores do
    local copy, known = self.stand_ins[original], reach.of_table[original]
    if not rawequal(original, copy) then
      local changes = tables.changes(before, copy)
      if known and known.is_direct then
        check_one_way(reach, known, changes)
        check_one_way(reach, known, tables.changes(known.values, original))
      end
      tables.copy_fields(original, copy, changes or {}, originals)
    end
  end
end

return Arguments
