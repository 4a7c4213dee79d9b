-- The forward pass. A tape knows, for each family of views that depends on the parameters, the node that stands for
-- its memory's present contents. A node has a layout, and is a parameter, a result of a step, or a patch: an older
-- node with a part overwritten. Steps and patches are listed in the order in which they happened.
local checks = require "tycho.checks"
local layouts = require "tycho.gradients.layouts"
local plans = require "tycho.gradients.plans"
local core = require "tycho.core"

local locate, hold, call_watched = core.internal.locator(), core.internal.hold, core.internal.call_watched
local layout_of, free, type = layouts.of, core.methods.tensor.free, type

local Tape = {}
Tape.__index = Tape

local open = {}

-- ---- Reading and writing memory ----

local function check_access(node, version, layout)
  if node.version ~= version then
    checks.refuse("a tensor that depends on the parameters was changed through another handle on its memory, "
      .. "such as one from detach(): change a clone instead")
  elseif layout ~= node.layout and not layouts.fits(layout, node.layout) then
    checks.refuse("memory that depends on the parameters as %s is seen here as other elements", node.layout.dtype)
  end
end

---Gives the node that a tensor is a view of, and the view's layout, unless it is a constant.
function Tape:read(tensor)
  local layout, family, version = layout_of(tensor)
  local node = self.families[family]
  if not node or layout.numel == 0 then return nil end
  if node.version ~= version or layout ~= node.layout then check_access(node, version, layout) end
  return node, layout
end

---Makes `value`, or with nil a constant, the contents of the tensor. A new one has no views outside itself.
function Tape:write(tensor, value, is_new)
  local layout, family, version, bytes = layout_of(tensor)
  local old = self.families[family]
  if old then old.version = version end
  if layout.numel == 0 or not layout.is_float or not (value or old) then return end
  if value then value.layout = layout end
  local numel = old and old.layout.numel or is_new and layout.numel or bytes // layout.element_size
  if not layout.is_contiguous or layout.numel ~= numel then
    value = {layout = old and old.layout or layouts.around(tensor), old = old, part = layout, value = value}
    self[#self + 1] = value
  end
  if value then value.version = version end
  self.families[family] = value
end

---Has `was_used` say, if this is the outermost tape, whether any operation got a tensor of that family.
function Tape:watch(family)
  self.families[~family] = false
end

function Tape:was_used(family)
  return self.families[~family]
end

-- ---- Saving what derivatives need ----

local DEEPEST_ARGUMENT = 2

local function snapshot(step, value, depth)
  local kind = type(value)
  if kind == "userdata" then
    local family, version = locate(value)
    if not family then return value end
    local held = step.held
    value = hold(value)
    held[#held + 1], held[#held + 2] = value, version
  elseif kind == "table" and depth < DEEPEST_ARGUMENT then
    local copy = {}
    for i = 1, rawlen(value) do copy[i] = snapshot(step, rawget(value, i), depth + 1) end
    return copy
  end
  return value
end

local function save(step, values, moment)
  local saved = step.saved
  for i = 1, #step do
    local names = step[i].derivative[moment]
    for j = 1, #names do
      local name = names[j]
      if saved[name] == nil then saved[name] = snapshot(step, values[name], 0) end
    end
  end
end

function Tape.release(step)
  local held = step.held
  for i = 1, held and #held or 0, 2 do free(held[i]) end
  step.held, step.saved = nil, nil
end

-- ---- Steps. A step lists an edge for each input that it sends a gradient to, and is the node of its first result ----

-- The nils reserve room, as growing these tables would cost more than filling them.
local function new_step(plan)
  local saved = {g = nil, shape = nil, layout = nil, nested = nil, result = nil}
  return {nil, nil, nil, plan = plan, saved = saved, held = {nil, nil, nil, nil}, layout = nil, version = nil}
end

local function add_edge(tape, step, plan, name, tensor, position)
  local node, layout = tape:read(tensor)
  local derivative = node and plan.derivatives[name]
  if node and derivative == nil then
    checks.refuse("it has no derivative by '%s', which depends on the parameters: use detach() on that", name)
  end
  if not derivative then return step end
  step = step or new_step(plan)
  step[#step + 1] = {derivative = derivative, node = node, layout = layout, name = name}
  if position then step[#step].position = position end
  return step
end

local function add_list_edges(tape, step, plan, name, list)
  local shapes = {}
  for position = 1, rawlen(list) do
    local member = rawget(list, position)
    step = add_edge(tape, step, plan, name, member, position)
    shapes[position] = locate(member) and layout_of(member).shape
  end
  if step and plan.derivatives[name] then step.saved.shapes = shapes end
  return step
end

local function begin_step(tape, plan, values)
  local step
  local names = plan.names
  for i = 1, #names do
    local value = values[names[i]]
    local kind = type(value)
    if kind == "userdata" then
      step = add_edge(tape, step, plan, names[i], value)
    elseif kind == "table" and type(rawget(value, 1)) == "userdata" then
      step = add_list_edges(tape, step, plan, names[i], value)
    end
  end
  if values.out then tape:read(values.out) end
  if step then save(step, values, "saved_before") end
  return step or false
end

local function add_further_results(tape, step, values)
  local names = step.plan.results
  step.further = {}
  for i = 2, #names do
    local node = {name = names[i]}
    step.further[i - 1] = node
    if values[names[i]] then tape:write(values[names[i]], node, true) end
  end
end

local function end_step(tape, step, values, result)
  local target = values.out
  if not target then
    if type(result) ~= "userdata" and result ~= nil then error(plans.DROPS_GRADIENT, 0) end
    if result == nil or tape.families[locate(result)] then return Tape.release(step) end -- it turned out to be a view
  end
  save(step, values, "saved_after")
  tape[#tape + 1] = step
  tape:write(target or result, step, not target)
  if step.plan.results[2] then add_further_results(tape, step, values) end
end

-- ---- The hooks that the binding calls ----

local function name_options(plan, values, given)
  local names = plan.options
  for i = 1, #names do
    local value = given[names[i]]
    if value ~= nil then values[names[i]] = value end
  end
end

local function name_arguments(plan, ...)
  local values = {false, plan = plan, out = nil, result = nil, a = nil, b = nil} -- see new_step
  local arguments, count = {...}, select("#", ...)
  local parameters, last = plan.parameters, arguments[count]
  local only_options = count > plan.required and type(last) == "table" and rawlen(last) == 0
  for i = 1, #parameters do
    if i < count or not only_options then values[parameters[i]] = arguments[i] end
  end
  if plan.is_variadic and type(arguments[#parameters]) ~= "table" then
    values[parameters[#parameters]] = {table.unpack(arguments, #parameters, only_options and count - 1 or count)}
  end
  for i = 1, plan.options[1] and count or 0 do
    if type(arguments[i]) == "table" then name_options(plan, values, arguments[i]) end
  end
  if plan.writes_first then values.out = arguments[1] end
  if plan.rewrite then plan.rewrite(values) end
  return values
end

-- The arguments have not been checked yet. The list part of what it gives has a step for each tape.
local function before(plan, ...)
  if plan.refusal then error(plan.refusal, 0) end
  local values = name_arguments(plan, ...)
  for i = 1, #open do values[i] = begin_step(open[i], plan, values) end
  return values
end

local function after(values, ...)
  local plan, target = values.plan, values.out
  local results = plan.results
  for i = 1, #results do values[results[i]] = target or select(i, ...) end
  for i = 1, #open do
    local tape, step = open[i], values[i]
    if step then
      end_step(tape, step, values, (...))
    elseif target then
      tape:write(target)
    end
    if target then tape.writers[locate(target)] = plan.name end
  end
  return ...
end

local HOOKS = {plans.make, before, after}

-- ---- A tape's life ----

function Tape.new()
  return setmetatable({families = {}, writers = {}}, Tape)
end

local closing = setmetatable({}, {__close = function() open[#open] = nil end})

local function call_on(tape, f, ...)
  open[#open + 1] = tape
  local _ <close> = closing
  return f(...)
end

---Calls `f`, and records what it does to the tensors that have been written to the tape.
function Tape:record(f, ...)
  return call_watched(HOOKS, self.families, call_on, self, f, ...)
end

function Tape.is_any_open()
  return open[1] ~= nil
end

function Tape:__close()
  for i = 1, #self do Tape.release(self[i]) end
end

return Tape
