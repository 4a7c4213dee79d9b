-- The forward pass: the hooks that the binding calls around each call that is given a tracked tensor.
--
-- The list of a call's inputs becomes its step, and that is also the node of its first result. In `sources`, input i
-- has its node at 2i - 1 and its layout at 2i; a list has there a table of those, and false. `held` has each saved
-- tensor and its version. Nils in constructors reserve room, as growing a table would cost more than filling it.
local layouts = require "tycho.gradients.layouts"
local overwrites = require "tycho.gradients.overwrites"
local rules = require "tycho.gradients.rules"
local Tape = require "tycho.gradients.tape"
local core = require "tycho.core"
local tables = require "tycho.tables"

local locate, hold, call_watched = core.internal.locator(), Tape.hold, core.internal.call_watched
local layout_of, read, add, write, type = layouts.of, Tape.read, Tape.add, Tape.write, type

local forward = {}

local open = {} -- the tapes that are recording, the innermost last
forward.open = open

-- ---- Saving what derivatives need ----

local DEEPEST_ARGUMENT = 2

local function snapshot(step, value, depth)
  if type(value) == "userdata" then
    return hold(step, value) or value
  elseif tables.is_quantized(value) then
    local copy = tables.clone(value)
    copy.strips = snapshot(step, value.strips, depth)
    return copy
  elseif type(value) == "table" and depth < DEEPEST_ARGUMENT then
    local copy = {}
    for i = 1, rawlen(value) do copy[i] = snapshot(step, rawget(value, i), depth + 1) end
    return copy
  end
  return value
end

-- The input is all of the result of `source`, which the backward pass can compute again from what that has saved.
local function save_to_repeat(step, position, source)
  step.repeated = step.repeated or {}
  local input = snapshot(step, source[source.variant.rule.copied], 0)
  step[position], step.repeated[position] = nil, {operation = source.repeats, input = input}
end

-- ---- Steps ----

local function read_list(tape, list)
  local sources, is_tracked = {shapes = {}}, false
  for i = 1, rawlen(list) do
    local member = rawget(list, i)
    local layout = layout_of(member)
    sources.shapes[i], sources[2 * i - 1], sources[2 * i] = layout and layout.shape, read(tape, member)
    is_tracked = is_tracked or sources[2 * i - 1]
  end
  return is_tracked and sources, false
end

local private_copy

local function begin_step(tape, rule, step)
  if tape.trail then tape.trail:add_step(rule, step) end
  local sources, tracked = {nil, nil, nil, nil, nil, nil}, 0
  local differentiable = rule.differentiable
  for each = 1, #differentiable do
    local i = differentiable[each]
    local value = step[i]
    if value then
      local node, layout = read(tape, value)
      if not node and type(value) == "table" and type(rawget(value, 1)) == "userdata" then
        node, layout = read_list(tape, value)
      end
      if node then tracked, sources[2 * i - 1], sources[2 * i] = tracked | 1 << i, node, layout end
    end
  end
  local out = step.out
  if out then
    read(tape, out) -- which checks it
    step.out_version = select(2, locate(out))
  end
  local variant = rule.variants[tracked] or rules.variant(rule, tracked)
  local saved, dropped = variant.saved, variant.dropped
  for i = 1, #saved do
    local position = saved[i]
    local value, source = step[position], sources[2 * position - 1]
    if source and source.repeats and source.layout == sources[2 * position] then
      save_to_repeat(step, position, source)
    elseif rule.copied == position and locate(value) then
      local copy <close> = private_copy(tape, value)
      step[position], step.repeats = snapshot(step, copy, 0), rule.repeats
    elseif value == nil then
      step[position] = rule.defaults[position]
    elseif value then
      step[position] = hold(step, value) or snapshot(step, value, 0)
    end
  end
  for i = 1, #dropped do step[dropped[i]] = nil end
  step.variant, step.sources = variant, sources
  return step
end

local function add_further_results(tape, step, ...)
  local names = step.variant.rule.result_names
  step.further = {}
  for i = 2, #names do
    local node, result = {name = names[i]}, select(i, ...)
    step.further[i - 1] = node
    if result then add(tape, result, node, layout_of(result)) end
  end
end

local function end_step(tape, step, result, ...)
  local variant, target = step.variant, step.out
  local layout, group, version
  if target then
    step.out, result = nil, target
    overwrites.note(tape.writers, target, variant.rule.name, step.out_version)
    if not variant[1] then return write(tape, target) end
  elseif not variant[1] or result == nil then
    return Tape.release(step)
  else
    layout, group, version = layout_of(result)
    if not group then error(rules.DROPS_GRADIENT, 0) end
    if tape.alias_groups[group] then return Tape.release(step) end -- it turned out to be a view
  end
  local saved = variant.saved_results
  for i = 1, #saved do step[saved[i].key] = hold(step, (select(saved[i].position, result, ...))) end
  tape[#tape + 1] = step
  if target then write(tape, target, step) else add(tape, result, step, layout, group, version) end
  if variant.rule.result_names[2] then add_further_results(tape, step, result, ...) end
end

local CLONING = rules.make("clone", "tycho.ops.copies.moves", "clone")

-- The tapes around this one must know of the copy, as they will record what its derivative does with it.
function private_copy(tape, tensor)
  local copy = tensor:clone()
  for i = 1, #open do
    if open[i] == tape then break end
    end_step(open[i], begin_step(open[i], CLONING, {tensor}), copy)
  end
  return copy
end

-- ---- The hooks ----

local function begin_outer_steps(rule, call)
  local steps = {}
  for i = 1, #open - 1 do
    steps[i] = begin_step(open[i], rule, table.move(call, 1, #rule.inputs, 1, {out = call.out}))
  end
  return steps
end

-- The types of the inputs have not been checked yet. It gives the step of the innermost tape, which lists the others'.
local function before(rule, call)
  if rule.writes_first then call.out = call[1] end
  if rule.before_taping then rule.before_taping(call) end
  local depth = #open
  if depth > 1 then call.outer = begin_outer_steps(rule, call) end
  return begin_step(open[depth], rule, call)
end

local function after(step, ...)
  local depth = #open
  for i = 1, depth - 1 do end_step(open[i], step.outer[i], ...) end
  end_step(open[depth], step, ...)
  return ...
end

-- Inside a checkpoint, this comes before every call, tracked or not. What it gives gets the results.
local function before_any(...)
  local observers = {}
  for _, tape in ipairs(open) do observers[#observers + 1] = tape.trail and tape.trail.provenance:begin_call(...) end
  return function(...)
    for _, observe in ipairs(observers) do observe(...) end
  end
end

-- Under autocast each use of a weight saves its cast, and a recurrent net has many. So they share one copy, while each
-- is a step of its own. It gives nothing for other tensors, and inside a checkpoint, which saves no casts.
local function shared_cast(tensor, dtype)
  local tape, layout, group, version = open[#open], layout_of(tensor)
  local node = tape.alias_groups[group]
  if not (node and node.original or core.internal.role_of(tensor)) then return nil end
  for i = 1, #open do
    if open[i].trail then return nil end
  end
  tape.casts = tape.casts or {}
  local known = tape.casts[group]
  if not (known and known.layout == layout and known.version == version and known.dtype == dtype) then
    local copy <close> = tensor:to(dtype)
    local _ <close> = known and known.copy
    known = {layout = layout, version = version, dtype = dtype, copy = core.internal.hold(copy)}
    tape.casts[group] = known
  end
  local cast = known.copy:detach()
  for i = 1, #open do end_step(open[i], begin_step(open[i], CLONING, {tensor}), cast) end
  return cast
end

local HOOKS = {rules.make, before, after, before_any, shared_cast}

local closing = setmetatable({}, {__close = function()
  local tape = table.remove(open)
  if not tape.casts then return end
  for _, known in next, tape.casts do known.copy:free() end
  tape.casts = nil
end})

local function call_on(_, _, tape, f, ...)
  open[#open + 1] = tape
  local _ <close> = closing
  return f(...)
end

---Calls `f`, and records what it does to the tensors that have been written to the tape.
function forward.run(tape, f, ...)
  return call_watched(call_on, HOOKS, tape.alias_groups, tape, f, ...)
end

function forward.note_stand_in(group, original)
  for i = 1, #open do open[i]:note_stand_in(group, original) end
end

function forward.is_running()
  return open[1] ~= nil
end

return forward
