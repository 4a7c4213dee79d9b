-- Tycho's side of the ResNet-50 rows. resnet.py has PyTorch's.
local ty = require "tycho"

local nn = ty.nn

local resnet = {}

local function normed(inputs, outputs, size, stride)
  return nn.Sequential{
    nn.Conv2d(inputs, outputs, size, {stride = stride, padding = size // 2, bias = false}), nn.BatchNorm(outputs),
  }
end

local function bottleneck(inputs, width, stride)
  local parts = {
    narrow = normed(inputs, width, 1, 1), mix = normed(width, width, 3, stride), widen = normed(width, 4 * width, 1, 1),
    shortcut = inputs ~= 4 * width and normed(inputs, 4 * width, 1, stride) or nil,
  }
  return nn.Module(parts, function(self, x)
    local y = self.widen(self.mix(self.narrow(x):relu()):relu())
    return (y + (self.shortcut and self.shortcut(x) or x)):relu()
  end)
end

function resnet.model()
  local layers, inputs = {normed(3, 64, 7, 2), ty.relu, nn.MaxPool2d(3, {stride = 2, padding = 1})}, 64
  for stage, blocks in ipairs{3, 4, 6, 3} do
    local width = 32 << stage
    for block = 1, blocks do
      layers[#layers + 1] = bottleneck(inputs, width, block == 1 and stage > 1 and 2 or 1)
      inputs = 4 * width
    end
  end
  layers[#layers + 1] = function(x) return x:mean{3, 4} end
  layers[#layers + 1] = nn.Linear(inputs, 1000)
  return nn.Sequential(layers)
end

return resnet
