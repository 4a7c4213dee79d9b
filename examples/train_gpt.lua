-- Trains a GPT on the bytes of a text file. Now and then it saves a checkpoint and prints a sample.
package.path = arg[0]:gsub("[^/]*$", "?.lua;", 1) .. package.path
local ty = require "tycho"
local GPT = require "gpt.model"
local read_options = require "gpt.options"
local text = require "gpt.text"

local TEST_BATCHES, TEMPERATURE = 10, 0.8

local function loss_of(model, dtype, tokens, targets)
  local _ <close> = ty.autocast(dtype)
  return ty.nn.cross_entropy(model(tokens):flatten(1, 2), targets:flatten())
end

local function new_optimizer(model, options)
  return ty.optim.adamw(model, {
    lr = ty.optim.cosine{lr = options.lr, min_lr = options.lr / 10, warmup = options.warmup, steps = options.steps},
    betas = {0.9, 0.95}, weight_decay = 0.1, max_grad_norm = 1,
    groups = function(_, tensor) return tensor:dim() < 2 and {weight_decay = 0} or nil end, -- biases and norms
  })
end

-- Gives the loss of each step. Nothing here waits for a GPU, but for a redraw of the bar.
local function train(step, first, last)
  local bar <close> = ty.progress(last - first + 1, {label = ("steps %d to %d"):format(first, last)})
  local losses = {}
  for i = 1, last - first + 1 do
    losses[i] = step()
    bar:step(function() return ("loss %.3f"):format(losses[i]:item()) end)
  end
  return ty.stack(losses):cpu()
end

-- Tests and samples have generators of their own, so they do not change the course of the training.
local function test(model, bytes, options)
  local generator, total = ty.generator(0), 0
  for _ = 1, TEST_BATCHES do
    local tokens, targets = text.batch(bytes, options.batch, options.context, generator)
    total = total + ty.scope(loss_of, model, options.dtype, tokens, targets)
  end
  return total:item() / TEST_BATCHES
end

local function next_token(model, dtype, window, generator)
  local _ <close> = ty.autocast(dtype)
  return (model(window:unsqueeze(1))[{1, -1}] / TEMPERATURE):softmax():multinomial(1, {generator = generator})
end

local function sample(model, bytes, options, seed)
  local tokens, generator = text.leading_up_to(options.prompt, bytes, options.context), ty.generator(seed)
  for _ = 1, options.sample do
    tokens = ty.cat{tokens, ty.scope(next_token, model, options.dtype, tokens[{{-options.context, -1}}], generator)}
  end
  return options.prompt .. text.printable(tokens:narrow(1, options.context + 1, options.sample))
end

local function save(path, size, model, optimizer, losses)
  local generator = ty.default_generator():state() -- so that a run that is resumed draws the same batches
  local state = {model = model, optimizer = optimizer:state(), generator = generator, losses = losses}
  ty.save(path, state, {metadata = {size = size}})
end

-- Gives the losses of the steps that have been taken.
local function start(options, size, model, optimizer)
  local path = options.checkpoint
  if not options.resume then
    local file <close> = io.open(path)
    assert(not file, path .. " exists: go on from it with --resume, or name another --checkpoint")
    assert(io.open(path, "w")):close() -- so that a bad path fails now, and not after the first steps
    os.remove(path)
    return ty.empty{0}
  end
  local saved, metadata = ty.load(path, {nested = true})
  assert(metadata and metadata.size, path .. " is not a checkpoint of this program")
  assert(metadata.size == size, ("%s was trained with %s"):format(path, metadata.size))
  model:load_state_(saved.model)
  optimizer:load_state_(saved.optimizer)
  ty.default_generator():load_state_(saved.generator)
  print(("resuming after step %d"):format(#saved.losses))
  return saved.losses
end

local function main(options)
  local size = ("--layers $layers --heads $heads --width $width --context $context"):gsub("%$(%a+)", options)
  local bytes, held_out = text.read(options.text, options.context, options.device)
  ty.seed(options.seed)
  local model = GPT(options, options.device)
  local optimizer = new_optimizer(model, options)
  print(("%s, on %d bytes, in %s on %s"):format(tostring(model):match("%d+ parameters"), #bytes, options.dtype,
    options.device))

  local loss_and_gradients = ty.value_and_grad(loss_of)
  local step = ty.compile(function()
    local loss, gradients = loss_and_gradients(model, options.dtype, text.batch(bytes, options.batch, options.context))
    optimizer:step(gradients)
    return loss
  end)

  local losses = start(options, size, model, optimizer)
  while #losses < options.steps do
    local started = ty.clock()
    local latest = train(step, #losses + 1, math.min(#losses + options.every, options.steps))
    local speed = #latest * options.batch * options.context / (ty.clock() - started)
    local test_loss = test(model, held_out, options) -- of the weights that are about to be saved
    assert(latest:isfinite():all() and test_loss < math.huge, "the loss is no longer finite: try a lower --lr")
    losses = ty.cat{losses, latest}
    ty.scope(save, options.checkpoint, size, model, optimizer, losses)
    print(("step %d of %d: loss %.4f, held out %.4f, %.0f tokens a second"):format(#losses, options.steps,
      latest:mean():item(), test_loss, speed))
    if options.sample > 0 then print(sample(model, held_out, options, #losses) .. "\n") end
  end
  ty.plot(losses)
  print("checkpoint: " .. options.checkpoint)
end

local succeeded, message = pcall(function() main(read_options(arg)) end)
if not succeeded then
  io.stderr:write("train_gpt: ", (message:gsub("^[^\n]-%.lua:%d+: ", "")), "\n")
  os.exit(1)
end
