-- ty.tree: nested tables of tensors, as a whole.
local checks = require "tycho.checks"
local core = require "tycho.core"
local names = require "tycho.trees.names"
local placed = require "tycho.placed"
local structure = require "tycho.trees.structure"
local tables = require "tycho.tables"

local is_tensor, internal = core.functions.is_tensor, core.internal

local trees = {}

local function is_object(holder)
  return tables.is_tychos(debug.getmetatable(holder))
end

---Takes a shape or an optimiser, whose fields are Tycho's own, for a leaf.
---@param holder table
---@return false?
function trees.stops_at_objects(holder)
  if is_object(holder) then return false end
end

local stops_at_objects = trees.stops_at_objects

function trees.flatten(tree)
  local flat = {}
  for _, place in ipairs(names.places(tree, "tree", stops_at_objects)) do flat[place.name] = place.tensor end
  return flat
end

function trees.unflatten(flat)
  checks.argument(type(flat) == "table", "a table", "flat", flat)
  if next(flat) == "" and next(flat, "") == nil then return flat[""] end
  return names.nested(flat)
end

-- ---- Mapping ----

-- A gradient has no entry for these.
local function is_untrained(place)
  return place.is_buffer or not core.dtypes[place.tensor:dtype()].is_float
end

-- Gives the arguments of `f` for a place, unless the place is to keep its tensor.
local function arguments_at(place, others)
  local arguments = {place.tensor}
  for i, other in ipairs(others) do
    local found = other.by_name[place.name]
    if not found and is_untrained(place) then return nil end
    if not found then checks.refuse("%s has no tensor", names.path(other.root, place.keys)) end
    arguments[i + 1] = found.tensor
  end
  return arguments
end

local function read_other(tree, root, own_names)
  local by_name = {}
  for _, place in ipairs(names.places(tree, root, stops_at_objects)) do
    if not own_names[place.name] and not is_untrained(place) then
      checks.refuse("%s has no counterpart in the first tree", names.path(root, place.keys))
    end
    by_name[place.name] = place
  end
  return {root = root, by_name = by_name}
end

-- Gives the arguments of each call, in the order of the names.
local function plan_calls(f, given)
  checks.callable(f, "f")
  local places, own_names, others = names.places(given[1], "tree", stops_at_objects), {}, {}
  for _, place in ipairs(places) do own_names[place.name] = true end
  for i = 2, given.n do others[i - 1] = read_other(given[i], "tree " .. i, own_names) end
  local calls, is_planned = {}, {}
  for _, place in ipairs(places) do
    local arguments = not is_planned[place.tensor] and arguments_at(place, others)
    if arguments then calls[#calls + 1], is_planned[place.tensor] = arguments, true end
  end
  return calls
end

-- A module's mode is in its metatable, and the copy must have one of its own.
local function copy_of(original)
  local metatable = debug.getmetatable(original)
  local mode = metatable and rawget(metatable, "__module")
  if mode then
    metatable = tables.copy(metatable)
    metatable.__module = tables.copy(mode)
  end
  return tables.dressed(tables.copy(original), metatable)
end

function trees.map(f, ...)
  local calls = placed("map", 2, plan_calls, f, table.pack(...))
  local flat, made = structure.flatten({(...)}, stops_at_objects), {}
  for position, node in ipairs(flat.nodes) do
    made[position] = type(node) == "table" and not is_object(node) and copy_of(node) or node
  end
  local positions = structure.positions_of(flat)
  for _, arguments in ipairs(calls) do made[positions[arguments[1]]] = f(table.unpack(arguments)) end
  return structure.unflatten(flat, made, true)[1]
end

-- ---- For the rest of Tycho ----

---Whether it is a tensor, or has one at any depth.
---@param value any
---@return boolean
function trees.has_tensor(value)
  for _, node in ipairs(structure.flatten(value).nodes) do
    if is_tensor(node) then return true end
  end
  return false
end

---The tree with `replace(tensor)` for each live tensor, unless that gives nil. Only the tables around those are copied.
---@param tree any
---@param replace fun(tensor: tycho.Tensor): tycho.Tensor?
---@return any
function trees.replaced(tree, replace)
  local flat, made = structure.flatten(tree, stops_at_objects), {}
  for position, node in ipairs(flat.nodes) do
    if is_tensor(node) and not internal.is_freed(node) then made[position] = replace(node) end
  end
  structure.add_holders(flat, made, tables.dressed_copy)
  return structure.unflatten(flat, made) or tree
end

return trees
