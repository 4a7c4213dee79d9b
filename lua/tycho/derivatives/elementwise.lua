-- Elementwise operations. Any operand but the one that is differentiated may be a Lua number or boolean. At kinks and
-- ties the choices are PyTorch's.
--
-- Each is right over the whole range of its dtype. So a formula of several steps takes a half type as float32, and no
-- step may overflow, or underflow, where the derivative does not.
local core = require "tycho.core"
local tools = require "tycho.derivatives.tools"

local op, internal = core.methods.tensor, core.internal
local where_nonzero, times_sech_squared = internal.where_nonzero, internal.times_sech_squared
local same, scaled, widened = tools.same, tools.scaled, tools.widened

local rules = {}

local function negated(g) return -g end

local function as_tensor(value, g)
  if type(value) == "userdata" then return value:to(g:dtype()) end
  return core.functions.full({}, value, {dtype = g:dtype() == "float64" and "float64" or "float32"})
end

-- Gives all three in float32 or wider, or in `dtype`.
local function wide_operands(g, a, b, dtype)
  g = dtype and g:to(dtype) or widened(g)
  return g, as_tensor(a, g), as_tensor(b, g)
end

-- ---- One operand ----

-- Past this, the slope of an activation is that at infinity, where its formula would multiply 0 by infinity.
local FLAT_FROM = 1000

local function bounded(a) return widened(a):clamp(-FLAT_FROM, FLAT_FROM) end

local function gelu_by_tanh_slope(a)
  local scale, cubic, square = math.sqrt(2 / math.pi), 0.044715, a * a
  local inner = a * (square * (scale * cubic) + scale)
  return (inner * 2):sigmoid() + times_sech_squared(a * (square * (1.5 * scale * cubic) + scale / 2), inner, 1)
end

local function gelu_slope(a)
  return (a * -math.sqrt(0.5)):erfc() * 0.5 + a * (a * a * -0.5):exp() * (1 / math.sqrt(2 * math.pi))
end

local function one_less_square(a)
  a = widened(a)
  return (1 - a) * (1 + a)
end

local function error_slope(a)
  a = widened(a)
  return (-a * a):exp() * (2 / math.sqrt(math.pi))
end

for name, derivative in pairs{
  neg = negated,
  abs = function(g, a) return g * a:sign() end,
  sqrt = function(g, result) return g / (result * 2) end,
  exp = function(g, result) return g * result end,
  log = function(g, a) return g / a end,
  log1p = function(g, a) return g / (widened(a) + 1) end,
  log2 = function(g, a) return widened(g) * (1 / math.log(2)) / a end,
  log10 = function(g, a) return widened(g) * (1 / math.log(10)) / a end,
  sin = function(g, a) return g * a:cos() end,
  cos = function(g, a) return -g * a:sin() end,
  asin = function(g, a) return g * one_less_square(a):rsqrt() end,
  acos = function(g, a) return -g * one_less_square(a):rsqrt() end,
  atan = function(g, a)
    local length = widened(a):hypot(1)
    return g / length / length
  end,
  sinh = function(g, a) return g * a:cosh() end,
  cosh = function(g, a) return g * a:sinh() end,
  asinh = function(g, a) return g / widened(a):hypot(1) end,
  acosh = function(g, a)
    a = widened(a)
    return g * (a - 1):rsqrt() * (a + 1):rsqrt()
  end,
  atanh = function(g, a)
    a = widened(a)
    return g / (1 - a) / (1 + a)
  end,
  erfc = function(g, a) return -g * error_slope(a) end,
  erf = function(g, a) return g * error_slope(a) end,
  relu = function(g, result) return where_nonzero(result, g) end,
  softplus = function(g, a) return g * widened(a):sigmoid() end,
  silu = function(g, a)
    a = bounded(a)
    return g * (a:sigmoid() + times_sech_squared(a, a, 0.5))
  end,
  gelu = function(g, a, approximate)
    return g * (approximate == "tanh" and gelu_by_tanh_slope or gelu_slope)(bounded(a))
  end,
} do
  rules[name] = {"a", a = derivative}
end

-- These could be had from the result, but not once that has been rounded: tanh(5) is 1 in float16.
for name, derivative in pairs{
  reciprocal = function(g, a) return widened(-g) / a / a end,
  rsqrt = function(g, a) return g * widened(a):rsqrt() * -0.5 / a end,
  exp2 = function(g, a)
    local root = (widened(a) * 0.5):exp2()
    return g * root * math.log(2) * root
  end,
  expm1 = function(g, a) return g * widened(a):exp() end,
  tan = function(g, a) return g * (widened(a):tan() ^ 2 + 1) end,
  tanh = function(g, a) return times_sech_squared(g, a, 1) end,
  sigmoid = function(g, a) return times_sech_squared(g, a, 0.5) end,
} do
  rules[name] = {"a", a = derivative, copies = "a", repeats = op[name]}
end

rules.times_sech_squared = {"value a scale",
  value = function(g, a, scale) return times_sech_squared(g, a, scale) end,
  a = function(g, value, a, scale)
    return times_sech_squared(widened(g) * value, a, scale) * (widened(a) * scale):tanh() * (-2 * scale)
  end,
}

-- ---- Arithmetic ----

rules.add = {"a b", a = same, b = function(g, alpha) return scaled(g, alpha) end}
rules.sub = {"a b", a = same, b = function(g, alpha) return -scaled(g, alpha) end}
rules.mul = {"a b", a = function(g, b) return g * b end, b = function(g, a) return g * a end}

rules.div = {"a b", copies = "a",
  a = function(g, b, rounding_mode) return not rounding_mode and g / b or nil end,
  b = function(g, a, b, rounding_mode)
    if rounding_mode then return nil end
    g, a, b = wide_operands(g, a, b)
    return -g * (a / b / b)
  end,
}

rules.remainder = {"a b", a = same, b = function(g, a, b)
  g, a, b = wide_operands(g, a, b)
  return -g * op.floor_divide(a, b)
end}

rules.fmod = {"a b", a = same, b = function(g, a, b)
  g, a, b = wide_operands(g, a, b)
  return -g * op.div(a, b, {rounding_mode = "trunc"})
end}

local SMALL_POWERS = {[1] = true, [3] = true, [4] = true}

-- The power that is one less may be out of float32's range, and so may the exponent's last bit.
rules.pow = {"a b",
  a = function(g, a, b)
    if b == 0 then return nil end
    if b == 2 then return g * a * 2 end
    if SMALL_POWERS[b] then return g * widened(a) ^ (b - 1) * b end
    g, a, b = wide_operands(g, a, b, "float64")
    return g * b * (b:eq(0) & a:eq(0)):where(1, a) ^ (b - 1)
  end,
  b = function(g, a, b)
    g, a, b = wide_operands(g, a, b, "float64")
    return g * a ^ b * (a:eq(0) & b:ge(0)):where(1, a):log()
  end,
}

-- Also gives the length, or 1 for none. Between subnormals and overflow, float32 has no room to compute these.
local function direction(a, b)
  local length = a:hypot(b)
  length = length:eq(0):where(1, length)
  return a:isinf():where(a:sign(), a / length), b:isinf():where(b:sign(), b / length), length
end

rules.atan2 = {"a b", ["a b"] = function(g, a, b)
  g, a, b = wide_operands(g, a, b, "float64")
  local sine, cosine, length = direction(a, b)
  return g * (cosine / length), -g * (sine / length)
end}

rules.hypot = {"a b", ["a b"] = function(g, a, b)
  g, a, b = wide_operands(g, a, b, "float64")
  local sine, cosine = direction(a, b)
  return g * sine, g * cosine
end}

local function share_of_exponentials(g, own, other)
  g, own, other = wide_operands(g, own, other)
  return g * tools.difference(own, other):sigmoid()
end

rules.logaddexp = {"a b",
  a = function(g, a, b) return share_of_exponentials(g, a, b) end,
  b = function(g, a, b) return share_of_exponentials(g, b, a) end,
}

rules.lerp = {"a b weight",
  a = function(g, weight) return g * (1 - as_tensor(weight, widened(g))) end,
  b = function(g, weight) return g * weight end,
  weight = function(g, a, b)
    g, a, b = wide_operands(g, a, b)
    return g * (b - a)
  end,
}

-- ---- Activations with a parameter ----

rules.leaky_relu = {"a slope",
  a = function(g, a, slope) return a:gt(0):where(g, g * (slope == nil and 0.01 or slope)) end,
  slope = function(g, a) return g * as_tensor(a, g):clamp(nil, 0) end,
}

rules.elu = {"a alpha",
  a = function(g, a, alpha)
    local root = (widened(a):clamp(nil, 0) * 0.5):exp()
    return a:gt(0):where(g, g * scaled(root, alpha) * root)
  end,
  alpha = function(g, a) return g * as_tensor(a, g):clamp(nil, 0):expm1() end,
}

-- ---- Choosing ----

local function shared_unless(loses, g, a, b)
  return loses:where(0, op.eq(a, b):where(g * 0.5, g))
end

local function choice(beats)
  return {"a b",
    a = function(g, a, b) return shared_unless(beats(b, a), g, a, b) end,
    b = function(g, a, b) return shared_unless(beats(a, b), g, a, b) end,
  }
end

rules.maximum, rules.minimum = choice(op.gt), choice(op.lt)

rules.clamp = {"a low high",
  a = function(g, a, low, high)
    if low ~= nil then g = a:ge(low):where(g, 0) end
    return high ~= nil and a:le(high):where(g, 0) or g
  end,
  low = function(g, a, low, high) return low:gt(a):where(high ~= nil and low:le(high):where(g, 0) or g, 0) end,
  high = function(g, a, low, high) return high:lt(low ~= nil and op.maximum(a, low) or a):where(g, 0) end,
}

rules.where = {"mask a b",
  a = function(g, mask) return op.where(mask, g, 0) end,
  b = function(g, mask) return op.where(mask, 0, g) end,
}

rules.where_nonzero = {"test value", test = false, value = function(g, test) return where_nonzero(test, g) end}

return rules
