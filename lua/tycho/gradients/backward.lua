-- The backward pass. It is made of ordinary operations, so a tape around this one records it like any other code.
-- A node holds its gradient by a handle of its own. `is_owned` says that nothing else shares that memory.
-- The terms of a half type's gradient add up in float32, and then the node `is_wide`. Its `second` term only waits, as
-- a sum of two is rounded once in either type, and most nodes have no third. Very many `terms` add up in float64.
local checks = require "tycho.checks"
local forward = require "tycho.gradients.forward"
local layouts = require "tycho.gradients.layouts"
local overwrites = require "tycho.gradients.overwrites"
local Tape = require "tycho.gradients.tape"
local core = require "tycho.core"

local ty, internal = core.functions, core.internal
local claim, let_go, locate, sweep_scope = internal.claim, internal.let_go, internal.locator(), internal.sweep_scope
local layout_of, free, unpack = layouts.of, core.methods.tensor.free, table.unpack

local backward = {}

-- ---- Bringing a gradient to a node ----

-- What undoes broadcasting and promotion, and completes a gradient that is itself left to broadcast.
local function plan_conversion(given, layout)
  local from, to = given.shape, layout.shape
  local extra, dims, expands = #from - #to, {}, #from < #to
  for dim, size in ipairs(from) do
    if dim <= extra or size ~= 1 and to[dim - extra] == 1 then
      dims[#dims + 1] = dim
    elseif size ~= to[dim - extra] then
      expands = true
    end
  end
  dims.keepdim, dims.dtype = #dims > extra or nil, layout.element_size > given.element_size and layout.dtype or nil
  local moves = given.dtype ~= layout.dtype or given.device ~= layout.device
  return {summed = dims[1] and dims, squeezes = dims.keepdim and extra or 0, moves = moves, expands = expands}
end

local function conformed(g, given, layout)
  local conversion = given.conversions[layout.type] or plan_conversion(given, layout)
  given.conversions[layout.type] = conversion
  if conversion.summed then g = g:sum(conversion.summed) end
  for _ = 1, conversion.squeezes do g = g:squeeze(1) end
  if conversion.moves then g = g:to(layout.options) end
  return conversion.expands and g:expand(layout.shape) or g
end

-- The old handle may be one that this step has yet to send to another node, so it is freed with the step's scope.
local function replace(node, gradient)
  local old = node.gradient
  node.gradient, node.is_owned = claim(gradient), true
  if old then let_go(old) end
end

local function take_second(node)
  local second = node.second
  node.second = nil
  return let_go(second)
end

local function widen(node, dtype)
  local wide = node.gradient and node.gradient:to(dtype)
  replace(node, wide or ty.zeros(node.layout.shape, {dtype = dtype, device = node.layout.device}))
  node.is_wide = true
  if node.second then node.gradient:add_(take_second(node)) end
end

local MOST_FLOAT32_TERMS = 256

local function owned_gradient(node)
  node.terms = (node.terms or 0) + 1
  if node.terms == MOST_FLOAT32_TERMS and node.layout.element_size < 8 then
    widen(node, "float64")
  elseif node.layout.is_half and not node.is_wide then
    widen(node, "float32")
  elseif not node.is_owned then
    replace(node, node.gradient and node.gradient:clone() or ty.zeros(node.layout.shape, node.layout.options))
  end
  return node.gradient
end

local function add(node, g)
  local is_half = node.layout.is_half
  if not node.gradient then
    node.gradient = claim(g)
  elseif is_half and not node.is_wide and not node.second then
    node.second = claim(g)
  elseif is_half or node.is_owned then
    owned_gradient(node):add_(g)
  else
    replace(node, node.gradient + g)
  end
end

-- Gives the gradient the node's dtype, once all its terms have come.
local function complete(node)
  if node.second then
    replace(node, node.gradient + take_second(node))
  elseif node.is_wide then
    replace(node, node.gradient:to(node.layout.dtype))
    node.is_wide = false
  end
end

local function add_overlapping(node, layout, g)
  local whole = node.layout
  local positions = layouts.cut(ty.range(1, whole.numel, {device = whole.device}), whole, layout)
  local total = owned_gradient(node)
  total:view(-1):index_add_(1, positions:reshape(-1), g:to(total:dtype()):reshape(-1))
end

-- `g` is the gradient of the view of the node that has that layout.
local function deliver(node, layout, g)
  local whole = node.layout
  if layout == whole then return add(node, g) end
  if layout.repeated then g = g:sum(layout.repeated, {keepdim = true}) end
  if layout.dense_numel == whole.numel then
    add(node, (layout.is_contiguous and g or g:permute(layout.order)):reshape(whole.shape))
  elseif layout.overlaps then
    add_overlapping(node, layout, g)
  else
    layouts.cut(owned_gradient(node), whole, layout):add_(g)
  end
end

local function forget_gradient(node)
  if node.gradient then free(node.gradient) end
  node.gradient = nil
end

-- ---- Patches ----

local function undo_patch(patch)
  local old = patch.old
  if not old then complete(patch) end
  local part = layouts.cut(old and owned_gradient(patch) or patch.gradient:contiguous(), patch.layout, patch.part)
  if not old then return patch.value and add(patch.value, part) end
  if patch.value then add(patch.value, patch.is_wide and part:to(patch.part.dtype) or part:clone()) end
  part:fill_(0)
  -- What read the older contents came before the patch, so it has sent no gradient yet.
  old.gradient, old.is_owned, old.is_wide, patch.gradient = patch.gradient, true, patch.is_wide, nil
end

-- ---- Steps ----

local function check_unchanged(tape, step)
  local held = step.held
  for i = 1, #held, 2 do
    local _, version = locate(held[i])
    if version ~= held[i + 1] then overwrites.check(tape.writers, held[i], held[i + 1], step.variant.plan.name) end
  end
end

-- Says whether there are any.
local function name_further_gradients(step)
  local plan, is_reached = step.variant.plan, false
  for _, node in ipairs(step.further) do
    if node.gradient and not plan.asks_for["g_" .. node.name] then
      checks.refuse("'%s' has no derivative of its result '%s': use detach() on that", plan.name, node.name)
    end
    complete(node)
    step["g_" .. node.name], is_reached = node.gradient, is_reached or node.gradient
  end
  return is_reached
end

-- What a derivative may ask for beside the contents of its step.
local context, arguments = {}, {}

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
  context.wanted, context.input_layout = step.variant.wanted, layout
  context.input_shape, context.input_shapes = layout and layout.shape, source.shapes
  for i = 1, #needs do
    local value = step[needs[i]]
    if value == nil then value = context[needs[i]] end
    arguments[i] = widens and needs[i] == "gradient" and value:to("float32") or value
  end
  return derivative.compute(unpack(arguments, 1, #needs))
end

local function send(g, node, layout)
  if not (g and node) then return end
  local given = layout_of(g)
  if not given then -- A function that adds to a few places. A node with a gradient needs no zeros for the rest.
    if node.gradient and layout == node.layout then return g(owned_gradient(node)) end
    return deliver(node, layout, g(ty.zeros(layout.shape, layout.options)))
  end
  if given.type ~= layout.type then g = conformed(g, given, layout) end
  if layout == node.layout then return add(node, g) end
  return deliver(node, layout, g)
end

local function undo_step(tape, step)
  if step.held then check_unchanged(tape, step) end
  if step.repeated then
    for position, operation in pairs(step.repeated) do step[position] = operation(step[position]) end
  end
  if step.second or step.is_wide then complete(step) end
  local variant, sources = step.variant, step.sources
  for i = 1, #variant do
    local edge = variant[i]
    local derivative, place = edge.derivative, 2 * edge.position
    local source, layout = sources[place - 1], sources[place]
    if edge.slot then
      step[derivative] = step[derivative] or {compute(step, derivative, source, layout)}
      send(step[derivative][edge.slot], source, layout)
    elseif layout then
      send(compute(step, derivative, source, layout), source, layout)
    else
      for j, g in pairs(compute(step, derivative, source, layout)) do send(g, source[2 * j - 1], source[2 * j]) end
    end
  end
end

local MOST_SWEPT = 256

-- It stops after a step with many temporaries, as every later sweep of that scope would take as long.
local function undo_some(tape)
  for i = #tape, 1, -1 do
    local entry, swept = tape[i], 0
    local further = entry.further
    if further and name_further_gradients(entry) or entry.gradient then
      if entry.variant then undo_step(tape, entry) else undo_patch(entry) end
      for j = 1, further and #further or 0 do forget_gradient(further[j]) end
      forget_gradient(entry)
      swept = sweep_scope()
    end
    Tape.release(entry)
    tape[i] = nil
    if swept > MOST_SWEPT then return end
  end
end

-- ---- The whole pass ----

-- Zeros would be right for a function that reaches the parameter only as an upvalue, but never what was meant.
local function of_unused(tape, leaf)
  local layout = leaf.layout
  if tape:was_used(leaf.original) and layout.numel > 0 then
    checks.refuse("the function used a %s parameter only from outside, where it is a constant: take it from the first "
      .. "argument, or detach() it", layout.shape)
  end
  return ty.zeros(layout.shape, layout.options)
end

local function take_gradient(leaf, alias_groups)
  local g, layout = leaf.gradient, leaf.layout
  local given, group, _, bytes = layout_of(g)
  if alias_groups[group] or not given.is_contiguous or bytes ~= layout.numel * layout.element_size then
    local held <close> = g
    return held:clone()
  end
  alias_groups[group] = true
  return let_go(g)
end

local function begin(tape, loss)
  local node, layout = tape:read(loss)
  if node then deliver(node, layout, loss:ones_like()) end
  undo_some(tape)
end

---Gives a gradient for each entry of `leaves`, no two on the same memory.
function backward.run(tape, loss, leaves)
  context.nested = forward.is_running()
  ty.scope(begin, tape, loss)
  while tape[1] do ty.scope(undo_some, tape) end
  local gradients, alias_groups = internal.new_table(#leaves, 0), internal.new_table(0, #leaves)
  for i = 1, #leaves do
    local leaf = leaves[i]
    if leaf.second or leaf.is_wide then ty.scope(complete, leaf) end
    gradients[i] = leaf.gradient and take_gradient(leaf, alias_groups) or of_unused(tape, leaf)
  end
  return gradients
end

return backward
