-- ty.checkpoint. The function is taped as any other, but then its steps let go of what they have saved. An entry after
-- them, which the backward pass meets first, tapes the function again and hands the old steps what the new ones saved.
local checks = require "tycho.checks"
local core = require "tycho.core"
local forward = require "tycho.gradients.forward"
local modules = require "tycho.nn.modules"
local Tape = require "tycho.gradients.tape"
local Trail = require "tycho.gradients.trails"
local trees = require "tycho.trees"
local wrapped = require "tycho.wrapped"

local ty, internal = core.functions, core.internal

local checkpoint = {}

-- The arguments are returned too, so that the scope does not free what the function has assigned in them.
local function call(f, arguments)
  return arguments, f(table.unpack(arguments, 1, arguments.n))
end

-- Gives the journal of the run, the arguments, and then the function's results.
local function run(trail, earlier_journal, f, arguments)
  local tape = trail.tape
  local _ <close> = setmetatable({}, {__close = function() tape.trail = nil end})
  tape.trail = trail
  return internal.call_journaled(function() return ty.scope(call, f, arguments) end, earlier_journal)
end

-- ---- The backward pass ----

local function has_gradient(entry)
  for _, node in ipairs(entry.further or {}) do
    if node.gradient then return true end
  end
  return entry.gradient
end

local function is_reached(tape, entry)
  for i = entry.last, entry.first, -1 do
    if has_gradient(tape[i]) then return true end
  end
  return false
end

local function recompute(tape, entry)
  if not entry.journal or not is_reached(tape, entry) then return end
  local trail, before = Trail.new(tape, entry.first_trail), #tape
  local _ <close> = setmetatable({}, {__close = function() tape:cut_to(before) end})
  local _ <close> = ty.autocast(entry.autocast or false)
  local _ <close> = ty.use_dtype(entry.default_dtype)
  local journal = internal.call_as_script(forward.run, tape, run, trail, entry.journal, entry.f, entry.arguments())
  internal.free_journal(journal)
  if trail.length ~= entry.first_trail.length or #tape - before ~= entry.last - entry.first + 1 then Trail.refuse() end
  for i = entry.first, entry.last do
    if not Tape.move_saved(tape[before + 1 + i - entry.first], tape[i]) then Trail.refuse() end
  end
  Tape.release(entry)
end

-- ---- The forward pass ----

local function finish(tape, entry, journal, _, ...)
  entry.last, entry.journal = #tape, journal
  for i = entry.first, entry.last do
    Tape.release(tape[i])
    tape[i].repeats = nil -- A later step cannot compute its input from what this one no longer has.
  end
  if entry.last < entry.first then Tape.release(entry) else tape[#tape + 1] = entry end
  return ...
end

local function checkpointed_function(f)
  local function checkpointed(...)
    local tape = forward.open[#forward.open]
    if not tape or tape.trail then return f(...) end
    local entry = {propagate = recompute, f = f, first = #tape + 1, first_trail = Trail.new(tape)}
    local arguments = table.pack(...)
    entry.autocast, entry.default_dtype = ty.autocast_dtype(), ty.default_dtype()
    entry.arguments = trees.snapshot(trees.replaced(arguments, function(tensor) return Tape.hold(entry, tensor) end))
    return finish(tape, entry, run(entry.first_trail, nil, f, arguments))
  end
  wrapped[checkpointed] = {f}
  return checkpointed
end

local call_part = checkpointed_function(function(self, ...) return self.module(...) end)

-- A function around a module would hide its parameters from the model that it is put in.
function checkpoint.checkpoint(f)
  checks.callable(f, "f")
  return type(f) == "table" and modules.Module({module = f}, call_part) or checkpointed_function(f)
end

return checkpoint
