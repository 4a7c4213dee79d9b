-- The backward pass. It is made of ordinary operations, so a tape around this one records it like any other code.
-- A node holds its gradient by a handle of its own. `is_owned` says that nothing else shares that memory.
local checks = require "tycho.checks"
local layouts = require "tycho.gradients.layouts"
local Tape = require "tycho.gradients.tape"
local core = require "tycho.core"

local ty, internal = core.functions, core.internal
local hold, locate, sweep_scope = internal.hold, internal.locator(), internal.sweep_scope
local layout_of, free = layouts.of, core.methods.tensor.free

local NONE = {}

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
  dims.keepdim = #dims > extra or nil
  local moves = given.dtype ~= layout.dtype or given.device ~= layout.device
  return {summed = dims[1] and dims, squeezes = dims.keepdim and extra or 0, moves = moves, expands = expands}
end

local function conformed(g, layout)
  local given = layout_of(g)
  if given.type == layout.type then return g end
  local conversion = given.conversions[layout.type] or plan_conversion(given, layout)
  given.conversions[layout.type] = conversion
  if conversion.summed then g = g:sum(conversion.summed) end
  for _ = 1, conversion.squeezes do g = g:squeeze(1) end
  if conversion.moves then g = g:to(layout.options) end
  return conversion.expands and g:expand(layout.shape) or g
end

local function replace(node, gradient)
  local old = node.gradient
  node.gradient, node.is_owned = hold(gradient), true
  if old then free(old) end
end

local function add(node, g)
  if not node.gradient then
    node.gradient = hold(g)
  elseif node.is_owned then
    node.gradient:add_(g)
  else
    replace(node, node.gradient + g)
  end
end

local function owned_gradient(node)
  if not node.is_owned then
    replace(node, node.gradient and node.gradient:clone() or ty.zeros(node.layout.shape, node.layout.options))
  end
  return node.gradient
end

local function add_overlapping(node, layout, g)
  local whole = node.layout
  local positions = layouts.cut(ty.range(1, whole.numel, {device = whole.device}), whole, layout)
  owned_gradient(node):view(-1):index_add_(1, positions:reshape(-1), g:reshape(-1))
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
  local part = layouts.cut(old and owned_gradient(patch) or patch.gradient:contiguous(), patch.layout, patch.part)
  if patch.value then add(patch.value, old and part:clone() or part) end
  if not old then return end
  part:fill_(0)
  -- What read the older contents came before the patch, so it has sent no gradient yet.
  old.gradient, old.is_owned, patch.gradient = patch.gradient, true, nil
end

-- ---- Steps ----

local function check_unchanged(tape, step)
  local held = step.held
  for i = 1, #held, 2 do
    local family, version = locate(held[i])
    if version ~= held[i + 1] then
      local writer = tape.writers[family]
      checks.refuse("the derivative of '%s' needs a tensor that was then changed in place%s: change a clone instead",
        step.plan.name, writer and (" by '%s'"):format(writer == "newindex" and "assignment" or writer) or "")
    end
  end
end

-- Says whether any of the step's results has a gradient.
local function name_gradients(step)
  local saved, is_reached = step.saved, step.gradient
  saved.g, saved.nested = step.gradient, Tape.is_any_open()
  for _, node in ipairs(step.further or NONE) do
    if node.gradient and not step.plan.asks_for["g_" .. node.name] then
      checks.refuse("'%s' has no derivative of its result '%s': use detach() on that", step.plan.name, node.name)
    end
    saved["g_" .. node.name], is_reached = node.gradient, is_reached or node.gradient
  end
  return is_reached
end

local arguments = {}

local function compute(step, edge)
  local saved, needs = step.saved, edge.derivative.needs
  saved.shape, saved.layout = edge.layout.shape, edge.layout
  for i = 1, #needs do arguments[i] = saved[needs[i]] end
  return edge.derivative.compute(table.unpack(arguments, 1, #needs))
end

-- For a derivative that gives the gradients of several inputs, or of a list, at once.
local function compute_once(step, edge, computed)
  local derivative = edge.derivative
  if not computed[derivative] then
    step.saved.wanted = {}
    for _, other in ipairs(step) do step.saved.wanted[other.name] = true end
    computed[derivative] = {compute(step, edge)}
  end
  local g = computed[derivative][derivative.slots[edge.name]]
  return edge.position and g[edge.position] or g
end

local function undo_step(tape, step)
  check_unchanged(tape, step)
  local computed
  for i = 1, #step do
    local edge = step[i]
    local g
    if edge.derivative.is_shared or edge.position then
      computed = computed or {}
      g = compute_once(step, edge, computed)
    else
      g = compute(step, edge)
    end
    if g then deliver(edge.node, edge.layout, conformed(g, edge.layout)) end
  end
  for _, node in ipairs(step.further or NONE) do forget_gradient(node) end
end

local function undo_all(tape)
  for i = #tape, 1, -1 do
    local entry = tape[i]
    if entry.plan then
      if name_gradients(entry) then undo_step(tape, entry) end
      Tape.release(entry)
    elseif entry.gradient then
      undo_patch(entry)
    end
    forget_gradient(entry)
    sweep_scope()
    tape[i] = nil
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

local function own_copy(g, layout, families)
  local given, family, _, bytes = layout_of(g)
  local is_whole = given.is_contiguous and bytes == layout.numel * layout.element_size
  if families[family] or not is_whole then return g:clone() end
  families[family] = true
  return g:contiguous()
end

---Gives a gradient for each entry of `leaves`, no two on the same memory. It must run in a scope of its own.
function backward.run(tape, loss, leaves)
  local node, layout = tape:read(loss)
  if node then deliver(node, layout, loss:ones_like()) end
  undo_all(tape)
  local gradients, families = {}, {}
  for i, leaf in ipairs(leaves) do
    gradients[i] = leaf.gradient and own_copy(leaf.gradient, leaf.layout, families) or of_unused(tape, leaf)
  end
  for _, leaf in ipairs(leaves) do forget_gradient(leaf) end
  return gradients
end

return backward
