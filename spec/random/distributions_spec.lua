local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"

-- Every bound is at least five standard errors wide. spec/differential/distributions.py tests with more draws.
local DRAWS = 20001

local function expect_share(is_counted, want, label)
  local got = is_counted:sum():item() / is_counted:numel()
  assert(math.abs(got - want) <= 5 * math.sqrt(want * (1 - want) / is_counted:numel()) + 2 / is_counted:numel(),
    ("%s: a share of %g, expected %g"):format(label, got, want))
end

-- The bound on the variance holds for a kurtosis of up to 17.
local function expect_moments(draws, mean, variance, label)
  local scores = (draws:to("float64") - mean) / math.sqrt(variance)
  assert(math.abs(scores:mean():item()) < 5 / math.sqrt(DRAWS), label .. ": the mean is off")
  assert(math.abs(scores:pow(2):mean():item() - 1) < 20 / math.sqrt(DRAWS), label .. ": the variance is off")
end

-- Parameters that take each path of each distribution, from numbers that rise from 0 to 1.
local EACH_PATH = {
  bernoulli = function(u) return u end,
  poisson = function(u) return u * 40 end,
  exponential = function(u) return u + 0.1 end,
  gamma = function(u) return u * 3 + 0.01, 2.5 end,
  beta = function(u) return u * 3 + 0.01, 3.01 - u * 3 end,
}

local function along_each_path(name, count, dtype, device, generator)
  local arguments = {EACH_PATH[name](ty.linspace(0, 1, 5000, {dtype = dtype}):narrow(1, 1, count))}
  for i, parameter in ipairs(arguments) do
    arguments[i] = ty.is_tensor(parameter) and parameter:to(device) or parameter
  end
  arguments[#arguments + 1] = {generator = generator}
  return ty[name](table.unpack(arguments))
end

devices.each("draws from distributions", function(device, tensor)
  local function many(dtype) return {DRAWS, device = device, dtype = dtype} end

  it("have the CPU's bits, whatever their number and the threads", function()
    local threads = ty.info().threads
    finally(function() ty.set_threads(threads) end)
    for name in pairs(EACH_PATH) do
      for _, dtype in ipairs{"float32", "float64", "bfloat16"} do
        ty.set_threads(1)
        local want = along_each_path(name, 5000, dtype, "cpu", ty.generator(3))
        ty.set_threads(3)
        for _, count in ipairs{4999, 3} do
          local got = along_each_path(name, count, dtype, device, ty.generator(3))
          assert.equal(dtype, got:dtype())
          assert(got:cpu():equal(want:narrow(1, 1, count)), name .. " of " .. dtype)
        end
      end
    end
  end)

  it("give Bernoulli's 1 with probability p", function()
    for _, p in ipairs{0.01, 0.5, 0.9} do expect_share(ty.bernoulli(p, many "bool"), p, "bernoulli") end
    expect.tensor(tensor{0.0, 1, 0, 1, 1}:bernoulli{dtype = "int8"}, {0, 1, 0, 1, 1}, "int8")
    expect.filled(ty.bernoulli(1, many()), 1)
    expect.filled(ty.bernoulli(0, many()), 0)
  end)

  it("decide a p between two multiples of 2^-32 by further bits", function()
    local words = (ty.rand{DRAWS // 2, 2, dtype = "float64", generator = ty.generator(5)} * 2 ^ 32):floor()
    local p = ((words + 0.25) / 2 ^ 32):unsqueeze(-1):expand(-1, 2, 2):to(device) -- The first of each pair is a tie.
    expect_share(p:bernoulli{generator = ty.generator(5)}:select(3, 1), 0.25, "ties")
  end)

  it("give Poisson's probabilities, on both sides of the change of method", function()
    for _, rate in ipairs{0.01, 2, 9.9, 10, 25} do
      local counts, chance, below = ty.poisson(rate, many "int64"), math.exp(-rate), 0
      for count = 0, math.ceil(2 * rate) + 1 do
        below, chance = below + chance, chance * rate / (count + 1)
        expect_share(counts:le(count), math.min(below, 1), ("at most %d at a rate of %g"):format(count, rate))
      end
    end
    expect.filled(ty.poisson(0, many()), 0)
    for _, rate in ipairs{1e4, 1e12, 1e18} do expect_moments(ty.poisson(rate, many "int64"), rate, rate, "poisson") end
    expect_share((ty.poisson(1e12, many "int64") % 2):eq(1), 0.5, "odd counts")
  end)

  for _, dtype in ipairs{"float32", "float64"} do
    it("follow the distribution functions that have a closed form, in " .. dtype, function()
      local exponential, gamma = ty.exponential(4, many(dtype)), ty.gamma(2, 4, many(dtype))
      local squares, arcsine = ty.gamma(0.5, 1, many(dtype)), ty.beta(0.5, 0.5, many(dtype))
      local skewed = ty.beta(1, 3, many(dtype))
      for _, x in ipairs{0.001, 0.05, 0.3, 0.6, 0.98} do
        expect_share(exponential:lt(x), 1 - math.exp(-4 * x), "exponential")
        expect_share(gamma:lt(x), 1 - math.exp(-4 * x) * (1 + 4 * x), "gamma of 2")
        expect_share(squares:lt(x), ty.tensor(x):sqrt():erf():item(), "gamma of 0.5")
        expect_share(arcsine:lt(x), 2 / math.pi * math.asin(math.sqrt(x)), "beta of 0.5 and 0.5")
        expect_share(skewed:lt(x), 1 - (1 - x) ^ 3, "beta of 1 and 3")
      end
    end)

    it("are right for huge and tiny concentrations, in " .. dtype, function()
      expect_moments(ty.gamma(1e8, 1, many(dtype)), 1e8, 1e8, "gamma")
      expect_moments(ty.beta(1e6, 3e6, many(dtype)), 0.25, 0.1875 / 4e6, "beta")
      expect_share(ty.gamma(1e-3, 1e-30, many(dtype)):lt(1e-30), 1e-60 ^ 1e-3, "gamma")
      for _, a in ipairs{1e-4, 1e-30, 1e-320} do
        local draws = ty.beta(a, 3 * a, many(dtype))
        assert.is_true((draws:gt(0) & draws:lt(1)):all())
        expect_share(draws:gt(0.5), 0.25, "beta")
      end
      assert.is_true(ty.gamma(1e-320, 1, many(dtype)):gt(0):all())
    end)
  end

  it("broadcast their parameters, and take the dtype and the device of those", function()
    local means = tensor({{1e6}, {1e8}}, "float64")
    local draws = ty.gamma(means, tensor{1, 10, 100})
    expect.shape(draws, {2, 3})
    assert.same({"float64", device}, {draws:dtype(), draws:device()})
    ty.assert_close(draws, {{1e6, 1e5, 1e4}, {1e8, 1e7, 1e6}}, {rtol = 0.01, atol = 0})
    expect.tensor(ty.bernoulli(tensor{{0, 1}, {1, 1}}:t():select(1, 1), 2, 2), {{0, 1}, {0, 1}}, "float32")
    expect.values(ty.bernoulli(ty.tensor(1.0), {2, device = device}), {1, 1}, {device = device})
    expect.shape(ty.gamma(2), {})
    expect.shape(ty.beta(tensor{1.0}, 1, {0, 3}), {0, 3})
    expect.error(function() ty.poisson(tensor{1, 2}, {3}) end, "{2}", "{3}")
    expect.error(function() ty.beta(tensor{1, 2}, tensor{1, 2, 3}) end, "{2}", "{3}")
    expect.error(function() ty.gamma(1, 1, {dtype = "int32"}) end, "must be a float", "int32")
    expect.error(function() ty.poisson(1, {dtype = "bool"}) end, "a float or an integer")
  end)

  it("refuse bad parameters, as numbers and in tensors", function()
    local function refuses(draw, value, ...)
      expect.error(function() draw(value) end, ...)
      local among_others = ty.ones{1000, dtype = "float64", device = device}:set_(700, value)
      expect.error(function() draw(among_others):sum():item() end, ...)
    end
    for _, p in ipairs{-0.5, 1.5, 0 / 0} do refuses(ty.bernoulli, p, "a probability must be from 0 to 1") end
    for _, value in ipairs{-1, 0 / 0, math.huge} do refuses(ty.poisson, value, "finite and not negative") end
    refuses(function(rate) return ty.poisson(rate, {dtype = "uint8"}) end, 200, "rate of 200", "up to 95")
    for _, value in ipairs{0, -2, 0 / 0, math.huge} do
      refuses(ty.exponential, value, "a rate must be finite and above 0")
      refuses(ty.gamma, value, "a concentration must be")
      refuses(function(rate) return ty.gamma(1, rate) end, value, "a rate must be")
      refuses(function(b) return ty.beta(1, b) end, value, "a concentration must be")
    end
  end)

  it("take no numbers from the generator when they fail", function()
    local generator = ty.generator(1)
    assert.is_false(pcall(ty.gamma, -1, {device = device, generator = generator}))
    assert.is_true(generator:state():equal(ty.generator(1):state()))
  end)

  it("are new in each run of a compiled function, and equal those that are not compiled", function()
    for name in pairs(EACH_PATH) do
      local function twice(u)
        return ty[name](EACH_PATH[name](u)) - ty[name](EACH_PATH[name](u))
      end
      local compiled, u = ty.compile(twice), ty.linspace(0, 1, 300, {device = device})
      local function four_runs(f)
        ty.seed(9)
        return ty.stack{f(u), f(u), f(u), f(u)}
      end
      local got = four_runs(compiled)
      assert.is_true(got:equal(four_runs(twice)))
      assert.is_false(got[3]:equal(got[4]))
    end
  end)
end)

devices.each("the gradients of draws", function(device, tensor)
  -- Gives the derivative of each draw by its parameter, and the draws.
  local function slopes(draw, parameter, count, dtype)
    return ty.grad(function(p)
      local draws = draw(p)
      return draws:sum(), draws
    end)(ty.full({count}, parameter, {dtype = dtype or "float64", device = device}))
  end

  it("hold the quantile fixed, as the closed forms of beta draws say", function()
    for _, c in ipairs{0.4, 3, 90, 150, 1e6} do
      local got, x = slopes(function(a) return ty.beta(a, 1) end, c, 200)
      ty.assert_close(got, -x * x:log() / c, {rtol = 1e-7, atol = 0})
      got, x = slopes(function(b) return ty.beta(1, b) end, c, 200)
      ty.assert_close(got, (1 - x) * (-x):log1p() / c, {rtol = 1e-7, atol = 0})
    end
  end)

  it("have the derivative of the mean for their mean", function()
    local function expect_mean(got, want)
      assert(math.abs(got:mean():item() - want) < 5 * got:std():item() / math.sqrt(got:numel()), want)
    end
    for _, dtype in ipairs{"float32", "float64"} do
      for _, a in ipairs{0.2, 5, 100, 101, 1e8} do
        expect_mean(slopes(function(p) return ty.gamma(p, 4) end, a, 4000, dtype), 0.25)
        expect_mean(slopes(function(p) return ty.beta(p, 3 * a) end, a, 4000, dtype), 3 / 16 / a)
        expect_mean(slopes(function(p) return ty.beta(3 * a, p) end, a, 4000, dtype), -3 / 16 / a)
      end
    end
  end)

  it("are finite where draws are clamped", function()
    assert.is_true(slopes(ty.gamma, 1e-3, 500, "float32"):isfinite():all())
    assert.is_true(slopes(function(a) return ty.beta(a, a) end, 1e-3, 500, "bfloat16"):isfinite():all())
  end)

  it("sum over the shape, and are the same when checkpointed or compiled", function()
    local function loss(p) return (ty.gamma(p.a, p.b, {50, 2}) * ty.beta(p.b, p.a) * ty.exponential(p.b)):sum() end
    local function gradients(of)
      ty.seed(4)
      local found = of{a = tensor({0.5, 3}, "float64"), b = tensor(2, "float64")}
      return ty.cat{found.a, found.b:view(1)}
    end
    local want = gradients(ty.grad(loss))
    assert.is_true(want:ne(0):all())
    ty.assert_close(gradients(ty.grad(ty.checkpoint(loss))), want)
    ty.assert_close(gradients(ty.compile(ty.grad(loss))), want)
  end)

  it("refuse a second derivative by a concentration", function()
    expect.error(function() ty.grad(ty.grad(ty.gamma))(tensor(2.0)) end, "no second derivative by a concentration")
  end)
end)
