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

-- Gives the last arguments of find_bins.
local function read_bins(bins, range, device)
  if type(bins) == "table" then
    bins = ty.tensor(table.move(bins, 1, rawlen(bins), 1, {}), {dtype = "float64", device = device})
  end
  if ty.is_tensor(bins) then
    if range ~= nil then checks.refuse("'range' goes with a number of bins, and not with edges") end
    return bins
  end
  local count = bins == nil and 10 or type(bins) == "number" and math.tointeger(bins)
  checks.argument(count and count >= 1 and count <= MOST_BINS, "a positive number of bins, or edges", "bins", bins)
  return nil, count, read_range(range)
end

local function add_weights(labels, weights, bins)
  if weights:shape() ~= labels:shape() then
    tools.refuse_shape(("weights of shape %s"):format(labels:shape()), weights)
  end
  local traits = tools.traits(weights)
  weights = (traits.is_float or traits.is_complex) and weights or weights:to("int64")
  return tools.zeros({bins + 1}, weights):index_add_(1, labels:flatten(), weights:flatten()):narrow(1, 1, bins):clone()
end

local function as_density(counts, edges)
  local dtype = tools.float_dtype(tools.traits(counts).is_float and counts or edges)
  counts = counts:to("float64")
  return (counts / counts:sum() / edges:to("float64"):diff()):to(dtype)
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
    local found, edges = internal.find_bins(tensor, weights ~= nil, read_bins(bins, range, tensor:device()))
    local counts = weights and add_weights(found, weights, #edges - 1) or found
    return density and as_density(counts, edges) or counts, edges
  end,
  samples = {
    {"(a:histogram(4)), (a:histogram(3, {range = {-1, 1}, weights = b, density = true}))", {2, 5}, {2, 5}},
    {"(a:histogram({-1, 0, 0.5}, {weights = b}))", {7}, {7}},
  },
}

-- ---- Interpolation ----

-- For each x, in float64: the position of the point at its left, its share of the way to the next, and the slope there.
-- Outside the points the share is 0 or 1, and the slope 0.
local function lines_at(x, xp, fp)
  local count, first, last = #xp, xp:narrow(1, 1, 1), xp:narrow(1, -1, 1)
  local is_below, is_between = x:lt(first), x:ge(first) & x:le(last)
  local at = internal.find_bins(x, true, xp):clamp_(nil, count - 1):masked_fill_(is_below, 1)
  local widths = xp:diff():index_select(1, at)
  local has_line = is_between & widths:gt(0)
  widths = has_line:where(widths, 1)
  local shares = has_line:where(has_line:where(x - xp:index_select(1, at), 0) / widths, ~is_below)
  return at, shares, has_line:where(fp:diff():index_select(1, at), 0) / widths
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
  local at, shares, slopes = lines_at(x, xp, fp)
  local by_x = g * slopes
  return by_x:view(shape), wanted.xp and -spread_to_ends(by_x, at, shares, count) or nil,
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
