-- Resizing signals, pictures and volumes. The engine resizes the last two dimensions, and the rest is made of that.
local checks = require "tycho.checks"
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local internal = core.internal

-- How many dimensions a mode resizes, if it says so, and its filters without and with antialiasing.
local MODES = {
  nearest = {plain = "nearest"},
  ["nearest-exact"] = {plain = "nearest-exact"},
  area = {plain = "area"},
  linear = {count = 1, plain = "linear", smooth = "smooth-linear"},
  bilinear = {count = 2, plain = "linear", smooth = "smooth-linear"},
  trilinear = {count = 3, plain = "linear", smooth = "smooth-linear"},
  bicubic = {count = 2, plain = "cubic", smooth = "smooth-cubic"},
  lanczos = {count = 2, smooth = "lanczos"},
}

local LARGEST_LEVEL = {uint8 = 255, uint16 = 65535}

-- Beyond this ratio of sizes, a sum in float32 would drift.
local MOST_TERMS = 1024

local function count_dimensions(x, mode, given, name)
  local rank, count = x:dim(), MODES[mode].count or type(given) == "table" and #given
  if not count and (rank == 2 or rank == 3 and LARGEST_LEVEL[x:dtype()]) then
    checks.refuse("shape %s may be a picture or rows of samples: give %s = {%s, %s} for a picture, or {%s} for rows",
      x:shape(), name, given, given, given)
  end
  count = count or math.max(rank - 2, 1)
  if count < 1 or count > 3 then checks.refuse("it resizes 1, 2 or 3 dimensions, not %d", count) end
  if rank < count or rank > count + 2 then
    tools.refuse_shape(("%d to %d dimensions, to resize the last %d"):format(count, count + 2, count), x)
  end
  if type(given) == "table" and #given ~= count then
    checks.refuse('the mode "%s" resizes %d dimensions, but \'%s\' has %d', mode, count, name, #given)
  end
  return count
end

-- Gives the new sizes, and the factors that place the samples: 0 where the ratio of the sizes does.
local function read_sizes(x, mode, size, scale_factor, recompute_scale_factor)
  if (size == nil) == (scale_factor == nil) then checks.refuse("expected either 'size' or 'scale_factor'") end
  if size and recompute_scale_factor then checks.refuse("'recompute_scale_factor' needs 'scale_factor'") end
  local given, name = size or scale_factor, size == nil and "scale_factor" or "size"
  checks.argument(type(given) == "number" or type(given) == "table", "a number or a list of them", name, given)
  local count, sizes, factors = count_dimensions(x, mode, given, name), {}, {}
  for i = 1, count do
    local value, old = type(given) == "table" and given[i] or given, x:size(i - count - 1)
    checks.argument(type(value) == "number" and value > 0 and value < 2 ^ 31, "positive numbers", name, value)
    sizes[i] = size and checks.integer(value, name) or math.floor(old * (value + 0.0))
    factors[i] = (size or recompute_scale_factor) and 0 or value
    if old == 0 or sizes[i] == 0 then checks.refuse("cannot resize %d elements to %d", old, sizes[i]) end
  end
  return sizes, factors
end

-- The dtype in which it is resized. A volume takes two steps, and must not be rounded between them.
local function working_dtype(x, mode, sizes)
  local dtype, traits, ratio = x:dtype(), tools.traits(x), 1
  for i, size in ipairs(sizes) do
    local old = x:size(i - #sizes - 1)
    ratio = math.max(ratio, old / size, size / old)
  end
  local picks = mode:find("^nearest")
  if not (picks or traits.is_float or LARGEST_LEVEL[dtype]) then
    checks.refuse('the mode "%s" takes floats, uint8 or uint16, got %s', mode, dtype)
  end
  if picks then return dtype end
  if ratio > MOST_TERMS or dtype == "float64" then return "float64" end
  return (#sizes == 3 or dtype == "uint16") and "float32" or dtype
end

local function resized(x, sizes, factors, filter, align_corners)
  local function resample(planes, height, width, down_factor, across_factor)
    return internal.resample(planes, height, width, down_factor, across_factor, filter, align_corners, false)
  end
  local function each_plane(volumes)
    return resample(volumes, sizes[#sizes - 1], sizes[#sizes], factors[#sizes - 1], factors[#sizes])
  end
  local function in_depth(volumes)
    local shape = {table.unpack(volumes:shape())}
    shape[#shape - 2] = sizes[1]
    return resample(volumes:flatten(-2), sizes[1], shape[#shape - 1] * shape[#shape], factors[1], 0):view(shape)
  end
  if #sizes == 1 then return resample(x:unsqueeze(-2), 1, sizes[1], 0, factors[1]):squeeze(-2) end
  if #sizes == 2 then return each_plane(x) end
  return sizes[1] < x:size(-3) and each_plane(in_depth(x)) or in_depth(each_plane(x))
end

op "nn.interpolate" {
  "Resizes the last 1, 2 or 3 dimensions: as many as the mode or a list of sizes says, or else all after the second.",
  "Pictures of uint8 or uint16 are rounded and clamped. The nearest modes take other integers too.",
  parameters = "x: Tensor, size?: (integer|integer[])",
  options = {
    "size?: (integer|integer[])",
    "scale_factor?: (number|number[]) -- In place of a size, which is then rounded down.",
    "mode: 'nearest'|'nearest-exact'|'area'|'linear'|'bilinear'|'trilinear'|'bicubic'|'lanczos' = 'nearest'",
    "align_corners: boolean = false -- Aligns the centres of the corner pixels, and not their outer edges.",
    "recompute_scale_factor: boolean = false -- Places the samples by the rounded size, and not by the factor.",
    "antialias: boolean = false -- Widens the filter when shrinking, as Pillow does.",
  },
  lua = function(x, size, scale_factor, mode, align_corners, recompute_scale_factor, antialias)
    local filter = MODES[mode][antialias and "smooth" or "plain"]
    if not filter then checks.refuse('the mode "%s" needs antialias = %s', mode, not antialias) end
    if align_corners and not MODES[mode].count then checks.refuse('the mode "%s" cannot align corners', mode) end
    local sizes, factors = read_sizes(x, mode, size, scale_factor, recompute_scale_factor)
    local dtype, working = x:dtype(), working_dtype(x, mode, sizes)
    if working == dtype then return resized(x, sizes, factors, filter, align_corners) end
    local result = resized(x:to(working), sizes, factors, filter, align_corners)
    return (LARGEST_LEVEL[dtype] and (result + 0.5):clamp(0, LARGEST_LEVEL[dtype]) or result):to(dtype)
  end,
  samples = {
    {"ty.nn.interpolate(a, {7, 4}, {mode = '$'})", {2, 2, 5, 6}, each = "nearest area bilinear bicubic"},
    {"ty.nn.interpolate(a, {scale_factor = 0.6, mode = 'bicubic', antialias = true})", {2, 5, 7}},
    {"ty.nn.interpolate(a, 5, {mode = '$', align_corners = true})", {2, 3, 4}, each = "linear trilinear"},
  },
}

op "internal.resample" {
  "Resizes the last two dimensions. If `transposed`, it gives the gradient of resizing a tensor of that size to `x`.",
  parameters = {
    "x: Tensor", "height: integer", "width: integer", "down_factor: magnitude", "across_factor: magnitude",
    "filter: 'nearest'|'nearest-exact'|'area'|'linear'|'cubic'|'smooth-linear'|'smooth-cubic'|'lanczos'",
    "align_corners: boolean", "transposed: boolean",
  },
  c = "ty_resample",
  derivative = {x = function(g, input_shape, down_factor, across_factor, filter, align_corners, transposed)
    local height, width = input_shape[#input_shape - 1], input_shape[#input_shape]
    return internal.resample(g, height, width, down_factor, across_factor, filter, align_corners, not transposed)
  end},
}

return op
