-- What a series looks like at some resolution. Only what can be told apart there leaves the series' device.
local core = require "tycho.core"
local scale = require "tycho.terminal.scale"
local series = require "tycho.plots.series"

local ty = core.functions

---Places are shares of the axes, from 0 to 1.
---@class tycho.plots.Shapes
---@field strokes number[][] Each is x and y in turn, of the points that a line joins.
---@field dots number[][] Each is x and y.
---@field bars number[][] Each is left, right and top.
---@field marks table<string, number[]> Where along x there are values that are not finite, by their character.

local shapes = {}

local function cells_of(shares, count)
  return (shares * (count - 1) + 0.5):floor():to("int64")
end

local function add_marks(marks, across, y, columns)
  for mark, is_marked in pairs{["?"] = y:isnan(), ["^"] = y:eq(math.huge), v = y:eq(-math.huge)} do
    for _, column in ipairs(cells_of(across[is_marked & across:isfinite()], columns):unique():totable()) do
      marks[mark] = marks[mark] or {}
      table.insert(marks[mark], column / (columns - 1))
    end
  end
end

-- Of the neighbours that fall in one column, the first, least, greatest and last draw the same as all would.
-- `positions` are those in the series, where a gap breaks the line. `last` is that of the point before these.
local function add_strokes(strokes, across, up, positions, columns, last)
  local starts_run = ty.cat{ty.ones{1, dtype = "bool", device = up:device()}, cells_of(across, columns):diff():ne(0)}
  local runs, firsts = starts_run:cumsum(1), starts_run:nonzero():reshape(-1)
  local lasts = ty.cat{firsts - 1, ty.full({1}, #up, {dtype = "int64", device = up:device()})}:narrow(1, 2, #firsts)
  local first_up = up[firsts]
  local rows = ty.stack({
    positions[firsts], positions[lasts], across[firsts], across[lasts], first_up, up[lasts],
    first_up:scatter_reduce(1, runs, up, "amin"), first_up:scatter_reduce(1, runs, up, "amax"),
  }, 2)
  for _, row in ipairs(rows:totable()) do
    local from, to, left, right, first, final, low, high = table.unpack(row)
    if from ~= last + 1 or not strokes[1] then strokes[#strokes + 1] = {} end
    local points = from == to and {left, first} or {left, first, left, low, right, high, right, final}
    table.move(points, 1, #points, #strokes[#strokes] + 1, strokes[#strokes])
    last = to
  end
  return last
end

local function add_dots(dots, seen, across, up, columns, rows)
  for _, cell in ipairs((cells_of(across, columns) * rows + cells_of(up, rows)):unique():totable()) do
    if not seen[cell] then dots[#dots + 1] = {cell // rows / (columns - 1), cell % rows / (rows - 1)} end
    seen[cell] = true
  end
end

local function add_bars(bars, figure, one)
  for i, height in ipairs(one.heights or {}) do
    if height > figure.y.low then
      bars[#bars + 1] = {figure.x:share(one.edges[i]), figure.x:share(one.edges[i + 1]), figure.y:share(height)}
    end
  end
end

---@param figure tycho.plots.Figure
---@param one tycho.plots.Series
---@param columns integer At least 2.
---@param rows integer Likewise.
---@return tycho.plots.Shapes
function shapes.of(figure, one, columns, rows)
  local found, seen, passed, last = {strokes = {}, dots = {}, bars = {}, marks = {}}, {}, 0, 0
  if one.kind == "histogram" then
    add_bars(found.bars, figure, one)
    return found
  end
  series.each_piece(figure, one, function(x, y)
    local all_across = figure.x:share(x)
    local kept = (x:isfinite() & y:isfinite()):nonzero():reshape(-1)
    if #kept < #y then add_marks(found.marks, all_across, y, columns) end
    local across, up = all_across[kept], figure.y:share(y[kept])
    if one.kind == "scatter" then
      add_dots(found.dots, seen, across, up, columns, rows)
    elseif #kept > 0 then
      last = add_strokes(found.strokes, across, up, kept:to("float64") + passed, columns, last)
    end
    passed = passed + #y
  end)
  return found
end

---Says what the marks mean, and what was left out.
---@param figure tycho.plots.Figure
---@param all tycho.plots.Shapes[]
---@return string[]
function shapes.notes(figure, all)
  local used = {}
  for _, found in ipairs(all) do
    for mark in pairs(found.marks) do used[mark] = true end
  end
  if not next(used) then return figure.notes end
  local legend = scale.legend(used):sub(3):gsub("%-inf", figure.y.is_log and "0 or less" or "%0")
  return {legend, table.unpack(figure.notes)}
end

return shapes
