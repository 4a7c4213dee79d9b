-- Tycho's side of the ResNet-50 rows, in bfloat16. resnet.py has PyTorch's.
local ty = require "tycho"

local nn = ty.nn

local resnet = {}

local NOISE_STEP = 1009

-- Both sides take their weights from `noise`, so that their results can be compared.
function resnet.model(noise)
  local start = 1 - NOISE_STEP
  local function drawn(layer)
    local weight = layer.weight
    start = start + NOISE_STEP
    weight:copy_(noise:narrow(1, start, weight:numel()):view(weight:shape()) / math.sqrt(weight[1]:numel()))
    if layer.bias then layer.bias:fill_(0) end
    return layer
  end

  local function normed(inputs, outputs, size, stride)
    local options = {stride = stride, padding = size // 2, bias = false}
    return nn.Sequential{drawn(nn.Conv2d(inputs, outputs, size, options)), nn.BatchNorm(outputs)}
  end

  local function bottleneck(inputs, width, stride)
    local parts = {
      narrow = normed(inputs, width, 1, 1), mix = normed(width, width, 3, stride),
      widen = normed(width, 4 * width, 1, 1),
      shortcut = inputs ~= 4 * width and normed(inputs, 4 * width, 1, stride) or nil,
    }
    return nn.Module(parts, function(self, x)
      local y = self.widen(self.mix(self.narrow(x):relu()):relu())
      return (y + (self.shortcut and self.shortcut(x) or x)):relu()
    end)
  end

  local layers, inputs = {normed(3, 64, 7, 2), ty.relu, nn.MaxPool2d(3, {stride = 2, padding = 1})}, 64
  for stage, blocks in ipairs{3, 4, 6, 3} do
    for block = 1, blocks do
      layers[#layers + 1] = bottleneck(inputs, 32 << stage, block == 1 and stage > 1 and 2 or 1)
      inputs = 128 << stage
    end
  end
  layers[#layers + 1] = function(x) return x:mean{3, 4} end
  layers[#layers + 1] = drawn(nn.Linear(inputs, 1000))
  return nn.Sequential(layers):to{device = noise:device(), dtype = "bfloat16"}
end

local loss_and_gradients = ty.value_and_grad(function(model, images, labels)
  return nn.cross_entropy(model(images), labels)
end)

-- `prepare` is ty.compile, or nil for the eager step.
function resnet.training(prepare)
  return function(images, labels, noise)
    local model = resnet.model(noise)
    local optimizer = ty.optim.sgd(model, {lr = 1e-3, momentum = 0.9})
    local function train(x, y)
      local loss, gradients = loss_and_gradients(model, x, y)
      optimizer:step(gradients)
      return loss
    end
    local step = prepare and prepare(train) or train
    return function() return step(images, labels) end
  end
end

function resnet.inference(prepare)
  return function(images, noise)
    local model = resnet.model(noise):eval()
    local classify = prepare and prepare(model) or model
    return function() return classify(images) end
  end
end

return resnet
