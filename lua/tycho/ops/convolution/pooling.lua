-- Pooling. Each kind and its gradient have each other for their derivatives.
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()

local internal = core.internal

local STRIDE = "stride?: Pair -- By default the window's size."
local PADDING = "padding: Pair = 0 -- At most half the window's size."
local CEIL_MODE = "ceil_mode: boolean = false -- Keeps a last window that reaches past the edge."

local WINDOW = "&(ty_window){BOTH(size), BOTH(has_stride ? stride : size), BOTH(padding), %s, 1, ceil_mode, %s}"

local SAMPLE = {"ty.nn.@(a, 2), ty.nn.@(a[1], {3, 2}, {stride = 2, padding = 1, ceil_mode = true})", {2, 4, 5, 6}}

-- ---- Maxima ----

local OF_MAXIMA = {STRIDE, PADDING, "dilation: Pair = 1", CEIL_MODE}
local WINDOW_OF_MAXIMA = WINDOW:format("BOTH(dilation)", "true")

local function by_maximum(pool)
  return function(g, x, size, stride, padding, dilation, ceil_mode)
    return pool(x, g, size, stride, padding, dilation, ceil_mode)
  end
end

op "nn.max_pool2d" {
  "Gives the maximum of each window of each channel.",
  parameters = "x: Tensor, size: Pair", options = OF_MAXIMA,
  c = ("ty_max_pool2d(x, NULL, %s, result)"):format(WINDOW_OF_MAXIMA),
  derivative = {x = by_maximum(internal.max_pool2d_gradient)},
  samples = {SAMPLE, {"ty.nn.max_pool2d(a, 2, {stride = 1, dilation = 2})", {2, 4, 5, 6}}},
}

op "internal.max_pool2d_gradient" {
  "Sends the gradient of each window to where x is largest.",
  parameters = {"x: Tensor", "gradient: Tensor", "size: Pair", table.unpack(OF_MAXIMA)},
  c = ("ty_max_pool2d_gradient(x, gradient, %s, result)"):format(WINDOW_OF_MAXIMA),
  derivative = {x = "zero", gradient = by_maximum(internal.guided_pool2d)},
}

op "internal.guided_pool2d" {
  "Takes from each window of the source the element where x is largest.",
  parameters = {"x: Tensor", "source: Tensor", "size: Pair", table.unpack(OF_MAXIMA)},
  c = ("ty_max_pool2d(source, x, %s, result)"):format(WINDOW_OF_MAXIMA),
  derivative = {x = "zero", source = by_maximum(internal.max_pool2d_gradient)},
}

-- ---- Means ----

local OF_MEANS = {STRIDE, PADDING, CEIL_MODE, "count_include_pad: boolean = true -- Counts the padding as zeros."}
local WINDOW_OF_MEANS = WINDOW:format("{1, 1}", "count_include_pad")

op "nn.avg_pool2d" {
  "Gives the mean of each window of each channel.",
  parameters = "x: Tensor, size: Pair", options = OF_MEANS,
  c = ("ty_avg_pool2d(x, %s, result)"):format(WINDOW_OF_MEANS),
  derivative = {x = function(g, x, size, stride, padding, ceil_mode, count_include_pad)
    return internal.avg_pool2d_gradient(x, g, size, stride, padding, ceil_mode, count_include_pad)
  end},
  samples = {SAMPLE, {"ty.nn.avg_pool2d(a, 3, {stride = 1, padding = 1, count_include_pad = false})", {2, 4, 5, 6}}},
}

op "internal.avg_pool2d_gradient" {
  "Spreads the gradient of each window over it. Of x it uses only the shape.",
  parameters = {"x: Tensor", "gradient: Tensor", "size: Pair", table.unpack(OF_MEANS)},
  c = ("ty_avg_pool2d_gradient(x, gradient, %s, result)"):format(WINDOW_OF_MEANS),
  derivative = {
    x = "zero",
    gradient = function(g, size, stride, padding, ceil_mode, count_include_pad)
      local options = {stride = stride, padding = padding, ceil_mode = ceil_mode, count_include_pad = count_include_pad}
      return core.nn.avg_pool2d(g, size, options)
    end,
  },
}

return op
