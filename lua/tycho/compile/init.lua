-- ty.compile and ty.explain. A compiled function has a list of recordings, the latest used first. The `key` of one
-- stands for the plain values among the arguments, its `guards` for the Lua values that it read from outside, and its
-- `program` checks the tensors.
local checks = require "tycho.checks"
local recorder = require "tycho.compile.recording"
local results = require "tycho.compile.results"
local core = require "tycho.core"
local wrapped = require "tycho.wrapped"

local internal, attempt = core.internal, recorder.attempt
local must_run_plainly = internal.plainness_test()

local compiling = {}

local RECORDINGS_BEFORE_WARNING, LONGEST_PAUSE = 8, 1024

local OTHER_VALUES = "an argument that is not a tensor has changed: pass changing numbers as tensors"
local OTHER_STATE = "%s has changed: keep what changes often in a tensor"
local OTHER_IDENTITY = "it can also reach one of its arguments from outside, and not the same each time"

local states = setmetatable({}, {__mode = "k"})

-- ---- Replaying ----

-- If an argument was also an upvalue or a global, the function may have compared the two. A replay needs that object.
local function knows_the_same(recording, objects)
  local names, known = recording.guards.reach.names, recording.known
  for position = 1, #objects do
    local object = objects[position]
    if not rawequal(known[position], names[object] and object) then return false end
  end
  return true
end

local replay_from

local function go_on(state, position, key, objects, difference, fits, ...)
  if not fits then return replay_from(state, position + 1, key, objects, difference or ...) end
  local recordings = state.recordings
  if position > 1 then table.insert(recordings, 1, table.remove(recordings, position)) end
  state.misses, state.obstacle = 0, nil
  return true, results.build(recordings[1].outline, objects, ...)
end

-- Gives true and the results, or false and how the tensors differ from those of a recording that would otherwise do.
function replay_from(state, first, key, objects, difference)
  for position = first, #state.recordings do
    local recording = state.recordings[position]
    if recording.key == key and recording.guards.hold() then
      if knows_the_same(recording, objects) then
        return go_on(state, position, key, objects, difference, internal.run_program(recording.program, objects))
      end
      difference = difference or OTHER_IDENTITY
    end
  end
  return false, key, objects, difference
end

-- Gives the name of something that has changed.
local function review(recordings, key)
  local changed
  for position = #recordings, 1, -1 do
    local guards = recordings[position].guards
    if recordings[position].key == key and not guards.hold() then changed = guards:review() or changed end
  end
  return changed
end

local function explain_miss(changed, was_replayed, ...)
  if was_replayed then return true, ... end
  local difference = select(3, ...)
  return false, difference or changed and OTHER_STATE:format(changed) or OTHER_VALUES, changed and not difference
end

local function after_quick_look(state, was_replayed, ...)
  if was_replayed then return true, ... end
  local key, objects = ...
  local changed = review(state.recordings, key)
  return explain_miss(changed, replay_from(state, 1, key, objects))
end

-- Gives true and the results, or false, why no recording would do, and whether that is Lua's state.
local function replay(state, ...)
  return after_quick_look(state, replay_from(state, 1, internal.signature(...)))
end

-- ---- Calling. Each of these is a tail call, so that level 2 is the caller of the compiled function ----

local function raise(cause)
  if type(cause) ~= "string" then error(cause, 0) end
  error("compiled function: " .. cause, 2)
end

local function after_recording(state, given, succeeded, has_run, ...)
  if not succeeded then return raise(has_run) end
  if has_run then return ... end
  return state.f(table.unpack(given, 1, given.n))
end

local function warn_once(state, reason)
  state.count = state.count + 1
  if state.count ~= RECORDINGS_BEFORE_WARNING + 1 then return end
  local place = type(state.f) == "function" and debug.getinfo(state.f, "S")
  io.stderr:write(("tycho: the compiled function%s has been recorded %d times, the last because %s\n"):format(
    place and (" at %s:%d"):format(place.short_src, place.linedefined) or "", state.count, reason))
end

-- A recording that is used once costs more than it gains. So after many such in a row, they come at doubling intervals.
local function is_pausing(state)
  local excess = state.misses - RECORDINGS_BEFORE_WARNING
  state.misses = state.misses + 1
  return excess > 0 and excess & (math.min(excess, LONGEST_PAUSE) - 1) ~= 0
end

local function after_replay(state, given, succeeded, was_replayed, ...)
  if not succeeded then return raise(was_replayed) end
  if was_replayed then return ... end
  local reason, is_state = ...
  if (is_state or state.obstacle) and is_pausing(state) then return state.f(table.unpack(given, 1, given.n)) end
  state.reason = state.obstacle or reason
  warn_once(state, state.reason)
  return after_recording(state, given, recorder.record(state, table.unpack(given, 1, given.n)))
end

function compiling.compile(f)
  checks.callable(f, "f")
  local state = {f = f, recordings = {}, count = 0, misses = 0, is_on = internal.compiling_is_on()}
  local function compiled(...)
    if not state.is_on or must_run_plainly() then return f(...) end
    return after_replay(state, table.pack(...), attempt(replay, state, ...))
  end
  states[compiled], wrapped[compiled] = state, {f}
  return compiled
end

function compiling.explain(compiled)
  local state = states[compiled]
  checks.argument(state, "a function from ty.compile", "compiled", compiled)
  if not state.is_on then return "not compiled, as TYCHO_COMPILE is 0" end
  local latest = state.recordings[1]
  local text = state.obstacle and state.latest_text or latest and internal.explain_program(latest.program)
  local hindrance = state.obstacle or state.misses > RECORDINGS_BEFORE_WARNING and state.reason
  if not hindrance then return text or "not recorded yet" end
  return ("%s\nrecorded for each call or run as it is written, because %s"):format(text or "no kernels", hindrance)
end

---Gives a test of whether the Lua values that its latest call read are still the same, and their tensors unwritten.
---It gives nothing if that cannot be known.
---@param compiled function
---@return (fun(): boolean)?
function compiling.watch(compiled)
  local state = states[compiled]
  local guards = not state.obstacle and state.recordings[1] and state.recordings[1].guards
  if not guards or must_run_plainly() or not guards.hold() then return nil end
  return guards:watch()
end

---Frees its recordings now, and with them their hold on the tensors that they used.
---@param compiled function Any other function is left alone.
function compiling.forget(compiled)
  local recordings = states[compiled] and states[compiled].recordings or {}
  while recordings[1] do internal.free_program(table.remove(recordings).program) end
end

---How often the function has been recorded.
---@param compiled function
---@return integer
function compiling.count_recordings(compiled)
  return states[compiled].count
end

return compiling
