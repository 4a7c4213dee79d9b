-- Small sums and products of matrices, for the derivatives of ty.linalg.
local core = require "tycho.core"
local tools = require "tycho.ops.tools"

local ty = core.functions

local algebra = {}

---The product of three, in the order that takes fewer multiplications.
function algebra.chain(a, b, c)
  local m, k, l, n = a:size(-2), a:size(-1), c:size(-2), c:size(-1)
  if k * n * (l + m + 0.0) < m * l * (k + n + 0.0) then return a:matmul(b:matmul(c)) end
  return a:matmul(b):matmul(c)
end

---Either term may be missing.
function algebra.plus(a, b)
  return a and b and a + b or a or b
end

function algebra.identity_for(matrices)
  return ty.eye(matrices:size(-1), {dtype = matrices:dtype(), device = matrices:device()})
end

---The conjugate transpose.
function algebra.adjoint(matrices)
  return tools.transposed(tools.conj(matrices))
end

---In float64 or complex128.
function algebra.wide(tensor)
  return tensor:to(tools.traits(tensor).is_complex and "complex128" or "float64")
end

---@param upper boolean
---@param is_strict? boolean Leaves out the diagonal.
function algebra.triangle(matrices, upper, is_strict)
  return upper and matrices:triu(is_strict and 1 or 0) or matrices:tril(is_strict and -1 or 0)
end

return algebra
