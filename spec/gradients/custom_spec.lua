local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"

local function sum_of(f)
  return function(...) return f(...):sum() end
end

devices.each("ty.custom_vjp", function(device, tensor)
  local cube = ty.custom_vjp(function(x) return x ^ 3 end, function(g, _, x) return g * 3 * x ^ 2 end)

  it("is the forward function outside a gradient", function()
    expect.tensor(cube(tensor{1.0, 2.0}), {1, 8})
  end)

  it("takes the user's derivative, and not that of the forward function", function()
    local straight_through = ty.custom_vjp(ty.round, function(g) return g end)
    local reversed = ty.custom_vjp(function(x) return x end, function(g) return -g end)
    local x = tensor{0.4, 1.6}
    expect.tensor(ty.grad(function(v) return (straight_through(v) ^ 2):sum() end)(x), {0, 4})
    expect.tensor(ty.grad(function(v) return (reversed(v) * 3 + v):sum() end)(x), {-2, -2})
    expect.tensor(ty.grad(function(v) return (reversed(v:unsqueeze(1):expand(3, 2):t()) * 2):sum() end)(x), {-6, -6})
  end)

  it("lets the forward function read values, and take gradients", function()
    local doubled = ty.custom_vjp(function(x)
      return tensor(x:totable()) + ty.grad(function(v) return (v * v):sum() / 2 end)(x)
    end, function(g) return g * 2 end)
    local value, gradient = ty.value_and_grad(sum_of(doubled))(tensor{1.0, 2.0})
    expect.tensor(value, 6)
    expect.tensor(gradient, {2, 2})
  end)

  it("hands over plain arguments, and takes nil for no gradient", function()
    local scaled = ty.custom_vjp(function(factor, x, y) return x * factor + y end,
      function(g, _, factor) return nil, g * factor end)
    local gradients = ty.grad(function(p) return scaled(3, p[1], p[2]):sum() end){tensor{1.0}, tensor{1.0}}
    expect.tensor(ty.cat(gradients), {3, 0})
  end)

  it("takes and gives tables of tensors", function()
    local both = ty.custom_vjp(function(p) return {sum = p.a + p.b, product = p.a * p.b, count = 2} end,
      function(g, result, p)
        assert.equal(2, result.count)
        return {a = g.sum + g.product * p.b, b = g.sum + g.product * p.a}
      end)
    local gradients = ty.grad(function(p) return both(p).product:sum() end){a = tensor{2.0}, b = tensor{5.0}}
    expect.tensor(ty.cat{gradients.a, gradients.b}, {5, 2})
  end)

  it("passes further results on, but no gradient through them", function()
    local paired = ty.custom_vjp(function(x) return x * 2, x * 3, "text" end, function(g) return g * 2 end)
    local gradient, text = ty.grad(function(x)
      local first, second, third = paired(x)
      return (first + second:detach()):sum(), third
    end)(tensor{1.0})
    expect.tensor(gradient, {2})
    assert.equal("text", text)
    expect.error(function() ty.grad(function(x) return select(2, paired(x)):sum() end)(tensor{1.0}) end, "first result")
  end)

  it("gives the backward function a contiguous gradient of its own", function()
    local tripled = ty.custom_vjp(function(x) return x * 3 end, function(g)
      assert.is_true(g:is_contiguous())
      return g:mul_(3)
    end)
    local gradients = ty.grad(function(p) return ((p[2] * 1 + tripled(p[1])) * 2):sum() end){tensor{1.0, 1.0},
      tensor{1.0, 1.0}}
    expect.tensor(ty.stack(gradients), {{6, 6}, {2, 2}})
  end)

  it("gives gradients that share memory with nothing, in the parameter's dtype", function()
    local constant = tensor{7.0}
    local f = ty.custom_vjp(function(x, y) return x + y end, function() return constant, constant:to("float64") end)
    local gradients = ty.grad(function(p) return f(p[1], p[2]):sum() end){tensor{1.0}, tensor{1.0}}
    gradients[1]:mul_(2)
    expect.tensor(constant, {7})
    expect.tensor(gradients[2], {7}, "float32")
  end)

  it("has higher derivatives", function()
    expect.near(ty.grad(ty.grad(cube))(tensor(2.0)), 12)
    expect.near(ty.grad(ty.grad(ty.grad(cube)))(tensor(2.0)), 6)
    local exponential = ty.custom_vjp(ty.exp, function(g, result) return g * result end)
    expect.near(ty.grad(ty.grad(exponential))(tensor(1.0)), math.exp(1))
  end)

  it("compiles, and is recorded again when what it reads changes", function()
    local factor = 2
    local f = ty.custom_vjp(function(x) return x * 1 end, function(g) return g * factor end)
    local gradient = ty.compile(ty.grad(function(x) return (f(x) + cube(x)):sum() end))
    for call = 1, 3 do expect.near(gradient(tensor{call + 0.0}), {2 + 3 * call ^ 2}) end
    assert.equal(1, require("tycho.compile").count_recordings(gradient))
    factor = 5
    expect.near(gradient(tensor{1.0}), {8})
  end)

  it("keeps what it saves through a scope", function()
    expect.near(ty.grad(function(x) return ty.scope(function() return cube(x * 2):sum() end) end)(tensor{1.0}), {24})
  end)

  it("refuses a gradient that does not fit", function()
    local function with(backward)
      return function() ty.grad(function(x)
        return ty.custom_vjp(ty.mul, backward)(x, 2):sum() end)(tensor{1.0, 2.0})
      end
    end
    expect.error(with(function(g) return g:sum() end), "shape {2}", "argument 1", "got float32 {}")
    expect.error(with(function(g) return g:to("int32") end), "got int32 {2}")
    expect.error(with(function() return 1 end), "got 1")
    expect.error(with(function(g) return nil, g end), "argument 2, which has no tensor")
    expect.error(function() ty.custom_vjp(ty.mul) end, "custom_vjp", "'backward'")
  end)

  it("refuses what would make the gradient wrong", function()
    local function differentiating(f) return function() ty.grad(sum_of(f))(tensor{1.0}) end end
    expect.error(differentiating(function(x) return ty.custom_vjp(function(v) return v * x end, ty.clone)(x) end),
      "not among its arguments")
    expect.error(differentiating(function(x)
      local y = x * 2
      return cube(y) + y:add_(1)
    end), "changed in place")
    local overwriting = ty.custom_vjp(function(v) return v:mul_(2) end, function(g) return g end)
    expect.error(differentiating(function(x) local y = x * 1; return overwriting(y) + y end), "changed")
  end)

  it("refuses a higher derivative through floats that the forward function hands over on the side", function()
    local side, scratch = nil, tensor(0.0)
    local function sine(keep, backward)
      local f = ty.custom_vjp(function(x, room) side = keep(x, room):keep(); return x:sin() end, backward)
      return ty.grad(function(x) return f(x, scratch) end)
    end
    local function by_side(g) return g * side end
    for _, first in ipairs{
      sine(function(x) return x:cos() end, by_side),
      sine(function(x) return x end, function(g) return g * side:cos() end),
      sine(function(x, room) return room:copy_(x:cos()) end, function(g, _, _, room) return g * room end),
    } do
      expect.near(first(tensor(1.0)), math.cos(1))
      expect.error(function() ty.grad(first)(tensor(1.0)) end, "made on the side")
    end
    local masked = sine(function(x) return x:gt(0) end, function(g, _, x) return side:where(g, 0) * side * x:cos() end)
    local constant = sine(function(x) return x:ones_like() end,
      function(g, _, x) return g * side:detach() * x:cos() end)
    for _, first in ipairs{masked, constant} do expect.near(ty.grad(first)(tensor(1.0)), -math.sin(1)) end
  end)

  it("counts each name of a tied tensor once", function()
    local w, same = tensor{1.0}, ty.custom_vjp(function(m) return m end, function(g) return g end)
    local function loss(m) return (m.a[1] + 3 * m.b[1]):sum() end
    local through_vjp = ty.custom_vjp(loss, function(g, _, m) return select(2, ty.vjp(loss, m))(g) end)
    local shared = {w}
    for _, tied in ipairs{{a = {w}, b = {w}}, {a = shared, b = shared}} do
      expect.tensor(ty.grad(function(m) return loss(same(m)) end)(tied).a[1], {4})
      expect.tensor(ty.grad(through_vjp)(tied).b[1], {4})
    end
  end)

  it("gives the backward function its tables and buffers as they were", function()
    local scaled = ty.custom_vjp(function(x, state) return x * state.factor * state.buffer end,
      function(g, _, _, state) return g * state.factor * state.buffer end)
    local plain = ty.custom_vjp(function(x, options) return x * options.factor end,
      function(g, _, _, options) return g * options.factor end)
    expect.tensor(ty.grad(function(x)
      local state, options = setmetatable({buffer = tensor{1.0}}, {__buffers = {buffer = true}}), {}
      for factor = 2, 3 do
        state.factor, options.factor = factor, factor
        x = plain(scaled(x, state), options)
        state.buffer:mul_(10)
      end
      return x:sum()
    end)(tensor{1.0}), {360})
  end)

  it("lets the forward function overwrite only what the backward function does not take", function()
    local function gradient(forward, backward)
      return ty.grad(function(x) return ty.custom_vjp(forward, backward)(x * 1):sum() end)(tensor{1.0})
    end
    expect.near(gradient(ty.exp_, function(g, y) return g * y end), {math.exp(1)})
    expect.error(function() gradient(ty.sin_, function(g, _, x) return g * x:cos() end) end, "changed argument 1")
  end)

  it("refuses a gradient under a key that the argument lacks, and a saved tensor that is freed", function()
    local misspelt = ty.custom_vjp(function(p) return p.w:sum() end, function(g) return {W = g} end)
    expect.error(function() ty.grad(misspelt){w = tensor(1.0)} end, "argument 1.W, where the argument has no tensor")
    local freeing = ty.custom_vjp(ty.clone, function(g, _, x) x:free(); return g end)
    expect.error(function() ty.jacobian(freeing)(tensor{1.0, 2.0}) end, "was then freed")
  end)

  it("leaves an error of the backward function its line", function()
    local function backward(g) return (g:matmul(ty.ones{7, device = device})) end
    local _, message = pcall(ty.grad(sum_of(ty.custom_vjp(ty.clone, backward))), tensor{1.0})
    expect.contains(message, (":%d: matmul: "):format(debug.getinfo(backward, "S").linedefined))
  end)
end)

devices.card("a user's kernel with a derivative", function(gpu)
  it("trains inside a compiled step, as the same layer of Tycho's does", function()
    local source = [[
      __global__ void swish(float *y, const float *x, int count) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < count) y[i] = x[i] / (1 + expf(-x[i]));
      }
      __global__ void swish_gradient(float *dx, const float *g, const float *x, int count) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        float s = i < count ? 1 / (1 + expf(-x[i])) : 0;
        if (i < count) dx[i] = g[i] * s * (1 + x[i] * (1 - s));
      }]]
    local function launched(name)
      local kernel = ty.cuda.kernel(source, name)
      return function(first, second)
        local result, launch = first:empty_like(), {grid = (first:numel() + 255) // 256, block = 256}
        local operands = {result, first, second}
        table.insert(operands, first:numel())
        kernel(launch, table.unpack(operands))
        return result
      end
    end
    local swish_gradient = launched("swish_gradient")
    local swish = ty.custom_vjp(launched("swish"), function(g, _, x) return swish_gradient(g, x) end)

    local function trained(activation, prepare)
      ty.seed(3)
      local model = ty.nn.Sequential{ty.nn.Linear(20, 33), activation, ty.nn.Linear(33, 5)}:to(gpu)
      local optimizer = ty.optim.sgd(model, {lr = 0.1})
      local gradient = ty.grad(function(m, x, y) return ty.nn.mse_loss(m(x), y) end)
      local step = prepare(function(x, y) optimizer:step(gradient(model, x, y)) end)
      for _ = 1, 8 do step(ty.randn{17, 20, device = gpu}, ty.randn{17, 5, device = gpu}) end
      return model[1].weight, step
    end
    local got, step = trained(swish, ty.compile)
    ty.assert_close(got, (trained(ty.silu, function(f) return f end)), {rtol = 1e-4, atol = 1e-5})
    assert.equal(1, require("tycho.compile").count_recordings(step))
    assert.equal(2, select(2, ty.explain(step):gsub("  kernel%f[\n\0]", "")), ty.explain(step))
  end)
end)
