-- What a CSV file gave, as plain Lua that one assertion can compare.
local ty = require "tycho"

local csv = {}

-- Floats become their exact text, so that NaN equals NaN, and neither 1 and 1.0 nor 0.0 and -0.0 are the same.
function csv.exact(value)
  if math.type(value) == "float" then return value ~= value and "float NaN" or ("float %.17g"):format(value) end
  if type(value) ~= "table" then return value end
  local copy = {}
  for key, each in pairs(value) do copy[key] = csv.exact(each) end
  return copy
end

-- A matrix as its rows, and a table as a list of columns, each its name and then its cells.
function csv.plain(loaded, info)
  if ty.is_tensor(loaded) then
    assert(info == nil, "a matrix came with metadata")
    return csv.exact(loaded:totable())
  end
  local columns, count = {}, 0
  for i, name in ipairs(info.columns) do
    local cells = loaded[name]:totable()
    columns[i] = table.move(cells, 1, #cells, 2, {name})
  end
  for _ in pairs(loaded) do count = count + 1 end
  assert(count == #columns, "a column is not listed")
  return csv.exact(columns)
end

return csv
