-- Resizing signals, pictures and volumes. The engine resizes the last two dimensions, and the rest is made of that.
local checks = require "tycho.checks"
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local internal = core.internal

-- How many dimensions a mode resizes, if it says so, and its filters without and with antialiasing.
local MODES = {
  nearest = {plain = "nearest", picks = true},
  ["nearest-exact"] = {plain = "nearest-exact", picks = true},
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

local function count_dimensions(x, rank, mode, given, name)
  local listed = type(given) == "table" and #given
  local count = MODES[mode].count or listed
  if not count and (rank == 2 or rank == 3 and LARGEST_LEVEL[x:dtype()]) then
    checks.refuse("shape %s may be a picture or rows of samples: give %s = {%s, %s} for a picture, or {%s} for rows",
      x:shape(), name, given, given, given)
  end
  count = count or rank > 2 and rank - 2 or 1
  if count < 1 or count > 3 then checks.refuse("it resizes 1, 2 or 3 dimensions, not %d", count) end
  if rank < count or rank > count + 2 then
    tools.refuse_shape(("%d to %d dimensions, to resize the last %d"):format(count, count + 2, count), x)
  end
  if listed and listed ~= count then
    checks.refuse('the mode "%s" resizes %d dimensions, but \'%s\' has %d', mode, count, name, listed)
  end
  return count
end

-- Gives a dimension's new size, the factor that places its samples or 0 for the ratio of the sizes, and whether that
-- ratio is extreme.
local function read_size(old, given, position, name, heeds_factor)
  local value = type(given) == "table" and given[position] or given
  if type(value) ~= "number" or not (value > 0 and value < 2 ^ 31) or name == "size" and value % 1 ~= 0 then
    checks.argument(false, name == "size" and "positive integers" or "positive numbers", name, value)
  end
  local new = name == "size" and value or old * (value + 0.0) // 1
  if old == 0 or new == 0 then checks.refuse("cannot resize %d elements to %d", old, new) end
  return new, heeds_factor and value or 0, old > MOST_TERMS * new or new > MOST_TERMS * old
end

-- The dtype in which it is mixed. A volume takes two steps, and must not be rounded between them.
local function working_dtype(dtype, mode, count, is_extreme)
  if not (core.dtypes[dtype].is_float or LARGEST_LEVEL[dtype]) then
    checks.refuse('the mode "%s" takes floats, uint8 or uint16, got %s', mode, dtype)
  end
  if is_extreme or dtype == "float64" then return "float64" end
  return (count == 3 or dtype == "uint16") and "float32" or dtype
end

local function in_depth(volumes, depth, factor, filter, align_corners)
  local shape = {table.unpack(volumes:shape())}
  local area = shape[#shape - 1] * shape[#shape]
  shape[#shape - 2] = depth
  return internal.resample(volumes:flatten(-2), depth, area, factor, 0, filter, align_corners, false):view(shape)
end

-- The depth changes while the planes are at their fewest.
local function resized(x, count, filter, align_corners, width, across, height, down, depth, deep)
  if count == 1 then
    return internal.resample(x:unsqueeze(-2), 1, width, 0, across, filter, align_corners, false):squeeze(-2)
  end
  local gets_shallower = depth and depth < x:size(-3)
  if gets_shallower then x = in_depth(x, depth, deep, filter, align_corners) end
  x = internal.resample(x, height, width, down, across, filter, align_corners, false)
  return depth and not gets_shallower and in_depth(x, depth, deep, filter, align_corners) or x
end

local function interpolate(x, size, scale_factor, mode, align_corners, recompute_scale_factor, antialias)
  local kind = MODES[mode]
  local filter = kind[antialias and "smooth" or "plain"]
  if not filter then checks.refuse('the mode "%s" needs antialias = %s', mode, not antialias) end
  if align_corners and not kind.count then checks.refuse('the mode "%s" cannot align corners', mode) end
  if (size == nil) == (scale_factor == nil) then checks.refuse("expected either 'size' or 'scale_factor'") end
  if size and recompute_scale_factor then checks.refuse("'recompute_scale_factor' needs 'scale_factor'") end
  local given, name = size or scale_factor, size == nil and "scale_factor" or "size"
  local count, heeds_factor = count_dimensions(x, x:dim(), mode, given, name), not (size or recompute_scale_factor)

  local width, across, is_long = read_size(x:size(-1), given, count, name, heeds_factor)
  local height, down, is_tall, depth, deep, is_deep
  if count > 1 then height, down, is_tall = read_size(x:size(-2), given, count - 1, name, heeds_factor) end
  if count > 2 then depth, deep, is_deep = read_size(x:size(-3), given, 1, name, heeds_factor) end

  local dtype = x:dtype()
  local working = kind.picks and dtype or working_dtype(dtype, mode, count, is_long or is_tall or is_deep)
  if working ~= dtype then x = x:to(working) end
  x = resized(x, count, filter, align_corners, width, across, height, down, depth, deep)
  if working == dtype then return x end
  return (LARGEST_LEVEL[dtype] and (x + 0.5):clamp(0, LARGEST_LEVEL[dtype]) or x):to(dtype)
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
  lua = interpolate,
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
