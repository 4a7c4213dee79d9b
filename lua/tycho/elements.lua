-- Elements as text. None is hidden: a float too small or too large for fixed decimals gets an exponent.
local dtypes = require("tycho.core").dtypes

local elements = {}

local LARGEST_FIXED = 1e10
local MOST_DIGITS = 17

local function unsigned(value)
  if value >= 0 then return tostring(value) end
  local tens = (value >> 1) // 5
  return ("%d%d"):format(tens, value - tens * 10)
end

local function quoted(text)
  local escaped = ("%q"):format(text):gsub("\\\n", "\\n")
  if utf8.len(escaped) then return escaped end
  return (escaped:gsub("[\128-\255]", function(byte) return "\\" .. byte:byte() end))
end

local function reads_back(text, value, dtype)
  local read = assert(tonumber(text))
  return read == value or (dtype ~= "float64" and string.unpack("f", string.pack("f", read)) == value)
end

-- The fewest digits, from `least` to `most`, that show the value exactly in that style of string.format.
local function digits_needed(value, dtype, style, least, most)
  for digits = least, most - 1 do
    if reads_back(("%." .. digits .. style):format(value), value, dtype) then return digits end
  end
  return most
end

local function shortest(value, dtype, style, least, most)
  return ("%." .. digits_needed(value, dtype, style, least, most) .. style):format(value)
end

local function is_finite(value)
  return math.abs(value) < math.huge
end

-- An entry of `totable`, as in 1.5-2i.
local function joined_parts(value, format_part)
  local sign = (value.im < 0 or 1 / value.im < 0) and "-" or "+"
  return format_part(value.re) .. sign .. format_part(math.abs(value.im)) .. "i"
end

---Shows one element with every digit that tells it from its neighbours.
function elements.exact(value, dtype)
  if dtype == "string" then return quoted(value) end
  if dtype == "uint64" then return unsigned(value) end
  if type(value) == "table" then
    return joined_parts(value, function(part) return elements.exact(part, dtypes[dtype].real) end)
  end
  if value ~= value then return "nan" end
  if math.type(value) == "float" and is_finite(value) then return shortest(value, dtype, "g", 6, MOST_DIGITS) end
  return tostring(value)
end

local function float_formatter(values, dtype, precision)
  local smallest_fixed = 10.0 ^ -precision
  local function is_fixed(value)
    return value == 0 or (math.abs(value) >= smallest_fixed and math.abs(value) < LARGEST_FIXED)
  end
  local decimals = math.min(1, precision)
  for _, value in ipairs(values) do
    if is_fixed(value) then decimals = digits_needed(value, dtype, "f", decimals, precision) end
  end
  return function(value)
    if is_fixed(value) then return ("%." .. decimals .. "f"):format(value) end
    return is_finite(value) and shortest(value, dtype, "e", 0, precision) or elements.exact(value, dtype)
  end
end

local function complex_formatter(values, dtype, precision)
  local parts = {}
  for i, value in ipairs(values) do parts[2 * i - 1], parts[2 * i] = value.re, value.im end
  local format_part = float_formatter(parts, dtypes[dtype].real, precision)
  return function(value) return joined_parts(value, format_part) end
end

---Shows a list of elements in one style, right-aligned to one width.
function elements.aligned(values, dtype, precision)
  local format_float = dtypes[dtype].is_float and float_formatter(values, dtype, precision)
    or dtypes[dtype].is_complex and complex_formatter(values, dtype, precision)
  local texts, width = {}, 0
  for i, value in ipairs(values) do
    texts[i] = format_float and format_float(value) or elements.exact(value, dtype)
    width = math.max(width, utf8.len(texts[i]))
  end
  for i, text in ipairs(texts) do texts[i] = (" "):rep(width - utf8.len(text)) .. text end
  return texts
end

return elements
