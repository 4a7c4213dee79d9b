-- A tape knows, for each alias group that depends on the parameters, the node that stands for
-- its memory's present contents. A node has a layout, and is a parameter, a result of a step, or a patch: an older
-- node with a part overwritten. Steps and patches are listed in the order in which they happened. So are the
-- entries of custom_vjp and checkpoint, which have their own `propagate`.
local checks = require "tycho.checks"
local layouts = require "tycho.gradients.layouts"
local core = require "tycho.core"

local layout_of, free, new_table = layouts.of, core.methods.tensor.free, core.internal.new_table
local save = core.internal.save

local Tape = {}
Tape.__index = Tape

---Leaves room for about so many parameters, and as many steps.
function Tape.new(count)
  local tape = new_table(count, 2)
  tape.alias_groups, tape.writers = new_table(0, 3 * count), {}
  return setmetatable(tape, Tape)
end

-- ---- Reading and writing memory ----

-- Stands for a tensor that may depend on the parameters in a way that the tape has not seen.
local UNTRACEABLE = {version = -1}

local function check_access(node, version, layout)
  if node == UNTRACEABLE then
    checks.refuse("a higher derivative of 'custom_vjp' cannot follow a tensor that its forward function made on the "
      .. "side: compute it in the backward function, return it in the result, or detach() it if it is a constant")
  elseif node.version ~= version then
    checks.refuse("a tensor that depends on the parameters was changed through another handle on its memory, "
      .. "such as one from detach() or the argument of an inner ty.grad: change a clone instead")
  elseif layout ~= node.layout and not layouts.fits(layout, node.layout) then
    checks.refuse("memory that depends on the parameters as %s is seen here as other elements", node.layout.dtype)
  end
end

---Gives the node that a tensor is a view of, and the view's layout in that node, unless it is a constant.
function Tape:read(tensor)
  local layout, group, version = layout_of(tensor)
  local node = self.alias_groups[group]
  if not node or layout.numel == 0 then return nil end
  if node.version == version and layout == node.layout then return node, layout end
  if node == UNTRACEABLE and not layout.is_inexact then return nil end
  check_access(node, version, layout)
  if node.old or not node.part then return node, layout end
  -- A strided parameter is a patch on memory that may be much larger. Its views need no gradient for the rest.
  local within = layout == node.part and layout or layouts.within(layout, node.part)
  return within and node.value or node, within or layout
end

---Refuses the floats of those alias groups, unless they are tracked, until what it gives is closed.
---@param groups integer[]
function Tape:forbid(groups)
  local alias_groups = self.alias_groups
  for _, group in ipairs(groups) do alias_groups[group] = alias_groups[group] or UNTRACEABLE end
  return setmetatable({}, {__close = function()
    for _, group in ipairs(groups) do
      if alias_groups[group] == UNTRACEABLE then alias_groups[group] = nil end
    end
  end})
end

---Notes that an inner gradient has made one alias group to stand for another, on the same memory.
function Tape:note_stand_in(group, original)
  self.originals = self.originals or {}
  self.originals[group] = original
end

local OUT_OF_DATE = {version = -1}

-- A write also changes the tensor that this one was detached from, or stands in for. That is then no longer a constant.
local function outdate_originals(tape, group, first_group)
  if first_group ~= group then tape.alias_groups[first_group] = tape.alias_groups[first_group] or OUT_OF_DATE end
  local original = tape.originals and tape.originals[group]
  while original do
    tape.alias_groups[original] = tape.alias_groups[original] or OUT_OF_DATE
    original = tape.originals[original]
  end
end

local function add_patch(tape, tensor, old, part, value)
  local patch = {layout = old and old.layout or layouts.around(tensor), old = old, part = part, value = value}
  tape[#tape + 1] = patch
  return patch
end

---Makes `value`, or with nil a constant, the contents of the tensor.
function Tape:write(tensor, value)
  local layout, group, version, bytes, first_group = layout_of(tensor)
  local old = self.alias_groups[group]
  if old then old.version = version end
  if layout.numel == 0 or not layout.is_inexact or not (value or old) then return end
  if value then value.layout = layout end
  if value then outdate_originals(self, group, first_group) end
  local numel = (old and old.layout.numel * old.layout.element_size or bytes) // layout.element_size
  if not layout.is_contiguous or layout.numel ~= numel then value = add_patch(self, tensor, old, layout, value) end
  if value then value.version = version end
  self.alias_groups[group] = value
end

---The same for the first tensor of an alias group, which has no views outside itself. The rest is from layouts.of.
function Tape:add(tensor, node, layout, group, version)
  if layout.numel == 0 or not layout.is_inexact then return end
  node.layout = layout
  if not layout.is_contiguous then node = add_patch(self, tensor, nil, layout, node) end
  node.version, self.alias_groups[group] = version, node
end

---Has `was_used` say, if this is the outermost tape, whether any operation got a tensor of that alias group.
function Tape:watch(group)
  self.alias_groups[~group] = false
end

function Tape:was_used(group)
  return self.alias_groups[~group]
end

-- ---- What an entry has saved. Its `held` has each such tensor, and then its version ----

---Gives a handle that lasts until the entry is released, or nil for anything but a live tensor.
function Tape.hold(entry, tensor)
  local held, handle, version = entry.held, save(tensor)
  if not handle then return nil end
  if held then
    local count = #held
    held[count + 1], held[count + 2] = handle, version
  else
    entry.held = {handle, version, nil, nil}
  end
  return handle
end

function Tape.release(entry)
  local held = entry.held
  if entry.journal then
    core.internal.free_journal(entry.journal)
    entry.journal = nil
  end
  if not held then return end
  for i = 1, #held, 2 do free(held[i]) end
  entry.held = false
end

---For two entries that the same call made at different times.
function Tape.move_saved(from, to)
  local variant = from.variant
  if variant ~= to.variant or from.propagate ~= to.propagate then return false end
  for _, position in ipairs(variant and variant.saved or {}) do to[position] = from[position] end
  for _, result in ipairs(variant and variant.saved_results or {}) do to[result.key] = from[result.key] end
  to.held, to.repeated, to.saved, to.backward, from.held = from.held, from.repeated, from.saved, from.backward, false
  return true
end

---Drops the entries after the first `count`.
function Tape:cut_to(count)
  for i = #self, count + 1, -1 do
    Tape.release(self[i])
    self[i] = nil
  end
end

function Tape:__close()
  self:cut_to(0)
end

return Tape
