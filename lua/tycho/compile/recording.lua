-- One call of a compiled function that no recording serves: its Lua runs, and then the program that it has recorded.
local Arguments = require "tycho.compile.arguments"
local checks = require "tycho.checks"
local Guards = require "tycho.compile.guards"
local Reach = require "tycho.compile.reach"
local results = require "tycho.compile.results"
local undoing = require "tycho.compile.undoing"
local core = require "tycho.core"

local internal = core.internal

local MOST_RECORDINGS = 16

local TENSOR_LEFT = "it leaves a tensor or generator that it made %s: return that, or make it beforehand"
local TABLE_CHANGED = "it changes a table among its arguments: return the new values, or write them with copy_"
local STATE_CHANGED = "it changes %s: do that outside it, or keep it in a tensor"
local CATCHES = "it catches errors that a recording cannot meet: call pcall outside it"
local TOO_MUCH = "it can read more than %d entries of tables, most of them in %s: look values up outside it"

-- As pcall, but Tycho's errors inside it get no name or line. The function's own errors do not come this way.
local attempt = internal.define("compiled function", "work arguments?...", false, pcall)

-- A recording that refers to a replaced tensor or table could keep an old model alive.
local function drop_outdated(recordings)
  for position = #recordings, 1, -1 do
    if recordings[position].guards:has_lost_an_object() then
      internal.free_program(table.remove(recordings, position).program)
    end
  end
end

local function begin(state, ...)
  drop_outdated(state.recordings)
  local arguments, reach = Arguments.new(...), Reach.new()
  reach:add(state.f, "f")
  reach:add(getmetatable(""), 'getmetatable("")')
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
  return results.build(recording.outline, arguments.objects, ...)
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
local function finish(state, recording, arguments, box)
  local reach = recording.guards.reach
  recording.identities, recording.known = arguments.identities, arguments:known_to(reach)
  local changed = recording.guards:review()
  recording.outline = results.outline(recording.program, arguments, reach.names, table.remove(box))
  state.obstacle = obstacle_of(recording, arguments, changed, not internal.finish_program(recording.program))
  return conclude(state, recording, arguments, internal.run_program(recording.program, arguments.held))
end

-- ---- Failures. What the function has assigned may be tensors that get their values only when the program runs ----

local function undo_on_failure(recording, arguments, succeeded, ...)
  if not succeeded then undoing.restore(recording.guards, arguments) end
  undoing.free_spares(recording.guards.reach)
  return succeeded, ...
end

local function run_so_far(recording, arguments)
  internal.finish_program(recording.program)
  internal.run_program(recording.program, arguments.held)
end

-- After an error that the function would have raised anyway, its work up to there stands.
local function abandon(recording, arguments, reach, cause)
  recording.guards = Guards.new(reach)
  if undoing.is_refusal(cause) then return undo_on_failure(recording, arguments, false) end
  local succeeded, earlier_cause = undo_on_failure(recording, arguments, attempt(run_so_far, recording, arguments))
  if not succeeded then error(earlier_cause, 0) end
end

local function call_recorded(f, recording, arguments, reach, box)
  local _ <close> = setmetatable({}, {__close = function(_, cause)
    if not box[1] then internal.call_unrecorded(abandon, recording, arguments, reach, cause) end
  end})
  box[1] = table.pack(call_traced(reach, f, arguments.list))
end

-- A pcall in the function works differently while it is recorded: no kernel has run yet, and calls that cannot be
-- compiled raise errors. If either may matter, the function runs again uncompiled.
local function must_start_again(recording, arguments)
  local reach = recording.guards.reach
  if not reach.catches then return false end
  local refusal = undoing.caught_refusal(reach)
  if undoing.is_complete(reach, arguments) then return refusal or internal.program_has_checks(recording.program) end
  return refusal and checks.refuse("%s", (refusal:gsub("^.-:%d+: ", "")))
end

local function settle(state, recording, arguments, box)
  if not must_start_again(recording, arguments) then return true, finish(state, recording, arguments, box) end
  state.obstacle, state.latest_text = CATCHES, nil
  undoing.restore(recording.guards, arguments)
  return false
end

-- ---- The whole ----

---Gives false and the cause of a failure, or true and whether the call has been made, and then its results.
---@param state table of the compiled function
---@param ... any its arguments
---@return boolean, any ...
local function record(state, ...)
  local has_begun, recording, arguments, reach = attempt(begin, state, ...)
  if not has_begun then return false, recording end
  local _ <close> = arguments
  local box = {}
  internal.call_recorded(function() call_recorded(state.f, recording, arguments, reach, box) end, recording.program)
  recording.guards = Guards.new(reach)
  return undo_on_failure(recording, arguments, attempt(settle, state, recording, arguments, box))
end

return {record = record, attempt = attempt}
