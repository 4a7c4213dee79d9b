-- Quantised matrices as the weights of layers: products, gradients, compiling, and modules.
local ty = require "tycho"
local devices = require "spec.support.devices"
local dtypes = require "spec.support.dtypes"
local expect = require "spec.support.expect"
local quantized = require "spec.support.quantized"

local nn = ty.nn

before_each(function()
  ty.seed(1)
  math.randomseed(1)
end)

-- Kernels may round x to 8 bits, so errors are measured against the whole result.
local function assert_near(got, want, tolerance)
  assert.equal(want:shape(), got:shape())
  local miss = ((got:to("float64") - want):norm() / want:to("float64"):norm()):item()
  assert(miss < (tolerance or 0.02), "the relative error is " .. miss)
end

devices.each("nn.linear with a quantised weight", function(device)
  -- Half of these are the largest, so 8 bits hold any run of them exactly.
  local function normal(...) return (ty.randn({...}, {device = device}) * 200):round():clamp(-127, 127) / 128 end

  for _, format in ipairs(quantized.formats) do
    it("multiplies by the values of " .. format .. " in every float dtype", function()
      local matrix, values = quantized.random(format, 21, 512, device)
      for _, dtype in ipairs(dtypes.floats) do
        for _, x in ipairs{normal(512), normal(2, 3, 512), normal(40, 512)} do
          local bias = normal(21):to(dtype)
          local y = nn.linear(x:to(dtype), matrix, bias)
          assert.equal(dtype, y:dtype())
          assert_near(y, nn.linear(x:to(dtype):to("float32"), values, bias:to("float32")))
        end
      end
    end)
  end

  it("takes any layout of x, and any bias that broadcasts", function()
    local matrix, values = quantized.random("q4_0", 5, 64, device)
    for _, x in ipairs{normal(64, 3):t(), normal(3, 99):narrow(2, 2, 64), normal(64):expand(3, 64)} do
      for _, bias in ipairs{false, normal(10)[{{1, 10, 2}}], normal(3, 1), normal()} do
        assert_near(nn.linear(x, matrix, bias or nil), nn.linear(x, values, bias or nil))
      end
    end
    expect.shape(nn.linear(normal(0, 64), matrix), {0, 5})
  end)

  it("refuses what does not fit", function()
    local matrix = quantized.random("q4_0", 5, 64, device)
    expect.error(function() nn.linear(normal(2, 32), matrix) end, "linear: ", "{5,64} for {2,32}")
    expect.error(function() nn.linear(normal(64):to("int32"), matrix) end, "floats, got int32")
    expect.error(function() nn.linear(normal(64), matrix, normal(5):to("float64")) end, "dtypes differ")
    expect.error(function() nn.linear(normal(64), matrix, normal(4)) end, "{4}")
  end)

  it("passes gradients to x and the bias, to the second order, also compiled and in a checkpoint", function()
    local matrix, values = quantized.random("q8_0", 40, 32, device)
    local inputs = {x = normal(2, 3, 32), bias = normal(40)}
    local function loss(given, weight) return (nn.linear(given.x, weight, given.bias) ^ 3):sum() end
    local function slope(given, weight) return (ty.grad(loss)(given, weight).x ^ 2):sum() end
    local second = ty.grad(slope)
    for _, gradient in ipairs{ty.grad(loss), second, ty.compile(second), ty.grad(ty.checkpoint(loss))} do
      for _ = 1, 3 do
        local got, want = gradient(inputs, matrix), gradient(inputs, values)
        assert_near(got.x, want.x, 0.05)
        assert_near(got.bias, want.bias, 0.05)
      end
    end
  end)

  for name, linear in pairs{
    plainly = nn.linear,
    ["in a checkpoint"] = ty.checkpoint(nn.linear),
    ["in custom_vjp"] = ty.custom_vjp(nn.linear, function(g, _, _, weight) return g:matmul(weight:dequantize()) end),
  } do
    local function gradient_despite(change, matrix)
      return ty.grad(function(x)
        local y = linear(x, matrix)
        change(matrix)
        return y:sum()
      end)(normal(32))
    end

    it("keeps the weight for the backward pass though it is freed, " .. name, function()
      local matrix, values = quantized.random("q5_0", 4, 32, device)
      assert_near(gradient_despite(matrix.free, matrix), values:sum(1))
    end)

    it("refuses a weight that is overwritten before the backward pass, " .. name, function()
      local function overwrite(matrix)
        nn.Module({weight = matrix}, print):load_state_{weight = quantized.random("q5_0", 4, 32, device)}
      end
      expect.error(function() gradient_despite(overwrite, (quantized.random("q5_0", 4, 32, device))) end, "in place")
    end)
  end

  it("refuses a checkpoint that finds another weight when it runs again", function()
    local matrix = quantized.random("q4_0", 4, 32, device)
    local layer = ty.checkpoint(function(x) return nn.linear(x, matrix) end)
    expect.error(function()
      ty.grad(function(x)
        local y = layer(x)
        matrix = quantized.random("q4_0", 4, 32, device)
        return y:sum()
      end)(normal(32))
    end, "did something else when it ran again")
  end)

  it("follows autocast", function()
    local matrix, values = quantized.random("q4_k", 8, 256, device)
    local x, bias = normal(3, 256), normal(8)
    local want = nn.linear(x, values, bias)
    local _ <close> = ty.autocast("bfloat16")
    local y = nn.linear(x, matrix, bias)
    assert.equal("bfloat16", y:dtype())
    assert_near(y, want)
    assert_near(ty.grad(function(input) return nn.linear(input, matrix):sum() end)(x)[1], values:sum(1))
  end)

  it("is compiled, and follows a matrix that is given or replaced", function()
    local x, ids, holder = normal(2, 32), ty.tensor({2, 1}, {device = device}), {}
    local function apply(input, weight) return nn.linear(input + nn.embedding(ids, weight), weight):tanh() end
    local given, reached = ty.compile(apply), ty.compile(function(input) return apply(input, holder.weight) end)
    for _, format in ipairs{"q8_0", "q8_0", "q4_0"} do
      holder.weight = quantized.random(format, 3, 32, device)
      for _ = 1, 3 do
        assert_near(given(x, holder.weight), apply(x, holder.weight), 1e-3)
        assert_near(reached(x), apply(x, holder.weight), 1e-3)
      end
    end
    holder.weight:free()
    expect.error(function() reached(x) end, "freed")
  end)
end)

devices.each("a quantised weight of more than one slab", function(device)
  for dtype, rows in pairs{float64 = 4200, bfloat16 = 16500} do
    it("is multiplied either way in " .. dtype .. ", also compiled", function()
      local function normal(...) return ty.randn({...}, {device = device, dtype = dtype}) end
      local few, picked = ty.quantize(normal(7, 1024), "q4_0"), ty.randint(1, 7, {rows}, {device = device})
      local matrix, values = few:index_select(1, picked), few:dequantize("float64")
      local x, bias, g = normal(2, 1024), normal(rows), normal(2, rows)
      local function both_ways(input)
        local y, pullback = ty.vjp(function(own) return -nn.linear(own, matrix, bias) end, input)
        return y, pullback(g)
      end
      local want = nn.linear(x:to("float64"), values):index_select(2, picked) + bias
      local totals = ty.zeros{2, 7, dtype = "float64", device = device}:index_add_(2, picked, g:to("float64"))
      for _, f in ipairs{both_ways, ty.compile(both_ways)} do
        local y, gradient = f(x)
        assert_near(-y, want, dtype == "float64" and 1e-12)
        assert_near(-gradient, totals:matmul(values), dtype == "float64" and 1e-12)
      end
    end)
  end
end)

devices.each("a module with quantised weights", function(device)
  local function model()
    local net = nn.Sequential{nn.Embedding(10, 32), nn.Linear(32, 10)}
    net[1].weight = ty.quantize(net[1].weight, "q8_0")
    net[2].weight = net[1].weight
    return net:to(device)
  end
  local ids = ty.tensor({3, 10}, {device = device})

  it("moves them, keeps them tied, and prints them", function()
    local net = ty.scope(model):to("bfloat16")
    assert.equal(net[1].weight, net[2].weight)
    assert.same({ids:device(), "bfloat16"}, {net[1].weight:device(), net[2].bias:dtype()})
    expect.contains(tostring(net), "330 parameters, of which 320 are frozen", "1.weight: q8_0 {10,32} on ")
    assert.equal("cpu", net:cpu()[2].weight:device())
  end)

  it("has them in its state, and loads them in place", function()
    local net, other = model(), model()
    local state, before = net:state(), net(ids)
    assert.equal("q8_0", state["0.weight"]:format())
    ty.assert_close(net:load_state_(other)(ids), other(ids))
    ty.assert_close(net:load_state_(state)(ids), before)
    state["0.weight"] = state["0.weight"]:dequantize()
    expect.error(function() net:load_state_(state) end, "expected q8_0 {10,32} for '0.weight', got float32")
    state["0.weight"] = ty.quantize(state["0.weight"], "q4_0")
    expect.error(function() net:load_state_(state) end, "got q4_0")
  end)

  it("is a tree", function()
    local net = model()
    assert.equal(net[1].weight, ty.tree.unflatten(ty.tree.flatten(net))[2].weight)
    local copy = ty.tree.map(function(leaf) return leaf:clone() end, net)
    assert.are_not.equal(net[1].weight.strips, copy[1].weight.strips)
    ty.assert_close(copy(ids), net(ids))
    local gradients = ty.grad(function(self) return self(ids):sum() end)(net)
    assert.same({"1.bias"}, {(next(ty.tree.flatten(gradients)))})
    local stepped = ty.tree.map(function(parameter, gradient) return parameter - gradient end, net, gradients)
    ty.assert_close(stepped(ids), net(ids) - 2)
    expect.error(function() ty.tree.zero_(net) end, "tree[1].weight is a quantised matrix")
  end)

  it("has no entry for them among its gradients", function()
    local net = model()
    local function loss(self) return self(ids):sum() end
    for _, gradients in ipairs{ty.grad(loss)(net), ty.zero_gradients(net), ty.jacobian(loss)(net)} do
      assert.is_nil(gradients[1].weight)
      assert.is_nil(gradients[2].weight)
      expect.shape(gradients[2].bias, {10})
    end
  end)

  it("trains LoRA over them", function()
    local function normal(...) return ty.randn({...}, {device = device}) end
    local function lora(weight)
      return nn.Module({weight = weight, down = normal(2, 32) * 0.2, up = normal(32, 2) * 0}, function(self, x)
        return nn.linear(x, self.weight) + nn.linear(nn.linear(x, self.down), self.up)
      end)
    end
    local net = nn.Sequential{lora(ty.quantize(normal(32, 32) * 0.18, "q4_0")), ty.tanh, nn.Linear(32, 32):to(device)}
    net[3].weight = ty.quantize(net[3].weight, "q8_0")
    local x, frozen = normal(64, 32), net[1].weight:dequantize()
    local target = net[3](nn.linear(x, frozen + normal(32, 2):matmul(normal(2, 32)) * 0.05):tanh())
    local optimizer = ty.optim.adam(net, {lr = 0.02})
    local loss_and_gradients = ty.value_and_grad(function(self) return nn.mse_loss(self(x), target) end)
    local step = ty.compile(function()
      local loss, gradients = loss_and_gradients(net)
      optimizer:step(gradients)
      return loss
    end)
    local first = step():item()
    for _ = 1, 150 do step() end
    assert.is_true(step():item() < first / 50)
    assert.is_true(net[1].weight:dequantize():equal(frozen))
  end)
end)
