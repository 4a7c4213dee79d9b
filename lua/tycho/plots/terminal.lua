-- Draws a plot in characters. With colour and Unicode each is a Braille pattern of 2 by 4 dots, and otherwise one dot.
local screen = require "tycho.terminal.screen"
local shapes = require "tycho.plots.shapes"

local terminal = {}

local PENS = "*o+x#@%&=~"
local COLOURS = {33, 208, 35, 197, 135, 37, 178, 205, 130, 245}
local BRAILLE, BRAILLE_BITS = 0x2800, {[0] = {[0] = 64, 4, 2, 1}, {[0] = 128, 32, 16, 8}}
local USUAL_HEIGHT, FEWEST_COLUMNS = 12, 4

local function nearest(position)
  return math.floor(position + 0.5)
end

-- ---- The grid of dots, which count from 0 at the bottom left ----

local function new_grid(columns, rows, is_fine)
  local across, up = is_fine and 2 or 1, is_fine and 4 or 1
  return {
    columns = columns, rows = rows, across = across, up = up, right = columns * across - 1, top = rows * up - 1,
    is_fine = is_fine, pens = {}, bits = {},
  }
end

local function set_dot(grid, pen, x, y)
  local cell = y // grid.up * grid.columns + x // grid.across
  grid.pens[cell], grid.bits[cell] = pen, (grid.bits[cell] or 0) | BRAILLE_BITS[x % grid.across][y % grid.up]
end

local function draw_stroke(grid, pen, points)
  local x, y = nearest(points[1] * grid.right), points[2] * grid.top
  for i = 1, #points, 2 do
    local to_x, to_y = nearest(points[i] * grid.right), points[i + 1] * grid.top
    local steps = math.max(1, math.abs(to_x - x), math.ceil(math.abs(to_y - y)))
    for step = 0, steps do
      set_dot(grid, pen, nearest(x + (to_x - x) * step / steps), nearest(y + (to_y - y) * step / steps))
    end
    x, y = to_x, to_y
  end
end

-- Bars of several series are only outlined, so that none hides another.
local function draw_bar(grid, pen, bar, is_filled)
  local left, right, top = table.unpack(bar)
  local first, height = math.min(nearest(left * (grid.right + 1)), grid.right), nearest(top * grid.top)
  for x = first, math.max(first, nearest(right * (grid.right + 1)) - 1) do
    for y = is_filled and 0 or height, height do set_dot(grid, pen, x, y) end
  end
end

local function draw_shapes(grid, pen, found, is_alone)
  for _, stroke in ipairs(found.strokes) do draw_stroke(grid, pen, stroke) end
  for _, dot in ipairs(found.dots) do set_dot(grid, pen, nearest(dot[1] * grid.right), nearest(dot[2] * grid.top)) end
  for _, bar in ipairs(found.bars) do draw_bar(grid, pen, bar, is_alone) end
end

local function character_of(grid, pen, bits)
  if not grid.is_fine then return PENS:sub(pen, pen) end
  return ("\27[38;5;%dm%s\27[0m"):format(COLOURS[pen], utf8.char(BRAILLE | bits))
end

local function row_of(grid, row)
  local characters = {}
  for cell = row * grid.columns, (row + 1) * grid.columns - 1 do
    characters[#characters + 1] = grid.pens[cell] and character_of(grid, grid.pens[cell], grid.bits[cell]) or " "
  end
  return table.concat(characters)
end

-- ---- What is around it ----

local function labels_of_rows(axis, height)
  if not axis.low then return {}, 0 end
  local low, high = axis:ends()
  local labels = axis.low == axis.high and {[nearest((height - 1) / 2)] = low} or {[0] = low, [height - 1] = high}
  return labels, math.max(#low, #high)
end

local function axis_with_marks(all, columns)
  local characters = {}
  for column = 1, columns do characters[column] = "-" end
  for mark in ("v^?"):gmatch(".") do
    for _, found in ipairs(all) do
      for _, share in ipairs(found.marks[mark] or {}) do characters[1 + nearest(share * (columns - 1))] = mark end
    end
  end
  return table.concat(characters)
end

local function centred(text, columns)
  return (" "):rep((columns - utf8.len(text)) // 2) .. text
end

local function labels_of_columns(axis, columns)
  local low, high = axis:ends()
  if axis.low == axis.high then return centred(low, columns) end
  return low .. (" "):rep(math.max(1, columns - utf8.len(low) - utf8.len(high))) .. high
end

-- Its phrases are kept whole, each on the first line that has room.
local function add_caption(lines, figure, all, grid, width)
  local phrases, room = {}, -1
  for pen, one in ipairs(figure.has_legend and figure or {}) do
    phrases[pen] = character_of(grid, pen, 0xFF) .. " is " .. one.label
  end
  for _, note in ipairs(shapes.notes(figure, all)) do phrases[#phrases + 1] = note end
  for _, phrase in ipairs(phrases) do
    local length = utf8.len((phrase:gsub("\27.-m", ""))) --[[@as integer]]
    if length + 2 <= room then
      lines[#lines], room = lines[#lines] .. ", " .. phrase, room - length - 2
    else
      lines[#lines + 1], room = phrase, width - length
    end
  end
end

---@param figure tycho.plots.Figure
---@param options tycho.Plot
---@return string
function terminal.draw(figure, options)
  local display = screen.of(screen.STDOUT)
  local width = screen.extent(options, "width", 16, display.columns)
  local height = screen.extent(options, "height", 2, math.min(USUAL_HEIGHT, display.rows - 4))
  if not figure.x.low then return table.concat({"no values", table.unpack(figure.notes)}, ", ") end

  local labels, margin = labels_of_rows(figure.y, height)
  local columns, indent = math.max(FEWEST_COLUMNS, width - margin - 2), (" "):rep(margin + 2)
  local grid, all, lines = new_grid(columns, height, display.has_colour and display.has_unicode), {}, {}
  for pen, one in ipairs(figure) do
    all[pen] = shapes.of(figure, one, grid.right + 1, grid.top + 1)
    draw_shapes(grid, pen, all[pen], #figure == 1)
  end

  lines[#lines + 1] = figure.title and indent .. centred(figure.title, columns)
  lines[#lines + 1] = figure.y.label
  for row = height - 1, 0, -1 do
    local label = labels[row] or ""
    lines[#lines + 1] = ((" "):rep(margin - #label) .. label .. " |" .. row_of(grid, row)):match("^(.*[^ ])")
  end
  lines[#lines + 1] = (" "):rep(margin) .. " +" .. axis_with_marks(all, columns)
  lines[#lines + 1] = indent .. labels_of_columns(figure.x, columns)
  lines[#lines + 1] = figure.x.label and indent .. centred(figure.x.label, columns)
  add_caption(lines, figure, all, grid, width)
  return table.concat(lines, "\n")
end

return terminal
