-- A GPU has cheaper formulas for the half types. Every value of those is held against float64.
local ty = require "tycho"
local devices = require "spec.support.devices"

local function every_value(dtype, device)
  return ty.from_bytes(ty.range(0, 65535):to("uint16"):tobytes(), {65536, dtype = dtype}):to(device)
end

local ROUNDING = {bfloat16 = {2 ^ -8, 2 ^ -134}, float16 = {2 ^ -11, 2 ^ -25}}

-- It may be a tenth further off than rounding alone would leave it. `slack` is for a result near a change of sign.
local function expect_rounded(got, exact, slack, name)
  local relative, least = table.unpack(ROUNDING[got:dtype()])
  local rounded, wide = exact:to(got:dtype()):to("float64"), got:cpu():to("float64")
  local is_near = (wide - exact):abs():le((exact:abs() * relative):maximum(least) * 1.1 + slack)
  local is_same = wide:eq(rounded) | (wide:isnan() & exact:isnan())
  local wrong = (~(is_near | is_same)):nonzero()
  if #wrong == 0 then return end
  local at = wrong:get(1, 1)
  error(("%s is wrong %d times: %g for %g, at the bits %x"):format(name, #wrong, wide:get(at), exact:get(at), at - 1))
end

local function gelu_by_tanh(x) return x:gelu{approximate = "tanh"} end

local function slope_of(f)
  return ty.grad(function(x) return f(x):sum() end)
end

devices.card("a function of a half type", function(device)
  for dtype in pairs(ROUNDING) do
    it("is within the rounding of " .. dtype, function()
      local x = every_value(dtype, device)
      local wide = x:cpu():to("float64")
      for name in ("exp expm1 log log1p log2 log10 rsqrt tanh sigmoid softplus elu silu erf erfc"):gmatch("%S+") do
        expect_rounded(x[name](x), wide[name](wide), 0, name)
      end
      expect_rounded(x:gelu(), wide * ((wide * -math.sqrt(0.5)):erfc() / 2), 0, "gelu")
      expect_rounded(gelu_by_tanh(x), gelu_by_tanh(wide), 0, "gelu by tanh")
    end)

    it("has a slope within the rounding of " .. dtype, function()
      local x = every_value(dtype, device)
      local wide = x:cpu():to("float64")
      for name in ("tanh sigmoid silu gelu erf gelu_by_tanh"):gmatch("%S+") do
        local f = name == "gelu_by_tanh" and gelu_by_tanh or ty[name]
        expect_rounded(slope_of(f)(x), slope_of(f)(wide), (wide + 1):abs():lt(0.5):to("float64") * 4e-7, name)
      end
    end)

    it("has the same bits when it is compiled, and keeps the sign of zero, in " .. dtype, function()
      local function chain(x) return ((x:tanh() * 3):gelu() + x:sigmoid()):exp():erf() end
      local x = every_value(dtype, device):nan_to_num()
      assert.is_true(ty.compile(chain)(x):equal(chain(x)))
      for _, f in ipairs{ty.tanh, ty.erf, ty.expm1, ty.log1p, ty.gelu, ty.silu} do
        assert.are.same({1 / 0, -1 / 0}, (1 / f(ty.tensor({0.0, -0.0}, {dtype = dtype, device = device}))):totable())
      end
    end)
  end
end)
