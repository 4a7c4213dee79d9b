-- Sums, products, quotients and powers.
--
-- Every elementwise derivative is right over the whole range of its dtype: no step may overflow, or underflow, where
-- the derivative does not. Half types are computed in float32. At kinks and ties the choices are PyTorch's.
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local ty, internal, same, scaled = core.functions, core.internal, tools.same, tools.scaled
local times_conj, over_conj = internal.times_conj, internal.over_conj

-- ---- Adding and multiplying ----

local ALPHA = {"alpha: Scalar = 1 -- Scales b."}

op "add" {
  "Adds: a + b, or a + alpha * b.",
  parameters = "a, b", options = ALPHA, operator = "__add",
  dtypes = "any", formula = "a + b", integer_formula = "plus(a, b)",
  c = "has_alpha ? MAP(add_scaled, a, b, (ty_operand){.scalar = alpha}) : MAP(add, a, b)",
  chooses_kernels = true, derivative = {a = same, b = function(g, alpha) return scaled(g, alpha) end},
  samples = {{"a:add(b, {alpha = -3}), a:clone():add_(b, {alpha = 0.5})", {2, 3}, {3}}},
  complex_formula = "z_add(a, b)",
}

op "sub" {
  "Subtracts: a - b, or a - alpha * b.",
  parameters = "a, b", options = ALPHA, operator = "__sub",
  dtypes = "numeric", formula = "a - b", integer_formula = "minus(a, b)",
  c = "has_alpha ? MAP(sub_scaled, a, b, (ty_operand){.scalar = alpha}) : MAP(sub, a, b)",
  chooses_kernels = true, derivative = {a = same, b = function(g, alpha) return alpha == 1 and -g or g * -alpha end},
  samples = {{"a:sub(b, {alpha = -3}), a:clone():sub_(b, {alpha = 0.5})", {2, 3}, {3}}},
  complex_formula = "z_sub(a, b)",
}

op "c.add_scaled" {
  "Does add with an alpha.",
  parameters = "a, b, alpha", dtypes = "numeric", formula = "a + b * alpha",
  integer_formula = "plus(a, times(b, alpha))",
  complex_formula = "z_add(a, z_mul(b, alpha))",
}

op "c.sub_scaled" {
  "Does sub with an alpha.",
  parameters = "a, b, alpha",
  dtypes = "numeric", formula = "a - b * alpha", integer_formula = "minus(a, times(b, alpha))",
  complex_formula = "z_sub(a, z_mul(b, alpha))",
}

op "mul" {
  "Multiplies: a * b.",
  parameters = "a, b", operator = "__mul", dtypes = "any", formula = "a * b", integer_formula = "times(a, b)",
  derivative = {a = function(g, b) return g * b end, b = function(g, a) return g * a end},
  samples = {{"a * a, a * int{1, 2, 3}, a * int{1, 0, 1}:to('bool')", {2, 3}}},
  complex_formula = "z_mul(a, b)",
  complex_derivative = {
    a = function(g, b) return times_conj(g, b) end,
    b = function(g, a) return times_conj(g, a) end,
  },
}

op "neg" {
  "Negates: -a.",
  operator = "__unm", dtypes = "numeric", formula = "-a", integer_formula = "minus(0, a)",
  derivative = {a = function(g) return -g end},
  complex_formula = "z_neg(a)",
}

op "abs" {
  "Gives the absolute value.",
  dtypes = "any", formula = "fabs(a)", integer_formula = "is_negative(a) ? minus(0, a) : a",
  derivative = {a = function(g, a) return g * a:sign() end},
  complex_formula = "z_abs(a)", gives_real = true,
}

op "sign" {
  "Gives -1, 0 or 1, and for a complex number a / |a|, or 0.",
  dtypes = "any", formula = "(a > 0) - (a < 0)", integer_formula = "(a > 0) - is_negative(a)", derivative = "zero",
  complex_formula = "z_sign(a)", saves_copy = "a",
  complex_derivative = {a = function(g, a)
    local length = a:abs()
    local across = times_conj(g, a:sign()):imag() / length:eq(0):where(1, length)
    return ty.complex(0, across) * a:sign()
  end},
}

op "lerp" {
  "Goes from a to b as the weight goes from 0 to 1.",
  parameters = "a, b, weight", formula = "interpolated(a, b, weight)",
  derivative = {
    a = function(g, weight) return g * (1 - weight) end,
    b = function(g, weight) return g * weight end,
    weight = function(g, a, b) return g * (b - a) end,
  },
  known = {{1, 5, 0.25, 2}, {1, 5, 1.5, 7}},
  complex_formula = "z_lerp(a, b, weight)", complex_derivative = "holomorphic",
}

-- ---- Dividing ----

op "div" {
  "Divides: a / b. That gives floats, but with a rounding_mode integers stay integers.",
  parameters = "a, b", options = {"rounding_mode?: 'trunc'|'floor'"}, operator = "__div", formula = "a / b",
  c = "!has_rounding_mode ? MAP(div, a, b) : rounding_mode ? MAP(floor_divide, a, b) : MAP(trunc_divide, a, b)",
  chooses_kernels = true, saves_copy = "a",
  derivative = {
    a = function(g, b, rounding_mode) return not rounding_mode and g / b or nil end,
    b = function(g, a, b, rounding_mode) return not rounding_mode and internal.div_by_divisor(g, a, b) or nil end,
  },
  samples = {
    {"(a * 9):div(b, {rounding_mode = '$'}) * a", {2, 3}, {3}, each = "trunc floor"},
    {"int{1, 2, 3} / a", {2, 3}},
  },
  complex_formula = "z_div(a, b)",
  complex_derivative = {
    a = function(g, b) return over_conj(g, b) end,
    b = function(g, a, b) return times_conj(-g, a / b / b) end,
  },
}

op "internal.div_by_divisor" {
  "Gives the gradient of a divisor.",
  parameters = "g, a, b", formula = function(g, a, b) return -g * (a / b / b) end,
}

op "floor_divide" {
  "Divides and rounds down: a // b.",
  parameters = "a, b", operator = "__idiv", dtypes = "numeric", fault = "division", formula = "floor_quotient(a, b)",
  derivative = "zero",
}

op "c.trunc_divide" {
  "Divides and rounds toward zero.",
  parameters = "a, b", dtypes = "numeric", fault = "division", formula = "whole_quotient(a, b)",
}

op "remainder" {
  "Gives the remainder with the sign of b: a % b.",
  parameters = "a, b", operator = "__mod", dtypes = "numeric", fault = "division", formula = "floor_remainder(a, b)",
  derivative = {a = same, b = function(g, a, b) return -g * (a // b) end},
}

op "fmod" {
  "Gives the remainder with the sign of a.",
  parameters = "a, b",
  dtypes = "numeric", fault = "division", formula = "fmod(a, b)", integer_formula = "truncated_remainder(a, b)",
  derivative = {a = same, b = function(g, a, b)
    local quotient = a:abs() // b:abs()
    return g * a:lt(0):logical_xor(b:lt(0)):where(quotient, -quotient)
  end},
}

op "reciprocal" {
  "Gives 1 / a.",
  formula = "1 / a", saves_copy = "a", is_cheap = true, derivative = {a = function(g, a) return -g / a / a end},
  complex_formula = "z_reciprocal(a)", complex_derivative = "holomorphic",
}

-- ---- Powers and roots ----

-- These need neither float64 nor a call of pow.
local SLOPES_OF_POWERS = {
  [0] = function(_, _) return nil end, function(g, _) return g end,
  internal.square_by_base, internal.cube_by_base, internal.fourth_power_by_base,
  [-1] = internal.inverse_by_base, [-2] = internal.inverse_square_by_base,
  [0.5] = internal.root_by_base, [-0.5] = internal.inverse_root_by_base, [1.5] = internal.root_of_cube_by_base,
}

-- A real base may be negative, and then has only a complex logarithm.
local function as_complex(base, like)
  return ty.is_tensor(base) and base:to(like:dtype()) or ty.complex(base, 0)
end

op "pow" {
  "Raises to a power, keeping integers whole: a ^ b.",
  parameters = "a, b", operator = "__pow", dtypes = "numeric", formula = "pow(a, b)",
  integer_formula = "integer_power(a, b)",
  chooses_kernels = true,
  derivative = {
    a = function(g, a, b)
      if SLOPES_OF_POWERS[b] then return SLOPES_OF_POWERS[b](g, a) end
      return internal.pow_by_base(g, a, b)
    end,
    b = function(g, a, b) return internal.pow_by_exponent(g, a, b) end,
  },
  domain = {0.5, 2.5},
  samples = {
    {"a ^ 0 * a, a ^ 1, a ^ 2, a ^ 3.0, a ^ 4, a ^ 5, a ^ int{1, 0, 3}, int{1, 2, 3} ^ a", {2, 3}},
    {"(a + 2) ^ -1, (a + 2) ^ 0.5", {2, 3}},
  },
  complex_formula = "z_pow(a, b)",
  complex_derivative = {
    a = function(g, a, b)
      if not ty.is_tensor(b) then return b ~= 0 and times_conj(g, a ^ (b - 1) * b) or nil end
      return times_conj(g, b:eq(0):where(1, as_complex(a, g)) ^ (b - 1) * b)
    end,
    b = function(g, a, result)
      a = as_complex(a, g)
      return times_conj(g, result * a:eq(0):where(1, a):log())
    end,
  },
}

op "c.whole_power" {
  "Raises a complex number to a small whole power.",
  parameters = "a, b", formula = "pow(a, b)", complex_formula = "z_whole_power(a, z_real(b))",
}

op "c.cube" {"Does a ^ 3.", dtypes = "numeric", formula = "a * a * a", integer_formula = "times(times(a, a), a)"}

op "internal.square_by_base" {
  "Gives the gradient of a ^ 2.",
  parameters = "g, a", formula = function(g, a) return g * a * 2 end,
}

op "internal.cube_by_base" {
  "Gives the gradient of a ^ 3.",
  parameters = "g, a", formula = function(g, a) return g * (a * a) * 3 end,
}

op "internal.fourth_power_by_base" {
  "Gives the gradient of a ^ 4.",
  parameters = "g, a", formula = function(g, a) return g * (a * a * a) * 4 end,
}

op "internal.inverse_by_base" {
  "Gives the gradient of a ^ -1.",
  parameters = "g, a", formula = function(g, a) return -g / a / a end,
}

op "internal.inverse_square_by_base" {
  "Gives the gradient of a ^ -2.",
  parameters = "g, a", formula = function(g, a) return g / a / a / a * -2 end,
}

-- To a fractional power, -0 counts as 0 and minus infinity as infinity.
local function as_base(a)
  return a:isinf():where(a:abs(), a + 0)
end

op "internal.root_by_base" {
  "Gives the gradient of a ^ 0.5.",
  parameters = "g, a", formula = function(g, a) return g / (as_base(a):sqrt() * 2) end,
}

op "internal.inverse_root_by_base" {
  "Gives the gradient of a ^ -0.5.",
  parameters = "g, a",
  formula = function(g, a)
    local base = as_base(a)
    return g / (base:sqrt() * -2) / base
  end,
}

op "internal.root_of_cube_by_base" {
  "Gives the gradient of a ^ 1.5.",
  parameters = "g, a", formula = function(g, a) return g * (as_base(a):sqrt() * 1.5) end,
}

-- In float32, a ^ (b - 1) could overflow, and b - 1 could round.
op "internal.pow_by_base" {
  "Gives the gradient of the base of any power.",
  parameters = "g, a, b", needs_float64 = true,
  formula = function(g, a, b) return g * b * (b:eq(0) & a:eq(0)):where(1, a) ^ (b - 1) end,
}

op "internal.pow_by_exponent" {
  "Gives the gradient of an exponent.",
  parameters = "g, a, b", needs_float64 = true,
  formula = function(g, a, b) return g * a ^ b * (a:eq(0) & b:ge(0)):where(1, a):log() end,
}

op "sqrt" {
  "Gives the square root.",
  formula = "sqrt(a)", derivative = {a = function(g, result) return g / (result * 2) end}, domain = {0.5, 2.5},
  complex_formula = "z_sqrt(a)", complex_derivative = "holomorphic",
}

op "rsqrt" {
  "Gives 1 over the square root.",
  formula = "1 / sqrt(a)", saves_copy = "a", is_cheap = true, domain = {0.5, 2.5},
  derivative = {a = function(g, a) return g * a:rsqrt() * -0.5 / a end},
  complex_formula = "z_reciprocal(z_sqrt(a))", complex_derivative = "holomorphic",
}

-- ---- Rounding ----

for _, row in ipairs{
  {"floor", "floor(a)", "Rounds down."},
  {"ceil", "ceil(a)", "Rounds up."},
  {"round", "rint(a)", "Rounds to the nearest whole number, and halves to the even one."},
  {"trunc", "trunc(a)", "Rounds toward zero."},
} do
  op(row[1]) {
    row[3], dtypes = "numeric", formula = row[2], integer_formula = "a", derivative = "zero", domain = {-3, 3},
  }
end

return op
