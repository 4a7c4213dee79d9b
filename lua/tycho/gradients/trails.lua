-- A checkpoint's function must do the same when it runs again. Its trail lists what the tape was shown the first time,
-- and the second time is held against that.
local checks = require "tycho.checks"
local core = require "tycho.core"
local layouts = require "tycho.gradients.layouts"
local overwrites = require "tycho.gradients.overwrites"
local Provenance = require "tycho.gradients.provenance"
local tables = require "tycho.tables"

---@class tycho.Trail
---@field tape table
---@field first_group integer Memory from this alias group on was made by the function.
---@field provenance tycho.Provenance
---@field earlier? tycho.Trail
---@field length integer
local Trail = {}
Trail.__index = Trail

---@param tape table
---@param earlier? tycho.Trail
---@return tycho.Trail
function Trail.new(tape, earlier)
  local first_group = core.internal.new_alias_group()
  local provenance = Provenance.new(tape.alias_groups, first_group, earlier and earlier.provenance)
  return setmetatable({tape = tape, earlier = earlier, first_group = first_group, provenance = provenance, length = 0},
    Trail)
end

function Trail.refuse()
  checks.refuse("the function of a checkpoint did something else when it ran again, as it does if a variable that it "
    .. "reads has changed, or a tensor was changed in place: pass variables as arguments, and change clones")
end

local function add_value(self, value)
  self.length = self.length + 1
  if not self.earlier then
    self[self.length] = value
  elseif not tables.are_same(self.earlier[self.length], value) then
    Trail.refuse()
  end
end

-- Gives what the first run had in this place.
local function exchange(self, value)
  self.length = self.length + 1
  if self.earlier then return self.earlier[self.length] end
  self[self.length] = value
  return value
end

---For a value that the function has computed off the tape.
---@param value any
function Trail:add_hash(value)
  add_value(self, self.provenance:hash(value))
end

-- The tape knows which elements of its own tensors were written, so writes beside an input do no harm.
local function add_tensor(self, tensor, layout, group, version, memory)
  if memory >= self.first_group or not self.tape.alias_groups[group] then return self:add_hash(tensor) end
  add_value(self, memory)
  add_value(self, layout.type)
  add_value(self, layout.offset)
  for _, stride in ipairs(layout.strides) do add_value(self, stride) end
  local first_version = exchange(self, version)
  if version ~= first_version then overwrites.check(self.tape.writers, tensor, first_version, "checkpoint") end
end

local DEEPEST_INPUT = 2

---@param input any
---@param depth? integer
function Trail:add(input, depth)
  local layout, group, version, _, memory = layouts.of(input)
  if layout then return add_tensor(self, input, layout, group, version, memory) end
  if self.earlier and core.functions.is_tensor(input) then
    checks.refuse("the function of a checkpoint reads a tensor that has since been freed: pass that as an argument")
  end
  if type(input) ~= "table" then return add_value(self, type(input) ~= "userdata" and input) end
  if tables.is_quantized(input) then return self:add_hash(input) end
  for i = 1, depth ~= DEEPEST_INPUT and rawlen(input) or 0 do self:add(rawget(input, i), (depth or 0) + 1) end
end

---@param rule table
---@param step table Before its inputs are saved.
function Trail:add_step(rule, step)
  local _, _, _, _, memory = layouts.of(step.out)
  if memory and memory < self.first_group then
    checks.refuse("the function of a checkpoint cannot write what depends on the parameters to a tensor from outside, "
      .. "nor change one that does: change a clone instead")
  end
  add_value(self, rule)
  for position = 1, #rule.inputs do self:add(step[position]) end
end

return Trail
