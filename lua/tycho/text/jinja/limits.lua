-- What one rendering may spend. A template comes with a downloaded model, so all its work is counted, and before it is
-- done. A rendering runs none of the caller's code, so one set of counts serves them all.
local refuse = require "tycho.checks".refuse

local limits = {}

local BASE_STEPS, STEPS_PER_BYTE = 1000000, 16
local BASE_BYTES, BYTES_PER_BYTE = 16 << 20, 128
-- Some templates go through all the messages again for each one.
local STEPS_PER_PAIR, MOST_PAIRED = 8, 2000
local MOST_DEPTH = 1000

local most_steps, most_bytes, steps, bytes, depth = 0, 0, 0, 0, 0

---Starts the counts again, for an input of `size` bytes.
---@param size integer
---@param messages? integer
function limits.start(size, messages)
  local paired = math.min(messages or 0, MOST_PAIRED)
  most_steps = BASE_STEPS + STEPS_PER_BYTE * size + STEPS_PER_PAIR * paired * paired
  most_bytes = BASE_BYTES + BYTES_PER_BYTE * size
  steps, bytes, depth = 0, 0, 0
end

---Counts nodes that are evaluated, and items that are handled one by one.
---@param count number
function limits.steps(count)
  steps = steps + count
  if steps > most_steps then refuse("it takes more than %d steps, the limit for these messages", most_steps) end
end

---Counts text that is made or searched.
---@param count number
function limits.bytes(count)
  bytes = bytes + count
  if bytes > most_bytes then refuse("it handles more than %d bytes, the limit for these messages", most_bytes) end
end

---Counts items that are copied all at once, by the memory that they take.
---@param count integer
function limits.items(count)
  limits.bytes(16 * count)
end

---Calls `work` as one step, and one level deeper. All recursion goes through here.
---@param work function
---@param ... any
---@return any
function limits.nested(work, ...)
  limits.steps(1)
  depth = depth + 1
  if depth > MOST_DEPTH then refuse("its calls or values nest more than %d deep", MOST_DEPTH) end
  local result = work(...)
  depth = depth - 1
  return result
end

return limits
