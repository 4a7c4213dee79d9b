-- ty.compile and ty.explain. A compiled function has a list of recordings, the latest used first. The `key` of one
-- stands for the plain values among the arguments, its `modes` are those of the modules that it used, and its `program`
-- checks the tensors.
local Arguments = require "tycho.compiling.arguments"
local checks = require "tycho.checks"
local results = require "tycho.compiling.results"
local core = require "tycho.core"

local is_tensor, internal = core.functions.is_tensor, core.internal
local must_run_plainly = internal.plainness_test()

local compiling = {}

local MOST_RECORDINGS, RECORDINGS_BEFORE_WARNING = 16, 8

local OTHER_VALUES = "an argument that is not a tensor has changed: pass changing numbers as tensors"
local TENSOR_LEFT = "it leaves a tensor or generator that it made outside itself: return that, or make it beforehand"
local TABLE_CHANGED = "it changes a table among its arguments: return the new values, or write them with copy_"
local OTHER_MODE = "a module has another mode"
local MODE_CHANGED = "it leaves a module in another mode: call train or eval outside it"

local states = setmetatable({}, {__mode = "k"})

-- As pcall, but what fails inside gives a bare cause. The function's own errors do not come this way.
local attempt = internal.define("compiled function", "work arguments?...", false, pcall)

-- ---- Replaying ----

local function deliver(recording, objects, ...)
  return true, results.build(recording.outline, objects, ...)
end

local function has_its_modes(recording)
  for mode, training in next, recording.modes do
    if mode.training ~= training then return false end
  end
  return true
end

local replay_from

local function go_on(state, position, key, objects, difference, fits, ...)
  if not fits then return replay_from(state, position + 1, key, objects, difference or ...) end
  local recordings = state.recordings
  if position > 1 then table.insert(recordings, 1, table.remove(recordings, position)) end
  return deliver(recordings[1], objects, ...)
end

-- Gives true and the results, or false and why no recording would do.
function replay_from(state, first, key, objects, difference)
  for position = first, #state.recordings do
    local recording = state.recordings[position]
    if recording.key == key then
      if has_its_modes(recording) then
        return go_on(state, position, key, objects, difference, internal.run_program(recording.program, objects))
      end
      difference = difference or OTHER_MODE
    end
  end
  return false, difference or OTHER_VALUES
end

local function replay(state, ...)
  return replay_from(state, 1, internal.signature(...))
end

-- ---- Recording ----

local function warn_once(state, reason)
  state.count = state.count + 1
  if state.count ~= RECORDINGS_BEFORE_WARNING + 1 then return end
  local place = type(state.f) == "function" and debug.getinfo(state.f, "S")
  io.stderr:write(("tycho: the compiled function%s has been recorded %d times, the last because %s\n"):format(
    place and (" at %s:%d"):format(place.short_src, place.linedefined) or "", state.count, reason))
end

local function begin(...)
  local key, objects = internal.signature(...)
  local count = 0
  for _, object in ipairs(objects) do count = count + (is_tensor(object) and 1 or 0) end
  local tensors = {internal.new_program(objects, count)}
  return {key = key, modes = {}, program = table.remove(tensors, 1)}, Arguments.new(objects, tensors, ...)
end

local NOTING = setmetatable({}, {__close = function() core.modes_of_recording = nil end})

local function call_noting_modes(recording, f, arguments, box)
  local _ <close> = NOTING
  core.modes_of_recording = recording.modes
  box[1] = table.pack(f(arguments:unpack()))
end

local function remember(state, recording)
  table.insert(state.recordings, 1, recording)
  local oldest = state.recordings[MOST_RECORDINGS + 1]
  state.recordings[MOST_RECORDINGS + 1] = nil
  if oldest then internal.free_program(oldest.program) end
end

local function conclude(state, recording, arguments, fits, ...)
  if not fits then checks.refuse("%s", ...) end
  if state.obstacle then
    arguments:copy_back()
    state.latest_text = internal.explain_program(recording.program)
    internal.free_program(recording.program)
  else
    remember(state, recording)
  end
  return select(2, deliver(recording, arguments.objects, ...))
end

-- A recording that leaves a mark on Lua's values is right for this call alone. The `box` of the function's results is
-- emptied, as a tensor that is still in reach counts as such a mark.
local function finish(state, recording, arguments, box)
  recording.outline = results.outline(recording.program, arguments.positions, table.remove(box))
  recording.identities = arguments.identities
  local is_reusable = internal.finish_program(recording.program)
  state.obstacle = arguments:have_changed() and TABLE_CHANGED or not has_its_modes(recording) and MODE_CHANGED
    or not is_reusable and TENSOR_LEFT or nil
  return conclude(state, recording, arguments, internal.run_program(recording.program, arguments.objects))
end

-- ---- Calling. Each of these is a tail call, so that level 2 is the caller of the compiled function ----

local function placed(succeeded, ...)
  if succeeded then return ... end
  if type(...) ~= "string" then error(..., 0) end
  error("compiled function: " .. ..., 2)
end

local function record(state, reason, ...)
  warn_once(state, state.obstacle or reason)
  local succeeded, recording, arguments = attempt(begin, ...)
  if not succeeded then return placed(false, recording) end
  local box = {}
  internal.call_recorded(function() call_noting_modes(recording, state.f, arguments, box) end, recording.program)
  return placed(attempt(finish, state, recording, arguments, box))
end

local function after_replay(state, given, succeeded, was_replayed, ...)
  if not succeeded then return placed(false, was_replayed) end
  if was_replayed then return ... end
  return record(state, ..., table.unpack(given, 1, given.n))
end

function compiling.compile(f)
  checks.callable(f, "f")
  local state = {f = f, recordings = {}, count = 0, is_on = internal.compiling_is_on()}
  local function compiled(...)
    if not state.is_on or must_run_plainly() then return f(...) end
    return after_replay(state, table.pack(...), attempt(replay, state, ...))
  end
  states[compiled] = state
  return compiled
end

function compiling.explain(compiled)
  local state = states[compiled]
  checks.argument(state, "a function from ty.compile", "compiled", compiled)
  if not state.is_on then return "not compiled, as TYCHO_COMPILE is 0" end
  if state.obstacle then return ("%s\nrecorded for each call, because %s"):format(state.latest_text, state.obstacle) end
  return state.recordings[1] and internal.explain_program(state.recordings[1].program) or "not recorded yet"
end

return compiling
