-- For pictures and plots: bringing a tensor down to the screen's size, and its values to the screen's range.
local checks = require "tycho.checks"
local core = require "tycho.core"

local scale = {}

function scale.check_numbers(tensor)
  if tensor:dtype() == "string" then checks.refuse("cannot draw strings") end
  if tensor:is_complex() then checks.refuse("cannot draw complex numbers: take :abs() or :real()") end
end

function scale.is_finite(value)
  return math.abs(value) < math.huge
end

function scale.runs_in(size, run)
  return (size - 1) // run + 1
end

-- Reduces each run along a dimension to one item, on the tensor's device and without copying it. The last may be short.
function scale.shrink(tensor, dim, run, reduce)
  local size = tensor:size(dim)
  if run == 1 or tensor:strides()[dim] == 0 then return tensor:narrow(dim, 1, scale.runs_in(size, run)) end
  local rest, parts = size % run, {}
  if size >= run then parts[1] = reduce(tensor:unfold(dim, run, run), -1) end
  if rest > 0 then parts[#parts + 1] = reduce(tensor:narrow(dim, -rest, rest), dim):unsqueeze(dim) end
  return core.functions.cat(parts, dim)
end

-- The least and the greatest finite number in nested lists, or nothing if there is none.
function scale.bounds(values, low, high)
  for _, value in ipairs(values) do
    if type(value) == "table" then
      low, high = scale.bounds(value, low, high)
    elseif scale.is_finite(value) then
      low, high = math.min(low or value, value), math.max(high or value, value)
    end
  end
  return low, high
end

-- Where a finite value lies, from 0 at `low` to 1 at `high`.
function scale.share(value, low, high)
  if low == high then return value < low and 0 or value > high and 1 or 0.5 end
  local unit = scale.is_finite(high - low) and 1 or 0.5
  return math.max(0, math.min(1, (value * unit - low * unit) / (high * unit - low * unit)))
end

-- A format with enough digits to tell the two apart.
function scale.format_for(low, high)
  for digits = 4, 16 do
    local format = "%." .. digits .. "g"
    if low == high or format:format(low) ~= format:format(high) then return format end
  end
  return "%.17g"
end

local MEANINGS = {{"?", "nan"}, {"^", "inf"}, {"v", "-inf"}}

-- The character that stands for a value that is not finite.
function scale.mark(value)
  return value ~= value and "?" or value == math.huge and "^" or value == -math.huge and "v" or nil
end

-- Explains the marks in a set of them.
function scale.legend(marks)
  local text = ""
  for _, meaning in ipairs(MEANINGS) do
    if marks[meaning[1]] then text = ("%s, %s is %s"):format(text, meaning[1], meaning[2]) end
  end
  return text
end

return scale
