-- Small sums and products of matrices, for the derivatives of ty.linalg.
local core = require "tycho.core"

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
  return core.functions.eye(matrices:size(-1), {dtype = matrices:dtype(), device = matrices:device()})
end

return algebra
