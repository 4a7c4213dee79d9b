-- What compiling makes of a function: fewer kernels, with the same results.
local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"

-- Checks three calls against the uncompiled function, and gives the number of kernels and their list.
local function kernels_of(f, ...)
  local compiled = ty.compile(f)
  for _ = 1, 3 do
    local got, want = {compiled(...)}, {f(...)}
    for i = 1, #want do
      local tolerance = want[i]:element_size() == 2 and 3e-2 or 1e-4
      ty.assert_close(got[i], want[i], {rtol = tolerance, atol = tolerance})
    end
  end
  local text = ty.explain(compiled)
  return tonumber(text:match("^%d+")), text
end

local function random_on(device, dtype)
  local generator = ty.generator(1)
  return function(...) return ty.randn({...}, {device = device, dtype = dtype, generator = generator}) end
end

devices.each("compiling", function(device)
  local random = random_on(device)

  it("makes one kernel of a chain, with no memory in between", function()
    for _, dtype in ipairs{"float32", "float64", "bfloat16"} do
      local count, text = kernels_of(function(x)
        return 0.5 * x * (1 + (0.7978845608 * (x + 0.044715 * x ^ 3)):tanh())
      end, random(37, 101):to(dtype))
      assert.equal(1, count)
      expect.contains(text, "tanh", "of 3737", "0 bytes of workspace")
    end
  end)

  it("joins maps across broadcasts, views, dtypes and writes in place", function()
    assert.equal(1, kernels_of(function(x, row, other)
      local y = (x + row):mul_(2):t() - other
      return ty.where(y:gt(0), y, 0):to("float16"), y:floor():to("int32")
    end, random(70, 50), random(50), random(50, 70)))
  end)

  it("finds every repeat among many steps", function()
    local count = kernels_of(function(x)
      local sums = {}
      for i = 1, 400 do sums[i] = x:narrow(1, i % 200 + 1, 2):cumsum(1) end
      return ty.cat(sums)
    end, random(201))
    assert.equal(200 + 400, count)
  end)

  it("drops work that is dead or repeated", function()
    local count, text = kernels_of(function(x)
      x:sort(1):exp()
      return x:cumsum(1) * x:cumsum(1)
    end, random(9))
    assert.equal(2, count)
    expect.contains(text, "2 kernels from 5 recorded", "cumsum")
  end)

  it("does not take a repeat for one after its input has changed", function()
    kernels_of(function(x)
      local y = x:clone()
      local before = y:cumsum(1)
      return before - y:mul_(2):cumsum(1)
    end, random(9))
  end)

  it("reuses the memory of intermediates", function()
    local _, text = kernels_of(function(x)
      for _ = 1, 60 do x = x:softmax(2) end
      return x
    end, random(256, 1024))
    assert.is_true(tonumber(text:match("([%d.]+) MiB of workspace")) < 20)
  end)

  it("takes a whole step of training", function()
    local function losses(wrap)
      ty.seed(4)
      local nn, options = ty.nn, {device = device}
      local model = nn.Sequential{
        nn.Linear(40, 72, options), nn.BatchNorm(72, options), ty.relu, nn.Dropout(0.2), nn.Linear(72, 33, options),
        ty.gelu, nn.Linear(33, 5, options),
      }
      local optimizer = ty.optim.adamw(model, {lr = 1e-2, eps = 1e-4})
      local loss_and_gradients = ty.value_and_grad(function(m, x, y) return nn.cross_entropy(m(x), y) end)
      local step, seen = wrap(function(x, y)
        local loss, gradients = loss_and_gradients(model, x, y)
        optimizer:step((ty.optim.clip_grad_norm(gradients, 1)))
        return loss
      end), {}
      for i = 1, 8 do
        optimizer:set_lr(1e-2 / i)
        seen[i] = step(ty.randn{48, 40, device = device}, ty.randint(1, 5, {48}, options))
      end
      return ty.stack(seen, 1), model:state(), step
    end
    local want, want_state = losses(function(f) return f end)
    local got, got_state, step = losses(ty.compile)
    ty.assert_close(got, want, {rtol = 1e-4, atol = 1e-4})
    for name, tensor in pairs(want_state) do ty.assert_close(got_state[name], tensor, {rtol = 1e-3, atol = 1e-3}) end
    assert.is_nil(ty.explain(step):find("recorded for each call"))
  end)

  it("takes convolution and attention, with their gradients", function()
    local gradient = ty.grad(function(p)
      local image = ty.nn.max_pool2d(ty.nn.conv2d(p.image, p.filters, nil, {padding = 1}):relu(), 2)
      return (ty.nn.attention(image, image * 0.5, image, {causal = true}) ^ 2):mean()
    end)
    local _, text = kernels_of(function(image, filters)
      local gradients = gradient{image = image, filters = filters}
      return gradients.image, gradients.filters
    end, random(2, 3, 8, 8), random(4, 3, 3, 3) * 0.2)
    assert.equal(device ~= "cpu", text:find("graph 1") ~= nil)
  end)
end)

devices.gpu("compiling", function(device)
  local random = random_on(device)

  it("joins chains to the reductions beside them", function()
    for _, shape in ipairs{{300, 64}, {7, 1001}, {3, 200000}} do
      for _, dims in ipairs{{1}, {2}, {1, 2}} do
        local count, text = kernels_of(function(a, b) return ((a - b) ^ 2):mean(dims):sqrt() end,
          random(table.unpack(shape)), random(shape[2]))
        assert.equal(1, count)
        expect.contains(text, "sub mul, then mean of", ", then sqrt")
      end
    end
    assert.equal(1, kernels_of(function(x) return (x:abs() * 2):argmax(2) end, random(33, 65)))
  end)

  it("joins a norm and a chain to the product of a vector, however the matrix lies", function()
    for _, dtype in ipairs{"float32", "bfloat16"} do
      local draw = random_on(device, dtype)
      for _, weight in ipairs{draw(264, 128) / 9, (draw(128, 264) / 9):t(), (draw(264, 131) / 9):narrow(2, 2, 128)} do
        local count, text = kernels_of(function(x, scale, shift, bias, skip)
          return skip + ty.nn.linear(ty.nn.layer_norm(x, scale, shift), weight, bias):gelu()
        end, draw(1, 128), draw(128), draw(128), draw(264), draw(1, 264))
        assert.equal(1, count, text)
      end
    end
  end)

  it("is not misled by a huge vector in a norm that it joins", function()
    local x, weight = random(1, 700), random(40, 700) / 9
    for _, normalize in ipairs{ty.nn.layer_norm, ty.nn.rms_norm} do
      local function layer(row) return ty.nn.linear(normalize(row, weight[1], {eps = 0}), weight) end
      ty.assert_close(ty.compile(layer)(x * 2 ^ 100), layer(x))
    end
  end)

  it("joins a chain to a small product, and keeps what else is wanted of it", function()
    assert.equal(1, kernels_of(function(x, w, bias)
      local linear = x:matmul(w) + bias
      return linear, linear:relu()
    end, random(48, 40), random(40, 72), random(72)))
  end)

  it("gives the same for large products, whatever it joins to them", function()
    for _, dtype in ipairs{"float32", "bfloat16"} do
      local draw = random_on(device, dtype)
      local x, w, bias = draw(1024, 512), draw(512, 1024) * 0.04, draw(1024)
      kernels_of(function() return (x:matmul(w) + bias):gelu{approximate = "tanh"} end)
      x[1][1] = 0 / 0
      assert.equal(1024, ty.compile(function() return (x:matmul(w) + bias):relu() end)():isnan():sum():item())
    end
  end)

  it("does not let a product read what its chain writes", function()
    local w = random(512, 512) * 0.05
    kernels_of(function(x)
      x = x:clone()
      return x:add_(ty.nn.linear(ty.nn.rms_norm(x), w)):add_(x:matmul(w))
    end, random(1, 512))
  end)

  it("replays one graph, on any stream", function()
    local x = random(64)
    local f = ty.compile(function(v, scale)
      for _ = 1, 40 do v = (v:cumsum(1) * scale):softmax(1) end
      return v
    end)
    local want = f(x, ty.tensor(0.5))
    for _ = 1, 4 do
      local _ <close> = ty.cuda.use(ty.cuda.stream())
      ty.assert_close(f(x + 0, ty.tensor(0.5)), want)
    end
    expect.contains(ty.explain(f), "graph 1  softmax")
    assert.is_nil(ty.explain(f):find("graph 2"))
  end)
end)

devices.card("compiling", function(device)
  it("takes a user's own kernel", function()
    local bump = ty.cuda.kernel("__global__ void bump(float *x, float by) { x[threadIdx.x] += by; }", "bump")
    kernels_of(function(x)
      local y = x * 2
      for by = 1, 3 do
        bump({grid = 1, block = 8}, y, by)
        y = y:cumsum(1)
      end
      return y
    end, random_on(device)(8))
  end)
end)
