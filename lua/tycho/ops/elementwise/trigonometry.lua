-- The circular and hyperbolic functions, and their inverses.
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()

local times_sech_squared, over_conj = core.internal.times_sech_squared, core.internal.over_conj

-- ---- Circular ----

op "sin" {
  "Gives the sine of radians.",
  formula = "sin(a)", derivative = {a = function(g, a) return g * a:cos() end},
  complex_formula = "z_swapped(z_hyperbolic(z_swapped(a), true))", complex_derivative = "holomorphic",
}

op "cos" {
  "Gives the cosine of radians.",
  formula = "cos(a)", derivative = {a = function(g, a) return -g * a:sin() end},
  complex_formula = "z_hyperbolic(z_of(-a.im, a.re), false)", complex_derivative = "holomorphic",
}

op "tan" {
  "Gives the tangent of radians.",
  formula = "tan(a)", saves_copy = "a", is_cheap = true,
  derivative = {a = function(g, a)
    local tangent = a:tan()
    return g * (tangent * tangent + 1)
  end},
  complex_formula = "z_swapped(z_tanh(z_swapped(a)))",
  complex_derivative = {a = function(g, a)
    return times_sech_squared(g, core.functions.complex(a:imag(), a:real()), 1)
  end},
}

op "asin" {
  "Gives the arc sine.",
  formula = "asin(a)", derivative = {a = function(g, a) return g * ((1 - a) * (1 + a)):rsqrt() end},
  domain = {-0.9, 0.9},
  complex_formula = "z_asin(a)", complex_derivative = "holomorphic",
}

op "acos" {
  "Gives the arc cosine.",
  formula = "acos(a)", derivative = {a = function(g, a) return -g * ((1 - a) * (1 + a)):rsqrt() end},
  domain = {-0.9, 0.9},
  complex_formula = "z_acos(a)", complex_derivative = "holomorphic",
}

op "atan" {
  "Gives the arc tangent.",
  formula = "atan(a)",
  derivative = {a = function(g, a)
    local length = a:hypot(1)
    return g / length / length
  end},
  complex_formula = "z_swapped(z_atanh(z_swapped(a)))",
  complex_derivative = {a = function(g, a) return over_conj(g, a * a + 1) end},
}

-- ---- Of a point in the plane. Between subnormals and overflow, float32 has no room for their derivatives ----

-- Gives one coordinate of the point's direction, and the point's distance, or 1 for none.
local function direction(own, other)
  local length = own:hypot(other)
  length = length:eq(0):where(1, length)
  return own:isinf():where(own:sign(), own / length), length
end

op "atan2" {
  "Gives the angle of the point (b, a), from -pi to pi.",
  parameters = "a, b", formula = "atan2(a, b)", needs_float64 = true,
  derivative = {
    a = function(g, a, b)
      local cosine, length = direction(b, a)
      return g * (cosine / length)
    end,
    b = function(g, a, b)
      local sine, length = direction(a, b)
      return -g * (sine / length)
    end,
  },
  samples = {{"a:atan2(int{1, 2, 3})", {2, 3}}},
}

-- CUDA's hypot may round the largest number up to infinity.
op "hypot" {
  "Gives sqrt(a * a + b * b), without overflow on the way.",
  parameters = "a, b", formula = "hypot(a, b) > fabs(a) + fabs(b) ? fabs(a) + fabs(b) : hypot(a, b)",
  needs_float64 = true,
  derivative = {
    a = function(g, a, b) return g * direction(a, b) end,
    b = function(g, a, b) return g * direction(b, a) end,
  },
}

-- ---- Hyperbolic ----

op "sinh" {
  "Gives the hyperbolic sine.",
  formula = "sinh(a)", derivative = {a = function(g, a) return g * a:cosh() end},
  complex_formula = "z_hyperbolic(a, true)", complex_derivative = "holomorphic",
}

op "cosh" {
  "Gives the hyperbolic cosine.",
  formula = "cosh(a)", derivative = {a = function(g, a) return g * a:sinh() end},
  complex_formula = "z_hyperbolic(a, false)", complex_derivative = "holomorphic",
}

-- The slope could be had from the result, but not once that has been rounded: tanh(5) is 1 in float16.
op "tanh" {
  "Gives the hyperbolic tangent.",
  formula = "tanh(a)", saves_copy = "a", is_cheap = true,
  derivative = {a = function(g, a) return times_sech_squared(g, a, 1) end},
  complex_formula = "z_tanh(a)",
  complex_derivative = {a = function(g, a) return times_sech_squared(g, a:conj(), 1) end},
}

op "internal.times_sech_squared" {
  "Gives value * (scale * sech(scale * a))^2: the slope of tanh for a scale of 1, and of the sigmoid for a half.",
  parameters = "value, a, scale", formula = "times_sech_squared(value, a, scale)",
  derivative = {
    value = function(g, a, scale) return times_sech_squared(g, a, scale) end,
    a = function(g, value, a, scale)
      return times_sech_squared(g * value, a, scale) * (a * scale):tanh() * (-2 * scale)
    end,
    scale = "none",
  },
  complex_formula = "z_mul(z_scaled(value, scale.re * scale.re), z_sech_squared(z_scaled(a, z_real(scale))))",
  complex_derivative = "holomorphic",
}

op "asinh" {
  "Gives the inverse of sinh.",
  formula = "asinh(a)", derivative = {a = function(g, a) return g / a:hypot(1) end},
  complex_formula = "z_swapped(z_asin(z_swapped(a)))",
  complex_derivative = {a = function(g, a) return over_conj(g, (a * a + 1):sqrt()) end},
}

op "acosh" {
  "Gives the inverse of cosh.",
  formula = "acosh(a)", domain = {1.5, 3.5},
  derivative = {a = function(g, a) return g * (a - 1):rsqrt() * (a + 1):rsqrt() end},
  complex_formula = "z_acosh(a)", complex_derivative = "holomorphic",
}

op "atanh" {
  "Gives the inverse of tanh.",
  formula = "atanh(a)", derivative = {a = function(g, a) return g / (1 - a) / (1 + a) end}, domain = {-0.9, 0.9},
  complex_formula = "z_atanh(a)", complex_derivative = "holomorphic",
}

return op
