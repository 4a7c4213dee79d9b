-- Tests, logic and bits. None gives a float, so none has a gradient.
local op = require "tycho.ops.declare" ()

local function declare(dtypes, parameters, rows)
  for _, row in ipairs(rows) do
    op(row[1]) {
      row[3], parameters = parameters, dtypes = dtypes, formula = row[2], integer_formula = row.integer_formula,
      complex_formula = row.complex_formula, operator = row.operator, derivative = "zero",
    }
  end
end

declare("test", "a, b", {
  {"eq", "a == b", "Gives the mask of a == b.", complex_formula = "z_equal(a, b)"},
  {"ne", "a != b", "Gives the mask of a ~= b.", complex_formula = "!z_equal(a, b)"},
  {"lt", "a < b", "Gives the mask of a < b."},
  {"le", "a <= b", "Gives the mask of a <= b."},
  {"gt", "a > b", "Gives the mask of a > b."},
  {"ge", "a >= b", "Gives the mask of a >= b."},
})

declare("test", "a", {
  {"isnan", "a != a", "Gives the mask of NaNs.", integer_formula = "0", complex_formula = "z_is_nan(a)"},
  {"isinf", "fabs(a) == T_HIGHEST", "Gives the mask of infinities.", integer_formula = "0",
    complex_formula = "z_is_infinite(a)"},
  {"isfinite", "fabs(a) < T_HIGHEST", "Gives the mask of what is neither infinite nor NaN.", integer_formula = "1",
    complex_formula = "z_is_finite(a)"},
})

declare("logic", "a, b", {
  {"logical_and", "a & b", "Gives the mask of where both are not zero."},
  {"logical_or", "a | b", "Gives the mask of where either is not zero."},
  {"logical_xor", "a ^ b", "Gives the mask of where just one is not zero."},
})

declare("logic", "a", {{"logical_not", "!a", "Gives the mask of zeros."}})

declare("bits", "a, b", {
  {"bitwise_and", "a & b", "Keeps the bits that both have: a & b.", operator = "__band"},
  {"bitwise_or", "a | b", "Keeps the bits that either has: a | b.", operator = "__bor"},
  {"bitwise_xor", "a ^ b", "Keeps the bits that just one has: a ~ b.", operator = "__bxor"},
})

declare("bits", "a", {{"bitwise_not", "a ^ (T_IS_BOOL ? 1 : (T)-1)", "Flips every bit: ~a.", operator = "__bnot"}})

declare("shift", "a, b", {
  {"bitwise_left_shift", "shifted_left(a, b)", "Shifts bits left: a << b.", operator = "__shl"},
  {"bitwise_right_shift", "shifted_right(a, b)", "Shifts bits right, keeping the sign: a >> b.", operator = "__shr"},
})

return op
