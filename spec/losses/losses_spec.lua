local ty = require "tycho"
local devices = require "spec.support.devices"
local dtypes = require "spec.support.dtypes"
local expect = require "spec.support.expect"
local layers = require "spec.support.layers"

local nn, random = ty.nn, layers.random

local function entropy(logits, labels, weight, options)
  local counted = labels:ne(options.ignore_index):unsqueeze(-1) * weight
  local own, smoothing = labels:one_hot(#weight) * counted, options.label_smoothing
  local target = own * (1 - smoothing) + counted * (smoothing / #weight)
  local losses = -(target * logits:log_softmax(2):transpose(2, -1)):sum(-1)
  return options.reduction == "none" and losses or losses:sum() / (options.reduction == "sum" and 1 or own:sum())
end

devices.each("cross_entropy", function(device, tensor)
  for _, shape in ipairs{{5, 3}, {1100, 10}, {9, 100}, {3, 2100}, {2, 4, 5}} do
    it("matches its definition for logits of " .. tostring(ty.shape(shape)), function()
      local classes, generator = shape[2], ty.generator(3)
      local labels = ty.randint(1, classes, {shape[1], shape[3], generator = generator})
      for i, dtype in ipairs(dtypes.floats) do
        for j, reduction in ipairs{"mean", "sum", "none"} do
          local is_plain = (i + j) % 2 == 0
          local weight = not is_plain and random({classes}, dtype, device):sigmoid() or nil
          local options = {reduction = reduction, ignore_index = 2, weight = weight}
          options.label_smoothing = is_plain and 0 or 0.25
          local on_device = labels:to{device = device, dtype = is_plain and "int64" or "uint16"}
          layers.expect_same(function(logits) return nn.cross_entropy(logits, on_device, options) end, function(logits)
            return entropy(logits, labels, layers.exact(weight) or ty.ones{classes, dtype = "float64"}, options)
          end, random(shape, dtype, device))
        end
      end
    end)
  end

  it("stays finite for large logits and for classes that are ruled out", function()
    local logits = tensor{{1e30, -1e30, 0}, {-math.huge, 3, 3}}
    expect.near(nn.cross_entropy(logits, tensor{2, 3}, {reduction = "none"}), {2e30, math.log(2)})
    expect.tensor(ty.grad(nn.cross_entropy)(logits, tensor{2, 3}), {{0.5, -0.5, 0}, {0, 0.25, -0.25}})
    expect.tensor(nn.cross_entropy(logits[1], tensor(1)), 0)
  end)

  it("leaves out ignored rows whatever they hold, and has no mean of none", function()
    local logits = tensor{{0 / 0, 1}, {7, 7}}
    expect.near(nn.cross_entropy(logits, tensor{-100, 1}), math.log(2))
    expect.tensor(ty.grad(nn.cross_entropy)(logits, tensor{-100, 1}), {{0, 0}, {-0.5, 0.5}})
    expect.tensor(nn.cross_entropy(logits, tensor{1, 1}), 0 / 0)
    expect.tensor(nn.cross_entropy(logits, tensor{0, 0}, {ignore_index = 0}), 0 / 0)
    expect.tensor(nn.cross_entropy(logits:narrow(1, 1, 0), tensor({}, "int64"), {reduction = "sum"}), 0)
  end)

  for _, case in ipairs{{"bfloat16", 9, 50257}, {"float16", 300, 1000}, {"float32", 33, 4099}, {"float64", 70, 130}} do
    local dtype, rows, classes = table.unpack(case)
    it(("is right with its gradient for long rows of %s, also where compiling joins them"):format(dtype), function()
      local scores = ty.randn({rows, classes}, {device = device, dtype = dtype}) * 3
      local labels = ty.range(1, rows, {device = device}) * 7919 % classes + 1
      labels[1], labels[2], labels[3] = 1, classes, -100
      for _, options in ipairs{
        {}, {label_smoothing = 0.1}, {label_smoothing = 0.3, weight = ty.rand({classes}, {device = device}):to(dtype)},
      } do
        local function loss_and_gradient(x, y, settings)
          local _ <close> = ty.autocast "bfloat16"
          return ty.value_and_grad(function(logits) return ty.nn.cross_entropy(logits, y, settings) * 64 end)(x * 1)
        end
        local weight = options.weight and options.weight:to{device = "cpu", dtype = "float64"}
        local want, slope = loss_and_gradient(scores:to{device = "cpu", dtype = "float64"}, labels:cpu(),
          {label_smoothing = options.label_smoothing, weight = weight})
        local compiled = ty.compile(loss_and_gradient)
        for _, f in ipairs{loss_and_gradient, compiled, compiled} do
          local loss, gradient = f(scores, labels, options)
          assert.equal(dtype == "float64" and dtype or "float32", loss:dtype())
          assert.near(want:item(), loss:item(), 1e-5 * want:item())
          local tolerance = scores:element_size() == 2 and 1e-2 or 1e-4
          ty.assert_close(gradient:cpu():to("float64"), slope, {rtol = tolerance, atol = 1e-7})
        end
        expect.contains(ty.explain(compiled), "cross_entropy and its gradient")
      end
    end)
  end

  it("takes halves in place of a float32 copy that nothing else needs, when it is compiled", function()
    local x = ty.randn({50, 300}, {device = device, dtype = "bfloat16"})
    local labels = ty.range(1, 50, {device = device})
    for _, case in ipairs{
      {function(wide) return ty.nn.cross_entropy(wide, labels) end, is_folded = true},
      {function(wide) return ty.nn.cross_entropy(wide, labels) + wide:cumsum(2):mean() end},
      {function(wide, half) return half:mul_(2):sum() * 0 + ty.nn.cross_entropy(wide, labels) end},
    } do
      local f = ty.value_and_grad(function(own)
        local half = own:cumsum(1)
        return case[1](half:to("float32"), half)
      end)
      local compiled = ty.compile(f)
      local got, want = {compiled(x)}, {f(x)}
      ty.assert_close(got[1], want[1])
      ty.assert_close(got[2], want[2], {rtol = 2e-2, atol = 1e-4})
      if case.is_folded then assert.is_nil(ty.explain(compiled):match("^(.*)cross_entropy"):find("of 15000")) end
    end
  end)

  it("overwrites logits that nothing else needs with their gradient, when it is compiled", function()
    local x, weight = ty.randn({600, 16}, {device = device}), ty.randn({4000, 16}, {device = device})
    local labels = ty.range(1, 600, {device = device})
    local f = ty.value_and_grad(function(w) return ty.nn.cross_entropy(ty.nn.linear(x, w), labels) end)
    local compiled = ty.compile(f)
    ty.assert_close(select(2, compiled(weight)), select(2, f(weight)))
    assert.near(600 * 4000 * 4 / 2 ^ 20, tonumber(ty.explain(compiled):match("with ([%d.]+) MiB")), 1)
  end)

  it("refuses a label out of range, by the next wait", function()
    local logits = ty.zeros{2, 3, device = device}
    expect.error(function() nn.cross_entropy(logits, tensor{1, 0}):item() end, "cross_entropy", "count from 1")
    expect.error(function() nn.cross_entropy(logits, tensor{4, 1}):item() end, "label 4", "3 classes")
    expect.near(nn.cross_entropy(logits, tensor{3, 1}), math.log(3))
  end)

  it("names what does not fit", function()
    local logits, labels = ty.zeros{2, 3, device = device}, tensor{1, 2}
    expect.error(function() nn.cross_entropy(logits:t(), labels) end, "labels of shape {3}", "got {2}")
    expect.error(function() nn.cross_entropy(logits, logits) end, "integer", "float32")
    expect.error(function() nn.cross_entropy(logits, labels, {weight = tensor{1.0}}) end, "weight of shape {3}")
    expect.error(function() nn.cross_entropy(logits, labels, {reduction = "max"}) end, "reduction", "mean")
    expect.error(function() nn.cross_entropy(logits, labels, {label_smoothing = 2}) end, "label_smoothing")
  end)

  it("takes no memory the size of the logits", function()
    local logits, labels = ty.zeros{64, 4096, device = device}, ty.ones{64, dtype = "int64", device = device}
    assert.is_true(layers.peak_bytes(device, nn.cross_entropy, logits, labels) < logits:nbytes() / 100)
  end)
end)

devices.each("mse_loss", function(_, tensor)
  it("reduces the squared differences of tensors of one shape", function()
    local x, target = tensor{1.0, 5}, tensor{2.0, 2}
    expect.tensor(nn.mse_loss(x, target), 5)
    expect.tensor(nn.mse_loss(x, target, {reduction = "sum"}), 10)
    expect.tensor(nn.mse_loss(x, target, {reduction = "none"}), {1, 9})
    expect.tensor(nn.mse_loss(tensor({300, 0, 0, 0}, "float16"), tensor({0, 0, 0, 0}, "float16")), 22496, "float16")
    expect.error(function() nn.mse_loss(x:unsqueeze(2), target) end, "mse_loss:", "{2,1} and {2}")
    expect.error(function() nn.mse_loss(tensor{1}, tensor{1}) end, "floats", "int64")
  end)

  it("takes single values, none, and views", function()
    local x = tensor{{1.0, 5}, {2, 0}}
    expect.tensor(nn.mse_loss(tensor(5.0), tensor(2.0)), 9)
    expect.tensor(nn.mse_loss(x, x:t()), 4.5)
    expect.tensor(nn.mse_loss(x:narrow(1, 1, 0), x:narrow(1, 1, 0)), 0 / 0)
    expect.tensor(nn.mse_loss(x:narrow(1, 1, 0), x:narrow(1, 1, 0), {reduction = "sum"}), 0)
  end)

  it("has a gradient for halves whose count has no reciprocal in them", function()
    local x = tensor(200, "float16"):expand(3 << 20)
    local gradient = ty.grad(function(given) return nn.mse_loss(given, x * 0) end)(x:clone())
    ty.assert_close(gradient, x:to("float64") * 2 / (3 << 20), {rtol = 1e-3, atol = 0})
  end)
end)
