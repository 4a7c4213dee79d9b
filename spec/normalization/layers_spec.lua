local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"

local nn = ty.nn

local function shapes_in(module)
  local shapes = {}
  for name, tensor in pairs(module:state()) do shapes[name] = tostring(tensor:shape()) end
  return shapes
end

local function small_net()
  return nn.Sequential{
    nn.Conv2d(1, 2, 3, {padding = 1, bias = false}), nn.BatchNorm(2), ty.relu, nn.MaxPool2d(2),
    nn.Sequential{nn.Flatten(), nn.Dropout(0.1), nn.Linear(8, 3)},
  }
end

local loss_and_gradients = ty.value_and_grad(function(model, x, y) return nn.cross_entropy(model(x), y) end)

devices.each("a module", function(device, tensor)
  local here = {device = device}

  local function random(...)
    return ty.randn({...}, here)
  end

  it("applies its function to its tensors", function()
    local x, ids, window = random(2, 4, 6, 6), tensor{3, 1}, {stride = {2, 1}, padding = 1, dilation = 2, groups = 2}
    local linear, conv, embedding = nn.Linear(6, 2, here), nn.Conv2d(4, 2, {3, 2}, window), nn.Embedding(3, 2, here)
    local rounding_up, unpadded = {stride = 2, ceil_mode = true}, {padding = 1, count_include_pad = false}
    conv:to(device)
    for _, pair in ipairs{
      {linear(x), nn.linear(x, linear.weight, linear.bias)},
      {conv(x), nn.conv2d(x, conv.weight, conv.bias, window)},
      {embedding(ids), embedding.weight[ids]},
      {nn.LayerNorm({6, 6}, {eps = 0.5, device = device})(x), nn.layer_norm(x, ty.ones({6, 6}, here), {eps = 0.5})},
      {nn.RMSNorm(6, here)(x), nn.rms_norm(x)},
      {nn.MaxPool2d(3, rounding_up)(x), nn.max_pool2d(x, 3, rounding_up)},
      {nn.AvgPool2d(2, unpadded)(x), nn.avg_pool2d(x, 2, unpadded)},
      {nn.Flatten()(x), x:reshape(2, -1)},
      {nn.Sequential{linear, ty.tanh}(x), linear(x):tanh()},
    } do
      ty.assert_close(pair[1], pair[2])
    end
  end)

  it("drops out in training mode only", function()
    local model, ones = nn.Sequential{nn.Sequential{nn.Dropout(0.75)}}, ty.ones({400}, here)
    expect.tensor(model(ones):unique(), {0, 4})
    expect.filled(model:eval()(ones), 1)
    assert.is_false(model[1][1].training)
    expect.tensor(model:train()(ones):unique(), {0, 4})
  end)

  it("keeps running statistics, which are not trained", function()
    local norm, x = nn.BatchNorm(1, {momentum = 0.5, eps = 0, device = device}), tensor{{2.0}, {6.0}}
    local gradients = ty.grad(function(layer) return layer(x)[{2, {}}]:sum() end)(norm)
    assert.is_nil(gradients.running_mean)
    ty.optim.adamw(norm, {lr = 0.5, weight_decay = 1}):step(gradients)
    expect.near(ty.cat{norm.running_mean, norm.running_var}, {2, 4.5})
    norm.weight:fill_(1)
    norm.bias:fill_(0)
    expect.near(norm:eval()(x), {{0}, {4 / math.sqrt(4.5)}})
    expect.tensor(norm.num_batches_tracked, 1, "int64")
  end)

  it("can be the user's own, with tied weights", function()
    local parts = {blocks = {nn.Linear(1, 1), nn.Linear(1, 1)}, gain = ty.tensor(2.0)}
    local model = nn.Module(parts, function(self, x, shift)
      return self.blocks[2](self.blocks[1](x)) * self.gain + shift
    end)
    model.blocks[1].bias, model.blocks[2].bias, model.blocks[2].weight = nil, nil, model.blocks[1].weight:fill_(3)
    model:to{device = device, dtype = "float64"}
    local gradients = ty.grad(function(net) return net(tensor({1}, "float64"), 5):sum() end)(model)
    ty.optim.sgd(model, {lr = 1}):step(gradients)
    expect.tensor(model.blocks[2].weight, {{3 - 12}}, "float64")
    expect.tensor(model.gain, 2 - 9)
  end)

  it("refuses the part of a gradient that a captured layer would leave", function()
    local shared = nn.Linear(2, 2, here)
    local model = nn.Sequential{shared, function(x) return shared(x) end}
    expect.error(function() loss_and_gradients(model, random(1, 2), tensor{1}) end, "from outside", "`self`")
  end)

  it("has its mode set by train and eval alone", function()
    local model = nn.Sequential{nn.Dropout()}
    assert.is_false(model:train(false)[1].training)
    assert.is_true(model:train(true)[1].training)
    expect.error(function() model:eval(false) end, "eval: ", "too many")
    expect.error(function() model.training = false end, "train() and eval()")
    expect.error(function() model.state = random(1) end, "every module has a 'state'")
    expect.error(function() ty.optim.sgd(random(1)).lr = 0.1 end, "'lr'", "set_lr")
  end)

  it("is known to another load of the library", function()
    local model = dofile("lua/tycho/nn/modules.lua").Sequential{nn.Dropout()}
    assert.is_false(nn.Sequential{model}:eval()[1][1].training)
  end)

  it("keeps the tensors that it was moved to in a scope", function()
    local model = nn.LayerNorm(2, here)
    ty.scope(function() model:to("float64") end)
    expect.tensor(model.weight, {1, 1}, "float64")
  end)

  it("passes gradients through a cast or a move inside the function", function()
    local function gradient_after(move)
      local function f(model) return move(model).weight:sum() end
      return ty.grad(f)(nn.LayerNorm(2, here)).weight
    end
    expect.tensor(gradient_after(function(model) return model:to("float64") end), {1, 1})
    expect.tensor(gradient_after(function(model) return model:cpu() end), {1, 1})
    if device ~= "cpu" then assert.equal(device, nn.LayerNorm(2):cuda(0).weight:device()) end
  end)

  it("moves, and casts only its floats", function()
    local norm = nn.BatchNorm(2):to(device):to("bfloat16")
    expect.values(norm.weight, {1, 1}, {dtype = "bfloat16", device = device})
    expect.values(norm.running_var, {1, 1}, {dtype = "float32", device = device})
    expect.values(norm.num_batches_tracked, {0}, {dtype = "int64", device = device})
    local weight = norm.weight
    assert.are.equal(weight, norm:to(device).weight)
  end)

  it("learns, and resumes from a file to the same bits", function()
    local path, x, y = os.tmpname(), random(6, 1, 4, 4), tensor{1, 2, 3, 1, 2, 3}
    finally(function() return os.remove(path), os.remove(path .. ".safetensors") end)
    local function start()
      local model = small_net():to(device)
      return model, ty.optim.adam(model, {lr = 0.05})
    end
    local function train(model, optimizer, steps)
      ty.seed(steps)
      for _ = 1, steps do optimizer:step((select(2, loss_and_gradients(model, x, y)))) end
      return model:eval()(x)
    end

    local model, optimizer = start()
    assert.is_true(train(model, optimizer, 50):argmax(2):equal(y))
    ty.save(path .. ".safetensors", {model = model, optimizer = optimizer:state()})
    local saved, other, other_optimizer = ty.load(path .. ".safetensors", {nested = true}), start()
    local resumed = train(other:load_state_(saved.model), other_optimizer:load_state_(saved.optimizer), 3)
    assert.are.equal(train(model:train(), optimizer, 3):tobytes(), resumed:tobytes())
  end)
end)

describe("a module", function()
  it("has PyTorch's names and shapes", function()
    assert.are.same({
      ["0.weight"] = "{2,1,3,3}", ["1.weight"] = "{2}", ["1.bias"] = "{2}", ["1.running_mean"] = "{2}",
      ["1.running_var"] = "{2}", ["1.num_batches_tracked"] = "{}", ["4.2.weight"] = "{3,8}", ["4.2.bias"] = "{3}",
    }, shapes_in(small_net()))
    assert.are.same({weight = "{4}"}, shapes_in(nn.LayerNorm(4, {bias = false})))
    expect.contains(tostring(small_net()), "Sequential with 49 parameters", "4.2.weight: float32 {3,8} on cpu")
  end)

  it("starts as PyTorch's does", function()
    ty.seed(1)
    for _, layer in ipairs{nn.Linear(100, 500), nn.Conv2d(8, 500, 5, {groups = 2})} do
      for _, tensor in pairs(layer) do
        ty.assert_close(ty.stack{tensor:min(), tensor:max()}, {-0.1, 0.1}, {atol = 5e-3, rtol = 0})
      end
    end
    ty.assert_close(nn.Embedding(100, 100).weight:std(), 1, {atol = 0.05})
    local function drawn() return nn.Linear(3, 3, {generator = ty.generator(5)}).weight:tobytes() end
    assert.are.equal(drawn(), drawn())
  end)

  it("loads a state only if all of it fits", function()
    local layer = nn.Linear(2, 1)
    layer:load_state_{weight = ty.tensor({{1, 2}}, {dtype = "float16"}), bias = ty.tensor{3.0}}
    expect.error(function() layer:load_state_{bias = ty.zeros(1)} end, "load_state_: the state has no 'weight'")
    expect.error(function() layer:load_state_{bias = ty.zeros(1), weight = ty.zeros(2)} end, "{1,2}", "'weight'", "{2}")
    expect.error(function() layer:load_state_(nn.Sequential{layer}) end, "has no 'bias'")
    layer:state().bias:fill_(0)
    expect.tensor(layer(ty.tensor{1.0, 1.0}), {6})
  end)

  it("loads nothing if a tensor cannot be written", function()
    local layer = nn.Linear(2, 1)
    layer.bias:fill_(3)
    layer.weight = ty.zeros(1):expand(1, 2)
    expect.error(function() layer:load_state_{bias = ty.ones(1), weight = ty.ones(1, 2)} end, "load_state_")
    expect.tensor(layer.bias, {3})
  end)

  it("loads a tied tensor that is saved under one of its names", function()
    local weight = ty.zeros(1)
    local model = nn.Module({first = weight, second = weight}, ty.add)
    expect.tensor(model:load_state_{second = ty.tensor{2.0}}.first, {2})
    expect.tensor(model:load_state_{first = ty.tensor{3.0}}.second, {3})
    expect.error(function() model:load_state_{} end, "the state has no 'first'")
    local untied = {first = ty.tensor{4.0}, second = ty.tensor{5.0}}
    expect.error(function() model:load_state_(untied) end, "'first' and 'second' are one tensor")
    expect.tensor(weight, {3})
  end)

  it("puts errors at the caller's line, and leaves the user's as they are", function()
    local own = {}
    expect.error(function() small_net()(ty.zeros(2, 1, 6, 6)) end, "linear: ")
    expect.error(function() nn.Flatten()(ty.zeros(2, 2), 3) end, "Flatten: argument 2 is one too many")
    assert.are.equal(own, select(2, pcall(nn.Sequential{function() error(own) end}, 1)))
  end)

  it("refuses bad arguments", function()
    expect.error(function() nn.Linear(0, 3) end, "Linear: ", "'inputs'")
    expect.error(function() nn.Linear(2, 3, {bais = false}) end, "unknown option 'bais'")
    expect.error(function() nn.Linear(2, 3, {dtype = "int32"}) end, "int32")
    expect.error(function() nn.LayerNorm(2, {dtype = "int32"}) end, "int32")
    expect.error(function() nn.Conv2d(3, 4, 3, {groups = 2}) end, "2 groups")
    expect.error(function() nn.Conv2d(3, 4, {1, 2, 3}) end, "'size'")
    expect.error(function() nn.Dropout(2) end, "'p'")
    expect.error(function() nn.Sequential(nn.Flatten()) end, "a list")
    expect.error(function() nn.Sequential{nn.Flatten(), nil, ty.relu} end, "layers[2]")
    expect.error(function() nn.Module({train = nn.Flatten()}, print) end, "'train'")
    expect.error(function() nn.Linear(2, 3):to("int32") end, "a float dtype")
    expect.error(function() nn.Flatten().eval({}) end, "a module")
  end)
end)
