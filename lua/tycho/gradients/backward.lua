-- The backward pass. It is made of ordinary operations, so a tape around this one records it like any other code.
local accumulating = require "tycho.gradients.accumulating"
local checks = require "tycho.checks"
local core = require "tycho.core"
local forward = require "tycho.gradients.forward"
local layouts = require "tycho.gradients.layouts"
local overwrites = require "tycho.gradients.overwrites"
local Tape = require "tycho.gradients.tape"

local ty, internal = core.functions, core.internal
local add, send, complete, forget = accumulating.add, accumulating.send, accumulating.complete, accumulating.forget
local let_go, sweep_scope, layout_of, unpack = internal.let_go, internal.sweep_scope, layouts.of, table.unpack

local open_tapes, check_held = forward.open, overwrites.check_held

local backward = {}

-- ---- Patches ----

local function propagate_patch(_, patch)
  local old = patch.old
  if not old then complete(patch) end
  local part = layouts.cut(old and accumulating.owned_gradient(patch) or patch.gradient:contiguous(), patch.layout,
    patch.part)
  if not old then return patch.value and add(patch.value, part) end
  if patch.value then add(patch.value, patch.is_wide and part:to(patch.part.dtype) or part:clone()) end
  part:fill_(0)
  -- What read the older contents came before the patch, so it has sent no gradient yet.
  old.gradient, old.is_owned, old.is_wide, patch.gradient = patch.gradient, true, patch.is_wide, nil
end

-- ---- Steps ----

-- Says whether there are any.
local function name_further_gradients(step)
  local rule, is_reached = step.variant.rule, false
  for _, node in ipairs(step.further) do
    if node.gradient and not rule.asks_for["g_" .. node.name] then
      checks.refuse("'%s' has no derivative of its result '%s': use detach() on that", rule.name, node.name)
    end
    complete(node)
    step["g_" .. node.name], is_reached = node.gradient, is_reached or node.gradient
  end
  return is_reached
end

-- What a derivative may ask for beside the contents of its step.
local context, arguments = {}, {}

-- Left in that list, they would keep tensors alive after a pass, also after one that failed.
local forgetting_arguments = setmetatable({}, {__close = function()
  for i in next, arguments do arguments[i] = nil end
end})

local function compute_plain(step, f, needs)
  local count = #needs
  if count == 2 then return f(step[needs[1]], step[needs[2]]) end
  if count == 1 then return f(step[needs[1]]) end
  return f(step[needs[1]], step[needs[2]], step[needs[3]])
end

-- An elementwise derivative is rounded to the dtype of its operands. That must not be a half type if the terms are yet
-- to be summed, or go to a wider input.
local function compute(step, derivative, source, layout)
  local needs = derivative.needs
  local widens = derivative.rounds and step.layout.is_half and step.layout.type ~= layout.type
  if derivative.is_plain and not widens then return compute_plain(step, derivative.compute, needs) end
  context.wanted, context.input_layout, context.nested = step.variant.wanted, layout, open_tapes[1] ~= nil
  context.input_shape, context.input_shapes = layout and layout.shape, source.shapes
  for i = 1, #needs do
    local value = step[needs[i]]
    if value == nil then value = context[needs[i]] end
    arguments[i] = widens and needs[i] == "gradient" and value:to("float32") or value
  end
  return derivative.compute(unpack(arguments, 1, #needs))
end

local function propagate_step(tape, step)
  local variant, sources, shared = step.variant, step.sources, nil
  if step.held then check_held(tape.writers, step.held, variant.rule.name) end
  if step.repeated then
    for position, cheap in pairs(step.repeated) do step[position] = cheap.operation(cheap.input) end
  end
  if step.second or step.is_wide or step.unfinished then complete(step) end
  for i = 1, #variant do
    local edge = variant[i]
    local derivative, place = edge.derivative, 2 * edge.position
    local source, layout = sources[place - 1], sources[place]
    if layout and derivative.is_identity then
      send(step.gradient, source, layout)
    elseif edge.slot then
      shared = shared or {}
      shared[derivative] = shared[derivative] or {compute(step, derivative, source, layout)}
      send(shared[derivative][edge.slot], source, layout)
    elseif layout then
      send(compute(step, derivative, source, layout), source, layout)
    else
      for j, g in pairs(compute(step, derivative, source, layout)) do send(g, source[2 * j - 1], source[2 * j]) end
    end
  end
end

local MOST_SWEPT = 256

-- Goes from the entry `last` towards the start, and gives the next one to propagate. It stops after an entry with many
-- temporaries, as every later sweep of that scope would take as long.
local function propagate_some(tape, last)
  local releases = not tape.is_reusable
  for i = last, 1, -1 do
    local entry, swept = tape[i], 0
    local further, propagate = entry.further, entry.propagate
    if propagate or further and name_further_gradients(entry) or entry.gradient then
      (propagate or entry.variant and propagate_step or propagate_patch)(tape, entry)
      for j = 1, further and #further or 0 do forget(further[j]) end
      forget(entry)
      swept = sweep_scope()
    end
    if releases then
      if entry.held or propagate then Tape.release(entry) end
      tape[i] = nil
    end
    if swept > MOST_SWEPT then return i - 1 end
  end
  return 0
end

-- ---- The whole pass ----

-- A parameter that was used only as an upvalue is a mistake.
local function check_unused(tape, leaf)
  if tape:was_used(leaf.original) and leaf.layout.numel > 0 then
    checks.refuse("the function used a %s parameter only from outside, where it is a constant: take it from the first "
      .. "argument, or detach() it", leaf.layout.shape)
  end
end

local function take_gradient(leaf, taken)
  local g, layout = leaf.gradient, leaf.layout
  local given, _, _, bytes, memory = layout_of(g)
  if taken[memory] or not given.is_contiguous or bytes ~= layout.numel * layout.element_size then
    local held <close> = g
    return held:clone()
  end
  taken[memory] = true
  return let_go(g)
end

-- Gives what to close when the pass ends.
local function reuse(tape, leaves)
  if tape.is_in_use then checks.refuse("a pullback cannot be called from its own backward pass") end
  for _, nodes in ipairs{tape, leaves} do
    for _, node in ipairs(nodes) do
      accumulating.reset(node)
      for _, further in ipairs(node.further or {}) do accumulating.reset(further) end
    end
  end
  tape.is_in_use = true
  return setmetatable({}, {__close = function() tape.is_in_use = false end})
end

local function begin(tape, seeds)
  for _, seed in ipairs(seeds) do send(seed[3], seed[1], seed[2]) end
  return propagate_some(tape, #tape)
end

---Refuses anything but a float tensor of the layout's shape.
---@param g any
---@param layout table
---@param label string
function backward.check_gradient(g, layout, label)
  local given = layout_of(g)
  local fits = given and given.is_inexact and (layout.is_complex or not given.is_complex)
  if fits and given.shape == layout.shape then return end
  local got = given and ("%s %s"):format(given.dtype, given.shape)
    or ty.is_tensor(g) and "a tensor that has been freed" or internal.describe(g)
  checks.refuse("expected floats of shape %s for %s, got %s", layout.shape, label, got)
end

---Gives a gradient for each entry of `leaves`. None is on the memory of another, or of a seed.
---@param tape table
---@param seeds table[] Each lists a node, the layout of a view of that, and the gradient of the view.
---@param leaves table[]
---@return tycho.Tensor[]
function backward.run(tape, seeds, leaves)
  local _ <close> = tape.is_reusable and reuse(tape, leaves)
  local _ <close> = forgetting_arguments
  local next_entry = ty.scope(begin, tape, seeds)
  while next_entry > 0 do next_entry = ty.scope(propagate_some, tape, next_entry) end
  local gradients, taken = internal.new_table(#leaves, 0), internal.new_table(0, #leaves + 1)
  for _, seed in ipairs(seeds) do taken[select(5, layout_of(seed[3]))] = true end
  for i = 1, #leaves do
    local leaf = leaves[i]
    if leaf.second or leaf.is_wide or leaf.unfinished then ty.scope(complete, leaf) end
    if not (leaf.gradient or leaf.terms) then check_unused(tape, leaf) end
    if leaf.total and leaf.gradient then leaf.total:add_(let_go(leaf.gradient)) end -- The function wrote to it.
    gradients[i] = leaf.total or leaf.gradient and take_gradient(leaf, taken)
      or ty.zeros(leaf.layout.shape, leaf.layout.options)
    leaf.gradient = false
  end
  return gradients
end

return backward
