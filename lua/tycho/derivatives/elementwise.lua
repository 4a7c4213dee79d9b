-- Elementwise operations. Any operand but the one that is differentiated may be a Lua number or boolean. At kinks and
-- ties the choices are PyTorch's.
local core = require "tycho.core"
local tools = require "tycho.derivatives.tools"

local op, where_nonzero = core.methods.tensor, core.internal.where_nonzero
local same, scaled = tools.same, tools.scaled

local rules = {}

local function negated(g) return -g end

local function as_tensor(value, g)
  if type(value) == "userdata" then return value:to(g:dtype()) end
  return core.functions.full({}, value, {dtype = g:dtype() == "float64" and "float64" or "float32"})
end

-- ---- One operand ----

local function normal_density(a) return (a * a * -0.5):exp() * (1 / math.sqrt(2 * math.pi)) end

local function gelu_by_tanh_slope(a)
  local scale, cubic, square = math.sqrt(2 / math.pi), 0.044715, a * a
  local t = (a * (square * (scale * cubic) + scale)):tanh()
  return (1 + t + a * (1 - t * t) * (square * (3 * scale * cubic) + scale)) * 0.5
end

local function gelu_slope(a)
  return (a * math.sqrt(0.5)):erf() * 0.5 + 0.5 + a * normal_density(a)
end

for name, derivative in pairs{
  neg = negated,
  abs = function(g, a) return g * a:sign() end,
  reciprocal = function(g, result) return -g * result * result end,
  sqrt = function(g, result) return g / (result * 2) end,
  rsqrt = function(g, result) return g * -0.5 * result * result * result end,
  exp = function(g, result) return g * result end,
  exp2 = function(g, result) return g * result * math.log(2) end,
  expm1 = function(g, result) return g * (result + 1) end,
  log = function(g, a) return g / a end,
  log1p = function(g, a) return g / (a + 1) end,
  log2 = function(g, a) return g / (a * math.log(2)) end,
  log10 = function(g, a) return g / (a * math.log(10)) end,
  sin = function(g, a) return g * a:cos() end,
  cos = function(g, a) return -g * a:sin() end,
  tan = function(g, result) return g * (result * result + 1) end,
  asin = function(g, a) return g * (1 - a * a):rsqrt() end,
  acos = function(g, a) return -g * (1 - a * a):rsqrt() end,
  atan = function(g, a) return g / (a * a + 1) end,
  sinh = function(g, a) return g * a:cosh() end,
  cosh = function(g, a) return g * a:sinh() end,
  tanh = function(g, result) return g * (1 - result * result) end,
  asinh = function(g, a) return g / a:hypot(1) end,
  acosh = function(g, a) return g * (a - 1):rsqrt() * (a + 1):rsqrt() end,
  atanh = function(g, a) return g / ((1 - a) * (1 + a)) end,
  erfc = function(g, a) return g * (-a * a):exp() * (-2 / math.sqrt(math.pi)) end,
  erf = function(g, a) return g * (-a * a):exp() * (2 / math.sqrt(math.pi)) end,
  sigmoid = function(g, result) return g * result * (1 - result) end,
  relu = function(g, result) return where_nonzero(result, g) end,
  softplus = function(g, a) return g * a:sigmoid() end,
  silu = function(g, a)
    local gate = a:sigmoid()
    return g * gate * (a * (1 - gate) + 1)
  end,
  gelu = function(g, a, approximate)
    return g * (approximate == "tanh" and gelu_by_tanh_slope or gelu_slope)(tools.widened(a))
  end,
} do
  rules[name] = {"a", a = derivative}
end

-- ---- Arithmetic ----

rules.add = {"a b", a = same, b = function(g, alpha) return scaled(g, alpha) end}
rules.sub = {"a b", a = same, b = function(g, alpha) return -scaled(g, alpha) end}
rules.mul = {"a b", a = function(g, b) return g * b end, b = function(g, a) return g * a end}
rules.div = {"a b",
  a = function(g, b, rounding_mode) return not rounding_mode and g / b or nil end,
  b = function(g, b, result, rounding_mode) return not rounding_mode and -g * (result / b) or nil end,
}
rules.remainder = {"a b", a = same, b = function(g, a, b) return -g * op.floor_divide(a, b) end}
rules.fmod = {"a b", a = same, b = function(g, a, b, result) return -g * ((a - result) / b):round() end}

rules.pow = {"a b",
  a = function(g, a, b)
    if b == 2 then return g * a * 2 end
    if math.type(b) then return b ~= 0 and g * b * a ^ (b - 1) or nil end
    b = as_tensor(b, g)
    return g * b * (a:eq(0) & b:eq(0)):where(1, a) ^ (b - 1)
  end,
  b = function(g, a, b, result)
    a = as_tensor(a, g)
    return g * result * (a:eq(0) & b:ge(0)):where(1, a):log()
  end,
}

rules.atan2 = {"a b", ["a b"] = function(g, a, b)
  a, b = as_tensor(a, g), as_tensor(b, g)
  local squares = a * a + b * b
  local ratio = g / squares:eq(0):where(1, squares)
  return ratio * b, -ratio * a
end}

rules.hypot = {"a b", ["a b"] = function(g, a, b, result)
  local length = result:eq(0):where(1, result)
  return g * (a / length), g * (b / length)
end}

local function share_of_exponentials(g, own, other)
  own, other = as_tensor(own, g), as_tensor(other, g)
  return g * (own:isinf() & own:eq(other)):where(0, own - other):sigmoid()
end

rules.logaddexp = {"a b",
  a = function(g, a, b) return share_of_exponentials(g, a, b) end,
  b = function(g, a, b) return share_of_exponentials(g, b, a) end,
}

rules.lerp = {"a b weight",
  a = function(g, weight) return g * (1 - as_tensor(weight, g)) end,
  b = function(g, weight) return g * weight end,
  weight = function(g, a, b) return g * (as_tensor(b, g) - as_tensor(a, g)) end,
}

-- ---- Activations with a parameter ----

rules.leaky_relu = {"a slope",
  a = function(g, a, slope) return a:gt(0):where(g, g * (slope == nil and 0.01 or slope)) end,
  slope = function(g, a) return g * as_tensor(a, g):clamp(nil, 0) end,
}

rules.elu = {"a alpha",
  a = function(g, a, alpha) return a:gt(0):where(g, scaled(g * a:clamp(nil, 0):exp(), alpha)) end,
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
