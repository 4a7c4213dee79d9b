local ty = require "tycho"
local devices = require "spec.support.devices"
local dtypes = require "spec.support.dtypes"
local expect = require "spec.support.expect"
local model = require "spec.support.model"
local reference = require "spec.support.reference"

local NAN, INFINITY = 0 / 0, math.huge

devices.each("prod", function(device, tensor)
  it("widens integers, is exact in them, and wraps", function()
    expect.tensor(tensor({100, 100, -3}, "int8"):prod(), -30000, "int64")
    expect.tensor(tensor{3, 3002399751580331}:prod(), 9007199254740993)
    expect.tensor(tensor({100, 3}, "int8"):prod{dtype = "int8"}, 44, "int8")
  end)

  it("multiplies halves in float32, and keeps NaN", function()
    expect.tensor(tensor({1024, 1024, 2 ^ -12}, "float16"):prod(), 256, "float16")
    expect.tensor(tensor{0, NAN}:prod(), NAN)
  end)

  it("misses no factor of a long row or column", function()
    local factors = reference.map(reference.integers(2 * 40001, -9, 9), function(value) return 2 * value + 1 end)
    local x = tensor(factors):view(2, 40001)
    local want = model.fold({values = factors, shape = {2, 40001}}, {2}, function(line)
      return model.running(line, function(a, b) return a * b end)[#line]
    end).values
    expect.values(x:prod(2), want)
    expect.values(x:t():contiguous():prod(1), want)
    expect.tensor(ty.full({200003}, -1.0, {device = device}):prod(), -1)
  end)
end)

devices.each("any and all", function(device, tensor)
  it("give a Lua boolean for all elements, and a tensor otherwise", function()
    local x = tensor({{0, 2}, {0, 0}}, "uint8")
    assert.are.same({true, false}, {x:any(), x:all()})
    assert.are.same({false, true}, {tensor{}:any(), tensor{}:all()})
    expect.tensor(x:any(2), {true, false}, "bool")
    expect.tensor(x:all{keepdim = true}, {{false}})
    expect.tensor(x:any{out = tensor(false)}, true)
  end)

  it("count NaN, fractions and high bits as true, and -0 as false", function()
    assert.is_true(tensor({NAN, 1e-300, -0.5}, "float64"):all())
    assert.is_true(tensor{256, 1 << 32, math.mininteger}:all())
    assert.is_false(tensor{0.0, -0.0}:any())
  end)

  it("find one element wherever it lies", function()
    for _, position in ipairs{1, 18, 131073, 200003} do
      local x = ty.zeros{200003, device = device}
      x[position] = 1
      assert.are.same({true, false}, {x:any(), (x - 1):all()})
    end
  end)

  it("find one element past 2^31 #large", function()
    local flags <close> = ty.zeros{(1 << 31) + 8, dtype = "bool", device = device}
    flags[-1] = true
    assert.is_true(flags:any())
  end)
end)

devices.each("var and std", function(device, tensor)
  it("divide by the count less the correction", function()
    local x = tensor{{1.0, 3.0}, {2.0, 8.0}}
    expect.tensor(x:var(2), {2, 18})
    expect.tensor(x:std(2, {correction = 0, keepdim = true}), {{1}, {3}})
    expect.tensor(x:var(2, {correction = 5}), {INFINITY, INFINITY})
    expect.tensor(tensor(3.0):var(), NAN)
    expect.error(function() x:var{correction = NAN} end, "var", "'correction'", "NaN")
  end)

  it("keep a small spread around a large value", function()
    expect.tensor(tensor{2 ^ 24, 2 ^ 24 + 2}:var(), 2)
    expect.tensor(tensor({2 ^ 53, 2 ^ 53 + 2}, "float64"):var(), 2)
    expect.tensor(tensor{1000000001, 1000000002, 1000000003}:std(), 1, "float32")
    expect.tensor(tensor({60000, 60032, 60064}, "float16"):std(), 32, "float16")
  end)

  it("of equal values are 0", function()
    for _, value in ipairs{0.1, 123456789, 3e38} do
      expect.tensor(ty.full({1001, 3}, value, {dtype = "float32", device = device}):var(1), {0, 0, 0})
    end
  end)

  it("do not drift in long sums, in halves either", function()
    for _, dtype in ipairs{"bfloat16", "float32"} do
      expect.tensor(tensor({{1, 0}, {3, 8}}, dtype):tile(1 << 18, 1):var(1, {correction = 0}), {1, 16})
    end
  end)
end)

devices.each("std", function(_, tensor)
  it("is right where the variance is out of range", function()
    for dtype, huge in pairs{float32 = 2 ^ 100, float64 = 2 ^ 1000} do
      local x = tensor({{-huge, 0, huge}, {1 / huge, 2 / huge, 3 / huge}, {1, 2, 3}, {5, 5, 5}}, dtype)
      expect.near(x:std(2), {huge, 1 / huge, 1, 0}, dtype)
    end
  end)
end)

devices.each("norm", function(_, tensor)
  it("takes any order", function()
    local x = tensor{3.0, -4.0}
    for p, want in pairs{[0] = 2, 7, 5, 91 ^ (1 / 3), [-1] = 12 / 7, [INFINITY] = 4, [-INFINITY] = 3} do
      expect.near(x:norm{p = p}, want, "float32")
    end
    expect.tensor(tensor({-128}, "int8"):norm{p = 1}, 128, "float32")
  end)

  it("takes a dimension, not an order, as its argument", function()
    expect.tensor(tensor{{3.0, 0.0}, {4.0, 2.0}}:norm(1), {5, 2})
  end)

  it("neither overflows nor vanishes on the way", function()
    for _, scale in ipairs{2 ^ 100, 2 ^ -100} do expect.tensor(tensor{3 * scale, 4 * scale}:norm(), 5 * scale) end
    expect.tensor(tensor({3000, 4000}, "float16"):norm(), 5000, "float16")
  end)

  it("scales each row of float64 by itself, down to subnormals", function()
    local huge, tiny, least = 2 ^ 1020, 2 ^ -1000, 2 ^ -1074
    local x = tensor({{3 * huge, 4 * huge}, {3 * tiny, -4 * tiny}, {3 * least, 4 * least}, {3, 4}, {0, 0}}, "float64")
    expect.near(x:norm(2), {5 * huge, 5 * tiny, 5 * least, 5, 0}, "float64")
    expect.near(x:norm{2, p = -2}, {2.4 * huge, 2.4 * tiny, 2 * least, 2.4, 0}, "float64")
    expect.tensor(tensor({{INFINITY, 1}, {NAN, huge}}, "float64"):norm(2), {INFINITY, NAN})
  end)

  it("joins the scales of a long row or column of float64", function()
    for _, scale in ipairs{2 ^ 399, 2 ^ -401, 2 ^ 1010} do
      local x = tensor({{1, 0}, {4, 0}, {8, 2 ^ -20}}, "float64"):tile(160000, 1) * scale
      expect.near(x:norm(1), {3600 * scale, 400 * 2 ^ -20 * scale}, "float64")
      expect.near(x:select(2, 1):clone():norm(), 3600 * scale, "float64")
    end
  end)

  it("stays in range for a high order", function()
    for _, p in ipairs{100, -100, 5000} do
      expect.near(tensor{{1e4, 1e4}, {1e-5, 1e-5}}:norm{2, p = p}, {1e4 * 2 ^ (1 / p), 1e-5 * 2 ^ (1 / p)}, "float32")
    end
  end)

  it("of nothing is 0, and refuses an order that is not defined", function()
    expect.tensor(tensor{}:norm{p = INFINITY}, 0)
    expect.error(function() tensor{}:norm{p = -1} end, "norm", "negative")
    expect.error(function() tensor{1.0}:norm{p = NAN} end, "norm", "'p'", "NaN")
  end)
end)

devices.each("logsumexp", function(_, tensor)
  it("stays finite on large inputs", function()
    for _, dtype in ipairs(dtypes.floats) do
      local x = tensor({{1024, 1024}, {-1024, -1024}, {32768, -32768}}, dtype)
      expect.near(x:logsumexp(2), {1024 + math.log(2), math.log(2) - 1024, 32768}, dtype)
    end
  end)

  it("handles infinities", function()
    local x = tensor{{-INFINITY, -INFINITY}, {INFINITY, 1}, {-INFINITY, 1}, {INFINITY, -INFINITY}}
    expect.tensor(x:logsumexp(2), {-INFINITY, INFINITY, 1, INFINITY})
  end)

  it("adds halves in float32", function()
    expect.near(tensor({0}, "float16"):expand(100000):logsumexp(), math.log(100000), "float16")
  end)

  it("has a gradient that adds up to 1, however large the elements", function()
    for dtype, value in pairs{float32 = 1e8, bfloat16 = 300} do
      expect.tensor(ty.grad(ty.logsumexp)(tensor({value, value}, dtype)), {0.5, 0.5}, dtype)
    end
    expect.tensor(ty.grad(ty.logsumexp)(tensor{math.huge, 1}), {1, 0})
  end)
end)

devices.each("norm with a lone number", function(_, tensor)
  it("is refused where that could only mean the order", function()
    expect.error(function() tensor{3.0, -4}:norm(1) end, "norm", "{p = 1}")
    expect.error(function() tensor{3.0, -4}:norm(2) end, "{p = 2}")
    expect.error(function() tensor{{3.0, -4}}:norm(math.huge) end, "{p = math.huge}")
    expect.tensor(tensor{3.0, -4}:norm{p = 1}, 7)
    expect.tensor(tensor{3.0, -4}:norm(-1), 5)
    expect.tensor(tensor{3.0, -4}:norm(1, {p = 2}), 5)
    expect.tensor(tensor{{3.0, -4}}:norm(2), {5})
  end)
end)

devices.each("each statistic", function(device, tensor)
  for _, name in ipairs{"prod", "var", "std", "norm", "logsumexp"} do
    local reduce = ty[name]

    it(name .. " gives NaN for a NaN, and only there", function()
      expect.tensor(reduce(tensor{{4, NAN, 9}, {4, 1, 9}, {NAN, 1, 2}}, 2):isnan(), {true, false, true})
    end)

    it(name .. " gives the same bits on every run", function()
      local x = ty.randn{3, 70001, device = device} / 100 + 1
      expect.repeatable(function() return reduce(x, 2) end)
    end)

    it(name .. " refuses what does not fit, and leaves out alone", function()
      local x, out = tensor{{1.0, 2.0}}, tensor{7.0}
      expect.error(function() reduce(x, 1, {out = out}) end, name, "{2}", "{1}")
      expect.error(function() reduce(x, 3, {out = out}) end, name, "dimension 3")
      expect.error(function() reduce(x, 2, {out = tensor{7}}) end, name, "float32", "int64")
      expect.tensor(out, {7})
    end)
  end
end)

devices.each("cov and corrcoef", function(_, tensor)
  it("take each row for a variable", function()
    local x = tensor{{1, 2, 3}, {6, 4, 2}}
    expect.tensor(x:cov(), {{1, -2}, {-2, 4}}, "float32")
    expect.tensor(x[1]:cov{correction = 2}, 2)
    expect.near(x:corrcoef(), {{1, -1}, {-1, 1}})
    expect.tensor(tensor{3.0, 3}:corrcoef(), NAN)
    expect.error(function() x:unsqueeze(1):cov() end, "cov", "{1,2,3}")
  end)

  it("are right far from 0, and at any scale", function()
    expect.near(tensor{2 ^ 23, 2 ^ 23 + 1}:cov(), 0.5)
    expect.tensor(tensor{1 << 40, (1 << 40) + 1}:cov(), 0.5)
    expect.tensor(tensor({200, -200, 0}, "float16"):cov(), 40000, "float16")
    expect.near((tensor{{1, 2, 3}, {1, 3, 2}} * tensor{{1e30}, {1e-30}}):corrcoef(), {{1, 0.5}, {0.5, 1}})
    for dtype, ends in pairs{float32 = {3e38, 1e-45}, float64 = {1.5e308, 5e-324}} do
      local huge, tiny = table.unpack(ends)
      expect.near(tensor({{huge, -huge, -huge}, {tiny, 0, 0}}, dtype):corrcoef(), {{1, 1}, {1, 1}})
      expect.tensor(tensor({huge, huge, huge}, dtype):cov(), 0)
    end
  end)
end)

devices.each("NaN", function(_, tensor)
  it("is replaced, and so are the infinities", function()
    local x = tensor({NAN, INFINITY, -INFINITY, 2}, "float16")
    expect.tensor(x:nan_to_num(), {0, 65504, -65504, 2}, "float16")
    expect.tensor(x:nan_to_num{nan = INFINITY, posinf = 1, neginf = -1}, {INFINITY, 1, -1, 2})
    expect.tensor(tensor{3}:nan_to_num(), {3}, "int64")
  end)

  it("is left out of a sum and a mean", function()
    local x = tensor({{60000, NAN, 60000}, {NAN, NAN, NAN}}, "float16")
    expect.tensor(x:nansum(1), {60000, 0, 60000})
    expect.tensor(x:nanmean{2, keepdim = true}, {{60000}, {NAN}}, "float16")
    expect.tensor(tensor{1, 2}:nanmean(), 1.5)
  end)

  it("is close to nothing, unless that is asked for", function()
    local x = tensor{1, 1.1, NAN}
    expect.tensor(x:isclose(tensor{{1}, {NAN}}), {{true, false, false}, {false, false, false}})
    expect.tensor(x:isclose(tensor(NAN), {equal_nan = true}), {false, false, true})
  end)
end)

devices.each("a statistic of any layout", function(device)
  local KEEP = {keepdim = true}
  local function without_nan(x) return x:masked_fill(x:isnan(), 0) end

  -- From plain sums in float64.
  local MODELS = {
    var = function(x, dims) return ((x - x:mean(dims, KEEP)) ^ 2):sum(dims) / (x:ones_like():sum(dims) - 1) end,
    norm = function(x, dims) return (x * x):sum(dims):sqrt() end,
    logsumexp = function(x, dims) return x:exp():sum(dims):log() end,
    nanmean = function(x, dims) return without_nan(x):sum(dims) / x:eq(x):sum(dims) end,
  }

  for name, model_of in pairs(MODELS) do
    it("is right for " .. name, function()
      local function check(x, dims)
        if name == "nanmean" then x = x:clone():masked_fill_(x:gt(5), NAN) end
        ty.assert_close(x[name](x, dims), model_of(x:cpu():to("float64"), dims), {equal_nan = true})
      end
      local x = ty.randn({6, 9, 40, 100}, {device = device, generator = ty.generator(2)}) + 3
      for _, dims in ipairs{{2}, {1, 3, 4}, {2, 4}} do check(x, dims) end
      check(x:permute(4, 2, 1, 3)[{{2, -1}}], {3})
      check(x:view(-1, 8):to("bfloat16"), {1})
      check(x:view(-1, 3), {2})
      check(x:flatten()[{{2, -1}}], {1})
    end)
  end
end)

devices.each("the derivatives of a statistic of halves", function(_, tensor)
  for _, name in ipairs{"norm", "std", "var", "logsumexp", "max", "nanmean"} do
    it("are those of float64 for " .. name .. ", to second order", function()
      local function derivatives(dtype)
        local x, weights = tensor({{1, -2, 4}, {3, 0.5, 3}}, dtype), tensor({1, 2, -1}, dtype)
        local first = ty.grad(function(a) return (a[name](a, 2) ^ 2):sum() + a[name](a) end)
        return ty.stack({first(x), ty.grad(function(a) return (first(a) * weights):sum() end)(x)}, 1)
      end
      ty.assert_close(derivatives("float16"), derivatives("float64"), {rtol = 5e-3, atol = 5e-3})
    end)
  end
end)

devices.each("folds of narrow floats", function(device)
  for _, dtype in ipairs{"bfloat16", "float32"} do
    it("miss no element of " .. dtype .. ", in rows and columns of any length", function()
      for _, length in ipairs{5, 33, 127, 128, 129, 300, 4099} do
        local x = ty.randint(-3, 3, {11, length}, {device = device}):to(dtype)
        local factors, wide = x:lt(0):where(-1, x:ones_like()), x:to("int64")
        factors[{{}, -1}] = 2
        for dim = 1, 2 do
          assert.is_true(x:sum(dim, {dtype = "float32"}):equal(wide:sum(dim)))
          assert.is_true(x:sum(dim, {dtype = "float64"}):equal(wide:sum(dim)))
          assert.is_true(factors:prod(dim):equal(factors:to("int64"):prod(dim)))
          ty.assert_close(x:norm(dim), (wide * wide):sum(dim):to("float64"):sqrt())
          ty.assert_close(x:norm(dim, {p = 3}), (wide ^ 3):abs():sum(dim):to("float64") ^ (1 / 3))
        end
      end
    end)
  end
end)
