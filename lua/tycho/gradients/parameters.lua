-- The function of a gradient gets stand-ins for the parameters: new handles on the same memory, in a copy of their
-- tables. So the tensors that it reaches by other ways are constants, and nested gradients stay apart.
local assignments = require "tycho.gradients.assignments"
local checks = require "tycho.checks"
local core = require "tycho.core"
local forward = require "tycho.gradients.forward"
local layouts = require "tycho.gradients.layouts"
local names = require "tycho.trees.names"
local structure = require "tycho.trees.structure"
local tables = require "tycho.tables"

local ty, internal, locate = core.functions, core.internal, core.internal.locator()
local new_table, role_of = internal.new_table, internal.role_of
local stand_in_for, layout_of, getmetatable, type = internal.stand_in, layouts.of, debug.getmetatable, type

---@class tycho.StandIns
---@field tape table
---@field flat tycho.Structure Of the caller's parameters.
---@field leaves table[] A node of the tape for each float tensor.
---@field leaf_positions integer[] In the structure.
---@field copies table<integer, any> By position, what the function sees.
---@field first_contents table<integer, table> What each copy of a table held at first.
---@field has_roles? true
---@field root any The function's argument.
local StandIns = {}
StandIns.__index = StandIns

-- Buffers, and what the function has stored on earlier calls, are no parameters.
local function skips_state(holder)
  local metatable = getmetatable(holder)
  local buffers, state = metatable and tables.buffers_of(metatable), assignments.stored[holder]
  if not (buffers or state) then return nil end
  return function(key, value) return buffers and buffers[key] or state and state[key] and state[key][value] end
end

local function add_leaf(self, tensor, position, is_nested)
  local layout, original = layout_of(tensor)
  if not layout and ty.is_tensor(tensor) then checks.refuse("a tensor among the parameters has been freed") end
  if not (layout and layout.is_inexact) then return end
  local role = role_of(tensor)
  if role then -- The table of a frozen tensor is copied too, as what the function assigns there is for one call.
    self.copies[position], self.has_roles = role == "frozen" and tensor or nil, true
    return
  end
  -- Elements that share memory could not have gradients of their own.
  local is_copied = layout.repeated or layout.overlaps
  local stand_in = is_copied and tensor:clone() or stand_in_for(tensor)
  local own_layout, group, version = is_copied and layout_of(stand_in) or layout, locate(stand_in)
  if is_nested and not is_copied then forward.note_stand_in(group, original) end
  local leaf = {layout = layout, original = original, version = false, gradient = false}
  local tape, leaves = self.tape, self.leaves
  tape:watch(original)
  tape:add(stand_in, leaf, own_layout, group, version)
  leaves[#leaves + 1], self.leaf_positions[#leaves + 1], self.copies[position] = leaf, position, stand_in
end

---@param tape table
---@param parameters any
---@return tycho.StandIns
function StandIns.new(tape, parameters)
  local flat = structure.flatten(parameters, skips_state)
  local nodes, is_nested = flat.nodes, forward.is_running()
  local copies, first_contents = new_table(#nodes, 0), new_table(#nodes, 0)
  local self = {
    tape = tape, flat = flat, leaves = new_table(#nodes, 0), leaf_positions = new_table(#nodes, 0), copies = copies,
    first_contents = first_contents, root = false,
  }
  for position = 1, #nodes do
    if type(nodes[position]) == "userdata" then add_leaf(self, nodes[position], position, is_nested) end
  end
  if not self.leaves[1] then
    if self.has_roles then checks.refuse("each float tensor in the first argument is frozen, or a buffer") end
    local got = ty.is_tensor(parameters) and "a tensor of " .. parameters:dtype() or internal.describe(parameters)
    checks.refuse("expected a float tensor, or tables with some, for the first argument, got %s", got)
  end
  structure.add_holders(flat, copies, tables.clone)
  self.root = structure.unflatten(flat, copies)
  for position, copy in next, copies do
    if type(copy) == "table" then first_contents[position] = tables.copy(copy) end
  end
  return setmetatable(self, StandIns)
end

---Once the function has returned, hands what it assigned to the caller's tables.
function StandIns:copy_back()
  for position, contents in next, self.first_contents do
    assignments.copy_back(self.tape.alias_groups, self.flat.nodes[position], contents, self.copies[position])
  end
end

---Refuses a parameter that was also used through an upvalue, as that use would get no gradient.
function StandIns:check_none_is_captured()
  local tape, leaves = self.tape, self.leaves
  for i = 1, type(self.root) == "table" and #leaves or 0 do
    if tape:was_used(leaves[i].original) then
      checks.refuse("the function used a %s parameter from outside, where it is a constant: take it from the first "
        .. "argument or from `self`, or detach() it", leaves[i].layout.shape)
    end
  end
end

local function check_total(self, leaf, total, position)
  local layout, own = layout_of(total), leaf.layout
  local dtype = core.dtypes[own.dtype].math
  if layout and layout.shape == own.shape and layout.dtype == dtype and layout.device == own.device
    and layout.is_contiguous and select(4, locate(total)) ~= select(4, locate(self.flat.nodes[position])) then
    return
  end
  checks.refuse("expected a contiguous %s %s on %s of its own for %s, as ty.zero_gradients gives, got %s", dtype,
    own.shape, own.device, names.path("into", structure.keys_to(self.flat, position)),
    layout and ("%s %s on %s"):format(layout.dtype, layout.shape, layout.device) or internal.describe(total))
end

---Gives each leaf the `total` that its gradient is to be added to, from a tree with the parameters' keys.
---@param into any
function StandIns:find_totals(into)
  local found, edges = {into}, self.flat.edges
  structure.flatten(into) -- shows a compiled function's guards that all of it is read
  for i = 1, #edges, 3 do
    local holder, position = found[edges[i]], edges[i + 2]
    local value = type(holder) == "table" and rawget(holder, edges[i + 1]) or false
    if found[position] ~= nil and not rawequal(found[position], value) and self.copies[position]
      and not role_of(self.copies[position]) and (type(value) ~= "table" or found[position] == false) then
      checks.refuse("%s is tied, so it needs the same tensor under each of its names",
        names.path("into", structure.keys_to(self.flat, position)))
    end
    found[position] = found[position] or value
  end
  local is_taken = {}
  for i, leaf in ipairs(self.leaves) do
    local position = self.leaf_positions[i]
    leaf.total = found[position] or nil
    check_total(self, leaf, leaf.total, position)
    if is_taken[leaf.total] then
      checks.refuse("%s is also the tensor for another parameter",
        names.path("into", structure.keys_to(self.flat, position)))
    end
    is_taken[leaf.total] = true
  end
end

---Plain tables with the parameters' keys, and a value for each leaf.
---@param values any[]
---@return any
function StandIns:tree_of(values)
  local positions, made = self.leaf_positions, new_table(#self.flat.nodes, 0)
  for i = 1, #positions do made[positions[i]] = values[i] end
  return structure.plain(self.flat, made)
end

return StandIns
