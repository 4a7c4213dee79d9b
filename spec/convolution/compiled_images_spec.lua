-- Compiled convolutional nets, whose intermediates lie with channels last, against the same nets uncompiled.
local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local image_programs = require "spec.support.image_programs"
local layers = require "spec.support.layers"

local nn, random = ty.nn, layers.random

local function count(text, part)
  return select(2, text:gsub(part, ""))
end

-- Holds three calls of `f` against its results in float64 on the CPU, and gives the list of its kernels.
local function expect_compiles(f, ...)
  local compiled, exact = ty.compile(f), {}
  for i, input in ipairs{...} do exact[i] = layers.exact(input) end
  local want = {f(table.unpack(exact))}
  for _ = 1, 3 do
    for i, got in ipairs{compiled(...)} do layers.expect_close(got, want[i], (...):dtype()) end
  end
  return ty.explain(compiled)
end

-- Gives the result of `f`, and then the gradient by each input.
local function with_gradients(f)
  local gradient_of = ty.grad(function(inputs)
    local result = f(table.unpack(inputs))
    return result:sum() + result:select(2, 1):pow(2):sum() / 8, result
  end)
  return function(...)
    local gradients, result = gradient_of{...}
    return result, table.unpack(gradients)
  end
end

local function filters(shape, dtype, device)
  return random(shape, dtype, device) / math.sqrt(shape[2] * shape[3] * shape[4])
end

devices.gpu("a compiled convolution", function(device)
  for name, case in pairs{
    ["three channels"] = {{2, 3, 19, 17}, {16, 3, 7, 7}, {stride = 2, padding = 3}},
    ["single pixels"] = {{3, 40, 7, 9}, {72, 40, 1, 1}, {stride = 1}},
    ["many filters"] = {{1, 136, 5, 6}, {128, 136, 1, 1}, {stride = {2, 1}}},
    ["one channel each"] = {{2, 68, 9, 8}, {68, 1, 3, 3}, {padding = 1, groups = 68}},
    ["a dilated window"] = {{2, 12, 9, 8}, {8, 12, 3, 2}, {stride = {2, 1}, padding = {1, 3}, dilation = {1, 2}}},
  } do
    it("of " .. name .. " takes in its norm, a residual and an activation", function()
      for _, dtype in ipairs{"bfloat16", "float16"} do
        local row = {case[2][1]}
        local text = expect_compiles(function(x, weight, mean, variance, scale)
          local skip = nn.conv2d(x, weight:flip(1), scale, case[3])
          local y = nn.batch_norm(nn.conv2d(x, weight, case[3]), mean, variance, scale, mean)
          return nn.max_pool2d((y + skip):relu(), 2)
        end, random(case[1], dtype, device), filters(case[2], dtype, device), random(row, dtype, device),
        random(row, dtype, device):abs() + 0.5, random(row, dtype, device))
        expect.contains(text, "conv2d, then batch_norm, then add add relu")
      end
    end)
  end

  it("keeps NaN through its activation, and sees new weights", function()
    local x, weight = ty.ones{1, 8, 4, 4, dtype = "bfloat16", device = device}, random({8, 8, 1, 1}, "bfloat16", device)
    local layer = ty.compile(function() return nn.avg_pool2d(nn.conv2d(x, weight):relu(), 2) end)
    x[1][1][1][1] = 0 / 0
    for value = 1, 3 do
      weight:fill_(value)
      expect.tensor(layer()[1][8], {{0 / 0, 8 * value}, {8 * value, 8 * value}})
    end
  end)

  for name, case in pairs{
    ["in groups"] = {{2, 16, 9, 8}, {8, 8, 3, 2}, {stride = {2, 1}, padding = {1, 3}, dilation = {1, 2}, groups = 2}},
    ["by channel"] = {{2, 72, 11, 6}, {72, 1, 3, 3}, {stride = 2, padding = 1, groups = 72}},
    ["by channel, with a large window"] = {{3, 6, 9, 9}, {6, 1, 7, 5}, {padding = 3, dilation = {1, 2}, groups = 6}},
    ["of odd sizes"] = {{3, 5, 7, 7}, {7, 5, 3, 3}, {stride = 2}},
  } do
    it(name .. " has its gradients", function()
      for _, dtype in ipairs{"bfloat16", "float32"} do
        expect_compiles(with_gradients(function(x, weight, bias) return nn.conv2d(x, weight, bias, case[3]) end),
          random(case[1], dtype, device), filters(case[2], dtype, device), random({case[2][1]}, dtype, device))
      end
    end)
  end
end)

devices.gpu("a compiled net", function(device)
  local function convolved(x, weight) return nn.conv2d(x, weight, {padding = weight:size(3) // 2}) end

  it("transposes only at its rim, and joins chains to both passes of its norms", function()
    for _, channels in ipairs{16, 6} do
      local text = expect_compiles(with_gradients(function(x, wide, narrow, scale)
        local function normed(y) return nn.batch_norm(y, nil, nil, scale, scale, {training = true}) end
        local first = normed(convolved(x, wide)):tanh()
        local y = (normed(convolved(first, wide)) + first):tanh()
        return convolved(nn.avg_pool2d(y, 3, {stride = 2, padding = 1}), narrow):mean{3, 4}
      end), random({3, channels, 9, 7}, "float16", device), filters({channels, channels, 3, 3}, "float16", device),
      filters({8, channels, 1, 1}, "float16", device), random({channels}, "float16", device))
      expect.contains(text, "batch_norm, then tanh", "batch_norm, then add tanh", ", then batch_norm_gradient")
      assert.is_true(count(text, "transpose") <= 3, text)
    end
  end)

  it("pools with channels last, to the same bits", function()
    for _, case in ipairs{{16, 3, 2}, {16, 2, 2}, {6, {2, 4}, 1}, {5, 3, 1}} do
      local channels, size, stride = table.unpack(case)
      local x = ty.randint(1, 9, {2, channels, 8, 10, device = device}):to("bfloat16")
      local weight = ty.eye(channels, {dtype = "bfloat16", device = device}):view(channels, channels, 1, 1)
      for _, pool in ipairs{nn.max_pool2d, nn.avg_pool2d} do
        local gradient_of = ty.grad(function(images)
          local pooled = pool(nn.conv2d(images, weight), size, {stride = stride, padding = size == 3 and 1 or 0})
          return (pooled * pooled:detach()):sum(), pooled
        end)
        local want = {gradient_of(x)}
        for i, got in ipairs{ty.compile(gradient_of)(x)} do assert.is_true(got:equal(want[i])) end
      end
    end
  end)

  it("is right for views that run from one channel or image into the next", function()
    for _, view in ipairs{
      function(y) return y:view(16, 3, 4):narrow(1, 3, 8) end,
      function(y) return y:view(2, 96):narrow(2, 5, 12) end,
      function(y) return y:view(2, 32, 3):sum(3) end,
    } do
      expect_compiles(function(x, weight) return view(convolved(x, weight)) * 2 end,
        random({2, 8, 3, 4}, "float16", device), filters({8, 8, 1, 1}, "float16", device))
    end
  end)

  it("keeps channels last across cat, pad and upsampling", function()
    local text = expect_compiles(function(x, first, second)
      local y = convolved(x, first)
      local up = nn.max_pool2d(y, 2):view(2, 8, 3, 1, 4, 1):expand(2, 8, 3, 2, 4, 2):reshape(2, 8, 6, 8)
      return convolved(ty.cat({up, y}, 2):pad{1, 0, 0, 2}, second):sum{3, 4}
    end, random({2, 8, 6, 8}, "float16", device), filters({8, 8, 1, 1}, "float16", device),
    filters({8, 16, 1, 1}, "float16", device))
    assert.equal(1, count(text, "transpose"), text)
  end)
end)

devices.gpu("random programs over images", function(device)
  local seed, count_of_programs = require "spec.support.seed", devices.has_card and 6 or 150

  it("agree with the uncompiled ones, in their results and in what they write", function()
    for number = 1, count_of_programs do
      local program = image_programs.draw(seed * count_of_programs + number, 4 + number % 12)
      local compiled = ty.compile(image_programs.function_of(program, device, program.kept))
      for round = 1, image_programs.ROUNDS do
        local function outcomes(f, on)
          local a, b = image_programs.inputs(program, round, on)
          return {a, b, f(a, b)}
        end
        local want = outcomes(image_programs.function_of(program, "cpu", program.kept), "cpu")
        for i, got in ipairs(outcomes(compiled, device)) do
          assert(got:cpu():equal(want[i]), ("tensor %d differs for %s"):format(i, program.text))
        end
      end
    end
  end)
end)

devices.card("a compiled convolution", function(device)
  it("of many pixels agrees with cuDNN on integers, at every call", function()
    for _, case in ipairs{{3, 24, 3}, {136, 128, 1}} do
      local channels, count_of_filters, size = table.unpack(case)
      local x = ty.randint(-2, 2, {9, channels, 121, 120, device = device}):to("float16")
      local weight = ty.randint(-1, 1, {count_of_filters, channels, size, size, device = device}):to("float16")
      local function layer(images) return nn.max_pool2d(nn.conv2d(images, weight):relu(), 1) end
      local compiled = ty.compile(layer)
      for _ = 1, 3 do assert.is_true(compiled(x):equal(layer(x))) end
    end
  end)
end)
