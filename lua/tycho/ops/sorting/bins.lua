-- Putting elements between ascending points: buckets, histograms and interpolation.
local checks = require "tycho.checks"
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local ty, internal = core.functions, core.internal

op "bucketize" {
  "Gives the position that each element would get among boundaries, which must ascend: 1 up to the first of them.",
  parameters = "tensor: Tensor, boundaries: Tensor", derivative = "zero",
  options = {"right: boolean = false -- Puts an element that equals a boundary after it."},
  c = "ty_bucketize",
  samples = {{"a:bucketize((b:sort())), a:bucketize(b:sort(), {right = true})", {2, 3}, {5}}},
}

-- ---- Histograms ----

op "internal.find_bins" {
  "Counts the elements in each bin, or gives their labels. Those in no bin have the label after the last.",
  parameters = "tensor: Tensor, gives_labels: boolean, given?: Tensor, bins?: count, low?: number, high?: number",
  results = "found, edges", derivative = "zero",
  c = "ty_histogram(tensor, given, &(ty_histogram_options){bins, has_low ? (double[]){low, high} : NULL, gives_labels},"
    .. " found, edges)",
}

local MOST_BINS = 1 << 40

local function read_range(range)
  if range == nil then return end
  local is_pair = type(range) == "table" and rawlen(range) == 2 and math.type(range[1]) and math.type(range[2])
  local is_valid = is_pair and -math.huge < range[1] and range[1] <= range[2] and range[2] < math.huge
  checks.argument(is_valid, "two finite numbers in ascending order", "range", range)
  return range[1], range[2]
end

local function read_edges(list, device)
  local dtype = "float64"
  for i = 1, rawlen(list) do
    if math.type(list[i]) ~= "integer" then dtype = "float64" break end
    if list[i] <= -2 ^ 53 or list[i] >= 2 ^ 53 then dtype = "int64" end
  end
  return ty.tensor(table.move(list, 1, rawlen(list), 1, {}), {dtype = dtype, device = device})
end

-- Gives the last arguments of find_bins.
local function read_bins(bins, range, device)
  if type(bins) == "table" then bins = read_edges(bins, device) end
  if ty.is_tensor(bins) then
    if range ~= nil then checks.refuse("'range' goes with a number of bins, and not with edges") end
    return bins
  end
  local count = bins == nil and 10 or type(bins) == "number" and math.tointeger(bins)
  checks.argument(count and count >= 1 and count <= MOST_BINS, "a positive number of bins, or edges", "bins", bins)
  return nil, count, read_range(range)
end

local function has_long_integers(tensor)
  return tools.traits(tensor).is_integer and tools.traits(tensor).size == 8
end

-- Float64 would round integers such as times in nanoseconds, so their buckets stand for them.
local function find_bins(tensor, gives_labels, edges, ...)
  if not (edges and has_long_integers(edges) and has_long_integers(tensor) and edges:dim() == 1 and #edges > 1) then
    return internal.find_bins(tensor, gives_labels, edges, ...)
  end
  local buckets = tensor:bucketize(edges, {right = true}):masked_fill_(tensor:eq(edges:select(1, -1)), #edges)
  return internal.find_bins(buckets, gives_labels, nil, #edges - 1, 1.5, #edges + 0.5), edges:clone()
end

local function add_weights(labels, weights, bins)
  if weights:shape() ~= labels:shape() then
    tools.refuse_shape(("weights of shape %s"):format(labels:shape()), weights)
  end
  local traits = tools.traits(weights)
  local is_wide = traits.is_float or traits.is_complex or traits.size == 8
  weights = is_wide and weights or weights:to("int64")
  return tools.zeros({bins + 1}, weights):index_add_(1, labels:flatten(), weights:flatten()):narrow(1, 1, bins):clone()
end

local function as_density(counts, edges, weights)
  local dtype = tools.float_dtype(tools.traits(counts).is_float and weights or edges)
  local widths = has_long_integers(edges) and edges:diff():to("uint64") or edges:to("float64"):diff()
  counts = counts:to("float64")
  return (counts / counts:sum() / widths):to(dtype)
end

op "histogram" {
  "Counts the elements in each bin, and gives the edges too. A bin has its lower edge, and the last one both.",
  "Elements outside the bins, and NaN, are left out.",
  parameters = {"tensor: Tensor", "bins?: (integer|number[]|Tensor) -- How many equal ones, 10 by default; or edges."},
  options = {
    "bins?: (integer|number[]|Tensor)",
    "range?: (number[]) -- The first and last edge of equal bins. By default the extremes, which must be finite.",
    "weights?: Tensor -- What each element adds, in place of 1.",
    "density: boolean = false -- Divides by the total and by each bin's width, for an integral of 1.",
  },
  results = "counts, edges",
  lua = function(tensor, bins, range, weights, density)
    local found, edges = find_bins(tensor, weights ~= nil, read_bins(bins, range, tensor:device()))
    if not weights then return density and as_density(found, edges) or found, edges end
    if not density then return add_weights(found, weights, #edges - 1), edges end
    return as_density(add_weights(found, tools.widened(weights), #edges - 1), edges, weights), edges
  end,
  samples = {
    {"(a:histogram(4)), (a:histogram(3, {range = {-1, 1}, weights = b, density = true}))", {2, 5}, {2, 5}},
    {"(a:histogram({-1, 0, 0.5}, {weights = b}))", {7}, {7}},
  },
}

-- ---- Interpolation ----

-- The position of the point at the left of each x, or of the nearest line for one outside the points.
local function lines_of(x, xp)
  return internal.find_bins(x, true, xp):clamp_(nil, #xp - 1):masked_fill_(x:lt(xp:narrow(1, 1, 1)), 1)
end

-- It is 0 outside the points, and between equal ones.
local function slopes_at(at, is_between, xp, fp)
  local widths = xp:diff()
  local has_width = widths:gt(0)
  return is_between:where((has_width:where(fp:diff(), 0) / has_width:where(widths, 1)):index_select(1, at), 0)
end

-- How far each x is along its line, which is 0 or 1 outside the points.
local function shares_at(at, is_between, xp, x)
  local widths = xp:diff():index_select(1, at)
  local has_line = is_between & widths:gt(0)
  local shares = has_line:where(x - xp:index_select(1, at), 0) / has_line:where(widths, 1)
  return has_line:where(shares, ~x:lt(xp:narrow(1, 1, 1)))
end

local function spread_to_ends(g, at, shares, count)
  return tools.zeros({count}, g):index_add_(1, at, g * (1 - shares)):index_add_(1, at + 1, g * shares)
end

local function of_interp(g, x, xp, fp, left, right, wanted)
  local shape, count = g:shape(), #xp
  g, xp, fp = g:flatten():to("float64"), xp:to("float64"), fp:to("float64")
  x = ty.is_tensor(x) and x:flatten():to(g:device()):to("float64") or g:full_like(x)
  if left then g = x:lt(xp:narrow(1, 1, 1)):where(0, g) end
  if right then g = x:gt(xp:narrow(1, count, 1)):where(0, g) end
  if count == 1 then return nil, nil, g:sum():view(1) end
  local at, is_between = lines_of(x, xp), x:ge(xp:narrow(1, 1, 1)) & x:le(xp:narrow(1, count, 1))
  local by_x = (wanted.x or wanted.xp) and g * slopes_at(at, is_between, xp, fp) or nil
  local shares = (wanted.xp or wanted.fp) and shares_at(at, is_between, xp, x)
  return by_x and by_x:view(shape), wanted.xp and -spread_to_ends(by_x, at, shares, count) or nil,
    wanted.fp and spread_to_ends(g, at, shares, count) or nil
end

op "interp" {
  "Gives the value at each x of the straight lines through the points (xp, fp). The vector xp must ascend.",
  parameters = "x: Operand, xp: Tensor, fp: Tensor",
  options = {
    "left?: number -- The value before the first point, in place of that point's.",
    "right?: number -- Likewise, after the last.",
  },
  c = "ty_interp(x, xp, fp, has_left ? &left : NULL, has_right ? &right : NULL, result)",
  derivative = {["x xp fp"] = of_interp},
  samples = {
    {"a:interp(b:sort() * 0.8, c), ty.interp(0.1, b:sort(), c)", {3, 4}, {5}, {5}},
    {"a:interp(b:sort() * 0.5, c, {left = 2, right = -3}), a:interp(d, d, {left = 1})", {9}, {3}, {3}, {1}},
  },
}

return op
