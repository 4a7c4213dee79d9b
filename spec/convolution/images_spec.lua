local ty = require "tycho"
local devices = require "spec.support.devices"
local dtypes = require "spec.support.dtypes"
local expect = require "spec.support.expect"
local layers = require "spec.support.layers"

local nn, random = ty.nn, layers.random

local function pair(value)
  return type(value) == "table" and value or {value, value}
end

-- {images, channels, rows, columns, the window's rows, its columns}
local function windows_of(x, size, options, filler)
  local stride, padding, dilation = pair(options.stride), pair(options.padding or 0), pair(options.dilation or 1)
  x = x:pad({padding[2], padding[2], padding[1], padding[1]}, {value = filler})
  for axis = 1, 2 do x = x:unfold(2 + axis, (size[axis] - 1) * dilation[axis] + 1, stride[axis]) end
  return x[{{}, {}, {}, {}, {1, -1, dilation[1]}, {1, -1, dilation[2]}}]
end

local function convolution(x, weight, bias, options)
  local groups, parts = options.groups or 1, {}
  local windows = windows_of(x, {weight:size(3), weight:size(4)}, options, 0):chunk(groups, 2)
  for i, filters in ipairs(weight:chunk(groups)) do parts[i] = ty.einsum("ncyxrs,kcrs->nkyx", windows[i], filters) end
  return ty.cat(parts, 2) + bias:view(-1, 1, 1)
end

devices.each("conv2d", function(device, tensor)
  it("slides its filters without flipping them", function()
    local x = tensor({{{1, 2, 3}, {4, 5, 6}}}, "float32")
    expect.tensor(nn.conv2d(x, tensor({{{{1, 10}}}}, "float32"), tensor{0.5}), {{{21.5, 32.5}, {54.5, 65.5}}})
  end)

  for name, case in pairs{
    ["of one channel"] = {{3, 1, 9, 8}, {4, 1, 3, 3}, {stride = 1, padding = 1}},
    ["of many channels"] = {{2, 8, 7, 7}, {8, 8, 3, 3}, {stride = 1}},
    ["of single pixels"] = {{2, 40, 5, 4}, {3, 40, 1, 1}, {stride = 2}},
    ["in groups"] = {{2, 12, 9, 8}, {4, 6, 3, 2}, {stride = {2, 1}, padding = {1, 3}, dilation = {1, 2}, groups = 2}},
    ["by channel"] = {{2, 3, 6, 6}, {6, 1, 3, 3}, {stride = 3, padding = 2, groups = 3}},
    ["one by one"] = {{2, 3, 19, 6}, {3, 1, 3, 4}, {stride = {3, 2}, padding = 2, dilation = {2, 1}, groups = 3}},
  } do
    it("matches its definition for filters " .. name, function()
      for _, dtype in ipairs(dtypes.floats) do
        layers.expect_same(function(x, weight, bias) return nn.conv2d(x, weight, bias, case[3]) end,
          function(x, weight, bias) return convolution(x, weight, bias, case[3]) end,
          random(case[1], dtype, device), random(case[2], dtype, device), random({case[2][1]}, dtype, device))
      end
    end)
  end

  it("takes views, in a batch whose im2col matrix needs several bands, and repeats its bits", function()
    local options = {stride = 1, padding = 2}
    local x, weight = random({33, 31, 6, 8}, "float32", device):permute(4, 3, 2, 1), random({301}, "float32", device)
    local function convolved(images, filters) return nn.conv2d(images, filters:view(2, 6, 5, 5), options) end
    layers.expect_same(convolved, function(images, filters)
      return convolution(images, filters:view(2, 6, 5, 5), ty.zeros(2), options)
    end, x, weight:narrow(1, 2, 300))
    expect.repeatable(function()
      return ty.grad(function(filters) return convolved(x, filters):sin():sum() end)(weight:narrow(1, 1, 300))
    end)
  end)

  it("takes an empty batch", function()
    local x, weight = ty.ones{0, 2, 4, 4, device = device}, ty.ones{3, 2, 3, 3, device = device}
    expect.shape(nn.conv2d(x, weight), {0, 3, 2, 2})
    expect.filled(ty.grad(function(filters) return nn.conv2d(x, filters):sum() end)(weight), 0)
  end)

  it("names what does not fit", function()
    local x, weight = ty.ones{1, 2, 4, 4, device = device}, ty.ones{3, 2, 3, 3, device = device}
    expect.error(function() nn.conv2d(x[1][1], weight) end, "conv2d:", "{4,4}")
    expect.error(function() nn.conv2d(x, weight[1]) end, "weight", "{2,3,3}")
    expect.error(function() nn.conv2d(x:narrow(2, 1, 1), weight) end, "is for 2 channels", "has 1")
    expect.error(function() nn.conv2d(x, weight, {groups = 2}) end, "3 filters among 2 groups")
    expect.error(function() nn.conv2d(x, weight, {groups = 0}) end, "groups", "got 0")
    expect.error(function() nn.conv2d(x, weight, x[1][1][1]) end, "bias of shape {3}", "{4}")
    expect.error(function() nn.conv2d(x, weight:to("float64")) end, "float32 and float64")
    expect.error(function() nn.conv2d(x, weight, {dilation = 2}) end, "spans 5", "height of 4")
    expect.error(function() nn.conv2d(x, weight, {stride = {1, 0}}) end, "stride", "got 0")
    expect.error(function() nn.conv2d(x, weight, {padding = math.maxinteger}) end, "padding")
    expect.error(function() nn.conv2d(x, weight, {padding = "same"}) end, "padding", "a list of two")
  end)
end)

devices.card("conv2d", function(device)
  it("has an exact gradient by a large float32 weight, which a transform of the operands would spoil", function()
    local x, weight = ty.randint(-9, 9, {32, 256, 14, 14, device = device}), ty.zeros{512, 256, 3, 3, device = device}
    local terms = ty.randint(-9, 9, {32, 512, 14, 14, device = device})
    local gradient = ty.grad(function(filters)
      return (nn.conv2d(x:to("float32"), filters, {padding = 1}) * terms):sum()
    end)(weight)
    assert.is_true(gradient:equal(gradient:round()))
    assert.equal((x:select(2, 3) * terms:select(2, 5)):sum():item(), gradient:get(5, 3, 2, 2))
  end)
end)

devices.each("pooling", function(device, tensor)
  for name, case in pairs{
    ["tile the image"] = {{2, 2}, {stride = 2}},
    ["leave gaps"] = {{3, 1}, {stride = {4, 3}}},
    ["overlap"] = {{3, 4}, {stride = {2, 1}, padding = {1, 2}}},
  } do
    it("matches its definition for windows that " .. name, function()
      local size, options = table.unpack(case)
      for _, dtype in ipairs(dtypes.floats) do
        local x = random({2, 3, 12, 10}, dtype, device)
        layers.expect_same(function(images) return nn.avg_pool2d(images, size, options) end,
          function(images) return windows_of(images, size, options, 0):mean{5, 6} end, x)
        layers.expect_same(function(images) return nn.max_pool2d(images, size, options) end,
          function(images) return windows_of(images, size, options, -math.huge):flatten(5):topk(1):squeeze(5) end, x)
      end
    end)
  end

  it("finds the maxima of large images, with ties", function()
    local x, options = ty.randint(1, 9, {1, 3, 41, 70, device = device}):to("float32"), {stride = {2, 3}, padding = 1}
    local function pool(images) return nn.max_pool2d(images, 3, options) end
    local gradient_of = ty.grad(function(images) return pool(images):sum() end)
    assert.is_true(pool(x):equal(windows_of(x, {3, 3}, options, 0):max{5, 6}))
    assert.is_true(gradient_of(x):equal(gradient_of(x:to("float16")):to("float32")))
  end)

  it("finds the maxima of long rows and of large windows, and the last NaN", function()
    for _, case in ipairs{
      {{1, 2, 3, 2500}, {2, 3}, 2}, {{2, 2, 14, 15}, {13, 13}, 1}, {{1, 1, 2, 1500}, {2, 1100}, 90},
    } do
      local x, size, options = random(case[1], "float64", device), case[2], {stride = case[3], padding = 1}
      layers.expect_same(function(images) return nn.max_pool2d(images, size, options) end,
        function(images) return windows_of(images, size, options, -math.huge):max{5, 6} end, x)
    end
    local gradient_of = ty.grad(function(x) return nn.max_pool2d(x, 2):sum() end)
    expect.tensor(gradient_of(tensor{{{1, 0 / 0, 1, 5}, {0 / 0, 9, 5, 1}}}), {{{0, 0, 0, 1}, {1, 0, 0, 0}}})
  end)

  it("finds the same maxima in many small planes as in each alone", function()
    for _, dtype in ipairs(dtypes.floats) do
      for _, case in ipairs{
        {8, 8, 2, {}}, {7, 11, 3, {stride = 2, padding = 1, ceil_mode = true}}, {16, 16, 3, {stride = 1}},
        {2, 2, 2, {stride = 1, padding = 1, dilation = 3}},
      } do
        local height, width, size, options = table.unpack(case)
        local x = ty.randint(1, 6, {37, height, width}, {device = device}):to(dtype)
        x = x:masked_fill(x:eq(1), -math.huge)
        x[3][1][2], x[3][2][1] = 0 / 0, 0 / 0
        local function pool(images) return nn.max_pool2d(images, size, options) end
        local function apart(images)
          local planes = images:split(1)
          for i, plane in ipairs(planes) do planes[i] = pool(plane) end
          return ty.cat(planes)
        end
        local got, pullback = ty.vjp(pool, x)
        local want, reference = ty.vjp(apart, x)
        local g = ty.randint(1, 9, got:shape(), {device = device}):to(dtype)
        ty.assert_close(got, want, {rtol = 0, atol = 0, equal_nan = true})
        assert.is_true(pullback(g):equal(reference(g)))
      end
    end
  end)

  it("handles the edges as it is told", function()
    local x = tensor({{{1, 2, 3}, {4, 5, 6}, {7, 8, 9}}}, "float32")
    expect.tensor(nn.max_pool2d(x, 2), {{{5}}})
    expect.tensor(nn.max_pool2d(x, 2, {ceil_mode = true}), {{{5, 6}, {8, 9}}})
    expect.tensor(nn.max_pool2d(-x, 2, {stride = 1, padding = 1, dilation = 2})[1][1], {-5, -4, -5})
    expect.tensor(nn.avg_pool2d(x, 2, {ceil_mode = true}), {{{3, 4.5}, {7.5, 9}}})
    expect.tensor(nn.avg_pool2d(x, 2, {padding = 1}), {{{0.25, 1.25}, {2.75, 7}}})
    expect.tensor(nn.avg_pool2d(x, 2, {padding = 1, count_include_pad = false}), {{{1, 2.5}, {5.5, 7}}})
  end)

  it("keeps NaN, and gives a tie's gradient to the first", function()
    expect.tensor(nn.max_pool2d(tensor{{{1, 0 / 0, 2, -math.huge, -math.huge, -math.huge}}}, {1, 3}),
      {{{0 / 0, -math.huge}}})
    local gradient = ty.grad(function(x) return nn.max_pool2d(x, 2):sum() end)(ty.zeros{1, 2, 3, device = device})
    expect.tensor(gradient, {{{1, 0, 0}, {0, 0, 0}}})
  end)

  it("names what does not fit", function()
    local x = ty.ones{1, 4, 4, device = device}
    expect.error(function() nn.max_pool2d(x, 5) end, "max_pool2d:", "spans 5")
    expect.error(function() nn.max_pool2d(x) end, "size")
    expect.error(function() nn.max_pool2d(x, 0) end, "size", "got 0")
    expect.error(function() nn.avg_pool2d(x, 2, {padding = 2}) end, "at most half")
    expect.error(function() nn.avg_pool2d(x:to("int32"), 2) end, "floats", "int32")
  end)
end)

devices.each("batch_norm", function(device, tensor)
  local function normalized(x, weight, bias, mean, variance)
    local rows = x:transpose(2, -1)
    local all = rows:reshape(-1, rows:size(-1))
    mean, variance = mean or all:mean(1), variance or all:var(1, {correction = 0})
    return ((rows - mean) / (variance + 1e-5):sqrt() * weight + bias):transpose(2, -1)
  end

  it("matches its definition, by the batch and by the running statistics", function()
    for _, dtype in ipairs(dtypes.floats) do
      for _, shape in ipairs{{7, 3}, {5, 3, 6}, {9, 3, 20, 30}, {2, 3, 777}} do
        local function vector() return random({3}, dtype, device) end
        local x, mean, variance = random(shape, dtype, device) + 3, vector(), vector():exp()
        layers.expect_same(function(a, weight, bias)
          return nn.batch_norm(a, nil, nil, weight, bias, {training = true})
        end, normalized, x, vector(), vector())
        layers.expect_same(function(a, weight, bias) return nn.batch_norm(a, mean, variance, weight, bias) end,
          function(a, weight, bias) return normalized(a, weight, bias, layers.exact(mean), layers.exact(variance)) end,
          x, vector(), vector())
      end
    end
  end)

  it("takes matrices, and planes of any size, with many rows or many channels", function()
    for _, case in ipairs{
      {"bfloat16", {5000, 24}}, {"float32", {300, 700}}, {"float16", {40, 8, 7, 7}}, {"bfloat16", {3, 300, 8, 16}},
      {"float32", {9, 1300}}, {"float64", {5, 600}}, {"bfloat16", {12, 1030}}, {"float64", {4, 520, 3}},
    } do
      local dtype, shape = table.unpack(case)
      layers.expect_same(function(a, weight, bias)
        return nn.batch_norm(a, nil, nil, weight, bias, {training = true})
      end, normalized, random(shape, dtype, device) + 2, random({shape[2]}, dtype, device),
      random({shape[2]}, dtype, device))
    end
  end)

  it("does not round the gradient of a float32 bias to a half type", function()
    local x, ones = random({70000, 1}, "float16", device), tensor({1}, "float32")
    for _, training in ipairs{true, false} do
      for _, weight in ipairs{{}, {ones:to("float16")}} do
        local gradient = ty.grad(function(bias)
          local result = nn.batch_norm(x, ones:clone(), ones:clone(), weight[1], bias, {training = training})
          return result:to("float32"):sum()
        end)
        expect.values(gradient(ones), {70000})
      end
    end
  end)

  it("updates and uses the running statistics of many channels", function()
    for _, shape in ipairs{{9, 1300}, {200, 600}, {3, 530, 2}} do
      local function vector() return random({shape[2]}, "float32", device) end
      local x, mean, variance = random(shape, "float32", device) + 2, vector(), vector():exp()
      layers.expect_same(function(a, weight, bias) return nn.batch_norm(a, mean, variance, weight, bias) end,
        function(a, weight, bias) return normalized(a, weight, bias, layers.exact(mean), layers.exact(variance)) end,
        x, vector(), vector())
      local all = x:transpose(2, -1):reshape(-1, shape[2])
      local want_mean, want_variance = mean:lerp(all:mean(1), 0.1), variance:lerp(all:var(1), 0.1)
      nn.batch_norm(x, mean, variance, nil, nil, {training = true})
      ty.assert_close(mean, want_mean)
      ty.assert_close(variance, want_variance)
    end
  end)

  it("is right for elements whose squares are out of range, and keeps a NaN to its channel", function()
    local function normed(x) return nn.batch_norm(x, {training = true, eps = 0}) end
    for _, dtype in ipairs{"bfloat16", "float32"} do
      for _, shape in ipairs{{600, 8}, {3, 8, 200}} do
        local x, weights = random(shape, dtype, device):clamp(-3, 3), random(shape, dtype, device)
        local gradient_of = ty.grad(function(images) return (normed(images) * weights):sum() end)
        for _, size in ipairs{2 ^ 126, 2 ^ 80, 2 ^ -80} do
          layers.expect_close(normed(x * size), layers.exact(normed(x)), dtype)
          if size < 2 ^ 100 then
            layers.expect_close(gradient_of(x * size) * size, layers.exact(gradient_of(x)), dtype)
          end
        end
        x[2]:narrow(1, 3, 1):fill_(0 / 0)
        assert.equal(x:numel() // 8, normed(x):isnan():sum():item())
      end
    end
  end)

  it("updates the running statistics in training alone, and loses nothing to a large mean", function()
    local x, mean, variance = tensor{{1e7 - 1}, {1e7 + 1}}, tensor{4.0}, tensor{1.0}
    expect.tensor(nn.batch_norm(x, mean, variance, {training = true, momentum = 0.25, eps = 0}), {{-1}, {1}})
    nn.batch_norm(x, mean, variance)
    assert.are.same({2500003, 1.25}, {mean:item(), variance:item()})
  end)

  it("names what does not fit, and changes nothing", function()
    local x, mean, training = ty.ones{4, 2, device = device}, tensor{5.0, 5}, {training = true}
    expect.error(function() nn.batch_norm(x) end, "batch_norm:", "running mean")
    expect.error(function() nn.batch_norm(x, mean, nil, training) end, "running variance")
    expect.error(function() nn.batch_norm(x:t(), mean, mean + 1) end, "shape {4}", "got {2}")
    expect.error(function() nn.batch_norm(x:narrow(1, 1, 1), training) end, "more than one value")
    expect.error(function() nn.batch_norm(x, mean, mean, training) end, "memory of its own")
    expect.error(function() nn.batch_norm(x, mean, tensor{1.0}:expand(2), training) end, "contiguous")
    expect.error(function() nn.batch_norm(x, {training = 1}) end, "training", "true or false")
    expect.tensor(mean, {5, 5})
  end)
end)

devices.each("dropout", function(device)
  it("zeroes about that share, scales the rest, and draws the CPU's mask", function()
    for _, dtype in ipairs(dtypes.floats) do
      local x = ty.ones{10001, dtype = dtype}
      local dropped = nn.dropout(x:to(device), 0.75, {generator = ty.generator(5)})
      expect.tensor(dropped:unique(), {0, 4}, dtype)
      assert.near(0.75, dropped:eq(0):mean():item(), 0.02)
      assert.is_true(dropped:cpu():equal(nn.dropout(x, 0.75, {generator = ty.generator(5)})))
    end
  end)

  it("draws anew at each call, and keeps all or nothing at the extremes", function()
    local x = ty.ones{100, device = device}
    assert.is_false(nn.dropout(x):equal(nn.dropout(x)))
    expect.filled(nn.dropout(x, 0), 1)
    expect.filled(nn.dropout(x, 0.9, {training = false}), 1)
    expect.filled(nn.dropout(x, 1), 0)
    expect.error(function() nn.dropout(x, 1.5) end, "dropout:", "probability")
    expect.error(function() nn.dropout(x:to("int8")) end, "dropout:", "float", "int8")
  end)
end)

describe("on a few floats on the CPU", function()
  it("batch_norm, cross_entropy and their gradients round only once", function()
    local labels = ty.tensor{1, 2, 3, 1}
    for _, case in ipairs{
      {function(x) return nn.batch_norm(x, {training = true}) end, {4, 2, 2, 2}},
      {function(x) return nn.cross_entropy(x, labels) end, {4, 3}},
    } do
      local f, x = case[1], random(case[2], "float32", "cpu")
      local got, pullback = ty.vjp(f, x)
      local want, reference = ty.vjp(f, x:to("float64"))
      local g = random(got:shape(), "float32", "cpu")
      assert.is_true(got:equal(want:to("float32")))
      assert.is_true(pullback(g):equal(reference(g:to("float64")):to("float32")))
    end
  end)
end)
