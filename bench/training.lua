-- Tycho's side of the training rows. training.py has PyTorch's.
local ty = require "tycho"

local nn = ty.nn

local training = {}

local BATCH = 128

function training.mlp()
  return nn.Sequential{nn.Linear(784, 512), ty.relu, nn.Linear(512, 256), ty.relu, nn.Linear(256, 10)}
end

function training.cnn()
  return nn.Sequential{
    nn.Conv2d(1, 32, 3, {padding = 1, bias = false}), nn.BatchNorm(32), ty.relu, nn.MaxPool2d(2),
    nn.Conv2d(32, 64, 3, {padding = 1, bias = false}), nn.BatchNorm(64), ty.relu, nn.MaxPool2d(2),
    nn.Flatten(), nn.Linear(64 * 7 * 7, 256), ty.relu, nn.Linear(256, 10),
  }
end

local loss_and_gradients = ty.value_and_grad(function(model, images, labels)
  return nn.cross_entropy(model(images), labels)
end)

-- Gives a function that trains on the next batch, and returns its loss. `prepare` is ty.compile, or nil.
function training.stepper(model, images, labels, prepare)
  local optimizer, turn = ty.optim.adam(model), 0
  images, labels = images:split(BATCH), labels:split(BATCH)
  local function train(x, y)
    local loss, gradients = loss_and_gradients(model, x, y)
    optimizer:step(gradients)
    return loss
  end
  local step = prepare and prepare(train) or train
  return function()
    turn = turn % #images + 1
    return step(images[turn], labels[turn])
  end
end

-- Both sides take their starting weights from `noise`, so that their losses can be compared.
function training.row(make_model, prepare)
  return function(images, labels, noise)
    local model = make_model():to(images:device())
    for _, layer in ipairs(model) do
      local weight = layer.weight
      if layer.bias then layer.bias:fill_(0) end
      if weight and weight:dim() > 1 then
        weight:copy_(noise:narrow(1, 1, weight:numel()):reshape(weight:shape()) / math.sqrt(weight[1]:numel()))
      end
    end
    return training.stepper(model, images, labels, prepare)
  end
end

return training
