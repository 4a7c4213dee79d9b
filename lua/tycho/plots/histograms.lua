-- Counts the series of a plot in bins that they share.
local checks = require "tycho.checks"
local core = require "tycho.core"

local ty = core.functions

local histograms = {}

local MOST_USUAL_BINS, MOST_BINS = 60, 10000

-- Whole numbers get bins that each hold equally many of them, as any others would show a comb that is not there.
local function usual_edges(axis, count, are_whole)
  local bins = math.min(MOST_USUAL_BINS, math.ceil(2 * count ^ (1 / 3)))
  local span = axis.high - axis.low + 1
  if not are_whole or math.max(-axis.low, axis.high) > 2 ^ 50 then return bins, axis.low, axis.high end
  local width = span <= MOST_USUAL_BINS and 1 or math.ceil(span / bins)
  bins, axis.is_whole = math.ceil(span / width), true
  return bins, axis.low - 0.5, axis.low - 0.5 + bins * width
end

local function edges_for(axis, bins, count, are_whole)
  if type(bins) == "table" or ty.is_tensor(bins) then
    local given = ty.is_tensor(bins) and bins:cpu():to("float64") or ty.tensor(bins, {dtype = "float64"})
    local edges = axis:transform(given)
    local is_valid = edges:dim() == 1 and #edges >= 2 and #edges <= MOST_BINS + 1 and edges:isfinite():all()
    checks.argument(is_valid and edges:diff():gt(0):all(), "edges that rise", "bins", bins)
    return edges
  end
  local low, high = axis.low, axis.high
  if not bins then bins, low, high = usual_edges(axis, count, are_whole) end
  local margin = low == high and math.max(0.5, math.abs(low) * 0x1p-20) or 0
  local shares = ty.linspace(0, 1, bins + 1, {dtype = "float64"})
  return ((1 - shares) * (low - margin) + shares * (high + margin)):cummax(1)
end

---Gives each series its edges and heights, and the axes their ranges.
---@param figure tycho.plots.Figure
---@param bins any
function histograms.count(figure, bins)
  if bins ~= nil and type(bins) ~= "table" and not ty.is_tensor(bins) then
    bins = checks.integer(bins, "bins")
    checks.argument(bins >= 1 and bins <= MOST_BINS, ("from 1 to %d"):format(MOST_BINS), "bins", bins)
  end
  local finite, left_out, longest, are_whole = {}, 0, 0, not figure.x.is_log
  for i, one in ipairs(figure) do
    local values = figure.x:transform(one.y:to("float64"))
    finite[i] = values[values:isfinite()]
    left_out, longest = left_out + #values - figure.x:include(finite[i]), math.max(longest, #finite[i])
    are_whole = are_whole and finite[i]:equal(finite[i]:floor())
  end
  if left_out > 0 then figure.notes[1] = ("%d left out that are %s"):format(left_out, figure.x:unplaceable()) end
  if longest == 0 then return end

  local edges, outside = edges_for(figure.x, bins, longest, are_whole), 0
  figure.x.low, figure.x.high = edges:get(1), edges:get(-1)
  figure.y.low = figure.y.is_log and math.log(0.5, 10) or 0
  figure.y.high, figure.y.is_whole = figure.y.is_log and 0 or 1, true
  for i, one in ipairs(figure) do
    local counts = finite[i]:histogram(edges:to(finite[i]:device())):cpu()
    local heights = figure.y:transform(counts:to("float64"))
    figure.y:include(heights[heights:isfinite()])
    one.edges, one.heights, outside = edges:totable(), heights:totable(), outside + #finite[i] - counts:sum():item()
  end
  if outside > 0 then table.insert(figure.notes, ("%d outside the bins"):format(outside)) end
end

return histograms
