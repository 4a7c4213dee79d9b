-- Determinants, whose gradients are cofactors.
local algebra = require "tycho.ops.linalg.algebra"
local checks = require "tycho.checks"
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local ty, linalg, transposed = core.functions, core.linalg, tools.transposed

local function for_each_matrix(g, matrices)
  return g:unsqueeze(-1):unsqueeze(-1) * matrices
end

-- Also gives, for each row, the factor by which that shrinks its cofactors.
local function with_unit_rows(matrices)
  local lengths = matrices:norm(-1, {p = 2})
  lengths = lengths:eq(0):where(1, lengths)
  return matrices / lengths:unsqueeze(-1), tools.products_of_others(lengths)
end

-- This holds for a singular matrix too. The SVD would lose small rows and columns, so they are scaled first.
local function cofactors_by_svd(a)
  local is_finite = a:isfinite():all({-2, -1, keepdim = true})
  local rows, of_rows = with_unit_rows(is_finite:where(a, 0))
  local columns, of_columns = with_unit_rows(transposed(rows))
  local u, values, vh = linalg.svd(transposed(columns))
  local unsigned = tools.conj((u * tools.products_of_others(values):unsqueeze(-2)):matmul(vh))
  local signed = for_each_matrix((linalg.det(u) * linalg.det(vh)):sign(), unsigned)
  return is_finite:where(signed * of_rows:unsqueeze(-1) * of_columns:unsqueeze(-2), 0 / 0)
end

op "internal.cofactors" {
  "Gives the determinant times the transposed inverse, or NaN for a matrix that has no inverse.",
  parameters = "a: Tensor", c = "ty_cofactors",
  derivative = {a = function(g, a, result)
    local inverse = transposed(linalg.inv(a))
    return for_each_matrix((g * result):sum{-2, -1}, inverse) - algebra.chain(result, transposed(g), inverse)
  end},
  complex_derivative = "holomorphic",
}

-- The SVD is accurate only beside the largest singular value, so it is the last resort. A recording cannot see if any
-- matrix needs it.
local function cofactors(a)
  local by_inverse = core.internal.cofactors(a)
  local has_failed = by_inverse:isnan()
  if not core.internal.is_recording() and not has_failed:any() then return by_inverse end
  return has_failed:where(cofactors_by_svd(a), by_inverse)
end

-- With more singular values of 0 than this, the cofactors and their derivatives of all usual orders are 0.
local MOST_SHIFTS = 8

-- The SVD has no derivative where singular values repeat. But cofactors are affine along a change of rank one, so they
-- are the mean of those on either side, where the rank is higher.
local function cofactors_by_shifts(a, shifts_left)
  if pcall(linalg.inv, a) then return core.internal.cofactors(a) end
  if a:dim() > 2 then
    local each = a:unbind(1)
    for i, matrices in ipairs(each) do each[i] = cofactors_by_shifts(matrices, shifts_left) end
    return ty.stack(each)
  end
  if #a - linalg.matrix_rank(a):item() > shifts_left or shifts_left == 0 then return a * 0 end
  local u, values, vh = linalg.svd(a:detach())
  local shift = u:select(2, -1):outer(vh[-1]) * (values[1] > 0 and values[1] or 1)
  return (cofactors_by_shifts(a + shift, shifts_left - 1) + cofactors_by_shifts(a - shift, shifts_left - 1)) / 2
end

op "linalg.det" {
  "Gives the determinant.",
  autocast = "float32",
  parameters = "a: Tensor", out = true, c = "ty_det",
  -- In float64, as an inverse may be out of range, or singular to within rounding, where the cofactors are not.
  derivative = {a = function(g, a, nested)
    a = algebra.wide(a)
    return for_each_matrix(g, nested and cofactors_by_shifts(a, MOST_SHIFTS) or cofactors(a))
  end},
  complex_derivative = "holomorphic",
  samples = {{"ty.linalg.det(invertible(a))", {2, 3, 3}}},
}

local function of_logarithm(g, a)
  local is_invertible, inverse = pcall(linalg.inv, a)
  if not is_invertible then checks.refuse("the gradient of slogdet is an inverse, but %s", inverse) end
  return for_each_matrix(g, algebra.adjoint(inverse))
end

op "linalg.slogdet" {
  "Gives the determinant's sign, and the logarithm of its magnitude.",
  autocast = "float32",
  parameters = "a: Tensor", results = "sign, logarithm", c = "ty_slogdet",
  derivative = {a = function(g_logarithm, a) return g_logarithm and of_logarithm(g_logarithm, a) end},
  complex_derivative = {a = function(g, g_logarithm, a, sign)
    return of_logarithm(ty.complex(g_logarithm or 0, g and (g * sign:conj()):imag() or 0), a)
  end},
  samples = {{"ty.linalg.slogdet(invertible(a))", {2, 3, 3}}},
}

return op
