-- Memory has one version, so a write to any row of a buffer makes all that was saved of it suspect. Each alias group
-- has a log of its taped writes, which tells whether they reached the saved elements.
local checks = require "tycho.checks"
local layouts = require "tycho.gradients.layouts"
local core = require "tycho.core"

local ty, locate = core.functions, core.internal.locator()

local overwrites = {}

---Notes that `name` wrote `target`, whose version was `before`. A log has all the writes from `since` to `version`.
function overwrites.note(logs, target, name, before)
  local layout, group, version = layouts.of(target)
  local log = logs[group]
  if not log or log.version ~= before then log = {since = before} end
  logs[group], log.version, log[#log + 1] = log, version, {name = name, layout = layout, version = version}
end

-- The two parts of a complex number may be written apart.
local function in_reals(layout)
  return layout.is_complex and layouts.as_pairs(layout) or layout
end

-- For each element, the position in the log of its last write, or 0. Nil if some saw the memory as other elements.
local function last_writes(log, whole)
  whole = in_reals(whole)
  local positions = ty.zeros{whole.numel, dtype = "int32", device = "cpu"}
  for position, write in ipairs(log) do
    if not layouts.fits(write.layout, whole) then return nil end
    if write.layout.numel > 0 then layouts.cut(positions, whole, in_reals(write.layout)):fill_(position) end
  end
  return positions:keep()
end

-- The last write that may have reached the tensor.
local function last_write_to(log, layout)
  log.positions = log.positions or last_writes(log, log.whole)
  if not log.positions or not layouts.fits(layout, log.whole) then return log[#log] end
  return log[layouts.cut(log.positions, in_reals(log.whole), in_reals(layout)):max():item()]
end

---Refuses if the elements of `tensor`, which the derivative of `name` needs, may have changed since that version.
function overwrites.check(logs, tensor, saved_version, name)
  local layout, group, version = layouts.of(tensor)
  if not layout then checks.refuse("the derivative of '%s' needs a tensor that was then freed", name) end
  if layout.numel == 0 then return end
  local log = logs[group]
  if log and not log.whole then log.whole = layouts.around(tensor) end
  local write = log and core.internal.call_unrecorded(last_write_to, log, layout)
  local writer = write and write.version > saved_version and write.name
  if not writer and log and log.since <= saved_version and log.version == version then return end
  checks.refuse("the derivative of '%s' needs a tensor that was then changed in place%s: change a clone instead", name,
    writer and (" by '%s'"):format(writer) or "")
end

---The same for the `held` of a step, if it has any.
function overwrites.check_held(logs, held, name)
  for i = 1, held and #held or 0, 2 do
    local _, version = locate(held[i])
    if version ~= held[i + 1] then overwrites.check(logs, held[i], held[i + 1], name) end
  end
end

return overwrites
