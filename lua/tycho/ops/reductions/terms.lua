-- What the engine's reductions make of each element before they fold it, and of a total afterwards.
local op = require "tycho.ops.declare" ()

local function term(name, parameters, formula, summary)
  op("c." .. name) {summary, parameters = parameters, dtypes = "hidden", formula = formula, integer_formula = "0"}
end

term("zero_for_nan", "a", "a != a ? 0 : a", "Gives what an element adds to a sum that leaves NaN out.")
term("one_unless_nan", "a", "a != a ? 0 : 1", "Counts the elements that are not NaN.")
term("one_unless_zero", "a", "a != 0 ? 1 : 0", "Counts the elements that are not zero.")
term("one_if_extreme", "a, extreme", "((a == extreme) | (a != a)) ? 1 : 0", "Counts the ties for a minimum or maximum.")
term("squared", "a", "a * a", "Gives the square.")
term("deviation", "a, origin, mean", "a - origin - mean", "Takes off a mean that is counted from an origin.")
term("squared_deviation", "a, origin, mean", "square_of(a - origin - mean)", "Gives the square of a deviation.")
term("distance", "a, b", "fabs(a - b)", "Gives the magnitude of the difference.")

term("scaled_square", "a, origin, mean, largest", "square_of((a - origin - mean) * scale_for_squares(largest))",
  "Gives a squared deviation, scaled to stay in range.")
term("unscaled_root", "total, largest", "sqrt(total) / scale_for_squares(largest)", "Undoes scaled_square.")

term("relative_power", "a, p, extreme", "pow(fabs(a) / usable_divisor(extreme), p)",
  "Gives a power of the magnitude over the extreme one, which stays in range.")
term("relative_cube", "a, extreme", "square_of(a / usable_divisor(extreme)) * fabs(a / usable_divisor(extreme))",
  "Does relative_power for an order of 3.")
term("absolute_root", "total, p, extreme", "pow(total, 1 / p) * usable_divisor(extreme)", "Undoes relative_power.")

term("exp_below", "a, largest", "exp(a == largest ? 0 : a - largest)",
  "Gives the exponential of the distance below the largest element. Equal infinities are no distance apart.")
term("log_above", "total, largest", "log(total) + largest", "Undoes exp_below.")

return op
