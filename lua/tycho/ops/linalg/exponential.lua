-- The exponential of a matrix.
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local ty = core.functions

op "internal.matrix_exp_derivative" {
  "Gives how fast the exponential of a changes as that moves in a direction.",
  parameters = "a: Tensor, direction: Tensor", c = "ty_matrix_exp_derivative", derivative = "none",
}

-- The same, as a corner of the exponential of {{a, direction}, {0, a}}. That is slower, but has derivatives itself.
local function derivative_by_blocks(a, direction)
  local n = a:size(-1)
  local blocks = ty.cat({ty.cat({a, direction}, -1), ty.cat({a:zeros_like(), a}, -1)}, -2)
  return core.linalg.matrix_exp(blocks):narrow(-2, 1, n):narrow(-1, n + 1, n)
end

op "linalg.matrix_exp" {
  "Gives the exponential of a square matrix: the sum of its powers over their factorials.",
  autocast = "float32",
  parameters = "a: Tensor", out = true, c = "ty_matrix_exp",
  derivative = {a = function(g, a, nested)
    return (nested and derivative_by_blocks or core.internal.matrix_exp_derivative)(tools.transposed(a), g)
  end},
  complex_derivative = "holomorphic",
  samples = {{"ty.linalg.matrix_exp(a), ty.linalg.matrix_exp(a[1] * 3)", {2, 3, 3}}},
}

return op
