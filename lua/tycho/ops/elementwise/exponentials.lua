-- Exponentials and logarithms.
--
-- Where a derivative could be had from the result, it may still save a copy of the input: the result has been rounded,
-- and expm1(-10) is -1 in float16.
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local POSITIVE = {0.5, 2.5}

op "exp" {
  "Raises e to the power a.",
  formula = "exp(a)", derivative = {a = function(g, result) return g * result end},
  complex_formula = "z_exp(a)",
  complex_derivative = {a = function(g, result) return core.internal.times_conj(g, result) end},
}

op "exp2" {
  "Raises 2 to the power a.",
  formula = "exp2(a)", saves_copy = "a", is_cheap = true,
  derivative = {a = function(g, a)
    local root = (a * 0.5):exp2()
    return g * root * math.log(2) * root
  end},
  complex_formula = "z_exp2(a)", complex_derivative = "holomorphic",
}

op "expm1" {
  "Gives exp(a) - 1, accurately near 0.",
  formula = "expm1(a)", saves_copy = "a", is_cheap = true, derivative = {a = function(g, a) return g * a:exp() end},
  complex_formula = "z_expm1(a)", complex_derivative = "holomorphic",
}

op "log" {
  "Gives the natural logarithm.",
  formula = "log(a)", derivative = {a = function(g, a) return g / a end}, domain = POSITIVE,
  complex_formula = "z_log(a)", complex_derivative = "holomorphic",
}

op "log1p" {
  "Gives log(1 + a), accurately near 0.",
  formula = "log1p(a)", derivative = {a = function(g, a) return g / (a + 1) end}, domain = POSITIVE,
  complex_formula = "z_log1p(a)", complex_derivative = "holomorphic",
}

op "log2" {
  "Gives the logarithm to base 2.",
  formula = "log2(a)", derivative = {a = function(g, a) return g * (1 / math.log(2)) / a end}, domain = POSITIVE,
  complex_formula = "z_log_over(a, Z_LN2)", complex_derivative = "holomorphic",
}

op "log10" {
  "Gives the logarithm to base 10.",
  formula = "log10(a)", derivative = {a = function(g, a) return g * (1 / math.log(10)) / a end}, domain = POSITIVE,
  complex_formula = "z_log_over(a, Z_LN10)", complex_derivative = "holomorphic",
}

op "logaddexp" {
  "Gives log(exp(a) + exp(b)), without overflow on the way.",
  parameters = "a, b", formula = "log_add_exp(a, b)",
  derivative = {
    a = function(g, a, b) return g * tools.difference(a, b):sigmoid() end,
    b = function(g, a, b) return g * tools.difference(b, a):sigmoid() end,
  },
}

return op
