-- ty.custom_vjp. The forward function gets detached handles, so no tape sees what it does. Each open tape then gets one
-- entry for the whole call, with a node for each float tensor that came out.
local accumulating = require "tycho.gradients.accumulating"
local backward = require "tycho.gradients.backward"
local checks = require "tycho.checks"
local core = require "tycho.core"
local errors = require "tycho.errors"
local forward = require "tycho.gradients.forward"
local layouts = require "tycho.gradients.layouts"
local names = require "tycho.trees.names"
local overwrites = require "tycho.gradients.overwrites"
local structure = require "tycho.trees.structure"
local Tape = require "tycho.gradients.tape"
local trees = require "tycho.trees"
local wrapped = require "tycho.wrapped"

local ty, internal, layout_of = core.functions, core.internal, layouts.of

local custom = {}

local NAME = "custom_vjp"

local function is_tracked(tensor)
  for _, tape in ipairs(forward.open) do
    if tape:read(tensor) then return true end
  end
  return false
end

-- ---- The backward pass ----

-- The user's function may write to this, and a kernel needs it contiguous.
local function own_gradient(node)
  accumulating.complete(node)
  if not node.gradient then return ty.zeros(node.layout.shape, node.layout.options) end
  return node.is_owned and node.gradient:contiguous() or node.gradient:clone()
end

-- Gives nothing if no gradient has reached the result.
local function gradient_of_result(entry)
  local is_reached, made = false, {}
  for _, node in ipairs(entry.further) do
    if node.gradient and not node.position then
      checks.refuse("'%s' has a derivative of its first result only: return a table of them, or use detach()", NAME)
    end
    is_reached = is_reached or node.gradient
  end
  if not is_reached then return nil end
  for _, node in ipairs(entry.further) do
    if node.position then made[node.position] = own_gradient(node) end
  end
  return structure.plain(entry.result_structure, made)
end

local function label_of(keys)
  return names.path("the gradient of argument " .. keys[1], {table.unpack(keys, 2)})
end

-- A gradient under a misspelt key would otherwise be dropped.
local function check_surplus(entry, found)
  for position = 1, found.n do
    if found[position] ~= nil and not entry.has_tensor[position] then
      checks.refuse("the backward function of '%s' gave %s for argument %d, which has no tensor", NAME,
        internal.describe(found[position]), position)
    end
  end
  for _, place in ipairs(names.places(found, "gradients", trees.stops_at_objects)) do
    if place.keys[2] and not entry.has_tensor[place.name] then
      checks.refuse("the backward function of '%s' gave %s, where the argument has no tensor", NAME,
        label_of(place.keys))
    end
  end
end

-- A gradient may become the caller's, so it must not be memory that anything else has.
local function send_to(input, found, first_new_group)
  local g, argument = names.find(found, input.keys), found[input.keys[1]]
  if input.keys[2] and argument ~= nil and type(argument) ~= "table" then
    checks.refuse("expected a table for the gradient of argument %d, got %s", input.keys[1],
      internal.describe(argument))
  end
  if g == nil then return end
  backward.check_gradient(g, input.layout, label_of(input.keys))
  if not input.node then return end
  accumulating.send(select(5, layout_of(g)) < first_new_group and g:clone() or g, input.node, input.layout)
end

local function propagate(tape, entry)
  local first_new_group = internal.new_alias_group()
  local g = gradient_of_result(entry)
  if not g then return end
  overwrites.check_held(tape.writers, entry.held, NAME)
  local saved = entry.saved()
  local _ <close> = ty.autocast(entry.autocast or false) -- It mixes the same dtypes as the forward function.
  local _ <close> = ty.use_dtype(entry.default_dtype)
  local found = table.pack(internal.call_as_script(entry.backward, g, table.unpack(saved, 1, saved.n)))
  for _, input in ipairs(entry.inputs) do send_to(input, found, first_new_group) end
  check_surplus(entry, found)
end

-- ---- The forward pass ----

-- Gives the place of each float tensor, and a set of the arguments and the names that have any tensor.
local function read_arguments(arguments)
  local inputs, has_tensor = {}, {}
  for _, place in ipairs(names.places(arguments, "arguments", trees.stops_at_objects)) do
    has_tensor[place.keys[1]], has_tensor[place.name] = true, true
    inputs[#inputs + 1] = layout_of(place.tensor).is_inexact and place or nil
  end
  return inputs, has_tensor
end

-- What a tape has to know of the call, from before the function runs.
local function begin_entry(tape, inputs, has_tensor)
  local entry, is_needed = {propagate = propagate, inputs = {}, further = {}, has_tensor = has_tensor}, false
  for i, input in ipairs(inputs) do
    local layout, _, version = layout_of(input.tensor)
    local node, view = tape:read(input.tensor)
    entry.inputs[i] = {keys = input.keys, layout = view or layout, version = version, node = node}
    is_needed = is_needed or entry.inputs[i].node
    if tape.trail then tape.trail:add(input.tensor) end
  end
  return is_needed and entry or nil
end

local function begin(arguments)
  local inputs, has_tensor = read_arguments(arguments)
  local entries = {}
  for _, tape in ipairs(forward.open) do entries[tape] = begin_entry(tape, inputs, has_tensor) end
  return entries, trees.replaced(arguments, function(tensor) return is_tracked(tensor) and tensor:detach() or nil end)
end

-- A result may be an argument or a constant, so it gets a handle of its own to be tracked by.
local function output_for(place)
  if place.is_quantized then return nil end
  local tensor = place.tensor
  local layout = layout_of(tensor)
  if is_tracked(tensor) then
    checks.refuse("the forward function used a tensor that depends on the parameters, but is not among its arguments")
  end
  if layout.is_inexact then return (layout.repeated or layout.overlaps) and tensor:clone() or tensor:detach() end
end

local function add_entry(tape, entry, results)
  tape[#tape + 1] = entry
  entry.result_structure = structure.flatten(results[1], trees.stops_at_objects)
  local positions = structure.positions_of(entry.result_structure)
  for _, tensor in ipairs(structure.flatten(results, trees.stops_at_objects).nodes) do
    local layout, group, version = layout_of(tensor)
    if layout and layout.is_inexact then
      local node = {position = positions[tensor], layout = layout}
      table.insert(entry.further, node)
      tape:add(tensor, node, layout, group, version)
    end
  end
  structure.forget_leaves(entry.result_structure)
end

-- Only what the backward function takes is saved.
local function count_taken(f)
  local about = type(f) == "function" and debug.getinfo(f, "u")
  return about and not about.isvararg and math.max(about.nparams - 1, 0) or math.huge
end

local function check_unchanged(entry, arguments, count_saved)
  for _, input in ipairs(entry.inputs) do
    local _, _, version = layout_of(names.find(arguments, input.keys))
    if input.node and input.keys[1] <= count_saved and version ~= input.version then
      checks.refuse("the forward function changed argument %d, which the backward function takes: "
        .. "change a clone instead", input.keys[1])
    end
  end
end

-- Buffers are copied, as each later call of their module may update them.
local function save(entry, taken)
  local function hold(tensor) return Tape.hold(entry, tensor) end
  return trees.snapshot(trees.untied(taken, "arguments", function(place)
    if place.is_quantized then return trees.replaced(place.tensor, hold) end
    if not place.is_buffer then return hold(place.tensor) end
    local copy <close> = place.tensor:clone()
    return hold(copy)
  end))
end

-- The alias groups of all that the forward function made, and of the constant arguments that it filled.
local function side_products(entry, arguments, first_group, last_group)
  local groups = {}
  for group = first_group, last_group do groups[#groups + 1] = group end
  for _, input in ipairs(entry.inputs) do
    local _, group, version = layout_of(names.find(arguments, input.keys))
    groups[#groups + 1] = version ~= input.version and group or nil
  end
  return groups
end

-- An outer tape records the backward function, and would take those for constants.
local function forbidding(backward_function, outer_tape, groups)
  return function(...)
    local _ <close> = outer_tape:forbid(groups)
    return backward_function(...)
  end
end

-- Tied tensors come apart here, so each name has a gradient of its own and those add up.
local function finish(entries, backward_function, arguments, results, first_group)
  local last_group = internal.new_alias_group()
  results = trees.untied(results, "results", output_for)
  local taken = table.pack(results[1], table.unpack(arguments, 1, arguments.n))
  taken = table.pack(table.unpack(taken, 1, math.min(taken.n, count_taken(backward_function))))
  for _, tape in ipairs(forward.open) do
    local entry = entries[tape]
    if entry then
      check_unchanged(entry, arguments, taken.n - 1)
      add_entry(tape, entry, results)
      if tape.trail then tape.trail:add_hash(taken) end
      entry.backward, entry.saved = backward_function, save(entry, taken)
      entry.autocast, entry.default_dtype = ty.autocast_dtype(), ty.default_dtype()
      if tape ~= forward.open[#forward.open] then
        local groups = side_products(entry, arguments, first_group, last_group)
        backward_function = forbidding(backward_function, tape, groups)
      end
    end
  end
  return results
end

function custom.custom_vjp(forward_function, backward_function)
  checks.callable(forward_function, "forward")
  checks.callable(backward_function, "backward")
  local function differentiable(...)
    if not forward.is_running() then return forward_function(...) end
    local arguments, first_group = table.pack(...), internal.new_alias_group()
    local entries, detached = errors.in_name_of(NAME, begin, arguments)
    local results = table.pack(forward_function(table.unpack(detached, 1, arguments.n)))
    results = errors.in_name_of(NAME, finish, entries, backward_function, arguments, results, first_group)
    return table.unpack(results, 1, results.n)
  end
  wrapped[differentiable] = {forward_function, backward_function}
  return differentiable
end

return custom
