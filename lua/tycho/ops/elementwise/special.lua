-- Special functions: the error function, the logarithm of the gamma function, and their relatives.
local checks = require "tycho.checks"
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()

local trigamma, higher_polygamma = core.internal.trigamma, core.internal.higher_polygamma

local POSITIVE, EULER = {0.5, 2.5}, 0.5772156649015329
local HIGHEST_ORDER = 170 -- the factorial of the next overflows

-- ---- The error function ----

local function error_slope(a)
  return (-a * a):exp() * (2 / math.sqrt(math.pi))
end

op "erf" {
  "Gives the error function.",
  formula = "erf(a)", derivative = {a = function(g, a) return g * error_slope(a) end},
}

op "erfc" {
  "Gives 1 - erf(a), accurately for a large a.",
  formula = "erfc(a)", derivative = {a = function(g, a) return -g * error_slope(a) end},
}

-- The derivative does not take the result, whose rounding the exponential would enlarge.
op "erfinv" {
  "Gives the inverse of erf: an infinity for -1 and 1, and NaN beyond them.",
  formula = "inverse_erf(a)", domain = {-0.9, 0.9},
  derivative = {a = function(g, a) return g / error_slope(a:erfinv()) end},
  known = {{0, 0}, {0.5, 0.4769362762044699}, {-0.99609375, -2.040452014605609}, {1, math.huge}, {2, 0 / 0}},
}

-- ---- The gamma function ----

op "lgamma" {
  "Gives the logarithm of the magnitude of the gamma function.",
  formula = "log_gamma(a)", derivative = {a = function(g, a) return g * a:digamma() end}, domain = POSITIVE,
  known = {{0.5, math.log(math.pi) / 2}, {1, 0}, {5, math.log(24)}, {-0.5, math.log(4 * math.pi) / 2}, {-2, math.huge}},
  samples = {{"(a * 0.4 - 2.5):lgamma(), (a + 40):lgamma()", {2, 3}}},
}

op "digamma" {
  "Gives the derivative of lgamma, which is NaN at the negative integers.",
  formula = "digamma(a)", derivative = {a = function(g, a) return g * trigamma(a) end}, domain = POSITIVE,
  known = {{1, -EULER}, {2, 1 - EULER}, {-0.5, 2 - EULER - math.log(4)}, {0, -math.huge}, {-2, 0 / 0}},
  samples = {{"(a * 0.4 - 2.5):digamma(), (a + 40):digamma()", {2, 3}}},
}

op "internal.trigamma" {
  "Gives the derivative of digamma.",
  formula = "trigamma(a)", derivative = {a = function(g, a) return g * higher_polygamma(2, a) end},
}

op "internal.higher_polygamma" {
  "Gives a further derivative of digamma.",
  parameters = "order, a", formula = "polygamma(order, a)",
  derivative = {order = "none", a = function(g, order, a) return g * higher_polygamma(order + 1, a) end},
}

op "polygamma" {
  "Gives derivative number n of digamma.",
  parameters = {"tensor: Tensor", ("n: count -- From 0 to %d."):format(HIGHEST_ORDER)},
  lua = function(tensor, n)
    checks.argument(n <= HIGHEST_ORDER, "at most " .. HIGHEST_ORDER, "n", n)
    return n == 0 and tensor:digamma() or n == 1 and trigamma(tensor) or higher_polygamma(n, tensor)
  end,
  samples = {{"(a + 3):polygamma($), (a * 0.2 - 2.5):polygamma($)", {2, 3}, each = "0 1 2"}},
}

return op
