-- ty.grad and ty.value_and_grad. The function gets stand-ins for the parameters: new handles on the same memory, in a
-- copy of their tables. So the tensors that it reaches by other ways are constants, and nested gradients stay apart.
local assignments = require "tycho.gradients.assignments"
local backward = require "tycho.gradients.backward"
local checks = require "tycho.checks"
local forward = require "tycho.gradients.forward"
local layouts = require "tycho.gradients.layouts"
local tables = require "tycho.tables"
local Tape = require "tycho.gradients.tape"
local core = require "tycho.core"
local wrapped = require "tycho.wrapped"

local ty, internal = core.functions, core.internal
local new_table, stand_in_for = internal.new_table, internal.stand_in
local layout_of, getmetatable, next, rawequal, type = layouts.of, debug.getmetatable, next, rawequal, type

local gradients = {}

-- ---- Trees of parameters ----

-- `leaves` lists a node for each float tensor. The outline of a tensor is its position there, and that of a table has
-- the same keys. `places` lists the table and the key of each such position. `copied` lists each table that has a copy,
-- and what that held at first.
local function new_walk(tape, room)
  return {
    tape = tape, leaves = new_table(room, 0), places = new_table(2 * room, 0), copied = new_table(2 * room, 0),
    stand_ins = new_table(0, 2 * room), outlines = new_table(0, 2 * room), is_nested = forward.is_running(),
  }
end

local function substitute_tensor(walk, tensor, layout, original)
  -- Elements that share memory could not have gradients of their own.
  local is_copied = layout.repeated or layout.overlaps
  local stand_in = is_copied and tensor:clone() or stand_in_for(tensor)
  local own_layout, group, version = layout_of(stand_in)
  if walk.is_nested and not is_copied then forward.note_stand_in(group, original) end
  local leaf = {layout = layout, original = original, version = false, gradient = false}
  local tape, position = walk.tape, #walk.leaves + 1
  tape:watch(original)
  tape:add(stand_in, leaf, own_layout, group, version)
  walk.leaves[position], walk.stand_ins[tensor], walk.outlines[tensor] = leaf, stand_in, position
  return stand_in, position
end

local HOLDERS = {table = true, userdata = true}

local substitute

local function substitute_table(walk, value)
  local copy, outline, differs = tables.copy(value), tables.like(value), false
  local leaves, places, copied = walk.leaves, walk.places, walk.copied
  walk.stand_ins[value], walk.outlines[value] = copy, outline
  local metatable = getmetatable(value)
  local buffers, state = tables.buffers_of(metatable), assignments.stored[value]
  for key, entry in next, value do
    local kind = type(entry)
    if HOLDERS[kind] and not (buffers and buffers[key] or state and state[key] and state[key][entry]) then
      local stand_in, part = substitute(walk, entry, kind)
      copy[key], outline[key] = stand_in, part
      if leaves[part] then
        local count = #places
        places[count + 1], places[count + 2] = outline, key
      end
      differs = differs or not rawequal(stand_in, entry)
    end
  end
  if differs then copied[#copied + 1], copied[#copied + 2] = value, tables.copy(copy) end
  walk.stand_ins[value] = differs and tables.dressed(copy, metatable) or value
  return walk.stand_ins[value], outline
end

-- Gives what the function sees in place of `value`, and the outline of its gradient.
function substitute(walk, value, kind)
  local outline = walk.outlines[value]
  if outline then return walk.stand_ins[value], outline end
  if kind == "table" then
    if next(value) ~= nil then return substitute_table(walk, value) end
    return value, {}
  end
  local layout, group = layout_of(value)
  if layout and layout.is_float then return substitute_tensor(walk, value, layout, group) end
  if not layout and ty.is_tensor(value) then checks.refuse("a tensor among the parameters has been freed") end
  return value
end

local function begin(walk, parameters)
  local stand_in, outline = substitute(walk, parameters, type(parameters))
  if not walk.leaves[1] then
    local got = ty.is_tensor(parameters) and "a tensor of " .. parameters:dtype() or internal.describe(parameters)
    checks.refuse("expected a float tensor, or tables with some, for the first argument, got %s", got)
  end
  return stand_in, outline
end

local function check_loss(loss)
  local layout = layout_of(loss)
  if not layout then
    local got = ty.is_tensor(loss) and "one that has been freed" or internal.describe(loss)
    checks.refuse("the function must return a tensor first, got %s", got)
  elseif layout.numel ~= 1 or not layout.is_float then
    checks.refuse("the function must return one float, got a %s %s tensor: reduce it with sum or mean", layout.shape,
      layout.dtype)
  end
end

-- A parameter that a closure has captured, as to tie it, would get just a part of its gradient.
local function check_tables(walk)
  local tape, leaves = walk.tape, walk.leaves
  for i = 1, #leaves do
    if tape:was_used(leaves[i].original) then
      checks.refuse("the function used a %s parameter from outside, where it is a constant: take it from the first "
        .. "argument or from `self`, or detach() it", leaves[i].layout.shape)
    end
  end
end

local function finish(walk, outline, loss)
  local copied = walk.copied
  for i = 1, #copied, 2 do
    assignments.copy_back(walk.tape.alias_groups, copied[i], copied[i + 1], walk.stand_ins[copied[i]])
  end
  check_loss(loss)
  if type(outline) == "table" then check_tables(walk) end
  local found = backward.run(walk.tape, loss, walk.leaves)
  local places = walk.places
  for i = 1, #places, 2 do
    local holder, key = places[i], places[i + 1]
    holder[key] = found[holder[key]]
  end
  return found[outline] or outline
end

-- ---- The public functions. Their own errors get the caller's line, while the function's pass unchanged ----

-- As pcall, but what fails inside gives a bare cause.
local attempt = internal.define("grad", "work", nil, pcall)

local function placed(name, level, succeeded, ...)
  if succeeded then return ... end
  if type(...) ~= "string" then error(..., 0) end
  error(("%s: %s"):format(name, ...), level)
end

local function conclude(name, walk, outline, loss, ...)
  local found = placed(name, 4, attempt(function() return finish(walk, outline, loss) end))
  if name == "grad" then return found, ... end
  return loss, found, ...
end

local function differentiated(name, f)
  local last_count = 0 -- of parameters
  return function(parameters, ...)
    local tape <close> = Tape.new(last_count)
    local walk = new_walk(tape, last_count)
    local stand_in, outline = placed(name, 3, attempt(function() return begin(walk, parameters) end))
    last_count = #walk.leaves
    return conclude(name, walk, outline, forward.run(tape, f, stand_in, ...))
  end
end

for _, name in ipairs{"grad", "value_and_grad"} do
  gradients[name] = function(f)
    checks.callable(f, "f")
    local gradient_of_f = differentiated(name, f)
    wrapped[gradient_of_f] = f
    return gradient_of_f
  end
end

return gradients
