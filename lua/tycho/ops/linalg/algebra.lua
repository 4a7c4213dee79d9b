-- Small sums and products of matrices, for the derivatives of ty.linalg.
local core = require "tycho.core"

local algebra = {}

---The product of all its arguments.
function algebra.chain(product, factor, ...)
  if not factor then return product end
  return algebra.chain(product:matmul(factor), ...)
end

---Either term may be missing.
function algebra.plus(a, b)
  return a and b and a + b or a or b
end

function algebra.identity_for(matrices)
  return core.functions.eye(matrices:size(-1), {dtype = matrices:dtype(), device = matrices:device()})
end

return algebra
