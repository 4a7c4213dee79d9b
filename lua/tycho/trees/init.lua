-- ty.tree: nested tables of tensors, as a whole.
local checks = require "tycho.checks"
local core = require "tycho.core"
local errors = require "tycho.errors"
local names = require "tycho.trees.names"
local states = require "tycho.trees.states"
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
  for _, place in ipairs(names.all_places(tree, "tree", stops_at_objects)) do flat[place.name] = place.tensor end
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
  return place.is_buffer or place.is_frozen or not states.is_inexact(place.tensor)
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
  for _, place in ipairs(names.all_places(tree, root, stops_at_objects)) do
    if not own_names[place.name] and not is_untrained(place) then
      checks.refuse("%s has no counterpart in the first tree", names.path(root, place.keys))
    end
    by_name[place.name] = place
  end
  return {root = root, by_name = by_name}
end

-- A tied tensor gets one call, so the other trees must agree under its names.
local function check_tie(first, place, arguments, others)
  for i, other in ipairs(others) do
    local a, b = first[i + 1], arguments[i + 1]
    if not rawequal(a, b) and not a:equal(b) then
      checks.refuse("%s is tied to %s, but %s has different values there", names.path("tree", place.keys),
        names.path("tree", first.keys), other.root)
    end
  end
end

-- Gives the arguments of each call, in the order of the names.
local function plan_calls(f, given)
  checks.callable(f, "f")
  local places, own_names, others = names.all_places(given[1], "tree", stops_at_objects), {}, {}
  for _, place in ipairs(places) do own_names[place.name] = true end
  for i = 2, given.n do others[i - 1] = read_other(given[i], "tree " .. i, own_names) end
  local calls, by_tensor = {}, {}
  for _, place in ipairs(places) do
    local arguments = arguments_at(place, others)
    if arguments and by_tensor[place.tensor] then
      check_tie(by_tensor[place.tensor], place, arguments, others)
    elseif arguments then
      calls[#calls + 1], by_tensor[place.tensor], arguments.keys = arguments, arguments, place.keys
    end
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
  return tables.with_metatable(tables.copy(original), metatable)
end

-- What is made of a frozen tensor or a buffer is one too. It gets a handle of its own, as the result may be in use.
local function in_role_of(original, result)
  local role = internal.role_of(original)
  if not role or not is_tensor(result) or internal.is_freed(result) or internal.role_of(result) then return result end
  return internal.set_role(internal.let_go(internal.hold(result)), role)
end

function trees.map(f, ...)
  local calls = errors.in_name_of("map", plan_calls, f, table.pack(...))
  local flat, made = structure.flatten({(...)}, stops_at_objects), {}
  for position, node in ipairs(flat.nodes) do
    made[position] = type(node) == "table" and not is_object(node) and copy_of(node) or node
  end
  local positions = structure.positions_of(flat)
  for _, arguments in ipairs(calls) do
    made[positions[arguments[1]]] = in_role_of(arguments[1], f(table.unpack(arguments)))
  end
  return structure.unflatten(flat, made, true)[1]
end

function trees.zero_(tree)
  local places, is_done = names.all_places(tree, "tree", stops_at_objects), {}
  for _, place in ipairs(places) do
    if place.is_quantized then checks.refuse("%s is a quantised matrix", names.path("tree", place.keys)) end
  end
  for _, place in ipairs(places) do
    is_done[place.tensor] = is_done[place.tensor] or place.tensor:fill_(0)
  end
  return tree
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

local function enters_quantized(holder)
  if not tables.is_quantized(holder) then return stops_at_objects(holder) end
end

---The tree with `replace(tensor)` for each live tensor, unless that gives nil. Only the tables around those are copied.
---The strips of a quantised matrix count as a tensor.
---@param tree any
---@param replace fun(tensor: tycho.Tensor): tycho.Tensor?
---@return any
function trees.replaced(tree, replace)
  local flat, made = structure.flatten(tree, enters_quantized), {}
  for position, node in ipairs(flat.nodes) do
    if is_tensor(node) and not internal.is_freed(node) then made[position] = replace(node) end
  end
  structure.add_holders(flat, made, tables.clone)
  return structure.unflatten(flat, made) or tree
end

---The tree with `replace(place)` for each place of a tensor or a quantised matrix, unless that gives nil. The tables
---around those are copied for each place, so a tensor that was tied can have two replacements.
---@param tree table
---@param root string What errors call the tree.
---@param replace fun(place: tycho.TreePlace): tycho.Tensor?
---@return table
function trees.untied(tree, root, replace)
  local copy, is_copy = tables.clone(tree), {}
  for _, place in ipairs(names.all_places(tree, root, stops_at_objects)) do
    local holder, keys = copy, place.keys
    for i = 1, #keys - 1 do
      local inner = rawget(holder, keys[i])
      if not is_copy[inner] then inner = tables.clone(inner) end
      rawset(holder, keys[i], inner)
      holder, is_copy[inner] = inner, true
    end
    rawset(holder, keys[#keys], replace(place) or place.tensor)
  end
  return copy
end

---Gives a function that gives the tree as it is now. Tables that have not changed by then are still the same ones.
---@param tree table
---@return fun(): table
function trees.snapshot(tree)
  local flat, contents = structure.flatten(tree, stops_at_objects), {}
  for _, node in ipairs(flat.nodes) do
    if type(node) == "table" and not is_object(node) then contents[node] = tables.copy(node) end
  end
  local function restored(original)
    return tables.with_metatable(tables.copy(contents[original]), debug.getmetatable(original))
  end
  return function()
    local made = {}
    for position, node in ipairs(flat.nodes) do
      if contents[node] and tables.changes(contents[node], node) then made[position] = restored(node) end
    end
    structure.add_holders(flat, made, restored)
    return structure.unflatten(flat, made) or tree
  end
end

return trees
