-- ty.bench: how long one call of a function takes.
local checks = require "tycho.checks"
local core = require "tycho.core"
local errors = require "tycho.errors"

local clock, synchronize = core.functions.clock, core.internal.synchronize

local timing = {}

local DEFAULT_SECONDS, BATCHES, FEWEST_BATCHES = 0.5, 25, 3

-- The GPU is waited for only at the ends, so that launches overlap its work as they do in a program.
local function time_batch(f, calls)
  synchronize()
  local start = clock()
  for _ = 1, calls do f() end
  synchronize()
  return clock() - start
end

local function calls_that_fill(f, seconds)
  local calls = 1
  while time_batch(f, calls) < seconds do calls = calls * 2 end
  return calls
end

local function read_seconds(f, options)
  checks.callable(f, "f")
  checks.argument(options == nil or type(options) == "table", "a table", "options", options)
  for name in next, options or {} do
    if name ~= "seconds" then checks.refuse("unknown option '%s'; the options are: seconds", name) end
  end
  local seconds = options and options.seconds or DEFAULT_SECONDS
  local is_in_range = math.type(seconds) and seconds > 0 and seconds <= 3600
  checks.argument(is_in_range, "more than 0 and at most 3600", "seconds", seconds)
  return seconds
end

function timing.bench(f, options, ...)
  local seconds = errors.arguments_of("bench", read_seconds, f, options, ...)
  f() -- which may compile kernels and load libraries
  local calls = calls_that_fill(f, seconds / BATCHES)
  local times, deadline = {}, clock() + seconds
  repeat
    times[#times + 1] = time_batch(f, calls) / calls
  until #times >= FEWEST_BATCHES and clock() > deadline
  table.sort(times)
  local median = (times[(#times + 1) // 2] + times[#times // 2 + 1]) / 2
  local details = {fastest = times[1], slowest = times[#times], calls = #times * calls}
  return median, setmetatable(details, core.record_metatable)
end

return timing
