-- The layers of ty.nn, with PyTorch's names for their tensors and its starting values. The binding has checked the
-- names of the options.
local checks = require "tycho.checks"
local core = require "tycho.core"
local layer = require("tycho.nn.modules").layer
local states = require "tycho.trees.states"
local ty = require "tycho"

local nn = ty.nn

local layers = {}

-- ---- Arguments ----

local function read_size(value, name, least)
  local size = math.type(value) and math.tointeger(value)
  checks.argument(size and size >= (least or 1), ("an integer from %d"):format(least or 1), name, value)
  return size
end

local function read_pair(value, name, least)
  local pair = type(value) == "table" and value or {value, value}
  checks.argument(#pair == 2, "an integer or a list of two", name, value)
  return {read_size(pair[1], name, least), read_size(pair[2], name, least)}
end

local function read_fraction(value, name, default)
  if value == nil then return default end
  checks.argument(math.type(value) and value >= 0 and value <= 1, "a number from 0 to 1", name, value)
  return value
end

local function read_flag(options, name)
  checks.argument(options[name] == nil or type(options[name]) == "boolean", "a boolean", name, options[name])
  return options[name]
end

local function has_bias(options)
  return read_flag(options, "bias") ~= false
end

-- The options that a layer passes to its function at each call.
local function read_window(options)
  return {
    stride = options.stride and read_pair(options.stride, "stride"),
    padding = options.padding and read_pair(options.padding, "padding", 0),
    dilation = options.dilation and read_pair(options.dilation, "dilation"),
    ceil_mode = read_flag(options, "ceil_mode"),
    count_include_pad = read_flag(options, "count_include_pad"),
  }
end

-- ---- Starting values ----

local function filled(shape, value, options)
  local tensor = ty.full(shape, value, {dtype = options.dtype or ty.default_dtype(), device = options.device})
  checks.argument(states.is_float(tensor), "a float dtype", "dtype", options.dtype)
  return tensor
end

local function drawn(draw, shape, options)
  return draw(shape, {dtype = options.dtype, device = options.device, generator = options.generator})
end

-- Both are uniform within 1 / sqrt(the inputs of one output).
local function weight_and_bias(shape, options)
  local bound = 1 / math.sqrt(ty.shape(shape):numel() // shape[1])
  local function uniform(sizes)
    local values = drawn(ty.rand, sizes, options)
    return values:sub_(values:is_complex() and ty.complex(0.5, 0.5) or 0.5):mul_(2 * bound)
  end
  return {weight = uniform(shape), bias = has_bias(options) and uniform{shape[1]} or nil}
end

-- ---- Layers with tensors ----

function layers.Linear(inputs, outputs, options)
  local parts = weight_and_bias({read_size(outputs, "outputs"), read_size(inputs, "inputs")}, options)
  return layer("Linear", parts, function(self, x) return nn.linear(x, self.weight, self.bias) end)
end

function layers.Conv2d(inputs, outputs, size, options)
  local window = read_window(options)
  window.groups = read_size(options.groups or 1, "groups")
  inputs, outputs, size = read_size(inputs, "inputs"), read_size(outputs, "outputs"), read_pair(size, "size")
  if inputs % window.groups ~= 0 or outputs % window.groups ~= 0 then
    checks.refuse("%d inputs and %d outputs do not divide into %d groups", inputs, outputs, window.groups)
  end
  local parts = weight_and_bias({outputs, inputs // window.groups, size[1], size[2]}, options)
  return layer("Conv2d", parts, function(self, x) return nn.conv2d(x, self.weight, self.bias, window) end)
end

function layers.Embedding(count, width, options)
  local parts = {weight = drawn(ty.randn, {read_size(count, "count"), read_size(width, "width")}, options)}
  local padding = options.padding_idx and checks.integer(options.padding_idx, "padding_idx")
  checks.argument(not padding or padding ~= 0 and math.abs(padding) <= count, "the position of a row", "padding_idx",
    padding)
  if padding then parts.weight[padding] = 0 end
  local settings = padding and {padding_idx = padding}
  return layer("Embedding", parts, function(self, index) return nn.embedding(index, self.weight, settings) end)
end

local function read_row(shape)
  local sizes = {}
  for i, size in ipairs(type(shape) == "table" and shape or {shape}) do sizes[i] = read_size(size, "shape") end
  checks.argument(sizes[1], "an integer or a list of them", "shape", shape)
  return sizes
end

function layers.LayerNorm(shape, options)
  local row, settings = read_row(shape), {eps = read_fraction(options.eps, "eps")}
  local parts = {weight = filled(row, 1, options), bias = has_bias(options) and filled(row, 0, options) or nil}
  return layer("LayerNorm", parts, function(self, x) return nn.layer_norm(x, self.weight, self.bias, settings) end)
end

function layers.RMSNorm(shape, options)
  local parts, settings = {weight = filled(read_row(shape), 1, options)}, {eps = read_fraction(options.eps, "eps")}
  return layer("RMSNorm", parts, function(self, x) return nn.rms_norm(x, self.weight, settings) end)
end

local STATISTICS = {running_mean = true, running_var = true, num_batches_tracked = true}

function layers.BatchNorm(channels, options)
  local row = {read_size(channels, "channels")}
  local eps, momentum = read_fraction(options.eps, "eps"), read_fraction(options.momentum, "momentum")
  local weight = filled(row, 1, options)
  local wide = {dtype = core.dtypes[weight:dtype()].math, device = options.device}
  local parts = {
    weight = weight, bias = filled(row, 0, options),
    running_mean = filled(row, 0, wide), running_var = filled(row, 1, wide),
    num_batches_tracked = ty.tensor(0, {device = options.device}),
  }
  return layer("BatchNorm", parts, function(self, x)
    local settings = {training = self.training, eps = eps, momentum = momentum}
    local y = nn.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias, settings)
    if self.training then self.num_batches_tracked:add_(1) end
    return y
  end, STATISTICS)
end

-- ---- Layers without ----

function layers.Dropout(p, options)
  p = read_fraction(p, "p", 0.5)
  return layer("Dropout", {}, function(self, x)
    return nn.dropout(x, p, {training = self.training, generator = options.generator})
  end)
end

local function pooling(name, pool)
  return function(size, options)
    local window = read_window(options)
    size = read_pair(size, "size")
    return layer(name, {}, function(_, x) return nn[pool](x, size, window) end)
  end
end

layers.MaxPool2d = pooling("MaxPool2d", "max_pool2d")
layers.AvgPool2d = pooling("AvgPool2d", "avg_pool2d")

function layers.Flatten()
  return layer("Flatten", {}, function(_, x) return ty.flatten(x, 2) end)
end

return layers
