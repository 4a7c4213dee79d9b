-- The maps from which the engine builds other operations. It chooses their dtypes itself.
local op = require "tycho.ops.declare" ()

op "c.copy" {"Gives its operand.", dtypes = "hidden", formula = "a", complex_formula = "a"}

op "c.exponent" {
  "Gives the exponent of the power of two next below the magnitude.",
  dtypes = "hidden", formula = "exponent_of(a)", integer_formula = "0",
  complex_formula = "exponent_of(z_larger_part(a))", gives_real = true,
}

op "c.rescale" {
  "Multiplies by 2 to the sum of two exponents.",
  parameters = "a, first, second", dtypes = "hidden", formula = "rescaled(a, first + second)", integer_formula = "0",
  complex_formula = "z_of(rescaled(a.re, first.re + second.re), rescaled(a.im, first.re + second.re))",
}

op "c.scale_into_range" {
  "Gives the power of two that brings the exponent of the larger of two magnitudes to within `reach` of 0.",
  parameters = "a, b, reach", dtypes = "hidden", integer_formula = "0",
  formula = "rescaled(1, smaller(larger(exponent_of(larger(a, b)), -reach), reach) - exponent_of(larger(a, b)))",
}

op "c.power_of_half" {
  "Gives a ^ 0.5, which differs from the square root at -0 and minus infinity.",
  dtypes = "hidden", formula = "sqrt(a == T_LOWEST ? T_HIGHEST : a + 0)", integer_formula = "0",
}

op "c.locate" {
  "Gives the offset of a position, which may count from the end.",
  parameters = "position, size, stride", dtypes = "hidden", fault = "position",
  formula = "0", integer_formula = "offset_of(position, size, stride)",
}

op "c.locate_further" {
  "Adds the offset of a position to an earlier one.",
  parameters = "position, size, stride, earlier", dtypes = "hidden", fault = "position",
  formula = "0", integer_formula = "plus(offset_of(position, size, stride), earlier)",
}

op "c.locate_label" {
  "Gives the offset of a label, which counts from 1 only.",
  parameters = "label, size, stride", dtypes = "hidden", fault = "label",
  formula = "0", integer_formula = "offset_of(is_negative(label) ? 0 : label, size, stride)",
}

op "c.even_edge" {
  "Gives an edge of equal bins, counted from 0.",
  parameters = "i, bins, low, high", dtypes = "hidden",
  formula = "even_edge(i, bins, low, high)", integer_formula = "0",
}

for _, fault in ipairs{"order", "range"} do
  op("c.check_" .. fault) {
    "Gives a, and fails where the bool b is false.",
    parameters = "a, b", dtypes = "hidden", fault = fault, formula = "a",
  }
end

op "internal.check_rate" {
  "Gives a, and fails if the integer b, which says whether a learning rate is valid, is 0.",
  parameters = "a, b", dtypes = "numeric", fault = "rate", formula = "a", derivative = "zero",
}

return op
