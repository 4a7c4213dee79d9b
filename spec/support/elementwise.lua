-- The elementwise operations, one scalar at a time. A row has:
--   dtypes    the input dtypes to check
--   apply     the result from the operands (bools arrive as 0 and 1) and the dtype that it is computed in
--   gives     "float" if integers and bools are computed as float32, "bool" for a mask; else the input's dtype
--   ulps      the allowed error of a float result; `epsilons` is an absolute one, for results that cancel
--   accepts   which operands to check, where some are errors or have no one right answer
local dtypes = require "spec.support.dtypes"

local elementwise = {}

local all, numeric, floats = dtypes.all, dtypes.numeric, dtypes.floats
local exp, log, abs, huge = math.exp, math.log, math.abs, math.huge

local function is_finite(x) return x == x and abs(x) ~= huge end

local function less(a, b, dtype)
  if dtype == "uint64" then return math.ult(a, b) end
  return a < b
end

-- Dividing by the error of the rounded intermediate keeps these two accurate near zero.
local function expm1(x)
  local grown = exp(x)
  if abs(x) > 0.7 then return grown - 1 end
  return grown == 1 and x or (grown - 1) * x / log(grown)
end

local function log1p(x)
  local sum = 1 + x
  return (sum == 1 or sum == huge) and x or log(sum) * (x / (sum - 1))
end

local function sinh(x)
  return abs(x) > 1 and (exp(x) - exp(-x)) / 2 or (expm1(x) - expm1(-x)) / 2
end

local function tanh(x)
  if abs(x) > 20 then return x > 0 and 1.0 or -1.0 end
  return expm1(2 * x) / (expm1(2 * x) + 2)
end

-- A series whose terms share one sign, so that nothing cancels.
local function erf(x)
  if abs(x) > 6 then return x > 0 and 1.0 or -1.0 end
  local term, sum = x, x
  for n = 1, 150 do
    term = term * 2 * x * x / (2 * n + 1)
    sum = sum + term
  end
  return 2 / math.sqrt(math.pi) * exp(-x * x) * sum
end

-- Far out, a continued fraction.
local function erfc(x)
  if x ~= x or x < 0.8 then return 1 - erf(x) end
  local tail = x
  for n = 2000, 1, -1 do tail = x + n / 2 / tail end
  return exp(-x * x) / math.sqrt(math.pi) / tail
end

local function asinh(x)
  local size = abs(x)
  local result = size > 1e9 and log(size) + log(2) or log1p(size + size * size / (1 + math.sqrt(1 + size * size)))
  return x < 0 and -result or result
end

local function acosh(x)
  if x < 1 then return 0 / 0 end
  return x > 1e9 and log(x) + log(2) or log1p(x - 1 + math.sqrt((x - 1) * (x + 1)))
end

local function hypot(a, b)
  if abs(a) == huge or abs(b) == huge then return huge end
  local larger = math.max(abs(a), abs(b))
  return larger == 0 and a + b or larger * math.sqrt((a / larger) ^ 2 + (b / larger) ^ 2)
end

local function logaddexp(a, b)
  return a == b and a + log(2) or math.max(a, b) + log1p(exp(-abs(a - b)))
end

local function sign(x, dtype)
  return less(0, x, dtype) and 1 or less(x, 0, dtype) and -1 or 0
end

local function on_floats(f)
  return function(x) return math.type(x) == "float" and f(x) or x end
end

local function transcendental(name, apply)
  return {name = name, dtypes = all, gives = "float", ulps = 4, apply = apply}
end

local function predicate(name, apply)
  return {name = name, dtypes = all, gives = "bool", apply = apply}
end

elementwise.unary = {
  {name = "neg", dtypes = numeric, apply = function(x) return -x end},
  {name = "abs", dtypes = numeric, apply = function(x, dtype) return less(x, 0, dtype) and -x or x end},
  {name = "sign", dtypes = numeric, apply = sign, accepts = function(x) return x == x end},
  {name = "relu", dtypes = numeric, apply = function(x, dtype) return less(x, 0, dtype) and 0 or x end},
  {name = "floor", dtypes = numeric, apply = on_floats(function(x) return x // 1 end)},
  {name = "ceil", dtypes = numeric, apply = on_floats(function(x) return -(-x // 1) end)},
  {name = "trunc", dtypes = numeric, apply = on_floats(function(x) return x < 0 and -(-x // 1) or x // 1 end)},
  {name = "round", dtypes = numeric, apply = on_floats(dtypes.round_half_even)},
  transcendental("reciprocal", function(x) return 1 / x end),
  transcendental("sqrt", math.sqrt),
  transcendental("rsqrt", function(x) return 1 / math.sqrt(x) end),
  transcendental("exp", exp),
  transcendental("exp2", function(x) return 2 ^ x end),
  transcendental("expm1", expm1),
  transcendental("log", function(x) return log(x) end),
  transcendental("log1p", log1p),
  transcendental("log2", function(x) return log(x, 2) end),
  transcendental("log10", function(x) return log(x, 10) end),
  transcendental("sin", math.sin),
  transcendental("cos", math.cos),
  transcendental("tan", math.tan),
  transcendental("asin", math.asin),
  transcendental("acos", math.acos),
  transcendental("atan", function(x) return math.atan(x) end),
  transcendental("sinh", sinh),
  transcendental("cosh", function(x) return (exp(x) + exp(-x)) / 2 end),
  transcendental("tanh", tanh),
  transcendental("asinh", asinh),
  transcendental("acosh", acosh),
  transcendental("atanh", function(x) return (log1p(x) - log1p(-x)) / 2 end),
  transcendental("erf", erf),
  transcendental("erfc", erfc),
  transcendental("softplus", function(x) return logaddexp(x, 0) end),
  transcendental("leaky_relu", function(x) return x > 0 and x or x * 0.01 end),
  transcendental("elu", function(x) return x > 0 and x or expm1(x) end),
  transcendental("sigmoid", function(x) return 1 / (1 + exp(-x)) end),
  {name = "silu", dtypes = floats, ulps = 4, accepts = is_finite, apply = function(x) return x / (1 + exp(-x)) end},
  {name = "gelu", dtypes = floats, ulps = 4, epsilons = 16, accepts = is_finite,
   apply = function(x) return x * (1 + erf(x / math.sqrt(2))) / 2 end},
  {name = "gelu", options = {approximate = "tanh"}, dtypes = floats, ulps = 4, epsilons = 16, accepts = is_finite,
   apply = function(x) return x * (1 + tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x ^ 3))) / 2 end},
  predicate("isnan", function(x) return x ~= x end),
  predicate("isinf", function(x) return abs(x) == huge end),
  predicate("isfinite", is_finite),
  predicate("logical_not", function(x) return x == 0 end),
  {name = "bitwise_not", dtypes = dtypes.bitwise,
   apply = function(x, dtype) return dtype == "bool" and 1 - x or ~x end},
}

local function floor_divide(a, b, dtype)
  if dtype ~= "uint64" then return a // b end
  if b < 0 then return math.ult(a, b) and 0 or 1 end
  local quotient = ((a >> 1) // b) << 1
  return math.ult(a - quotient * b, b) and quotient or quotient + 1
end

local function remainder(a, b, dtype)
  return dtype == "uint64" and a - floor_divide(a, b, dtype) * b or a % b
end

local function fmod(a, b, dtype)
  return dtype == "uint64" and remainder(a, b, dtype) or math.fmod(a, b)
end

local function is_division(a, b)
  return is_finite(a) and is_finite(b) and (b ~= 0 or math.type(b) == "float")
end

local function pow(base, exponent, dtype)
  if dtypes.is_float(dtype) then return base ^ exponent end
  if less(exponent, 0, dtype) and base ~= 1 and base ~= -1 then return 0 end
  local power = 1
  while exponent ~= 0 do
    if exponent & 1 == 1 then power = power * base end
    base, exponent = base * base, exponent >> 1
  end
  return power
end

local function shift_right(a, count, dtype)
  if count < 0 then count = 64 end
  return less(a, 0, dtype) and ~(~a >> count) or a >> count
end

elementwise.binary = {
  {name = "add", dtypes = all, apply = function(a, b) return a + b end},
  {name = "sub", dtypes = numeric, apply = function(a, b) return a - b end},
  {name = "mul", dtypes = all, apply = function(a, b) return a * b end},
  {name = "div", dtypes = all, gives = "float", apply = function(a, b) return a / b end},
  {name = "floor_divide", dtypes = numeric, accepts = is_division, apply = floor_divide},
  {name = "remainder", dtypes = numeric, accepts = is_division, apply = remainder},
  {name = "fmod", dtypes = numeric, accepts = is_division, apply = fmod},
  {name = "pow", dtypes = numeric, ulps = 4, apply = pow},
  transcendental("atan2", function(a, b) return math.atan(a, b) end),
  transcendental("hypot", hypot),
  {name = "logaddexp", dtypes = all, gives = "float", ulps = 4, epsilons = 2, apply = logaddexp},
  {name = "minimum", dtypes = all, apply = function(a, b, dtype) return (a ~= a or less(a, b, dtype)) and a or b end},
  {name = "maximum", dtypes = all, apply = function(a, b, dtype) return (a ~= a or less(b, a, dtype)) and a or b end},
  predicate("eq", function(a, b) return a == b end),
  predicate("ne", function(a, b) return a ~= b end),
  predicate("lt", less),
  predicate("le", function(a, b, dtype) return a == b or less(a, b, dtype) end),
  predicate("gt", function(a, b, dtype) return less(b, a, dtype) end),
  predicate("ge", function(a, b, dtype) return a == b or less(b, a, dtype) end),
  predicate("logical_and", function(a, b) return a ~= 0 and b ~= 0 end),
  predicate("logical_or", function(a, b) return a ~= 0 or b ~= 0 end),
  predicate("logical_xor", function(a, b) return (a ~= 0) ~= (b ~= 0) end),
  {name = "bitwise_and", dtypes = dtypes.bitwise, apply = function(a, b) return a & b end},
  {name = "bitwise_or", dtypes = dtypes.bitwise, apply = function(a, b) return a | b end},
  {name = "bitwise_xor", dtypes = dtypes.bitwise, apply = function(a, b) return a ~ b end},
  {name = "bitwise_left_shift", dtypes = dtypes.integers, apply = function(a, b) return b < 0 and 0 or a << b end},
  {name = "bitwise_right_shift", dtypes = dtypes.integers, apply = shift_right},
}

local function compute_dtype(op, dtype)
  return (op.gives == "float" and not dtypes.is_float(dtype)) and "float32" or dtype
end

function elementwise.result_dtype(op, dtype)
  return op.gives == "bool" and "bool" or compute_dtype(op, dtype)
end

function elementwise.result(op, dtype, ...)
  local computed_in, arguments = compute_dtype(op, dtype), {...}
  for i, operand in ipairs(arguments) do
    arguments[i] = dtypes.cast(operand, computed_in == "bool" and "uint8" or computed_in, dtype)
  end
  arguments[#arguments + 1] = computed_in
  return dtypes.cast(op.apply(table.unpack(arguments)), elementwise.result_dtype(op, dtype))
end

-- The options for `expect.values`. The reference is itself computed in float64, so that dtype is allowed its error too.
function elementwise.expectation(op, dtype, label)
  local result_dtype = elementwise.result_dtype(op, dtype)
  local options = {dtype = result_dtype, label = label}
  if op.ulps and dtypes.is_float(result_dtype) then
    options.ulps = op.ulps + (result_dtype == "float64" and 8 or 0)
    -- Half types are computed in float32, and subnormal results may be flushed.
    local working = result_dtype == "float64" and "float64" or "float32"
    options.atol = (op.epsilons or 0) * dtypes.ulp(1, working) + 2.0 ^ dtypes.info[working].min_exponent
  end
  return options
end

-- The dtype in which to check the forms of an operation that do not depend on the dtype.
function elementwise.usual_dtype(op)
  return op.name:find("^bitwise") and "int32" or "float32"
end

return elementwise
