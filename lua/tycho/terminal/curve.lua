-- ty.plot: curves in the terminal. A column spans the least to the greatest of its values, so no spike is lost.
local checks = require "tycho.checks"
local core = require "tycho.core"
local scale = require "tycho.terminal.scale"
local screen = require "tycho.terminal.screen"

local ty, operations = core.functions, core.methods.tensor

local curve = {}

local PENS = "*o+x#@"
local USUAL_HEIGHT, FEWEST_COLUMNS = 12, 4

local function from_list(list)
  return ty.is_tensor(list[1]) and ty.stack(list) or ty.tensor(list, {dtype = "float64"})
end

-- A matrix with a curve in each row.
local function as_rows(values)
  checks.argument(ty.is_tensor(values) or type(values) == "table", "a tensor or a list", "values", values)
  local tensor = type(values) == "table" and from_list(table.move(values, 1, #values, 1, {})) or values
  scale.check_numbers(tensor)
  if tensor:dim() > 2 or tensor:dim() == 2 and #tensor > #PENS and tensor:size(2) ~= 1 and tensor:numel() > 0 then
    checks.refuse("expected a vector, or a matrix of at most %d curves, one to a row, got %s", #PENS, tensor:shape())
  end
  return tensor:dim() == 2 and tensor:size(2) ~= 1 and tensor or tensor:reshape(1, tensor:numel())
end

local function numbers(tensor)
  return tensor:cpu():to("float64"):totable()
end

local function finite_bounds(values)
  local finite = values[values:isfinite()]
  return #finite > 0 and {finite:min():item(), finite:max():item()} or {}
end

-- For each run of values, a list of the least and the greatest finite one, with the `mark` of any other.
local function points_of(values, run)
  local lows = numbers(scale.shrink(values, 1, run, operations.min))
  local highs = numbers(scale.shrink(values, 1, run, operations.max))
  local points = {}
  for i, low in ipairs(lows) do
    local mark, first = scale.mark(highs[i]) or scale.mark(low), (i - 1) * run + 1
    local has_others = mark and run > 1 and values:strides()[1] ~= 0
    points[i] = has_others and ty.scope(finite_bounds, values:narrow(1, first, math.min(run, #values - first + 1)))
      or mark and {} or {low, highs[i]}
    points[i].mark = mark
  end
  return points
end

local function blank_grid(columns, height)
  local grid = {}
  for row = 0, height do
    grid[row] = {}
    for column = 1, columns do grid[row][column] = row == 0 and "-" or " " end
  end
  return grid
end

local function nearest(position)
  return math.floor(position + 0.5)
end

local function draw_line(grid, pen, from_column, from_row, to_column, to_row)
  local steps = math.max(1, math.abs(to_column - from_column), math.ceil(math.abs(to_row - from_row)))
  for step = 0, steps do
    local row = from_row + (to_row - from_row) * step / steps
    grid[nearest(row)][nearest(from_column + (to_column - from_column) * step / steps)] = pen
  end
end

-- Row 0 of the grid is the axis, which takes the marks.
local function draw_curve(grid, pen, points, low, high, marks)
  local function row_of(value) return 1 + scale.share(value, low, high) * (#grid - 1) end
  local last_column, last_bottom, last_top
  for i, point in ipairs(points) do
    local column = 1 + nearest((i - 1) * (#grid[0] - 1) / math.max(1, #points - 1))
    if point.mark then grid[0][column], marks[point.mark] = point.mark, true end
    if point[1] then
      local bottom, top = row_of(point[1]), row_of(point[2])
      draw_line(grid, pen, column, bottom, column, top)
      if last_column then
        local from = math.max(last_bottom, math.min(last_top, bottom))
        draw_line(grid, pen, last_column, from, column, math.max(bottom, math.min(top, from)))
      end
      last_bottom, last_top = bottom, top
    end
    last_column = point[1] and column
  end
end

-- The labels of the rows that have one, and their width.
local function labels_for(low, high, height)
  if not low then return {}, 0 end
  local format = scale.format_for(low, high)
  local labels = low == high and {[nearest((height + 1) / 2)] = ("%.7g"):format(low)}
    or {[1] = format:format(low), [height] = format:format(high)}
  local width = 0
  for _, label in pairs(labels) do width = math.max(width, #label) end
  return labels, width
end

local function lines_of(grid, labels, margin)
  local lines = {}
  for row = #grid, 0, -1 do
    local label = labels[row] or ""
    local line = (" "):rep(margin - #label) .. label .. (row == 0 and " +" or " |") .. table.concat(grid[row])
    lines[#lines + 1] = line:match("^(.*%S)")
  end
  return lines
end

local function caption_for(rows, marks)
  local caption = ""
  for i = 1, #rows > 1 and #rows or 0 do caption = ("%s, %s is row %d"):format(caption, PENS:sub(i, i), i) end
  return (caption .. scale.legend(marks)):sub(3)
end

local function curves_in(rows, columns)
  local curves = {}
  for i = 1, #rows do curves[i] = points_of(rows[i], scale.runs_in(rows:size(2), columns)) end
  return curves
end

local function render(values, options)
  local terminal, rows = screen.of(screen.STDOUT), as_rows(values)
  local width = screen.extent(options, "width", 16, terminal.columns)
  local height = screen.extent(options, "height", 2, math.min(USUAL_HEIGHT, terminal.rows - 4))
  if rows:numel() == 0 then return "no values" end

  -- The labels decide how many columns are left, so a first pass finds them.
  local low, high = scale.bounds(curves_in(rows, width))
  local labels, margin = labels_for(low, high, height)
  local columns = math.max(FEWEST_COLUMNS, width - margin - 2)
  local grid, marks = blank_grid(columns, height), {}
  for i, points in ipairs(curves_in(rows, columns)) do draw_curve(grid, PENS:sub(i, i), points, low, high, marks) end

  local lines, count, caption = lines_of(grid, labels, margin), tostring(rows:size(2)), caption_for(rows, marks)
  local last = count == "1" and "" or (" "):rep(math.max(1, columns - 1 - #count)) .. count
  lines[#lines + 1] = (" "):rep(margin + 2) .. "1" .. last
  if caption ~= "" then lines[#lines + 1] = screen.wrapped(caption, width) end
  return table.concat(lines, "\n")
end

function curve.plot(values, options)
  print(ty.scope(function() return render(values, options) end))
end

return curve
