-- How far L-BFGS goes along a direction. A search sees only numbers: `try(length)` gives the point at that length.
local line_search = {}

---@class tycho.LinePoint
---@field length number
---@field loss number
---@field slope number Of the loss along the direction.
---@field is_finite boolean Whether the loss and all its gradients are.

local MOST_TRIALS = 25
-- The constants of Wolfe's two conditions, and how much of a step is left after one to where the loss is not finite.
local DECREASE, CURVATURE, BACKOFF = 1e-4, 0.9, 0.25

-- Where the cubic through two points has its minimum, within those lengths. If it has none, this gives `otherwise`.
local function cubic_minimum(a, b, least, most, otherwise)
  if a.length > b.length then a, b = b, a end
  local bend = a.slope + b.slope - 3 * (b.loss - a.loss) / (b.length - a.length)
  local root = math.sqrt(bend * bend - a.slope * b.slope)
  local length = b.length - (b.length - a.length) * (b.slope + root - bend) / (b.slope - a.slope + 2 * root)
  return length == length and math.max(least, math.min(length, most)) or otherwise
end

-- It keeps away from the ends, so that the bracket always shrinks.
local function length_between(best, other)
  if not other.is_finite then return best.length + (other.length - best.length) * BACKOFF end
  local least, most = math.min(best.length, other.length), math.max(best.length, other.length)
  local margin = (most - least) / 10
  return cubic_minimum(best, other, least + margin, most - margin, (least + most) / 2)
end

local function length_beyond(earlier, best)
  local most = 10 * best.length
  local length = cubic_minimum(earlier, best, 0, most, most)
  return length > best.length and math.max(length, 2 * best.length) or most
end

---Looks for a point where the loss has fallen enough, and the slope has flattened (Nocedal and Wright, algorithms 3.5
---and 3.6). Failing that it gives the lowest that it found, if that is below the start.
---@param try fun(length: number): tycho.LinePoint
---@param start tycho.LinePoint
---@param length number To try first.
---@param resolution number Lengths that are no further apart count as the same.
---@return tycho.LinePoint?
function line_search.strong_wolfe(try, start, length, resolution)
  local best, earlier, other = start, nil, nil -- a minimum lies between `best` and `other`
  for _ = 1, MOST_TRIALS do
    local point = try(length)
    -- Near a minimum, or after too short a step, the loss is too coarse to show a fall. Then the slope decides.
    local has_fallen = point.loss <= start.loss + DECREASE * length * start.slope and point.loss <= best.loss
      or point.loss == start.loss and (best == start or best.loss == start.loss and not other)
    if not (point.is_finite and has_fallen) then
      other = point
    elseif math.abs(point.slope) <= -CURVATURE * start.slope then
      return point
    else
      if point.slope * (other and other.length - length or 1) >= 0 then other = best end
      earlier, best = best, point
    end
    if other and math.abs(other.length - best.length) <= resolution then break end
    length = other and length_between(best, other) or length_beyond(earlier, best)
  end
  return best.loss < start.loss and best or nil
end

---Takes the length as it is, unless the loss there is not finite.
---@param try fun(length: number): tycho.LinePoint
---@param length number
---@return tycho.LinePoint?
function line_search.none(try, _, length)
  for trial = 0, MOST_TRIALS - 1 do
    local point = try(length * BACKOFF ^ trial)
    if point.is_finite then return point end
  end
end

return line_search
