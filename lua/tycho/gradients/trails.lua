-- A checkpoint's function must do the same when it runs again. Its trail lists what the tape was shown the first time,
-- and the second time is held against that.
local checks = require "tycho.checks"
local core = require "tycho.core"
local layouts = require "tycho.gradients.layouts"
local overwrites = require "tycho.gradients.overwrites"
local tables = require "tycho.tables"

---@class tycho.Trail
---@field tape table
---@field first_group integer Memory from this alias group on was made by the function.
---@field earlier? tycho.Trail
---@field length integer
local Trail = {}
Trail.__index = Trail

---@param tape table
---@param earlier? tycho.Trail
---@return tycho.Trail
function Trail.new(tape, earlier)
  return setmetatable({tape = tape, earlier = earlier, first_group = core.internal.new_alias_group(), length = 0},
    Trail)
end

function Trail.refuse()
  checks.refuse("the function of a checkpoint did something else when it ran again, as it does if a variable that it "
    .. "reads has changed: pass those as arguments")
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

-- A tensor that the function has made is new each time. Any other must be the same, with the same elements.
local function add_tensor(self, tensor, layout, version, memory)
  add_value(self, layout.type)
  local first_memory, first_offset, first_version = exchange(self, memory), exchange(self, layout.offset),
    exchange(self, version)
  if not self.earlier or memory >= self.first_group and first_memory >= self.earlier.first_group then return end
  if memory ~= first_memory or layout.offset ~= first_offset then Trail.refuse() end
  if version ~= first_version then overwrites.check(self.tape.writers, tensor, first_version, "checkpoint") end
end

local DEEPEST_INPUT = 2

---@param input any
---@param depth? integer
function Trail:add(input, depth)
  local layout, _, version, _, memory = layouts.of(input)
  if layout then return add_tensor(self, input, layout, version, memory) end
  if type(input) ~= "table" then return add_value(self, type(input) ~= "userdata" and input) end
  for i = 1, depth ~= DEEPEST_INPUT and rawlen(input) or 0 do self:add(rawget(input, i), (depth or 0) + 1) end
end

---@param plan table
---@param step table Before its inputs are saved.
function Trail:add_step(plan, step)
  local _, _, _, _, memory = layouts.of(step.out)
  if memory and memory < self.first_group then
    checks.refuse("the function of a checkpoint cannot write what depends on the parameters to a tensor from outside, "
      .. "nor change one that does: change a clone instead")
  end
  add_value(self, plan)
  for position = 1, #plan.inputs do self:add(step[position]) end
end

return Trail
