-- What the terminal can show. Anything else, such as a pipe, gets plain ASCII of a usual width.
local checks = require "tycho.checks"
local core = require "tycho.core"

local screen = {STDOUT = 1, STDERR = 2}

local USUAL_COLUMNS, USUAL_ROWS, LARGEST = 80, 40, 1000

local function variable(name)
  local value = os.getenv(name)
  return value ~= "" and value or nil
end

function screen.of(descriptor)
  local columns, rows = core.internal.terminal_size(descriptor)
  local is_terminal = columns ~= nil and variable("TERM") ~= "dumb"
  local locale = variable("LC_ALL") or variable("LC_CTYPE") or variable("LANG") or ""
  return {
    is_terminal = is_terminal,
    columns = columns and columns > 0 and columns or USUAL_COLUMNS,
    rows = rows and rows > 0 and rows or USUAL_ROWS,
    has_colour = is_terminal and not variable("NO_COLOR"),
    has_true_colour = variable("COLORTERM") == "truecolor" or variable("COLORTERM") == "24bit",
    has_unicode = locale:lower():find("utf%-?8") ~= nil,
  }
end

-- A size in characters that the caller may have given as an option.
function screen.extent(options, name, least, otherwise)
  local value = options[name] or math.max(least, math.min(otherwise, LARGEST))
  local is_valid = math.type(value) and math.tointeger(value) and value >= least and value <= LARGEST
  checks.argument(is_valid, ("an integer from %d to %d"):format(least, LARGEST), name, value)
  return math.tointeger(value)
end

-- Breaks text between words.
function screen.wrapped(text, width)
  local lines = {}
  for word in text:gmatch("%S+") do
    local joined = lines[1] and lines[#lines] .. " " .. word
    if joined and #joined <= width then lines[#lines] = joined else lines[#lines + 1] = word end
  end
  return table.concat(lines, "\n")
end

return screen
