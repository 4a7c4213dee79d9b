-- ty.profile: the time and the bytes of each operation, as a table that prints and as a Chrome trace.
local checks = require "tycho.checks"
local core = require "tycho.core"
local errors = require "tycho.errors"

local profiling = {}

local Profile = {__name = "tycho.profile"}
profiling.methods = Profile
Profile.__index = Profile

local function totals_of(events)
  local totals, by_key = {}, {}
  for _, event in ipairs(events) do
    local key = event.name .. " " .. event.device
    local total = by_key[key] or {name = event.name, device = event.device, calls = 0, seconds = 0, bytes = 0}
    if total.calls == 0 then by_key[key], totals[#totals + 1] = total, total end
    total.calls, total.seconds, total.bytes = total.calls + 1, total.seconds + event.seconds, total.bytes + event.bytes
  end
  table.sort(totals, function(a, b) return a.seconds > b.seconds end)
  return totals
end

---@param totals tycho.ProfileTotal[]
function Profile.__tostring(totals)
  local lines, all_seconds = {("%-24s %-7s %8s %11s %6s %11s %8s"):format(
    "operation", "device", "calls", "ms", "share", "MB", "GB/s")}, 0
  for _, total in ipairs(totals) do all_seconds = all_seconds + total.seconds end
  for _, total in ipairs(totals) do
    local rate = total.bytes > 0 and total.seconds > 0 and ("%.1f"):format(total.bytes / total.seconds / 1e9) or "-"
    lines[#lines + 1] = ("%-24s %-7s %8d %11.3f %5.1f%% %11.3f %8s"):format(total.name, total.device, total.calls,
      total.seconds * 1e3, all_seconds > 0 and 100 * total.seconds / all_seconds or 0, total.bytes / 1e6, rate)
  end
  return table.concat(lines, "\n")
end

-- Names are the engine's own, so none needs escaping. Times are in microseconds, and written without a decimal point,
-- which the locale could turn into a comma.
local function span(event, track, start, seconds)
  return ('{"name":"%s","ph":"X","pid":1,"tid":%d,"ts":%.0fe-3,"dur":%.0fe-3,"args":{"bytes":%d}}'):format(
    event.name, track, start * 1e9, seconds * 1e9, event.bytes)
end

local function track_name(track, name)
  return ('{"name":"thread_name","ph":"M","pid":1,"tid":%d,"args":{"name":"%s"}}'):format(track, name)
end

local function trace_text(events)
  local lines, tracks = {track_name(0, "host")}, {}
  for _, event in ipairs(events) do
    lines[#lines + 1] = span(event, 0, event.host_start, event.host_seconds)
    if event.device ~= "cpu" then
      if not tracks[event.device] then
        tracks[event.device] = tonumber(event.device:match("%d+")) + 1
        lines[#lines + 1] = track_name(tracks[event.device], event.device)
      end
      lines[#lines + 1] = span(event, tracks[event.device], event.start, event.seconds)
    end
  end
  return '{"traceEvents":[\n' .. table.concat(lines, ",\n") .. "\n]}\n"
end

local function write_trace(profile, path)
  checks.argument(getmetatable(profile) == Profile, "a profile", "profile", profile)
  checks.argument(type(path) == "string" and not path:find("\0", 1, true), "a path", "path", path)
  local text = trace_text(profile.events)
  local file <close>, cause = io.open(path, "w")
  if not file then return checks.refuse("%s", cause) end
  local written, why = file:write(text)
  if written then written, why = file:flush() end
  if not written then checks.refuse("%s: %s", path, why) end
end

function Profile:save_trace(path, ...)
  errors.arguments_of("save_trace", write_trace, self, path, ...)
end

local function summarise(events, ...)
  local profile = totals_of(events)
  profile.events = events
  return setmetatable(profile, Profile), ...
end

function profiling.profile(f, ...)
  errors.arguments_of("profile", checks.callable, f, "f")
  return summarise(core.internal.record(f, ...))
end

return profiling
