-- ty.compile and ty.explain. A compiled function has a list of recordings, the latest used first. The `key` of one
-- stands for the plain values among the arguments, its `guards` for the Lua values that it read from outside, and its
-- `program` checks the tensors.
local Arguments = require "tycho.compiling.arguments"
local checks = require "tycho.checks"
local Guards = require "tycho.compiling.guards"
local Reach = require "tycho.compiling.reach"
local results = require "tycho.compiling.results"
local core = require "tycho.core"
local wrapped = require "tycho.wrapped"

local internal = core.internal
local must_run_plainly = internal.plainness_test()

local compiling = {}

local MOST_RECORDINGS, RECORDINGS_BEFORE_WARNING, LONGEST_PAUSE = 16, 8, 1024

local OTHER_VALUES = "an argument that is not a tensor has changed: pass changing numbers as tensors"
local OTHER_STATE = "%s has changed: keep what changes often in a tensor"
local OTHER_IDENTITY = "it can also reach one of its arguments from outside, and not the same each time"
local TENSOR_LEFT = "it leaves a tensor or generator that it made %s: return that, or make it beforehand"
local TABLE_CHANGED = "it changes a table among its arguments: return the new values, or write them with copy_"
local STATE_CHANGED = "it changes %s: do that outside it, or keep it in a tensor"
local TOO_MUCH = "it can read more than %d entries of tables, most of them in %s: look values up outside it"

local states = setmetatable({}, {__mode = "k"})

-- As pcall, but what fails inside gives a bare cause. The function's own errors do not come this way.
local attempt = internal.define("compiled function", "work arguments?...", false, pcall)

-- ---- Replaying ----

local function deliver(recording, objects, ...)
  return true, results.build(recording.outline, objects, ...)
end

-- An argument that is also within the function's reach is no argument like any other.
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
  return deliver(recordings[1], objects, ...)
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

-- Gives the name of something that has changed. A recording whose object has been replaced goes at once, as it may hold
-- the memory of a whole model.
local function review(recordings, key)
  local changed
  for position = #recordings, 1, -1 do
    local guards = recordings[position].guards
    if recordings[position].key == key and not guards.hold() then
      local name, old = guards:review()
      changed = name or changed
      if guards.reach.names[old] then internal.free_program(table.remove(recordings, position).program) end
    end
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

-- ---- Recording ----

local function warn_once(state, reason)
  state.count = state.count + 1
  if state.count ~= RECORDINGS_BEFORE_WARNING + 1 then return end
  local place = type(state.f) == "function" and debug.getinfo(state.f, "S")
  io.stderr:write(("tycho: the compiled function%s has been recorded %d times, the last because %s\n"):format(
    place and (" at %s:%d"):format(place.short_src, place.linedefined) or "", state.count, reason))
end

local function begin(f, ...)
  local arguments, reach = Arguments.new(...), Reach.new()
  reach:add(f, "f")
  arguments:add_to(reach)
  return {key = arguments.key, program = internal.new_program(arguments.objects)}, arguments, reach
end

local function call_traced(reach, f, list)
  local _ <close> = reach:trace()
  return f(table.unpack(list, 1, list.n))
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
    state.latest_text = internal.explain_program(recording.program)
    internal.free_program(recording.program)
  else
    remember(state, recording)
  end
  return select(2, deliver(recording, arguments.objects, ...))
end

-- Says why the recording is right for this call alone, if it is.
local function obstacle_of(recording, arguments, changed, has_leaks)
  if arguments:have_changed() then return TABLE_CHANGED end
  if has_leaks then return TENSOR_LEFT:format(changed and "in " .. changed or "outside itself") end
  local excess = recording.guards.excess
  return recording.guards.reach.impurity or changed and STATE_CHANGED:format(changed)
    or excess and TOO_MUCH:format(Guards.MOST_ENTRIES, excess) or recording.outline.obstacle
end

-- The `box` of the function's results is emptied, as a tensor that is still in reach counts as a leak.
local function finish(state, recording, arguments, reach, box)
  recording.guards, recording.identities = Guards.new(reach), arguments.identities
  recording.known = arguments:known_to(reach)
  local changed = recording.guards:review()
  recording.outline = results.outline(recording.program, arguments, reach.names, table.remove(box))
  state.obstacle = obstacle_of(recording, arguments, changed, not internal.finish_program(recording.program))
  return conclude(state, recording, arguments, internal.run_program(recording.program, arguments.held))
end

-- ---- Calling. Each of these is a tail call, so that level 2 is the caller of the compiled function ----

local function placed(succeeded, ...)
  if succeeded then return ... end
  if type(...) ~= "string" then error(..., 0) end
  error("compiled function: " .. ..., 2)
end

local function record_and_run(state, recording, arguments, reach)
  local _ <close> = arguments
  local box = {}
  internal.call_recorded(function() box[1] = table.pack(call_traced(reach, state.f, arguments.list)) end,
    recording.program)
  return attempt(finish, state, recording, arguments, reach, box)
end

local function record(state, reason, ...)
  state.reason = state.obstacle or reason
  warn_once(state, state.reason)
  local succeeded, recording, arguments, reach = attempt(begin, state.f, ...)
  if not succeeded then return placed(false, recording) end
  return placed(record_and_run(state, recording, arguments, reach))
end

-- A recording that is used once costs more than it gains. So after many such in a row, they come at doubling intervals.
local function is_pausing(state)
  local excess = state.misses - RECORDINGS_BEFORE_WARNING
  state.misses = state.misses + 1
  return excess > 0 and excess & math.min(excess, LONGEST_PAUSE) - 1 ~= 0
end

local function after_replay(state, given, succeeded, was_replayed, ...)
  if not succeeded then return placed(false, was_replayed) end
  if was_replayed then return ... end
  local reason, is_state = ...
  if (is_state or state.obstacle) and is_pausing(state) then return state.f(table.unpack(given, 1, given.n)) end
  return record(state, reason, table.unpack(given, 1, given.n))
end

function compiling.compile(f)
  checks.callable(f, "f")
  local state = {f = f, recordings = {}, count = 0, misses = 0, is_on = internal.compiling_is_on()}
  local function compiled(...)
    if not state.is_on or must_run_plainly() then return f(...) end
    return after_replay(state, table.pack(...), attempt(replay, state, ...))
  end
  states[compiled], wrapped[compiled] = state, f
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

---How often the function has been recorded.
---@param compiled function
---@return integer
function compiling.count_recordings(compiled)
  return states[compiled].count
end

return compiling
