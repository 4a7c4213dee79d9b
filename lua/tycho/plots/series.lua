-- The series of a plot: reading them from tensors and lists, and going through their points on their own device.
local checks = require "tycho.checks"
local core = require "tycho.core"
local scale = require "tycho.terminal.scale"

local ty = core.functions

---@class tycho.plots.Series
---@field x? tycho.Tensor By default 1, 2, 3 and so on.
---@field y tycho.Tensor
---@field kind "line"|"scatter"|"histogram"
---@field label string
---@field edges? number[] Of a histogram, as the axis has them.
---@field heights? number[] Likewise.

local series = {}

local MOST_SERIES = 10
local PIECE = 1 << 20

-- One tensor, or a list of vectors, whose lengths may differ.
local function from_list(list)
  list = table.move(list, 1, #list, 1, {})
  if ty.is_tensor(list[1]) and list[1]:dim() == 0 then return ty.stack(list) end
  if type(list[1]) == "table" or ty.is_tensor(list[1]) then return list end
  return ty.tensor(list, {dtype = type(list[1]) ~= "string" and "float64" or nil})
end

local function vectors_in(values, name)
  checks.argument(ty.is_tensor(values) or type(values) == "table", "a tensor or a list", name, values)
  if type(values) == "table" then values = from_list(values) end
  if type(values) == "table" then
    local vectors, are_numbers = {}, true
    for i, entry in ipairs(values) do
      local inner = type(entry) == "table" and type(entry[1]) == "table" and {} or vectors_in(entry, name)
      if #inner ~= 1 then checks.refuse("entry %d of '%s' is not a vector", i, name) end
      vectors[i], are_numbers = inner[1], are_numbers and #inner[1] == 1
    end
    if are_numbers then return {ty.cat(vectors)} end
    if #vectors > MOST_SERIES then checks.refuse("expected at most %d series, got %d", MOST_SERIES, #vectors) end
    return vectors
  end
  if values:dim() < 2 or values:dim() == 2 and (values:size(2) == 1 or values:numel() == 0) then
    return {values:reshape(values:numel())}
  elseif values:dim() > 2 or #values > MOST_SERIES then
    checks.refuse("expected a vector, or a matrix of at most %d series, one to a row, got %s%s", MOST_SERIES,
      values:shape(), values:dim() == 2 and values:size(2) <= MOST_SERIES and "; :t() gives its columns" or "")
  end
  return values:unbind(1)
end

-- Each distinct string stands at the next whole number.
local function place_strings(vectors)
  local names, positions = {}, {}
  for i, vector in ipairs(vectors) do
    if vector:dtype() ~= "string" then checks.refuse("cannot mix strings and numbers in 'x'") end
    local list = vector:totable()
    for j, name in ipairs(list) do
      if not positions[name] then names[#names + 1], positions[name] = name, #names + 1 end
      list[j] = positions[name]
    end
    vectors[i] = ty.tensor(list, {dtype = "int64"})
  end
  return names
end

---@param x any The values, if there is no `y`.
---@param y any
---@return tycho.plots.Figure figure Only its series.
---@return string[]? names Those along x, if it is made of strings.
function series.read(x, y)
  local xs, list = y == nil and {} or vectors_in(x, "x"), {}
  local ys = y == nil and vectors_in(x, "values") or vectors_in(y, "y")
  local names = xs[1] and xs[1]:dtype() == "string" and place_strings(xs) or nil
  if #xs > 1 and #xs ~= #ys then checks.refuse("'x' has %d series, but 'y' has %d", #xs, #ys) end
  for i, values in ipairs(ys) do
    local along = xs[i] or xs[1]
    scale.check_numbers(values)
    scale.check_numbers(along or values)
    if along and #along ~= #values then
      checks.refuse("'x' has %d values, but %s has %d", #along, ys[2] and ("row %d of 'y'"):format(i) or "'y'", #values)
    end
    list[i] = {x = along, y = values, label = "row " .. i}
  end
  return list, names
end

---Calls `visit` on each piece of the points, in float64 and as the axes have them. So memory stays small.
---@param figure tycho.plots.Figure
---@param one tycho.plots.Series
---@param visit fun(x: tycho.Tensor, y: tycho.Tensor)
function series.each_piece(figure, one, visit)
  local place, count = {dtype = "float64", device = one.y:device()}, #one.y
  local function visit_piece(x, y) visit(figure.x:transform(x:to(place)), figure.y:transform(y:to(place))) end
  if one.kind == "line" and not one.x and count > PIECE and one.y:strides()[1] == 0 then
    return visit_piece(ty.tensor({1, count}), one.y:narrow(1, 1, 2)) -- An expanded number may be of any length.
  end
  for first = 1, count, PIECE do
    ty.scope(function()
      local length = math.min(PIECE, count - first + 1)
      local x = one.x and one.x:narrow(1, first, length) or ty.range(first, first + length - 1, place)
      visit_piece(x, one.y:narrow(1, first, length))
    end)
  end
end

---Makes the axes reach every point.
---@param figure tycho.plots.Figure
function series.measure(figure)
  local unplaced = 0
  for _, one in ipairs(figure) do
    series.each_piece(figure, one, function(x, y)
      local is_placed = x:isfinite()
      unplaced = unplaced + #x - figure.x:include(x[is_placed])
      figure.y:include(y[is_placed & y:isfinite()])
    end)
  end
  if unplaced > 0 then figure.notes[1] = ("%d left out whose x is %s"):format(unplaced, figure.x:unplaceable()) end
end

return series
