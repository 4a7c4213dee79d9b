local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"

local nn = ty.nn

-- ---- A model in plain Lua: the dense matrix that resizes one axis ----

local function cubic(slope)
  return function(x)
    if x < 1 then return (slope + 2) * x ^ 3 - (slope + 3) * x ^ 2 + 1 end
    return x < 2 and slope * (x ^ 3 - 5 * x ^ 2 + 8 * x - 4) or 0
  end
end

local function sinc(x)
  return x == 0 and 1 or math.sin(math.pi * x) / (math.pi * x)
end

local function triangle(x)
  return math.max(1 - x, 0)
end

local function lanczos(x)
  return x < 3 and sinc(x) * sinc(x / 3) or 0
end

local function weights_for(i, from, to, options)
  local row, step, total = {}, from / to, 0
  local filter = options.mode == "bicubic" and cubic(options.antialias and -0.5 or -0.75)
    or options.mode == "lanczos" and lanczos or triangle
  local position = options.align_corners and i * (from - 1) / math.max(to - 1, 1) or (i + 0.5) * step - 0.5
  for j = -2, from + 1 do
    local weight, place = filter(math.abs(j - position)), math.min(math.max(j, 0), from - 1)
    if options.mode == "area" then weight = (j + 1) * to > i * from and j * to < (i + 1) * from and 1 or 0 end
    if options.antialias then weight = j == place and filter(math.abs(j - position) / math.max(step, 1)) or 0 end
    row[place + 1], total = (row[place + 1] or 0) + weight, total + weight
  end
  for j = 1, from do row[j] = row[j] / total end
  return row
end

local function along(x, dim, size, options)
  local matrix = {}
  for i = 1, size do matrix[i] = weights_for(i - 1, x:size(dim), size, options) end
  matrix = ty.tensor(matrix, {dtype = "float64", device = x:device()})
  return x:to("float64"):transpose(dim, -1):matmul(matrix:t()):transpose(dim, -1)
end

local function by_matrices(x, sizes, options)
  for i, size in ipairs(sizes) do x = along(x, i - #sizes - 1, size, options) end
  return x
end

local function assert_within(tolerance, got, want)
  expect.shape(got, want:shape())
  local distance = (got:to("float64") - want:to("float64")):abs():max():item()
  assert(distance <= tolerance, ("it is off by %g"):format(distance))
end

local FILTERS = {
  {mode = "area"}, {mode = "bilinear"}, {mode = "bilinear", align_corners = true}, {mode = "bicubic"},
  {mode = "bilinear", antialias = true}, {mode = "bicubic", antialias = true}, {mode = "lanczos", antialias = true},
}

-- Growing, shrinking, both at once, one axis alone, most inputs unused, many small planes, and one pixel.
local RESIZINGS = {
  {{2, 9, 35}, {18, 70}}, {{1, 150, 140}, {71, 33}}, {{2, 40, 5}, {7, 90}}, {{3, 20, 11}, {20, 7}}, {{70, 6}, {9, 6}},
  {{1, 130, 200}, {3, 2}}, {{5, 9, 3, 4}, {7, 7}}, {{2, 1, 1}, {3, 4}}, {{2, 5, 6}, {1, 1}},
}

devices.each("nn.interpolate", function(device, tensor)
  it("gives PyTorch's values", function()
    local x = tensor({1, 2, 4, 8}, "float32")
    expect.tensor(nn.interpolate(x, 6), {1, 1, 2, 4, 4, 8})
    expect.tensor(nn.interpolate(x, 6, {mode = "nearest-exact"}), {1, 2, 2, 4, 8, 8})
    expect.near(nn.interpolate(x, 3, {mode = "area"}), {1.5, 3, 6})
    expect.tensor(nn.interpolate(x, 8, {mode = "linear"}), {1, 1.25, 1.75, 2.5, 3.5, 5, 7, 8})
    expect.tensor(nn.interpolate(x, 7, {mode = "linear", align_corners = true}), {1, 1.5, 2, 3, 4, 6, 8})
    expect.near(nn.interpolate(x:view(1, 4), {1, 2}, {mode = "bicubic"}), {{1.3125, 6.1875}})
    expect.near(nn.interpolate(x:view(1, 4), {1, 2}, {mode = "bilinear", antialias = true}), {{13 / 7, 38 / 7}})
  end)

  it("places its samples by the factor, unless told to recompute that", function()
    local x = tensor({0, 1, 2, 3, 4}, "float32")
    expect.tensor(nn.interpolate(x, {scale_factor = 0.5, mode = "linear"}), {0.5, 2.5})
    expect.tensor(nn.interpolate(x, {scale_factor = 0.5, mode = "linear", recompute_scale_factor = true}), {0.75, 3.25})
  end)

  for _, options in ipairs(FILTERS) do
    local title = options.mode .. (options.antialias and ", antialiased" or options.align_corners and ", aligned" or "")
    it("equals dense matrices, as does its gradient: " .. title, function()
      for _, case in ipairs(RESIZINGS) do
        local x, sizes = ty.randn(case[1], {device = device}), case[2]
        local want = by_matrices(x, sizes, options)
        local g = ty.randn(want:shape(), {device = device})
        local function gradient(resize)
          return ty.grad(function(a) return (resize(a, sizes, options) * g):sum() end)(x)
        end
        assert_within(1e-5, nn.interpolate(x, sizes, options), want)
        assert_within(2e-5, gradient(nn.interpolate), gradient(by_matrices))
      end
    end)
  end

  it("resizes signals and volumes, and rounds halves once", function()
    for dtype, tolerance in pairs{float64 = 1e-14, float16 = 2 ^ -11, bfloat16 = 2 ^ -8} do
      for _, case in ipairs{{"linear", {31}}, {"bilinear", {3, 9}}, {"trilinear", {7, 3, 9}}, {"area", {2, 9, 4}}} do
        local x, options = ty.rand({2, 4, 5, 6}, {device = device, dtype = dtype})[1], {mode = case[1]}
        local resized = nn.interpolate(x, case[2], options)
        assert.are.equal(dtype, resized:dtype())
        assert_within(tolerance / 2 + 1e-7 * (dtype == "float64" and 0 or 1), resized, by_matrices(x, case[2], options))
      end
    end
  end)

  it("picks elements of any dtype, and sums their gradients", function()
    local labels = tensor({{1, (1 << 60) + 1}, {3, 4}}, "int64")
    expect.tensor(nn.interpolate(labels, {3, 1}, {mode = "nearest-exact"}), {{(1 << 60) + 1}, {4}, {4}}, "int64")
    expect.tensor(nn.interpolate(labels:gt(2), {2, 3}), {{false, false, true}, {true, true, true}})
    local counts = ty.grad(function(x) return nn.interpolate(x, {5, 2}):sum() end)(ty.ones(2, 3, {device = device}))
    expect.tensor(counts, {{3, 3, 0}, {2, 2, 0}})
  end)

  it("rounds and clamps pictures, also between the axes", function()
    local options = {mode = "bicubic", antialias = true}
    local picture = (ty.randint(0, 1, {3, 40, 70}, {device = device}) * 255):to("uint8")
    for _, case in ipairs{{{50, 90}, -1, -2}, {{9, 8}, -1, -2}, {{38, 80}, -2, -1}, {{9, 66}, -2, -1}} do
      local sizes, want = case[1], picture
      for i = 2, 3 do want = along(want, case[i], sizes[case[i] + 3], options):clamp(0, 255) end
      local resized = nn.interpolate(picture, sizes, options)
      assert.are.equal("uint8", resized:dtype())
      assert_within(0.501, resized, want)
    end
    local deep = nn.interpolate(tensor({{0, 0, 65535, 65535}}, "uint16"), {1, 8}, {mode = "bicubic"})
    expect.tensor(deep, {{0, 0, 0, 14848, 50687, 65535, 65535, 65535}}, "uint16")
  end)

  it("keeps a NaN within its windows", function()
    local x = ty.zeros(12, 20, {device = device})
    x:set_(6, 1, 0 / 0)
    assert.are.equal(4 * 3, nn.interpolate(x, {24, 40}, {mode = "bilinear"}):isnan():sum():item())
  end)

  it("does not drift over a long window, or miss elements of a long signal", function()
    local tenths = ty.full({300000}, 0.1, {device = device})
    expect.near(nn.interpolate(tenths, 2, {mode = "area"}), {0.1, 0.1})
    local STEP = (1 << 24) + 1
    local signal = ty.zeros(2 * STEP, {dtype = "uint8", device = device})
    signal[{{1, -1, STEP}}] = 1
    expect.tensor(nn.interpolate(signal, 2), {1, 1})
  end)

  it("gives the same gradient on every run", function()
    local x = ty.randn({4, 30, 30}, {device = device})
    expect.repeatable(function()
      return ty.grad(function(a) return nn.interpolate(a, {200, 170}, {mode = "bicubic"}):sin():sum() end)(x)
    end)
  end)

  it("runs compiled between convolutions, whose channels are last", function()
    local x = ty.randn({2, 8, 6, 5}, {device = device})
    local weight = ty.randn({8, 8, 1, 1}, {device = device}) / 4
    for _, options in ipairs{{mode = "nearest"}, {mode = "bilinear"}, {mode = "lanczos", antialias = true}} do
      local step = ty.value_and_grad(function(a)
        return nn.conv2d(nn.interpolate(nn.conv2d(a, weight), {9, 4}, options), weight):sin():mean()
      end)
      local compiled, want, want_gradient = ty.compile(step), step(x)
      for _ = 1, 3 do
        local got, gradient = compiled(x)
        assert_within(1e-3, got, want)
        assert_within(1e-4, gradient, want_gradient)
      end
    end
  end)
end)

describe("nn.interpolate", function()
  local picture = ty.zeros(3, 4, 6, {dtype = "uint8"})

  it("resizes the dimensions that the mode or the sizes name", function()
    expect.shape(nn.interpolate(picture, {8, 9}), {3, 8, 9})
    expect.shape(nn.interpolate(picture, {scale_factor = 2, mode = "bilinear"}), {3, 8, 12})
    expect.shape(nn.interpolate(picture, {size = {9}}), {3, 4, 9})
    expect.shape(nn.interpolate(picture:to("float32"), 9), {3, 4, 9})
    expect.shape(nn.interpolate(picture:unsqueeze(1), {scale_factor = 0.5}), {1, 3, 2, 3})
    expect.shape(nn.interpolate(ty.zeros(0, 3, 4, 6), 2, {mode = "bicubic"}), {0, 3, 2, 2})
  end)

  it("does not guess whether a picture is a batch of signals", function()
    expect.error(function() nn.interpolate(picture, {scale_factor = 2}) end, "scale_factor = {2, 2} for a picture")
    expect.error(function() nn.interpolate(ty.zeros(4, 6), 8) end, "size = {8, 8}")
  end)

  it("refuses what does not fit together", function()
    expect.error(function() nn.interpolate(picture) end, "either 'size' or 'scale_factor'")
    expect.error(function() nn.interpolate(picture, {2, 2}, {scale_factor = 2}) end, "either")
    expect.error(function() nn.interpolate(picture, {2}, {mode = "bilinear"}) end, "resizes 2 dimensions")
    expect.error(function() nn.interpolate(picture:unsqueeze(1), 2, {mode = "linear"}) end, "1 to 3 dimensions")
    expect.error(function() nn.interpolate(picture, {2, 0}) end, "positive")
    expect.error(function() nn.interpolate(picture, {2, 2.5}) end, "positive integers")
    expect.error(function() nn.interpolate(picture, {scale_factor = {0.1, 1}}) end, "4 elements to 0")
    expect.error(function() nn.interpolate(picture, {2, 2}, {antialias = true}) end, "antialias = false")
    expect.error(function() nn.interpolate(picture, {2, 2}, {align_corners = true}) end, "cannot align")
    expect.error(function() nn.interpolate(picture:to("int32"), 2, {mode = "bicubic"}) end, "int32")
  end)
end)
