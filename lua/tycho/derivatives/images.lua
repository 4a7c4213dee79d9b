-- Convolution and pooling, whose gradients have each other for their derivatives.
local core = require "tycho.core"

local nn, internal = core.nn, core.internal
local by_input, by_weight = internal.conv2d_input_gradient, internal.conv2d_weight_gradient

local rules = {}

-- ---- Convolution ----

local function sliding(stride, padding, dilation, groups)
  return {stride = stride, padding = padding, dilation = dilation, groups = groups}
end

rules.conv2d = {"x weight bias",
  ["x weight"] = function(g, x, weight, stride, padding, dilation, groups, wanted)
    local options = sliding(stride, padding, dilation, groups)
    return wanted.x and by_input(x, weight, g, options), wanted.weight and by_weight(x, weight, g, options)
  end,
  bias = function(g) return g:sum{-2, -1} end,
}

rules.conv2d_input_gradient = {"x weight gradient", x = false,
  ["weight gradient"] = function(g, weight, gradient, stride, padding, dilation, groups, wanted)
    local options = sliding(stride, padding, dilation, groups)
    return wanted.weight and by_weight(g, weight, gradient, options), wanted.gradient and nn.conv2d(g, weight, options)
  end,
}

rules.conv2d_weight_gradient = {"x weight gradient", weight = false,
  ["x gradient"] = function(g, x, gradient, stride, padding, dilation, groups, wanted)
    local options = sliding(stride, padding, dilation, groups)
    return wanted.x and by_input(x, g, gradient, options), wanted.gradient and nn.conv2d(x, g, options)
  end,
}

-- ---- Pooling ----

local function by_maximum(pool)
  return function(g, x, size, stride, padding, dilation, ceil_mode)
    return pool(x, g, size, {stride = stride, padding = padding, dilation = dilation, ceil_mode = ceil_mode})
  end
end

rules.max_pool2d = {"x size", x = by_maximum(internal.max_pool2d_gradient)}
rules.max_pool2d_gradient = {"x gradient size", x = false, gradient = by_maximum(internal.guided_pool2d)}
rules.guided_pool2d = {"x source size", x = false, source = by_maximum(internal.max_pool2d_gradient)}

local function averaging(stride, padding, ceil_mode, count_include_pad)
  return {stride = stride, padding = padding, ceil_mode = ceil_mode, count_include_pad = count_include_pad}
end

rules.avg_pool2d = {"x size", x = function(g, x, size, stride, padding, ceil_mode, count_include_pad)
  return internal.avg_pool2d_gradient(x, g, size, averaging(stride, padding, ceil_mode, count_include_pad))
end}

rules.avg_pool2d_gradient = {"x gradient size", x = false,
  gradient = function(g, size, stride, padding, ceil_mode, count_include_pad)
    return nn.avg_pool2d(g, size, averaging(stride, padding, ceil_mode, count_include_pad))
  end,
}

return rules
