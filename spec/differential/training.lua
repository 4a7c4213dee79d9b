-- Tycho's side of training.py: lua5.4 training.lua model optimiser-or-recipe dtype device folder
local ty = require "tycho"

local nn = ty.nn
local model_name, optimizer_name, dtype, device, folder = table.unpack(arg)

local function tied(options)
  local parts = {embed = nn.Embedding(10, 16, options), norm = nn.LayerNorm(16), head = nn.Linear(16, 10)}
  parts.head.weight = parts.embed.weight
  return nn.Module(parts, function(self, x) return self.head(self.norm(self.embed(x + 1):mean(2))) end)
end

local models = {
  mlp = nn.Sequential{nn.Linear(784, 64), ty.relu, nn.Linear(64, 32), ty.relu, nn.Linear(32, 10)},
  cnn = nn.Sequential{
    nn.Conv2d(1, 8, 3, {padding = 1, bias = false}), nn.BatchNorm(8), ty.relu, nn.MaxPool2d(2),
    nn.Conv2d(8, 16, 5, {stride = 2, groups = 2}), ty.relu, nn.AvgPool2d(2), nn.Flatten(), nn.Linear(64, 10),
  },
  tied = tied(),
  padded = tied{padding_idx = 4},
}

local optimizers = {
  adam = function(model) return ty.optim.adam(model) end,
  adamw = function(model) return ty.optim.adamw(model, {weight_decay = 0.1}) end,
  sgd = function(model)
    return ty.optim.sgd(model, {lr = 0.02, momentum = 0.9, nesterov = true, weight_decay = 0.01})
  end,
}

local model = models[model_name]:to{device = device, dtype = dtype}:load_state_(ty.load(folder .. "/start.safetensors"))
local data = ty.load(folder .. "/data.safetensors", {device = device})

local function loss_of(net, x, y) return nn.cross_entropy(net(x), y + 1) end

local function plain_step(optimizer)
  return function(x, y)
    local loss, gradients = ty.value_and_grad(loss_of)(model, x, y)
    optimizer:step(optimizer_name == "sgd" and ty.optim.clip_grad_norm(gradients, 0.5) or gradients)
    return loss
  end
end

local function step_by(recipe)
  local for_vectors = recipe == "groups" and {weight_decay = 0, lr = 0.01, betas = {0.8, 0.9}} or nil
  local optimizer = ty.optim.adamw(model, {
    lr = recipe == "schedule" and ty.optim.step{lr = 1e-3, step_size = 6, gamma = 0.5} or 1e-3,
    weight_decay = 0.1, max_grad_norm = 0.5, groups = function(_, tensor) return tensor:dim() >= 2 or for_vectors end,
  })
  local scaler = recipe == "float16" and ty.optim.loss_scaler(optimizer, {init_scale = 2 ^ 20, growth_interval = 4})
  local parts, half = recipe == "accumulation" and 4 or 1, recipe:match("^b?float16") or false
  local totals = ty.zero_gradients(model)
  local function share(net, x, y)
    local _ <close> = ty.autocast(half)
    return loss_of(net, x, y) / parts
  end
  local stepper, options = scaler or optimizer, {into = totals}
  local accumulate = scaler and scaler:value_and_grad(share, options) or ty.value_and_grad(share, options)
  return ty.compile(function(x, y)
    local loss, inputs, labels = 0, x:chunk(parts), y:chunk(parts)
    for i = 1, parts do loss = loss + accumulate(model, inputs[i], labels[i]) end
    stepper:step(totals)
    ty.tree.zero_(totals)
    return loss
  end)
end

local new_optimizer, losses = optimizers[optimizer_name], {}
local take_step = new_optimizer and plain_step(new_optimizer(model)) or step_by(optimizer_name)
for step = 1, #data.x do
  if optimizer_name == "freezing" then model[1]:freeze():unfreeze(function() return step > 5 and step <= 15 end) end
  losses[step] = take_step(data.x[step], data.y[step])
end
ty.save(folder .. "/end.safetensors", model)
ty.save(folder .. "/results.safetensors", {losses = ty.stack(losses), logits = model:eval()(data.x[1])})
