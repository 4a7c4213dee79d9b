-- ty.show: a matrix or an image in the terminal.
local checks = require "tycho.checks"
local core = require "tycho.core"
local scale = require "tycho.terminal.scale"
local screen = require "tycho.terminal.screen"

local picture = {}

local RAMP, RESET, UPPER_HALF = " .:-=+*#%@", "\27[0m", "\u{2580}"
local FOREGROUND, BACKGROUND = 38, 48
local MARKED = {0.7, 0, 0.7}

-- A very oblong picture is squeezed, so that its short side keeps this many pixels.
local FEWEST_PIXELS = 8

-- A view of {rows, columns, channels}.
local function as_image(tensor)
  local shape = tensor:shape()
  if #shape <= 2 then return tensor:expand(#shape == 2 and shape[1] or 1, shape[#shape] or 1):unsqueeze(3) end
  if #shape == 3 and (shape[1] == 3 or shape[1] == 1 and shape[3] ~= 3) then return tensor:permute(2, 3, 1) end
  if #shape == 3 and (shape[3] == 3 or shape[3] == 1) then return tensor end
  checks.refuse("expected a matrix, or an image with 1 or 3 channels first or last, got %s", shape)
end

-- How many rows and columns of the image go into a pixel. A character is twice as tall as it is wide, so a square
-- pixel is two characters if the image fits so, and else half of one, or, without half blocks, a whole one.
local function lay_out(rows, columns, width, height, has_halves)
  if 2 * columns <= width and rows <= height then return {down = 1, across = 1, characters = 2} end
  local side = math.max(scale.runs_in(columns, width), scale.runs_in(rows, 2 * height))
  local function run(size, wanted, room)
    return math.max(math.min(wanted, size // FEWEST_PIXELS), scale.runs_in(size, room))
  end
  local down = has_halves and run(rows, side, 2 * height) or run(rows, 2 * side, height)
  return {down = down, across = run(columns, side, width), characters = 1, in_halves = has_halves}
end

-- The sum of the largest doubles overflows, and must not pass for an infinity among them.
local function mean(tensor, dim)
  local means = tensor:mean(dim, {dtype = "float64"})
  return tensor:dtype() == "float64" and means:isinf():any() and means:clamp(tensor:min(dim), tensor:max(dim)) or means
end

-- What shrinks the tensor most for the least work goes first.
local function pixels_of(image, layout)
  local strides, runs = image:strides(), {layout.down, layout.across}
  local first = (strides[1] == 0 or strides[2] ~= 0 and runs[1] > runs[2]) and 1 or 2
  for _, dim in ipairs{first, 3 - first} do image = scale.shrink(image, dim, runs[dim], mean) end
  return image:cpu():to("float64"):totable()
end

-- Grey is stretched over its values. Colours keep their usual range if they lie in it.
local function range_of(pixels, dtype, options)
  local low, high = scale.bounds(pixels)
  local white = dtype == "uint8" and 255 or 1
  if not low or (#pixels[1][1] == 3 or dtype == "bool") and low >= 0 and high <= white then low, high = 0, white end
  return options.low or math.min(low, options.high or low), options.high or math.max(high, options.low or high)
end

-- Gives red, green and blue from 0 to 1, and the `mark` of a value that is not finite.
local function colour_of(pixel, low, high)
  local colour = {}
  for channel = 1, 3 do
    local value = pixel[channel] or pixel[1]
    if scale.mark(value) then return {0, 0, 0, mark = scale.mark(value)} end
    colour[channel] = scale.share(value, low, high)
  end
  return colour
end

local function level(share, count)
  return math.floor(share * (count - 1) + 0.5)
end

-- Of the 256 colours, 16 to 231 are a cube whose sides go 0, 95, 135, ... 255, and the rest are greys.
local function paint(layer, colour, terminal)
  local red, green, blue = level(colour[1], 256), level(colour[2], 256), level(colour[3], 256)
  if terminal.has_true_colour then return ("\27[%d;2;%d;%d;%dm"):format(layer, red, green, blue) end
  local function side(value) return value < 48 and 0 or math.max(1, (value - 35) // 40) end
  local is_grey = red == green and green == blue and red > 3 and red < 243
  local number = is_grey and 232 + (red - 3) // 10 or 16 + 36 * side(red) + 6 * side(green) + side(blue)
  return ("\27[%d;5;%dm"):format(layer, number)
end

local function cell(colour, below, layout, terminal)
  local mark = colour.mark or below and below.mark
  if not terminal.has_colour then
    local step = 1 + level((299 * colour[1] + 587 * colour[2] + 114 * colour[3]) / 1000, #RAMP)
    return (mark or RAMP:sub(step, step)):rep(layout.characters)
  end
  if mark then return RESET .. paint(BACKGROUND, MARKED, terminal) .. mark:rep(layout.characters) end
  if not layout.in_halves then return paint(BACKGROUND, colour, terminal) .. (" "):rep(layout.characters) end
  return (below and paint(BACKGROUND, below, terminal) or RESET) .. paint(FOREGROUND, colour, terminal) .. UPPER_HALF
end

-- Gives the lines, and the set of the marks in them.
local function draw(pixels, low, high, layout, terminal)
  local lines, marks = {}, {}
  for row = 1, #pixels, layout.in_halves and 2 or 1 do
    local cells, next_row = {}, layout.in_halves and pixels[row + 1]
    for column, pixel in ipairs(pixels[row]) do
      local colour, below = colour_of(pixel, low, high), next_row and colour_of(next_row[column], low, high)
      marks[colour.mark or below and below.mark or ""] = true
      cells[column] = cell(colour, below, layout, terminal)
    end
    lines[#lines + 1] = table.concat(cells) .. (terminal.has_colour and RESET or "")
  end
  return table.concat(lines, "\n"), marks
end

local function describe_range(low, high, options, terminal)
  if low == high and not (options.low or options.high) then return (", all %.7g"):format(low) end
  local format = scale.format_for(low, high)
  local dark, light = table.unpack(terminal.has_colour and {"black", "white"} or {"blank", "@"})
  return (", from %s (%s) to %s (%s)"):format(format:format(low), dark, format:format(high), light)
end

local function check_range(options)
  for _, name in ipairs{"low", "high"} do
    local value = options[name]
    checks.argument(value == nil or math.type(value) and scale.is_finite(value), "a finite number", name, value)
    options[name] = value and value + 0.0
  end
  if options.low and options.high and options.low >= options.high then checks.refuse("'low' must be below 'high'") end
end

local function render(tensor, options)
  scale.check_numbers(tensor)
  check_range(options)
  local terminal = screen.of(screen.STDOUT)
  local width = screen.extent(options, "width", 1, terminal.columns)
  local height = screen.extent(options, "height", 1, terminal.rows - 2)
  local caption = ("%s %s"):format(tensor:shape(), tensor:dtype())
  if tensor:numel() == 0 then return caption .. ", empty" end

  local image = as_image(tensor)
  local layout = lay_out(image:size(1), image:size(2), width, height, terminal.has_colour and terminal.has_unicode)
  local pixels = pixels_of(image, layout)
  local low, high = range_of(pixels, tensor:dtype(), options)
  local lines, marks = draw(pixels, low, high, layout, terminal)
  local block = ("%dx%d"):format(layout.down, layout.across)
  if block ~= "1x1" then caption = caption .. ", means of " .. block end
  if marks[""] then caption = caption .. describe_range(low, high, options, terminal) end
  return lines .. "\n" .. screen.wrapped(caption .. scale.legend(marks), terminal.columns)
end

function picture.show(tensor, options)
  print(core.functions.scope(function() return render(tensor, options) end))
end

return picture
