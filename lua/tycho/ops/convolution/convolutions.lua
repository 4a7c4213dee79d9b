-- Convolution. It and its two gradients have each other for their derivatives.
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()

local nn, by_input, by_weight = core.nn, core.internal.conv2d_input_gradient, core.internal.conv2d_weight_gradient

local OPTIONS = {
  "stride: Pair = 1 -- One number, or the height's and the width's, as for the next two.",
  "padding: Pair = 0 -- Zeros on each side.",
  "dilation: Pair = 1",
  "groups: integer = 1",
}

local WINDOW = "&(ty_window){.stride = BOTH(stride), BOTH(padding), BOTH(dilation), groups}"

local OF_GRADIENTS = {"x: Tensor", "weight: Tensor", "gradient: Tensor", table.unpack(OPTIONS)}

local function convolved(x, weight, stride, padding, dilation, groups)
  return nn.conv2d(x, weight, {stride = stride, padding = padding, dilation = dilation, groups = groups})
end

op "nn.conv2d" {
  "Slides filters of {filters, channels / groups, height, width} over {images, channels, height, width} or one image.",
  autocast = "half",
  parameters = "x: Tensor, weight: Tensor, bias?: Tensor", options = OPTIONS,
  c = ("ty_conv2d(x, weight, bias, %s, result)"):format(WINDOW),
  derivative = {
    ["x weight"] = function(g, x, weight, stride, padding, dilation, groups, wanted)
      return wanted.x and by_input(x, weight, g, stride, padding, dilation, groups),
        wanted.weight and by_weight(x, weight, g, stride, padding, dilation, groups)
    end,
    bias = function(g) return g:sum{-2, -1} end,
  },
  samples = {
    {
      "ty.nn.@(a, b, c), ty.nn.@(a[1], b, {padding = 1}), ty.nn.@(a:ones_like(), b, c, {stride = 2})",
      {2, 4, 5, 6}, {3, 4, 3, 3}, {3},
    },
    {"ty.nn.@(a, b, {stride = {2, 1}, padding = {1, 2}, dilation = {1, 2}, groups = 2})", {2, 4, 5, 6}, {4, 2, 2, 3}},
  },
}

op "internal.conv2d_input_gradient" {
  "Gives the gradient of x, of which it uses only the shape.",
  parameters = OF_GRADIENTS,
  c = ("ty_conv2d_input_gradient(x, weight, gradient, %s, result)"):format(WINDOW),
  derivative = {
    x = "zero",
    ["weight gradient"] = function(g, weight, gradient, stride, padding, dilation, groups, wanted)
      return wanted.weight and by_weight(g, weight, gradient, stride, padding, dilation, groups),
        wanted.gradient and convolved(g, weight, stride, padding, dilation, groups)
    end,
  },
}

op "internal.conv2d_weight_gradient" {
  "Gives the gradient of the weight, of which it uses only the shape.",
  parameters = OF_GRADIENTS,
  c = ("ty_conv2d_weight_gradient(x, weight, gradient, %s, result)"):format(WINDOW),
  derivative = {
    weight = "zero",
    ["x gradient"] = function(g, x, gradient, stride, padding, dilation, groups, wanted)
      return wanted.x and by_input(x, g, gradient, stride, padding, dilation, groups),
        wanted.gradient and convolved(x, g, stride, padding, dilation, groups)
    end,
  },
}

return op
