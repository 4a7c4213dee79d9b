-- The activations of neural networks.
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()

local internal = core.internal
local times_sech_squared = internal.times_sech_squared

-- Past this, the slope of an activation is that at infinity, where its formula would multiply 0 by infinity.
local FLAT_FROM = 1000

local function bounded(a) return a:clamp(-FLAT_FROM, FLAT_FROM) end
local function negative_part(a) return a:gt(0):where(0, a) end

op "sigmoid" {
  "Gives 1 / (1 + exp(-a)).",
  formula = "logistic(a)", saves_copy = "a", is_cheap = true,
  derivative = {a = function(g, a) return times_sech_squared(g, a, 0.5) end},
  complex_formula = "z_sigmoid(a)",
  complex_derivative = {a = function(g, a) return times_sech_squared(g, a:conj(), 0.5) end},
}

op "relu" {
  "Replaces negative values with 0.",
  dtypes = "numeric", formula = "a < 0 ? 0 : a", integer_formula = "is_negative(a) ? 0 : a",
  derivative = {a = function(g, result) return result:ne(0):where(g, 0) end},
}

op "leaky_relu" {
  "Multiplies negative values by a slope.",
  parameters = "a, slope = 0.01", formula = "a * (a > 0 ? 1 : slope)",
  derivative = {
    a = function(g, a, slope) return a:gt(0):where(g, g * slope) end,
    slope = function(g, a) return g * negative_part(a) end,
  },
}

op "elu" {
  "Replaces negative values with alpha * (exp(a) - 1).",
  parameters = "a, alpha = 1.0", formula = "exponential_unit(a, alpha)",
  derivative = {
    a = function(g, a, alpha)
      local root = (negative_part(a) * 0.5):exp()
      return a:gt(0):where(g, g * (root * alpha) * root)
    end,
    alpha = function(g, a) return g * negative_part(a):expm1() end,
  },
}

op "softplus" {
  "Gives log(1 + exp(a)), without overflow on the way.",
  formula = "log_add_exp(a, 0)", derivative = {a = function(g, a) return g * a:sigmoid() end},
}

op "silu" {
  "Gives a * sigmoid(a).",
  formula = "a / (1 + exp(-a))",
  derivative = {a = function(g, a)
    a = bounded(a)
    return g * (a:sigmoid() + times_sech_squared(a, a, 0.5))
  end},
}

op "gelu" {
  "Gives a times the standard normal distribution function of a.",
  options = {"approximate: 'none'|'tanh' = 'none'"}, formula = "a / 2 * (1 + erf(a * (T)0.7071067811865476))",
  c = "approximate ? MAP(gelu_tanh, a) : MAP(gelu, a)",
  chooses_kernels = true,
  derivative = {a = function(g, a, approximate)
    return (approximate == "tanh" and internal.gelu_tanh_by_input or internal.gelu_by_input)(g, a)
  end},
  samples = {{"a:gelu{approximate = 'tanh'}", {2, 3}}},
}

op "c.gelu_tanh" {"Does gelu by its approximation.", formula = "gelu_by_tanh(a)"}

op "internal.gelu_by_input" {
  "Gives the gradient of gelu.",
  parameters = "g, a",
  formula = function(g, a)
    a = bounded(a)
    return g * ((a * -math.sqrt(0.5)):erfc() * 0.5 + a * (a * a * -0.5):exp() * (1 / math.sqrt(2 * math.pi)))
  end,
}

op "internal.gelu_tanh_by_input" {
  "Gives the gradient of its approximation.",
  parameters = "g, a",
  formula = function(g, a)
    a = bounded(a)
    local scale, cubic, square = math.sqrt(2 / math.pi), 0.044715, a * a
    local inner, outer = a * (square * (scale * cubic) + scale), a * (square * (1.5 * scale * cubic) + scale / 2)
    return g * ((inner * 2):sigmoid() + times_sech_squared(outer, inner, 1))
  end,
}

return op
