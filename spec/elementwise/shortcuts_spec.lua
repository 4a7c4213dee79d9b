-- Operations that take a quicker formula for most elements must agree with C's functions on all of them.
local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"

local HUGE, NAN = math.huge, 0 / 0

devices.each("shortcuts of elementwise operations", function(device, tensor)
  local function pairs_of(lefts, rights, dtype)
    local a, b = ty.meshgrid(tensor(lefts, dtype), tensor(rights, dtype))
    return a:flatten(), b:flatten()
  end

  local function mapped(f, a, b)
    local want, others = a:totable(), b:totable()
    for i, value in ipairs(want) do want[i] = f(value, others[i]) end
    return ty.tensor(want, {dtype = a:dtype()}):totable()
  end

  it("give exact remainders of floats", function()
    local numbers = {0.0, -0.0, 0.1, 0.3, -0.7, 1, 3, -7, 1e-40, 2 ^ 23 - 1, 2 ^ 24, -2 ^ 53, 1e30, HUGE, -HUGE, NAN}
    for _, dtype in ipairs{"float32", "float64"} do
      local a, b = pairs_of(numbers, numbers, dtype)
      local want = mapped(math.fmod, a, b)
      expect.values(a:fmod(b), want, {ulps = 0})
      expect.values(a:clone():fmod_(b), want, {ulps = 0})
      expect.values(a % b, mapped(function(x, y) return x % y end, a, b), {ulps = 0})
    end
  end)

  it("divide integers that a double does not hold", function()
    local numbers = {1, -1, 3, -7, (1 << 52) - 1, 1 << 52, -(1 << 53) - 1, math.maxinteger, math.mininteger}
    local a, b = pairs_of({0, table.unpack(numbers)}, numbers, "int64")
    expect.values(a // b, mapped(function(x, y) return x // y end, a, b))
    expect.values(a % b, mapped(function(x, y) return x % y end, a, b))
    expect.values(a:fmod(b), mapped(math.fmod, a, b))
  end)

  it("raise negative numbers, zeros and infinities as C does", function()
    local bases = {0.0, -0.0, -1, -2.5, 3, HUGE, -HUGE, NAN}
    local exponents = {0, 0.5, -1, 2, 3, -3, 4, 1.5, HUGE, -HUGE, NAN}
    local function power(x, y) return x ^ y end
    local a, b = pairs_of(bases, exponents, "float64")
    expect.values(a ^ b, mapped(power, a, b), {ulps = 4})
    expect.values((a ^ b):reciprocal(), mapped(function(x, y) return 1 / x ^ y end, a, b), {ulps = 4})
    for _, exponent in ipairs{0.5, -1, 3} do
      local want = mapped(function(x) return 1 / x ^ exponent end, a, b)
      expect.values((a ^ exponent):reciprocal(), want, {ulps = 4})
    end
  end)

  it("round floats to bfloat16 as doubles are, at every tie and beside a NaN", function()
    local patterns = {}
    for high = 0, 65535, 7 do
      for _, low in ipairs{0, 0x7fff, 0x8000, 0x8001, 0xffff} do patterns[#patterns + 1] = ("I2I2"):pack(low, high) end
    end
    local x = ty.from_bytes(table.concat(patterns), {#patterns}, {dtype = "float32"}):to(device)
    for _, floats in ipairs{x, x[~x:isnan()]} do
      local want = floats:to("float64"):to("bfloat16"):to("float64")
      ty.assert_close(floats:to("bfloat16"):to("float32"), want, {rtol = 0, atol = 0, equal_nan = true})
    end
  end)

  it("give lgamma in float32 as float64 does, at its roots and poles too", function()
    local special = {1, 2, 1 + 2 ^ -23, 2 - 2 ^ -23, 0, -3, -2.457025, 1e-40, 1e30, 3e38, -1e30, HUGE, NAN}
    local x = ty.cat{tensor(special, "float32"), ty.linspace(-20.3, 40, 999, {device = device})}
    expect.values(x:lgamma(), x:to("float64"):lgamma():to("float32"):totable(),
      device == "cpu" and {ulps = 1} or {ulps = 8, atol = 1e-5})
  end)
end)

describe("the CPU's own exponentials", function()
  it("go on through the subnormals to 0, and up to infinity", function()
    for dtype, reach in pairs{float32 = 200, float64 = 1500} do
      local special = ty.tensor({0, -0.0, 1e-30, 1e30, -1e30, HUGE, -HUGE, NAN}, {dtype = dtype})
      local x = ty.cat{special, ty.linspace(-reach, reach, 20011, {dtype = dtype})}
      local want = x:totable()
      for i, value in ipairs(want) do want[i] = math.exp(value) end
      expect.values(x:exp(), ty.tensor(want, {dtype = dtype}):totable(), {ulps = 4})
    end
  end)

  it("give the slope of gelu in float32 as float64 does", function()
    local x = ty.cat{ty.tensor{0, 1e-40, 14, 16, -16, 1e30, -1e30, HUGE, -HUGE, NAN}, ty.linspace(-13, 13, 5003)}
    local slope_at = ty.grad(function(a) return a:gelu():sum() end)
    local got, want, tail = slope_at(x):to("float64"), slope_at(x:to("float64")), x:lt(-1.5)
    ty.assert_close(got, want, {rtol = 0, atol = 5e-7, equal_nan = true})
    ty.assert_close(got[tail], want[tail], {rtol = 2e-5, atol = 1e-44})
  end)
end)
