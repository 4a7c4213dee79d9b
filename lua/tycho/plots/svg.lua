-- Draws a plot as SVG. The legend stands beside the axes, where it hides nothing.
local checks = require "tycho.checks"
local shapes = require "tycho.plots.shapes"

local svg = {}

-- The first six are from Okabe and Ito's palette for colour-blind readers.
local COLOURS = {
  "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222", "#7f4fc9", "#8c564b", "#999999",
}
local USUAL_WIDTH, USUAL_HEIGHT, SMALLEST, LARGEST = 720, 440, 200, 10000
-- In pixels. The viewer chooses the font, so a letter's width is a generous guess.
local LINE, LETTER, GAP, INSET, SWATCH = 18, 7.5, 8, 10, 22
local MANY_DOTS = 5000
-- In points. XML readers limit the length of an attribute.
local LONGEST_POLYLINE = 5000
local ENTITIES = {["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;"}

-- The locale may have a decimal comma.
local function number(value)
  return (("%.1f"):format(value):gsub("[^%d-]+", "."):gsub("%.0$", ""))
end

-- Adds a line. Numbers go where it has `%s`, and so do strings, which are taken as text.
local function add(page, format, ...)
  local values = {...}
  for i, value in ipairs(values) do
    values[i] = type(value) == "number" and number(value) or value:gsub("[&<>]", ENTITIES)
  end
  page[#page + 1] = format:format(table.unpack(values))
end

local function add_text(page, x, y, anchor, text)
  add(page, '<text x="%s" y="%s" text-anchor="%s">%s</text>', x, y, anchor, text)
end

-- The scripts of East Asia, from U+2E80 on, are about twice as wide.
local function width_of(text)
  local width = 0
  for _, code in utf8.codes(text) do width = width + (code >= 0x2E80 and 2 * LETTER or LETTER) end
  return width
end

local function widest(list, field)
  local width = 0
  for _, entry in ipairs(list) do width = math.max(width, width_of(entry[field])) end
  return width
end

-- ---- Layout ----

local function extent(options, name, usual)
  local value = checks.integer(options[name], name, usual)
  local expected = ("from %d to %d pixels"):format(SMALLEST, LARGEST)
  checks.argument(value >= SMALLEST and value <= LARGEST, expected, name, value)
  return value
end

local function ticks_along(axis, length)
  for most = math.max(2, length // 70), 3, -1 do
    local ticks = axis:ticks(most)
    if (widest(ticks, "text") + GAP) * #ticks <= length then return ticks end
  end
  return axis:ticks(2)
end

-- The frame is the box of the axes. The data lies a little inside, but bars stand on its floor. Long labels widen
-- the page rather than crush the frame.
local function lay_out(figure, width, height)
  local frame = {top = figure.title and 2 * LINE + GAP or LINE}
  frame.bottom = height - LINE - GAP - (figure.x.label and LINE + GAP or 0)
  frame.y_ticks = figure.y:ticks(math.max(3, (frame.bottom - frame.top) // 45))
  frame.left = widest(frame.y_ticks, "text") + 2 * GAP + (figure.y.label and LINE + GAP or 0)
  local overhang = widest(ticks_along(figure.x, width - frame.left), "text") / 2
  local beside = math.max(LINE, overhang, figure.has_legend and widest(figure, "label") + SWATCH + 4 * GAP or 0)
  frame.left = math.max(frame.left, overhang)
  frame.right = frame.left + math.max(width / 2, width - beside - frame.left, width_of(figure.title or ""))
  frame.x_ticks = ticks_along(figure.x, math.floor(frame.right - frame.left))
  local floor = frame.bottom - (figure[1].kind == "histogram" and 0 or INSET)
  frame.columns, frame.rows = math.floor(frame.right - frame.left - 2 * INSET), floor - frame.top - INSET
  function frame.x(share) return frame.left + INSET + share * frame.columns end
  function frame.y(share) return floor - share * frame.rows end
  return frame, math.ceil(frame.right + beside)
end

-- ---- Parts ----

local function draw_axes(page, figure, frame)
  local left, right, top, bottom = frame.left, frame.right, frame.top, frame.bottom
  for _, tick in ipairs(frame.x_ticks) do
    add(page, '<path d="M%s %sV%s" stroke="#e4e4e4"/>', frame.x(tick.share), top, bottom)
    add_text(page, frame.x(tick.share), bottom + LINE, "middle", tick.text)
  end
  for _, tick in ipairs(frame.y_ticks) do
    add(page, '<path d="M%s %sH%s" stroke="#e4e4e4"/>', left, frame.y(tick.share), right)
    add_text(page, left - GAP, frame.y(tick.share) + 4, "end", tick.text)
  end
  add(page, '<path d="M%s %sH%sV%sH%sz" fill="none" stroke="#666"/>', left, top, right, bottom, left)
  if figure.title then
    add(page, '<text x="%s" y="%s" text-anchor="middle" font-size="15">%s</text>', (left + right) / 2, LINE + GAP,
      figure.title)
  end
  if figure.x.label then add_text(page, (left + right) / 2, bottom + 2 * LINE + GAP / 2, "middle", figure.x.label) end
  if figure.y.label then
    add(page, '<text transform="translate(%s %s) rotate(-90)" text-anchor="middle">%s</text>', LINE + 2,
      (top + bottom) / 2, figure.y.label)
  end
end

local function draw_stroke(page, frame, points)
  if #points == 2 then return add(page, '<circle cx="%s" cy="%s" r="2"/>', frame.x(points[1]), frame.y(points[2])) end
  local places = {}
  for i = 1, #points, 2 do
    local place = number(frame.x(points[i])) .. "," .. number(frame.y(points[i + 1]))
    places[#places + 1] = place ~= places[#places] and place or nil
  end
  for first = 1, math.max(1, #places - 1), LONGEST_POLYLINE do
    add(page, '<polyline fill="none" stroke-width="1.5" stroke-linecap="round" stroke-linejoin="round" points="%s"/>',
      table.concat(places, " ", first, math.min(first + LONGEST_POLYLINE, #places)))
  end
end

local function draw_series(page, frame, one, found)
  for _, stroke in ipairs(found.strokes) do draw_stroke(page, frame, stroke) end
  for _, dot in ipairs(found.dots) do
    add(page, '<circle cx="%s" cy="%s" r="%s" stroke="none"/>', frame.x(dot[1]), frame.y(dot[2]),
      #one.y > MANY_DOTS and 1.5 or 3)
  end
  for _, bar in ipairs(found.bars) do
    local left, right, top = frame.x(bar[1]), frame.x(bar[2]), frame.y(bar[3])
    add(page, '<path d="M%s %sV%sH%sV%s"/>', left, frame.bottom, top, right, frame.bottom)
  end
  for mark in ("v^?"):gmatch(".") do
    for _, share in ipairs(found.marks[mark] or {}) do
      add_text(page, frame.x(share), mark == "^" and frame.top + INSET or frame.bottom - 1, "middle", mark)
    end
  end
end

local SWATCHES = {
  line = '<path d="M%s %sm-11 0h22" stroke-width="2"/>',
  scatter = '<circle cx="%s" cy="%s" r="4" stroke="none"/>',
  histogram = '<path d="M%s %sm-10 -5h20v10h-20z"/>',
}

-- Lines are drawn to a quarter of a pixel. So are dots, unless there are so many that they would fill the file.
local function shapes_of(figure, one, frame)
  local fineness = one.kind == "scatter" and #one.y > MANY_DOTS and 0.5 or #one.y > MANY_DOTS and 1 or 4
  return shapes.of(figure, one, math.ceil(frame.columns * fineness) + 1, math.ceil(frame.rows * fineness) + 1)
end

---@param figure tycho.plots.Figure
---@param options tycho.Plot
---@return string
function svg.draw(figure, options)
  local height = extent(options, "height", USUAL_HEIGHT)
  local frame, width = lay_out(figure, extent(options, "width", USUAL_WIDTH), height)
  local all, page = {}, {}
  for i, one in ipairs(figure.x.low and figure or {}) do all[i] = shapes_of(figure, one, frame) end
  local notes = table.concat(shapes.notes(figure, all), ", ")
  local bottom = math.max(height + (notes == "" and 0 or LINE), frame.top + (#figure + 1) * LINE)

  add(page, '<svg xmlns="http://www.w3.org/2000/svg" width="%s" height="%s" viewBox="0 0 %s %s" '
    .. 'font-family="sans-serif" font-size="12" fill="#222">', width, bottom, width, bottom)
  add(page, '<rect width="%s" height="%s" fill="#fff"/>', width, bottom)
  draw_axes(page, figure, frame)
  for i, found in ipairs(all) do
    local x, y = frame.right + 2 * GAP, frame.top + (i - 0.5) * LINE
    add(page, '<g fill="%s" fill-opacity="0.6" stroke="%s">', COLOURS[i], COLOURS[i])
    draw_series(page, frame, figure[i], found)
    if figure.has_legend then add(page, SWATCHES[figure[i].kind], x + SWATCH / 2, y) end
    add(page, "</g>")
    if figure.has_legend then add_text(page, x + SWATCH + GAP, y + 4, "start", figure[i].label) end
  end
  if notes ~= "" then add_text(page, frame.left, bottom - GAP, "start", notes) end
  add(page, "</svg>\n")
  return table.concat(page, "\n")
end

return svg
