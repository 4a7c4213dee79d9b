-- Tycho's side of training.py: lua5.4 training.lua model optimiser dtype device folder
local ty = require "tycho"

local nn = ty.nn
local model_name, optimizer_name, dtype, device, folder = table.unpack(arg)

local models = {
  mlp = nn.Sequential{nn.Linear(784, 64), ty.relu, nn.Linear(64, 32), ty.relu, nn.Linear(32, 10)},
  cnn = nn.Sequential{
    nn.Conv2d(1, 8, 3, {padding = 1, bias = false}), nn.BatchNorm(8), ty.relu, nn.MaxPool2d(2),
    nn.Conv2d(8, 16, 5, {stride = 2, groups = 2}), ty.relu, nn.AvgPool2d(2), nn.Flatten(), nn.Linear(64, 10),
  },
  tied = nn.Module({embed = nn.Embedding(10, 16), norm = nn.LayerNorm(16), head = nn.Linear(16, 10)}, function(self, x)
    return self.head(self.norm(self.embed(x + 1):mean(2)))
  end),
}
models.tied.head.weight = models.tied.embed.weight

local optimizers = {
  adam = function(model) return ty.optim.adam(model) end,
  adamw = function(model) return ty.optim.adamw(model, {weight_decay = 0.1}) end,
  sgd = function(model)
    return ty.optim.sgd(model, {lr = 0.02, momentum = 0.9, nesterov = true, weight_decay = 0.01})
  end,
}

local model = models[model_name]:to{device = device, dtype = dtype}
local optimizer = optimizers[optimizer_name](model:load_state_(ty.load(folder .. "/start.safetensors")))
local data = ty.load(folder .. "/data.safetensors", {device = device})
local loss_and_gradients = ty.value_and_grad(function(net, x, y) return nn.cross_entropy(net(x), y + 1) end)

local losses = {}
for step = 1, #data.x do
  local loss, gradients = loss_and_gradients(model, data.x[step], data.y[step])
  optimizer:step(optimizer_name == "sgd" and ty.optim.clip_grad_norm(gradients, 0.5) or gradients)
  losses[step] = loss
end
ty.save(folder .. "/end.safetensors", model)
ty.save(folder .. "/results.safetensors", {losses = ty.stack(losses), logits = model:eval()(data.x[1])})
