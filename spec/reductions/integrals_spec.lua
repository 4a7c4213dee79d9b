local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"

local HUGE, NAN, LOG_2 = math.huge, 0 / 0, math.log(2)

devices.each("the trapezoid rule", function(device, tensor)
  it("takes a spacing, a vector of places, or places that broadcast", function()
    local y = tensor{{1, 3, 7}, {2, 2, 0}}
    expect.tensor(y:trapezoid(), {7, 3}, "float32")
    expect.tensor(y:trapezoid{dx = 2, dim = 1}, {3, 5, 7})
    expect.tensor(y:trapezoid(tensor{0, 1, 3}), {12, 4})
    expect.tensor(y:trapezoid(tensor{{4}, {0}}, {dim = 1}), {-6, -10, -14})
    expect.tensor(y:cumulative_trapezoid(), {{2, 7}, {2, 3}})
    expect.tensor(y:t():cumulative_trapezoid{x = tensor({0, 1, 3}, "float64"), dim = 1}, {{2, 2}, {12, 4}}, "float64")
  end)

  it("gives 0 for fewer than two samples", function()
    for count = 0, 1 do
      local y = ty.ones{2, count, device = device}
      expect.tensor(y:trapezoid(), {0, 0})
      expect.shape(y:cumulative_trapezoid(y), {2, 0})
    end
  end)

  it("neither wraps small integers nor rounds large ones", function()
    expect.tensor(tensor({200, 200}, "uint8"):trapezoid(tensor({5, 3}, "uint8")), -400)
    expect.tensor(tensor{1.0, 3.0}:trapezoid(tensor{1 << 60, (1 << 60) + 3}), 6)
  end)

  it("refuses places that do not fit", function()
    expect.error(function() tensor{1, 2, 3}:trapezoid(tensor{1, 2}) end, "trapezoid", "3 samples", "{2}")
    expect.error(function() tensor{1, 2}:trapezoid(tensor{1, 2}, {dx = 1}) end, "both")
    expect.error(function() tensor{1, 2}:trapezoid{dim = 2} end, "dimension 2")
  end)
end)

devices.each("logcumsumexp", function(device, tensor)
  it("agrees with the plain formula, along rows and columns of any length", function()
    for _, shape in ipairs{{20000}, {700, 3}, {3, 1100}, {5, 300, 7}} do
      local x, g = ty.randn(shape, {device = device}) * 3, ty.randn(shape, {device = device})
      for dim = 1, #shape do
        local want, wanted_back = ty.vjp(function(a) return a:exp():cumsum(dim):log() end, x:to("float64"))
        for dtype, tolerance in pairs{float32 = 1e-5, float64 = 1e-12} do
          local got, back = ty.vjp(function(a) return a:logcumsumexp(dim) end, x:to(dtype))
          ty.assert_close(got, want, {rtol = tolerance, atol = tolerance})
          ty.assert_close(back(g:to(dtype)), wanted_back(g:to("float64")), {rtol = tolerance, atol = 10 * tolerance})
        end
      end
    end
  end)

  it("takes any range, infinities and NaN", function()
    expect.near(tensor{-1e30, -1000, -1000, 1000, 1e30}:logcumsumexp(), {-1e30, -1000, LOG_2 - 1000, 1000, 1e30})
    expect.tensor(tensor{-HUGE, -HUGE, 2, HUGE, HUGE, 1, NAN, HUGE}:logcumsumexp(),
      {-HUGE, -HUGE, 2, HUGE, HUGE, HUGE, NAN, NAN})
    expect.near(tensor{0, -50}:logcumsumexp(), {0, math.exp(-50)}, "float32")
  end)

  it("has a gradient there too, which equal infinities share", function()
    local gradient = ty.grad(function(x) return x:logcumsumexp():sum() end)
    expect.near(gradient(tensor{-1e30, 1e30, 1e30}), {1, 1.5, 0.5})
    expect.near(gradient(tensor{-HUGE, -HUGE, 0, HUGE, HUGE}), {1.5, 0.5, 1, 1.5, 0.5})
  end)

  it("does not drift where each element is a new maximum", function()
    local count, step = 1 << 17, 2 ^ -24
    local last = (ty.range(0, count - 1, {dtype = "float32", device = device}) * step):logcumsumexp():narrow(1, -1, 1)
    expect.near(last, {math.log((math.exp(count * step) - 1) / (step + step * step / 2))})
  end)
end)

devices.each("trapezoid over integers", function(_, tensor)
  it("takes their exact differences", function()
    local y = tensor({1, 2, 3}, "float64")
    expect.tensor(y:trapezoid(tensor({1, 2, 5}, "uint64") + math.maxinteger), 9, "float64")
    expect.near(y:trapezoid(tensor{math.mininteger, math.maxinteger, math.maxinteger}), 1.5 * 2 ^ 64, "float64")
  end)
end)
