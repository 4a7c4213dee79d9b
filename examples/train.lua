-- Trains a classifier on Fashion-MNIST, and saves a checkpoint after each epoch.
local ty = require "tycho"
local fashion = dofile((arg[0]:gsub("[^/]*$", "fashion.lua", 1)))

local nn = ty.nn

local BATCH, TEST_BATCH, PEAK_RATE = 128, 1000, 2e-3

local models = {}

function models.mlp()
  return nn.Sequential{nn.Flatten(), nn.Linear(784, 512), ty.relu, nn.Linear(512, 256), ty.relu, nn.Linear(256, 10)}
end

function models.cnn()
  return nn.Sequential{
    nn.Conv2d(1, 32, 3, {padding = 1, bias = false}), nn.BatchNorm(32), ty.relu, nn.MaxPool2d(2),
    nn.Conv2d(32, 64, 3, {padding = 1, bias = false}), nn.BatchNorm(64), ty.relu, nn.MaxPool2d(2),
    nn.Flatten(), nn.Dropout(0.3), nn.Linear(64 * 7 * 7, 256), ty.relu, nn.Dropout(0.3), nn.Linear(256, 10),
  }
end

-- The files count classes from 0.
local function load_set(name, options)
  local images, labels = fashion.load(name, options)
  return {images = images:reshape(-1, 1, 28, 28), labels = labels:to("int64") + 1}
end

local loss_and_gradients = ty.value_and_grad(function(model, images, labels)
  return nn.cross_entropy(model(images), labels)
end)

-- It rises over the first 3% of the training, and falls along a cosine.
local function rate_at(progress)
  return PEAK_RATE * math.min(1, progress / 0.03) * (1 + math.cos(math.pi * progress)) / 2
end

-- Returns the loss of each batch. Nothing here waits for a GPU, but for a redraw of the bar.
local function train_epoch(model, optimizer, set, epoch, epochs)
  local batches, losses = ty.randperm(#set.images, {device = set.images:device()}):split(BATCH), {}
  local bar <close> = ty.progress(#batches, {label = ("epoch %d"):format(epoch)})
  model:train()
  for i, batch in ipairs(batches) do
    local loss, gradients = loss_and_gradients(model, set.images[batch], set.labels[batch])
    optimizer:set_lr(rate_at((epoch - 1 + i / #batches) / epochs))
    optimizer:step(gradients)
    losses[i] = loss
    bar:step(function() return ("loss %.3f"):format(loss:item()) end)
  end
  return ty.stack(losses)
end

local function count_right(model, set)
  local guesses = {}
  model:eval()
  for i, images in ipairs(set.images:split(TEST_BATCH)) do guesses[i] = model(images):argmax(2) end
  return ty.cat(guesses):eq(set.labels):sum():item()
end

local function resume(path, model, optimizer)
  local checkpoint = ty.load(path, {nested = true})
  assert(type(checkpoint) == "table" and checkpoint.losses, path .. " is not a checkpoint of this program")
  model:load_state_(checkpoint.model)
  optimizer:load_state_(checkpoint.optimizer)
  if checkpoint.generator then ty.default_generator():load_state_(checkpoint.generator) end
  print(("resuming after epoch %d"):format(#checkpoint.losses))
  return checkpoint.losses
end

fashion.run("train", function(options)
  local make_model = assert(models[options.model], "--model must be mlp or cnn")
  local epochs = math.tointeger(tonumber(options.epochs))
  assert(epochs and epochs >= 1, "--epochs must be a whole number from 1")
  local path = options.checkpoint or options.model .. ".safetensors"
  local train, test = load_set("train", options), load_set("t10k", options)
  print(("%s on %d images, on %s"):format(options.model, #train.images, train.images:device()))

  ty.seed(0)
  local model = make_model():to(options.device)
  local optimizer = ty.optim.adamw(model, {weight_decay = 0.05})
  local started, losses = ty.clock(), options.resume and resume(path, model, optimizer) or {}
  for epoch = #losses + 1, epochs do
    losses[epoch] = train_epoch(model, optimizer, train, epoch, epochs):cpu()
    local generator = ty.default_generator():state() -- so that a run that is resumed draws the same numbers
    ty.save(path, {model = model, optimizer = optimizer:state(), generator = generator, losses = losses})
    print(("epoch %d of %d: mean loss %.4f"):format(epoch, epochs, losses[epoch]:mean():item()))
  end

  ty.plot(ty.cat(losses))
  local right, count = count_right(model, test), #test.images
  print(("accuracy: %d of %d (%.2f%%)"):format(right, count, 100 * right / count))
  print(("time: %.3f s"):format(ty.clock() - started))
  print("checkpoint: " .. path)
end, {
  {"model", "mlp|cnn", default = "mlp"},
  {"epochs", "count", default = 12},
  {"checkpoint", "file.safetensors"},
  {"resume"},
})
