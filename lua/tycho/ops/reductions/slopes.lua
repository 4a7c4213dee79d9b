-- The parts of the derivatives of reductions. Each takes one pass over the input.
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

-- ---- Totals, given the result with the reduced dimensions kept ----

for _, total in ipairs{
  {"count_ties", "Counts the elements that equal their minimum or maximum."},
  {"count_numbers", "Counts the elements that are not NaN."},
  {"sum_probabilities", "Adds up exp(tensor - its logsumexp), which is 1 but for the rounding of that."},
} do
  op("internal." .. total[1]) {
    total[2], parameters = "tensor: Tensor, reduced: Tensor", c = "ty_" .. total[1], derivative = "zero",
  }
end

-- ---- A gradient for each element ----

op "internal.unless_nan" {
  "Gives g where a is not NaN, and otherwise 0.",
  parameters = "g, a", formula = function(g, a) return a:isnan():where(0, g) end,
}

op "internal.if_extreme" {
  "Gives g where a is a minimum or maximum, and otherwise 0.",
  parameters = "g, a, extreme", formula = function(g, a, extreme) return (a:eq(extreme) | a:isnan()):where(g, 0) end,
}

op "internal.logsumexp_by_input" {
  "Gives the gradient of logsumexp. Equal infinities share it evenly, as in logaddexp.",
  parameters = "g, a, reduced, total",
  formula = function(g, a, reduced, total) return g / total * tools.difference(a, reduced):exp() end,
}

op "internal.times_deviation" {
  "Gives g * (a - mean) / divisor.",
  parameters = "g, a, mean, divisor", formula = function(g, a, mean, divisor) return g * ((a - mean) / divisor) end,
}

-- The elements are divided first, as g / length could overflow.
local function over_length(a, length)
  local is_zero = length:eq(0)
  return is_zero:where(0, a / is_zero:where(1, length))
end

op "internal.times_direction" {
  "Gives g * (a - mean) / length, which is 0 for a length of 0.",
  parameters = "g, a, mean, length",
  formula = function(g, a, mean, length) return g * over_length(a - mean, length) end,
}

op "internal.times_sign" {
  "Gives the gradient of the norm of order 1.",
  parameters = "g, a", formula = function(g, a) return g * a:sign() end,
}

op "internal.times_signed_square" {
  "Gives the gradient of the norm of order 3.",
  parameters = "g, a, norm",
  formula = function(g, a, norm)
    local ratio = over_length(a, norm)
    return ratio:eq(0):where(0, g * ratio * ratio:abs())
  end,
}

op "internal.norm_by_input" {
  "Gives the gradient of a norm, whose order is `power` + 1.",
  parameters = "g, a, norm, power",
  formula = function(g, a, norm, power)
    local ratio = over_length(a, norm)
    local is_zero = ratio:eq(0)
    return is_zero:where(0, g * a:sign() * is_zero:where(1, ratio:abs()) ^ power)
  end,
}

return op
