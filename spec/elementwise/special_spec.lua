local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"

local HUGE, NAN, PI = math.huge, 0 / 0, math.pi

-- Arguments that float32 holds, and the values there to 17 digits.
local VALUES = {
  digamma = {
    {2 ^ -100, -1.2676506002282294e+30}, {0.25, -4.2274535333762655}, {12261075 / 2 ^ 23, 1.833650692062877e-06},
    {9.75, 2.225109535044576}, {10, 2.251752589066721}, {2 ^ 100, 69.31471805599453}, {-2 ^ -30, 1073741823.4227843},
    {-3 + 2 ^ -20, -1048574.7438794648}, {-1000.25, 10.050097693066705},
  },
  erfinv = {
    {2 ^ -100, 6.991097746438969e-31}, {-0.125, -0.11123545184094996}, {0.875, 1.0847870400692832},
    {1 - 2 ^ -12, 2.5939005131344874}, {2 ^ -24 - 1, -3.832506856900711},
  },
  [1] = {
    {2 ^ -10, 1048577.6425893921}, {1.5, 0.9348022005446793}, {29, 0.03508412099983269},
    {4096, 0.00024417042974770686}, {-2.125, 67.01731770191228},
  },
  [2] = {
    {2 ^ -10, -2147483650.3977838}, {1.5, -0.82879664423432}, {29, -0.0012307693859418926},
    {4096, -5.961919846697579e-08}, {-2.125, 1022.15414331276},
  },
  [7] = {
    {2 ^ -10, 6.092986130857731e+27}, {1.5, 200.21818559806496}, {29, 4.700814554041451e-08},
    {4096, 3.7254944790383215e-23}, {-2.125, 84557185318.46405},
  },
}

devices.each("special functions", function(device, tensor)
  local function check(f, rows, label)
    for dtype, ulps in pairs{float32 = 4, float64 = 8} do
      local columns = tensor(rows, "float64"):to(dtype):t()
      expect.values(f(columns[1]), columns[2]:totable(), {ulps = ulps, dtype = dtype, label = label})
    end
  end

  it("are right to a few ulps, near roots and poles and in the tails too", function()
    check(ty.digamma, VALUES.digamma, "digamma")
    check(ty.erfinv, VALUES.erfinv, "erfinv")
    for _, n in ipairs{1, 2, 7} do check(function(x) return x:polygamma(n) end, VALUES[n], "order " .. n) end
    expect.near(tensor({1 - 2 ^ -53, 1e-300}, "float64"):erfinv(), {5.8635847487551679, 8.8622692545275801e-301})
  end)

  it("have their limits, or NaN where there is none", function()
    for _, dtype in ipairs{"float32", "float64"} do
      local x = tensor({0, -0.0, -3, HUGE, -HUGE, NAN}, dtype)
      expect.tensor(x:digamma(), {-HUGE, HUGE, NAN, HUGE, NAN, NAN})
      expect.tensor(x:polygamma(1), {HUGE, HUGE, HUGE, 0, NAN, NAN})
      expect.tensor(x:polygamma(3), {HUGE, HUGE, HUGE, 0, NAN, NAN})
      expect.tensor(tensor({-1, 1, 1.5, -HUGE, NAN}, dtype):erfinv(), {-HUGE, HUGE, NAN, NAN, NAN})
    end
  end)

  it("cancel two poles whose terms overflow", function()
    local got = tensor({-0.5, -0.4, -0.6}, "float64"):polygamma(170)
    ty.assert_close(got[{{1, 1}}], tensor({1.5}, "float64"):polygamma(170))
    expect.tensor(got[{{2, 3}}], {HUGE, -HUGE})
  end)

  it("give lgamma a derivative of any order", function()
    local f, x = ty.lgamma, tensor({0.5, 3, -1.25}, "float64")
    for n = 0, 4 do
      local lower = f
      f = ty.grad(function(a) return lower(a):sum() end)
      ty.assert_close(f(x), x:polygamma(n), {rtol = 1e-15, atol = 0})
    end
    expect.near(ty.ones{1, device = device}:polygamma(3), {PI ^ 4 / 15})
  end)

  it("refuse an order whose factorial overflows", function()
    expect.error(function() tensor{1}:polygamma(171) end, "polygamma", "at most 170")
  end)
end)
