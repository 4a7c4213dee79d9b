local ty = require "tycho"
local devices = require "spec.support.devices"
local dtypes = require "spec.support.dtypes"
local expect = require "spec.support.expect"
local layouts = require "spec.support.layouts"
local model = require "spec.support.model"
local reference = require "spec.support.reference"

local NAN, INFINITY = 0 / 0, math.huge

devices.each("softmax and log_softmax", function(device, tensor)
  it("stay finite on large inputs", function()
    for _, dtype in ipairs(dtypes.floats) do
      local x = tensor({{16384, 16384}, {-16384, -16384}, {16384, -16384}}, dtype)
      local half = math.log(0.5)
      expect.near(x:softmax(2), {{0.5, 0.5}, {0.5, 0.5}, {1, 0}}, dtype)
      expect.near(x:log_softmax(2), {{half, half}, {half, half}, {0, -32768}}, dtype)
    end
    expect.tensor(tensor{3e38, -3e38}:softmax(), {1, 0})
  end)

  it("give nothing to what is masked, however much of a row that is", function()
    for _, length in ipairs{3, 1001, 60001} do
      local x = ty.full({length}, -INFINITY, {device = device})
      x[-1], x[-2] = 5, 5
      local shares = x:softmax()
      assert.are.same({0, 0.5, 1}, {shares[1], shares[-1], shares:sum():item()})
      assert.are.equal(-INFINITY, x:log_softmax()[1])
    end
  end)

  it("give NaN for a row with NaN, with infinity or with nothing unmasked, and only there", function()
    for _, length in ipairs{3, 1001, 60001} do
      local x = ty.zeros{4, length, device = device}
      x[{1, -1}], x[{2, 2}], x[3] = NAN, INFINITY, -INFINITY
      expect.tensor(x:softmax(2):isnan():sum(2), {length, length, length, 0})
      expect.tensor(x:log_softmax(2):isnan():sum(2), {length, length, length, 0})
    end
  end)

  it("add halves in float32, and give the dtype asked for", function()
    expect.near(ty.zeros{1 << 17, dtype = "float16", device = device}:log_softmax():max(), -17 * math.log(2))
    expect.tensor(ty.zeros{4096, dtype = "bfloat16", device = device}:softmax():max(), 2 ^ -12)
    expect.near(tensor({0, 0, 0}, "float16"):softmax{dtype = "float64"}, {1 / 3, 1 / 3, 1 / 3}, "float64")
  end)

  it("refuse what does not fit, and leave out alone", function()
    local x, out = tensor{{1.0, 2.0}}, tensor{7.0, 7.0}
    expect.error(function() x:softmax() end, "softmax", "'dim'")
    expect.error(function() x:log_softmax(0) end, "log_softmax", "count from 1")
    expect.error(function() x:softmax(1, {dtype = "int32"}) end, "softmax", "int32")
    expect.error(function() x:softmax(1, {out = out}) end, "softmax", "{1,2}", "{2}")
    expect.tensor(out, {7, 7})
  end)
end)

devices.each("layer_norm and rms_norm", function(device, tensor)
  it("take the last dimension, or those of the weight or the bias", function()
    local x, twos = tensor{{-1.0, -1.0}, {1.0, 1.0}}, tensor{{2.0, 2.0}, {2.0, 2.0}}
    expect.tensor(ty.nn.layer_norm(x), {{0, 0}, {0, 0}})
    expect.near(ty.nn.layer_norm(x, twos, {eps = 0}), {{-2, -2}, {2, 2}})
    expect.near(ty.nn.layer_norm(x, nil, twos, {eps = 0}), {{1, 1}, {3, 3}})
    expect.near(ty.nn.rms_norm(x * 3, twos, {eps = 0}), {{-2, -2}, {2, 2}})
  end)

  it("add a small eps by default", function()
    expect.near(ty.nn.layer_norm(tensor({0.001, -0.001}, "float64")), {11 ^ -0.5, -11 ^ -0.5})
    expect.near(ty.nn.rms_norm(tensor{2 ^ -12}), {3 ^ -0.5})
    expect.near(ty.nn.rms_norm(tensor({2 ^ -26}, "float64")), {2 ^ -0.5})
  end)

  it("keep a small spread around a large value", function()
    for _, repeats in ipairs{1, 500, 30000} do
      local normalized = ty.nn.layer_norm(tensor{1e6 - 1, 1e6 + 1}:tile(repeats), {eps = 0})
      expect.values(normalized[{{-2, -1}}], {-1, 1}, {atol = 1e-4, label = repeats .. " pairs"})
    end
  end)

  it("give the bias for equal elements, however large", function()
    expect.tensor(ty.nn.layer_norm(tensor{3e38, 3e38, 3e38}, nil, tensor{1.0, 2.0, 3.0}), {1, 2, 3})
    expect.tensor(ty.nn.layer_norm(tensor({-1e308, -1e308}, "float64")), {0, 0}, "float64")
  end)

  it("square halves in float32", function()
    local x = tensor({60000, -60000}, "float16"):tile(4096)
    expect.tensor(ty.nn.layer_norm(x)[{{1, 2}}], {1, -1}, "float16")
    expect.tensor(ty.nn.rms_norm(x)[{{1, 2}}], {1, -1}, "float16")
  end)

  for _, name in ipairs{"layer_norm", "rms_norm"} do
    local normalize = ty.nn[name]

    it("keep NaN to its row in " .. name, function()
      expect.tensor(normalize(tensor{{1, NAN, 2}, {1, 2, 3}}):isnan():sum(2), {3, 0})
    end)

    for dtype, bits in pairs{bfloat16 = {124, 70, -70, -130}, float32 = {124, 70, -70, -145},
                             float64 = {1020, 600, -600, -1070}} do
      it(("are not misled by huge or tiny rows of %s in %s"):format(dtype, name), function()
        for _, length in ipairs{3, 64, 1001, 4096, 110003} do
          local rows = ty.randint(-7, 7, {5, length}, {device = device, generator = ty.generator(1)}):to("float64")
          rows[{{}, 1}], rows[{{}, 2}] = 7, -6
          local sizes = tensor({{2.0 ^ bits[1]}, {1}, {2.0 ^ bits[2]}, {2.0 ^ bits[3]}, {2.0 ^ bits[4]}}, "float64")
          local weight = rows[1]:to(dtype) / 8
          local want = normalize(rows:to(dtype), weight, {eps = 0})
          ty.assert_close(normalize((rows * sizes):to(dtype), weight, {eps = 0}), want)
          ty.assert_close(normalize((rows * sizes):to(dtype), weight, {eps = 1e-9})[{{1, 3}}], want[{{1, 3}}])
        end
      end)
    end

    it("have the right gradient for a huge row in " .. name, function()
      local x, weight = tensor{1.0, 2.0, 4.0}:tile(400), tensor{3.0, -1.0, 2.0}:tile(400)
      local gradient = ty.grad(function(p) return normalize(p.x, p.weight, {eps = 0}):sum() end)
      local got, want = gradient{x = x * 2 ^ 120, weight = weight}, gradient{x = x, weight = weight}
      ty.assert_close(got.x * 2 ^ 120, want.x)
      ty.assert_close(got.weight, want.weight)
      local function by_x(row) return gradient{x = row, weight = tensor{3.0, -1.0, 2.0} * 2 ^ 64}.x end
      ty.assert_close(by_x(tensor{1.5, -1.5, 1} * 2 ^ 127) * 2 ^ 63, by_x(tensor{1.5, -1.5, 1}) * 2 ^ -64)
    end)

    it("refuse what does not fit in " .. name, function()
      local x = ty.ones{2, 3, device = device}
      expect.error(function() normalize(x, tensor{1.0, 2.0}) end, name, "{3}", "{2}")
      expect.error(function() normalize(x[1], x) end, name, "{3}", "{2,3}")
      expect.error(function() normalize(x, x[1]:to("float64")) end, name, "float32", "float64")
      expect.error(function() normalize(tensor{1, 2}) end, name, "int64")
      expect.error(function() normalize(tensor(1.0)) end, name, "0-d")
      for _, eps in ipairs{-1, NAN} do expect.error(function() normalize(x, {eps = eps}) end, name, "eps") end
    end)
  end
end)

devices.each("rows that are scaled", function(device)
  local RULES = {
    softmax = function(x) return x:softmax(-1) end,
    log_softmax = function(x) return x:log_softmax(-1) end,
    layer_norm = function(x) return ty.nn.layer_norm(x, {eps = 0.25}) end,
    rms_norm = function(x) return ty.nn.rms_norm(x, {eps = 0.25}) end,
  }

  for _, shape in ipairs{{70, 33}, {5, 1001}, {1, 52003}} do
    it("agree with plain Lua at " .. reference.describe(shape), function()
      local array = {values = reference.integers(reference.numel(shape), -6, 6), shape = shape}
      local x = layouts.build("offset", array.values, shape, "float32", device)
      for name, scale in pairs(RULES) do
        local want = reference.flatten(model.fold(array, {2}, function(line) return model[name](line, 0.25) end).values)
        expect.values(scale(x), want, {ulps = 64, atol = name == "softmax" and 0 or 1e-6, label = name})
      end
    end)
  end

  it("have the same bits on every run", function()
    local x = ty.randn{3, 70001, device = device}
    for _, scale in pairs(RULES) do expect.repeatable(function() return scale(x) end) end
  end)
end)

devices.each("linear", function(device, tensor)
  it("of no inputs is the bias", function()
    local x, weight = ty.zeros{2, 0, device = device}, ty.zeros{3, 0, device = device}
    expect.tensor(ty.nn.linear(x, weight), {{0, 0, 0}, {0, 0, 0}})
    expect.tensor(ty.nn.linear(x, weight, tensor{1.0, 2.0, 3.0}), {{1, 2, 3}, {1, 2, 3}})
  end)

  it("loses no precision unasked", function()
    expect.tensor(ty.nn.linear(tensor{{2049.0}}, tensor{{1.0}}), {{2049}})
    expect.tensor(ty.nn.linear(tensor{1 << 53}, tensor{{1}}, tensor{1}), {9007199254740993})
    for _, dtype in ipairs{"float16", "bfloat16"} do
      local ones = ty.ones{2, 4096, dtype = dtype, device = device}
      expect.tensor(ty.nn.linear(ones, ones, tensor({0, 64}, dtype)), {{4096, 4160}, {4096, 4160}}, dtype)
    end
  end)

  for _, dtype in ipairs{"float16", "bfloat16"} do
    it("takes float32 with a weight of " .. dtype .. ", and has its gradients", function()
      local p = {x = tensor{{4097.0, 1}, {0.5, -1}}, weight = tensor({{1, 2}, {3, 0}, {0, -1}}, dtype)}
      for _, bias_dtype in ipairs{"float32", dtype} do
        p.bias = tensor({1, 2, 3}, bias_dtype)
        local function layer(own) return ty.nn.linear(own.x, own.weight, own.bias) end
        local gradients = ty.grad(function(own) return (layer(own) * tensor{{0.0, 0, 0}, {2, 4, 1 / 1024}}):sum() end)
        for _, wrap in ipairs{function(f) return f end, ty.compile} do
          expect.tensor(wrap(layer)(p), {{4100, 12293, 2}, {-0.5, 3.5, 4}}, "float32")
          local by = wrap(gradients)(p)
          expect.tensor(by.x, {{0, 0}, {14, 4 - 1 / 1024}}, "float32")
          expect.tensor(by.weight, {{1, -2}, {2, -4}, {1 / 2048, -1 / 1024}}, dtype)
          expect.tensor(by.bias, {2, 4, 1 / 1024}, bias_dtype)
        end
      end
      expect.error(function() ty.nn.linear(p.weight, p.x) end, "linear", dtype, "float32")
      expect.error(function() ty.nn.linear(p.x, p.weight, p.bias:to("float64")) end, "linear", "float32", "float64")
    end)
  end

  it("refuses what does not fit", function()
    local x = ty.ones{2, 3, device = device}
    expect.error(function() ty.nn.linear(x, x:t()) end, "linear", "{3,2}", "{2,3}")
    expect.error(function() ty.nn.linear(x, x, x[1]) end, "linear", "{3}", "{2,2}")
    expect.error(function() ty.nn.linear(x, x:to("float64")) end, "linear", "float32", "float64")
    expect.error(function() ty.nn.linear(x, x, tensor{1, 2}) end, "linear", "float32", "int64")
  end)
end)
