-- Finds the parameters in a tree, and at each step the gradient of each.
local checks = require "tycho.checks"
local core = require "tycho.core"
local layouts = require "tycho.gradients.layouts"
local names = require "tycho.trees.names"
local states = require "tycho.trees.states"
local structure = require "tycho.trees.structure"
local tables = require "tycho.tables"

local ty, internal, layout_of = core.functions, core.internal, layouts.of

---A tensor that an optimiser trains whenever it is not frozen. The place is the first of its names.
---@class tycho.Parameter: tycho.TreePlace
---@field group tycho.Group|false
---@field position integer In the structure.

---@class tycho.Pairing
---@field params tycho.Tree
---@field parameters tycho.Parameter[]
---@field places tycho.TreePlace[] Of those, under each of their names.
---@field flat tycho.Structure
local Pairing = {}
Pairing.__index = Pairing

---@param leaves tycho.TreePlace[]
---@param root string
---@return string device
function Pairing.check_one_device(leaves, root)
  local device = leaves[1].tensor:device()
  for _, leaf in ipairs(leaves) do
    if leaf.tensor:device() ~= device then
      checks.refuse("%s is on %s, but %s is on %s", names.path(root, leaves[1].keys), device,
        names.path(root, leaf.keys), leaf.tensor:device())
    end
  end
  return device
end

-- The structure of the parameters, without the buffers, as a model may replace those.
local function trained_structure(params)
  return structure.flatten(params, function(holder)
    local buffers = tables.buffers_of(debug.getmetatable(holder))
    return function(key, value)
      return buffers and buffers[key] or internal.role_of(value) == "buffer"
        or not (type(value) == "table" or ty.is_tensor(value) and states.is_inexact(value))
    end
  end)
end

-- A tied tensor takes the settings that any of its names is given.
local function add_name(first, place, group, usual)
  if first.group ~= usual and group ~= usual and group ~= first.group then
    checks.refuse("'%s' and '%s' are one tensor, but 'groups' gives them different settings", first.name, place.name)
  end
  if group ~= usual then first.group = group end
end

---@param params any
---@param group_of fun(place: tycho.TreePlace): tycho.Group|false
---@param usual tycho.Group
---@return tycho.Pairing
function Pairing.new(params, group_of, usual)
  local all, firsts = {}, {}
  for _, place in ipairs(names.places(params, "params")) do
    if not place.is_buffer and states.is_inexact(place.tensor) then
      ---@cast place tycho.Parameter
      all[#all + 1], place.group, firsts[place.tensor] = place, usual, firsts[place.tensor] or place
      add_name(firsts[place.tensor], place, group_of(place), usual)
    end
  end
  checks.argument(all[1], "a float tensor, or tables with some,", "params", params)
  local self = {params = params, parameters = {}, places = {}, flat = trained_structure(params)}
  local positions = structure.positions_of(self.flat)
  for _, place in ipairs(all) do
    local first = firsts[place.tensor]
    if first.group then table.insert(self.places, place) end
    if first.group and first == place then table.insert(self.parameters, place) end
    place.position = positions[place.tensor]
  end
  if not self.parameters[1] then checks.refuse("'groups' leaves no tensor to train") end
  return setmetatable(self, Pairing)
end

-- ---- Gradients ----

---Whether it has the parameter's shape and device, and its dtype or the one that is computed in.
---@param parameter tycho.Tensor
---@param gradient any
---@return boolean?
function Pairing.fits(parameter, gradient)
  local own, given = layout_of(parameter), layout_of(gradient)
  return own and given and (given.type == own.type
    or own.is_half and given.dtype == "float32" and given.shape == own.shape and given.device == own.device)
end

---The slow test, which names the entry.
---@param grads any
function Pairing:refuse_any_mismatch(grads)
  local given = names.places(grads, "grads")
  for _, place in ipairs(self.places) do
    local parameter, gradient = names.path("params", place.keys), names.find(grads, place.keys)
    if names.find(self.params, place.keys) ~= place.tensor then
      checks.refuse("%s has been replaced: move a model before its optimiser is made, and set it with copy_", parameter)
    end
    if internal.is_freed(place.tensor) then checks.refuse("%s has been freed", parameter) end
    if not internal.role_of(place.tensor) and not Pairing.fits(place.tensor, gradient) then
      local got = ty.is_tensor(gradient) and states.describe(gradient) or internal.describe(gradient)
      checks.refuse("expected %s for %s, got %s", states.describe(place.tensor), names.path("grads", place.keys), got)
    end
  end
  local is_known = {}
  for _, node in ipairs(self.flat.nodes) do is_known[node] = true end
  for _, place in ipairs(given) do
    local parameter = names.find(self.params, place.keys)
    if not (is_known[parameter] and ty.is_tensor(parameter)) then
      checks.refuse("%s has no parameter", names.path("grads", place.keys))
    end
  end
end

---Gives the gradients by the positions of their parameters. Their shapes, dtypes and devices are yet to be checked.
---@param grads any
---@return table<integer, any>
function Pairing:gradients_in(grads)
  local found = structure.is_intact(self.flat) and structure.align(self.flat, grads)
  if found then return found end
  self:refuse_any_mismatch(grads)
  found = {}
  for _, parameter in ipairs(self.parameters) do found[parameter.position] = names.find(grads, parameter.keys) end
  return found
end

return Pairing
