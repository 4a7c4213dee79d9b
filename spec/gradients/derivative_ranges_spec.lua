-- Every elementwise derivative, over all values of the half types and the extremes of float32, against its formula in
-- Lua's own float64.
local ty = require "tycho"
local devices = require "spec.support.devices"

local abs, exp, huge, log, sqrt = math.abs, math.exp, math.huge, math.log, math.sqrt

local function through_tycho(name)
  return function(a) return ty[name](ty.tensor(a, {dtype = "float64"})):item() end
end

local erfc, expm1, sinh = through_tycho("erfc"), through_tycho("expm1"), through_tycho("sinh")

local function sigmoid(a) return a < 0 and exp(a) / (1 + exp(a)) or 1 / (1 + exp(-a)) end
local function bell(a) return sigmoid(a) * sigmoid(-a) end
local function sign(a) return a > 0 and 1 or a < 0 and -1 or 0 end

local function gelu_by_tanh(a)
  local scale = 2 * sqrt(2 / math.pi)
  local inner = scale * (a + 0.044715 * a ^ 3)
  return sigmoid(inner) + a * bell(inner) * scale * (1 + 3 * 0.044715 * a * a)
end

-- By the Lua text of an operation on `a`.
local UNARY = {
  ["-a"] = function() return -1 end,
  ["a:abs()"] = sign,
  ["a:reciprocal()"] = function(a) return -1 / (a * a) end,
  ["a:sqrt()"] = function(a) return 0.5 / sqrt(a) end,
  ["a:rsqrt()"] = function(a) return -0.5 / sqrt(a) / a end,
  ["a:exp()"] = exp,
  ["a:exp2()"] = function(a) return 2 ^ a * log(2) end,
  ["a:expm1()"] = exp,
  ["a:log()"] = function(a) return 1 / a end,
  ["a:log1p()"] = function(a) return 1 / (1 + a) end,
  ["a:log2()"] = function(a) return 1 / (a * log(2)) end,
  ["a:log10()"] = function(a) return 1 / (a * log(10)) end,
  ["a:sin()"] = math.cos,
  ["a:cos()"] = function(a) return -math.sin(a) end,
  ["a:tan()"] = function(a) return math.cos(a) ^ -2 end,
  ["a:asin()"] = function(a) return 1 / sqrt(1 - a * a) end,
  ["a:acos()"] = function(a) return -1 / sqrt(1 - a * a) end,
  ["a:atan()"] = function(a) return 1 / (1 + a * a) end,
  ["a:sinh()"] = function(a) return (exp(a) + exp(-a)) / 2 end,
  ["a:cosh()"] = sinh,
  ["a:tanh()"] = function(a) return 4 * bell(2 * a) end,
  ["a:clone():tanh_()"] = function(a) return 4 * bell(2 * a) end,
  ["a:asinh()"] = function(a) return 1 / sqrt(1 + a * a) end,
  ["a:acosh()"] = function(a) return 1 / sqrt(a - 1) / sqrt(a + 1) end,
  ["a:atanh()"] = function(a) return 1 / (1 - a * a) end,
  ["a:erf()"] = function(a) return 2 / sqrt(math.pi) * exp(-a * a) end,
  ["a:erfc()"] = function(a) return -2 / sqrt(math.pi) * exp(-a * a) end,
  ["a:sigmoid()"] = bell,
  ["a:relu()"] = function(a) return a > 0 and 1 or 0 end,
  ["a:leaky_relu()"] = function(a) return a > 0 and 1 or 0.01 end,
  ["a:elu(3)"] = function(a) return a > 0 and 1 or 3 * exp(a) end,
  ["a:softplus()"] = sigmoid,
  ["a:silu()"] = function(a) return sigmoid(a) + a * bell(a) end,
  ["a:gelu()"] = function(a) return erfc(-a / sqrt(2)) / 2 + a * exp(-a * a / 2) / sqrt(2 * math.pi) end,
  ["a:gelu{approximate = 'tanh'}"] = gelu_by_tanh,
  ["3 / a"] = function(a) return -3 / (a * a) end,
  ["1.5 ^ a"] = function(a) return 1.5 ^ a * log(1.5) end,
}

for _, power in ipairs{2, 3, 4, 7, -1, -2, 0.5, -0.5, 1.5, 0.001} do
  UNARY[("a ^ %s"):format(power)] = function(a) return power * a ^ (power - 1) end
end

local function over_squares(numerator, a, b) return numerator == 0 and 0 or numerator / (a * a + b * b) end
local function over_length(numerator, a, b) return numerator == 0 and 0 or numerator / sqrt(a * a + b * b) end

-- Each gives the slopes by a and by b.
local BINARY = {
  ["a + b"] = function() return 1, 1 end,
  ["a - b"] = function() return 1, -1 end,
  ["a * b"] = function(a, b) return b, a end,
  ["a / b"] = function(a, b) return 1 / b, -a / b / b end,
  ["a % b"] = function(a, b) return 1, -(a / b // 1) end,
  ["a:fmod(b)"] = function(a, b) return 1, -sign(a / b) * (abs(a / b) // 1) end,
  ["a ^ b"] = function(a, b) return b == 0 and 0 or b * a ^ (b - 1), a == 0 and b >= 0 and 0 or a ^ b * log(a) end,
  ["a:atan2(b)"] = function(a, b) return over_squares(b, a, b), over_squares(-a, a, b) end,
  ["a:hypot(b)"] = function(a, b) return over_length(a, a, b), over_length(b, a, b) end,
  ["a:logaddexp(b)"] = function(a, b) return sigmoid(a - b), sigmoid(b - a) end,
  ["a:maximum(b)"] = function(a, b) return (1 + sign(a - b)) / 2, (1 - sign(a - b)) / 2 end,
  ["a:minimum(b)"] = function(a, b) return (1 - sign(a - b)) / 2, (1 + sign(a - b)) / 2 end,
  ["a:leaky_relu(b)"] = function(a, b) return a > 0 and 1 or b, math.min(a, 0) end,
  ["a:elu(b)"] = function(a, b) return a > 0 and 1 or b * exp(a), expm1(math.min(a, 0)) end,
  ["a:lerp(3, b)"] = function(a, b) return 1 - b, 3 - a end,
}

-- In float32, the argument of an exponential is itself rounded, which costs up to a hundred units in the tails.
local RANGES = {
  float16 = {largest = 65504, least = 2 ^ -24, tolerance = 2 ^ -10},
  bfloat16 = {largest = (2 - 2 ^ -7) * 2 ^ 127, least = 2 ^ -133, tolerance = 2 ^ -7},
  float32 = {largest = (2 - 2 ^ -23) * 2 ^ 127, least = 2 ^ -126, tolerance = 2 ^ -15},
}

local function finite_values(dtype, step)
  local patterns = {}
  if dtype == "float32" then
    for bits = 0, (1 << 32) - 1, step * 65536 + 12345 do patterns[#patterns + 1] = ("I4"):pack(bits) end
    for _, edge in ipairs{1, 0x800000, 0x3f7fffff, 0x3f800000, 0x3f800001, 0x7f7fffff} do
      patterns[#patterns + 1] = ("I4I4"):pack(edge, edge | 1 << 31)
    end
  else
    for bits = 0, 65535, step do patterns[#patterns + 1] = ("I2"):pack(bits) end
  end
  local bytes = table.concat(patterns)
  local values = ty.from_bytes(bytes, {#bytes // (dtype == "float32" and 4 or 2)}, {dtype = dtype})
  return values[values:isfinite()]
end

-- These slopes cross zero, near -1, where their terms do not.
local function slack_of(text, a)
  return (text:find("silu") or text:find("gelu")) and abs(a + 1) < 0.5 and 2 ^ -22 or 0
end

local function is_close(got, want, range, slack)
  if want ~= want then return true end -- There is no derivative there.
  if abs(got) == huge then return got * want > 0 and abs(want) * (1 + range.tolerance) > range.largest end
  return abs(got - want) <= abs(want) * range.tolerance + range.least + slack and abs(want) < huge
end

local function check(text, slopes, inputs, device)
  local f, range = load("local a, b = ...; return " .. text), RANGES[inputs[1]:dtype()]
  local parameters = {inputs[1]:to(device), inputs[2] and inputs[2]:to(device)}
  local gradients = ty.grad(function(p) return f(p[1], p[2]):sum() end)(parameters)
  local as, bs = inputs[1]:totable(), inputs[2] and inputs[2]:totable() or {}
  local by_a, by_b = gradients[1]:totable(), gradients[2] and gradients[2]:totable()
  for i, a in ipairs(as) do
    local want_a, want_b = slopes(a, bs[i])
    local got_a, got_b = by_a[i], by_b and by_b[i]
    if not is_close(got_a, want_a, range, slack_of(text, a)) or got_b and not is_close(got_b, want_b, range, 0) then
      error(("at %.9g, %s: got %.9g, %s; expected %.9g, %s"):format(a, bs[i], got_a, got_b, want_a, want_b))
    end
  end
end

for dtype in pairs(RANGES) do
  local singles, few = finite_values(dtype, 1), finite_values(dtype, 257)
  local pairs_of = {few:unsqueeze(2):expand(#few, #few):reshape(-1), few:tile(#few)}
  devices.each(("derivatives over the range of %s"):format(dtype), function(device)
    for text, slope in pairs(UNARY) do
      it(text, function() ty.scope(check, text, slope, {singles}, device) end)
    end
    for text, slopes in pairs(BINARY) do
      it(text, function() ty.scope(check, text, slopes, pairs_of, device) end)
    end
  end)
end
