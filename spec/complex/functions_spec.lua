-- The values of the elementwise functions of complex numbers.
local ty = require "tycho"
local complex = require "spec.support.complex"
local core = require "tycho.core"
local devices = require "spec.support.devices"

local INF, NAN, PI = math.huge, 0 / 0, math.pi
local ACOSH_2, ATANH_HALF = math.log(2 + math.sqrt(3)), math.log(3) / 2

-- At 0.5 - 1.25i, from Python's cmath.
local KNOWN = {
  sqrt = {0.9608046632337985, -0.6504964265019547}, exp = {0.5198786860084937, -1.5646111274988195},
  log = {0.2973535538733464, -1.1902899496825317}, log10 = {0.12913900762151564, -0.5169363570120227},
  sin = {0.9053586344209573, -1.4058162504314684}, cos = {1.6572478640539148, 0.7680009178735728},
  tan = {0.1261085664842344, -0.906724804319431}, asin = {0.30798137157211863, -1.0855765577207785},
  acos = {1.262814955222778, 1.0855765577207785}, atan = {1.1265564408348223, -0.708303336014054},
  sinh = {0.16431300276137265, -1.0700996973668526}, cosh = {0.355565683247121, -0.49451143013196674},
  tanh = {1.5839635482844239, -0.8066346988510739}, asinh = {0.8988936293694824, -1.0611857724687428},
  acosh = {1.0855765577207785, -1.262814955222778}, atanh = {0.1858945085467093, -0.9425141129396175},
  exp2 = {0.9157712445719304, -1.0776655453410293}, expm1 = {-0.48012131399150626, -1.5646111274988195},
  log1p = {0.669142570966765, -0.6947382761967031}, log2 = {0.42899049756378604, -1.7172254076269622},
  rsqrt = {0.7136677874451546, 0.4831766156089769}, reciprocal = {0.27586206896551724, 0.6896551724137931},
  sigmoid = {0.6805661698086823, -0.32883527469514817}, sign = {0.3713906763541037, -0.9284766908852594},
}

-- On the upper side of a cut. The lower side has the conjugate.
local CUTS = {
  {"sqrt", {-4, 0}, {0, 2}}, {"rsqrt", {-4, 0}, {0, -0.5}}, {"log", {-1, 0}, {0, PI}}, {"log1p", {-2, 0}, {0, PI}},
  {"asin", {2, 0}, {PI / 2, ACOSH_2}}, {"acos", {-2, 0}, {PI, -ACOSH_2}}, {"acosh", {0, 0}, {0, PI / 2}},
  {"atanh", {2, 0}, {ATANH_HALF, PI / 2}}, {"asinh", {-0.0, 2}, {-ACOSH_2, PI / 2}},
  {"atan", {-0.0, 2}, {-PI / 2, ATANH_HALF}},
}

local SPECIAL = {
  {"exp", {INF, 0}, {INF, 0}}, {"exp", {-INF, NAN}, {0, 0}}, {"exp", {-1000, NAN}, {NAN, NAN}},
  {"log", {0, 0}, {-INF, 0}}, {"log", {NAN, INF}, {INF, NAN}}, {"sqrt", {NAN, INF}, {INF, INF}},
  {"sqrt", {-INF, 1}, {0, INF}}, {"tanh", {INF, 1}, {1, 0}}, {"tanh", {1000, 1}, {1, 0}}, {"sinh", {INF, 0}, {INF, 0}},
  {"atanh", {1, 0}, {INF, 0}}, {"asin", {INF, 1}, {PI / 2, INF}}, {"reciprocal", {INF, INF}, {0, 0}},
  {"sign", {0, 0}, {0, 0}}, {"sigmoid", {-1000, 1}, {0, 0}},
}

for _, dtype in ipairs(complex.dtypes) do
  devices.each("in " .. dtype, function(device)
    local traits = core.dtypes[core.dtypes[dtype].real]
    local function of(pair) return complex.tensor(pair, dtype, device) end

    it("each function has its known value", function()
      local z = of{0.5, -1.25}:expand(37):contiguous()
      for name, want in pairs(KNOWN) do
        for _, position in ipairs{1, 37} do complex.expect(z[name](z)[position], want) end
      end
      complex.expect((z ^ of{2, 1})[1], {-2.921953121667691, -5.194090304070756})
      complex.expect((z / of{3, -4})[1], {0.26, -0.07})
    end)

    it("the sign of a zero chooses the side of a cut", function()
      for _, row in ipairs(CUTS) do
        local z, want = of{row[2][1], row[2][2] * 1.0}, row[3]
        complex.expect(z[row[1]](z), want)
        complex.expect(z[row[1]](z:conj()), {want[1], -want[2]})
      end
    end)

    it("infinities and NaN give what they do in C", function()
      for _, row in ipairs(SPECIAL) do complex.expect(ty[row[1]](of(row[2])), row[3]) end
    end)

    it("nothing overflows or vanishes on the way", function()
      for _, size in ipairs{traits.largest / 4.5, traits.smallest_normal / 64} do
        local z = of{3 * size, 4 * size}
        complex.expect(z / of{4 * size, 3 * size}, {0.96, 0.28})
        complex.expect(z:sign(), {0.6, 0.8})
        complex.expect(z:sqrt() / math.sqrt(size), {2, 1})
        complex.expect(z:log(), {math.log(size) + math.log(5), math.atan(4, 3)})
      end
      assert.near(1, of{traits.largest * 0.3, traits.largest * 0.4}:abs():item() * 2 / traits.largest, 1e-6)
      local past_overflow = of{math.log(traits.largest) + 0.25, PI / 4}
      assert.is_true(past_overflow:exp():isfinite():item() and (past_overflow + 0.5):cosh():isfinite():item())
    end)

    it("expm1 and log1p keep their digits near 0", function()
      for _, name in ipairs{"expm1", "log1p"} do complex.expect(ty[name](of{2e-20, -3e-20}) * 1e20, {2, -3}) end
    end)

    it("whole powers are exact", function()
      for power, want in pairs{[0] = {1, 0}, {1, 1}, {0, 2}, {-2, 2}, [16] = {256, 0}, [-2] = {0, -0.5}} do
        complex.expect(of{1, 1} ^ power, want, true)
      end
      complex.expect(of{0, 0} ^ of{{0, 0}, {2, 1}}, {{1, 0}, {0, 0}}, true)
    end)
  end)
end
