-- ty.linalg. cholesky and eigh count as functions of a symmetric matrix, and pinv and lstsq keep their rank.
local checks = require "tycho.checks"
local core = require "tycho.core"
local tools = require "tycho.derivatives.tools"

local ty, linalg = core.functions, core.linalg
local transposed = tools.transposed

local rules = {}

local function chain(product, factor, ...)
  if not factor then return product end
  return chain(product:matmul(factor), ...)
end

local function plus(a, b)
  return a and b and a + b or a or b
end

local function identity_for(matrices)
  return ty.eye(matrices:size(-1), {dtype = matrices:dtype(), device = matrices:device()})
end

local function skew(matrices)
  return matrices - transposed(matrices)
end

local function mirrored_lower(matrices)
  return matrices:tril() + transposed(matrices:tril(-1))
end

-- ---- Solving ----

rules.inv = {"a", a = function(g, result) return -chain(transposed(result), g, transposed(result)) end}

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
  local unsigned = (u * tools.products_of_others(values):unsqueeze(-2)):matmul(vh)
  local signed = for_each_matrix((linalg.det(u) * linalg.det(vh)):sign(), unsigned)
  return is_finite:where(signed * of_rows:unsqueeze(-1) * of_columns:unsqueeze(-2), 0 / 0)
end

local function cofactors_if_regular(a)
  local is_regular, inverse = pcall(linalg.inv, a)
  return is_regular and for_each_matrix(linalg.det(a), transposed(inverse))
end

-- With more singular values of 0 than this, the cofactors and their derivatives of all usual orders are 0.
local MOST_SHIFTS = 8

-- The SVD has no derivative where singular values repeat. But cofactors are affine along a change of rank one, so they
-- are the mean of those on either side, where the rank is higher.
local function cofactors_by_shifts(a, shifts_left)
  local regular = cofactors_if_regular(a)
  if regular then return regular end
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

-- In float64, as a determinant may be out of range where its cofactors are not. A recording cannot see whether a matrix
-- is regular.
rules.det = {"a", a = function(g, a, nested)
  a = a:to("float64")
  if nested then return for_each_matrix(g, cofactors_by_shifts(a, MOST_SHIFTS)) end
  return for_each_matrix(g, not core.internal.is_recording() and cofactors_if_regular(a) or cofactors_by_svd(a))
end}

rules.slogdet = {"a -> sign logarithm", a = function(g_logarithm, a)
  if not g_logarithm then return nil end
  local is_regular, inverse = pcall(linalg.inv, a)
  if not is_regular then checks.refuse("the gradient of slogdet is an inverse, but %s", inverse) end
  return for_each_matrix(g_logarithm, transposed(inverse))
end}

rules.solve = {"a b", ["a b"] = function(g, a, result, left, wanted)
  local is_vector, side = result:dim() < a:dim(), left == false and -2 or -1
  if is_vector then g, result = g:unsqueeze(side), result:unsqueeze(side) end
  local solved = linalg.solve(transposed(a), g, {left = left, check = false})
  local by_a = wanted.a and -(left == false and transposed(result):matmul(solved) or solved:matmul(transposed(result)))
  return by_a, is_vector and solved:squeeze(side) or solved
end}

-- Its terms cancel by the square of the condition number, so they are in float64, at the rank that `a` itself has.
local function wide_pseudoinverse(a, options)
  options.out = ty.empty(transposed(a):shape(), {dtype = "float64", device = a:device()})
  return linalg.pinv(a, options), a:to("float64")
end

-- At full rank one term or both are only rounding.
local function of_pseudoinverse(g, inverse, a)
  local g_t, inverse_t = transposed(g), transposed(inverse)
  local rank = (a * inverse_t):sum({-2, -1}, {keepdim = true}):round()
  local outside_range, outside_rows = chain(g_t, inverse, inverse_t), chain(inverse_t, inverse, g_t)
  return rank:eq(a:size(-2)):where(0, outside_range - chain(a, inverse:matmul(outside_range)))
    + rank:eq(a:size(-1)):where(0, outside_rows - chain(outside_rows, inverse, a)) - chain(inverse_t, g, inverse_t)
end

rules.pinv = {"a", a = function(g, a, atol, rtol, hermitian)
  return of_pseudoinverse(g:to("float64"), wide_pseudoinverse(a, {atol = atol, rtol = rtol, hermitian = hermitian}))
end}

rules.lstsq = {"a b -> x residuals rank singular_values", ["a b"] = function(g, g_residuals, a, b, x, rcond)
  local is_vector, by_a, by_b = x:dim() < a:dim(), nil, nil
  if is_vector then g, b = g and g:unsqueeze(-1), b:unsqueeze(-1) end
  local inverse, wide = wide_pseudoinverse(a, {rtol = rcond})
  g, b = g and g:to("float64"), b:to("float64")
  if g then by_a, by_b = of_pseudoinverse(g:matmul(transposed(b)), inverse, wide), transposed(inverse):matmul(g) end
  if g_residuals then
    x = inverse:matmul(b)
    local misses = (b - wide:matmul(x)) * (g_residuals * 2):unsqueeze(-2)
    by_a, by_b = plus(by_a, -misses:matmul(transposed(x))), plus(by_b, misses)
  end
  return by_a, is_vector and by_b and by_b:squeeze(-1) or by_b
end}

-- ---- Factoring ----

rules.cholesky = {"a", a = function(g, result, upper)
  if upper then g, result = transposed(g), transposed(result) end
  local inverse = linalg.inv(result, {check = false})
  return chain(transposed(inverse), mirrored_lower(transposed(result):matmul(g)) * 0.5, inverse)
end}

local function of_tall_qr(g_q, g_r, q, r)
  local middle = plus(g_r and r:matmul(transposed(g_r)), g_q and -transposed(g_q):matmul(q))
  return linalg.solve(transposed(r), plus(g_q, q:matmul(mirrored_lower(middle))), {left = false})
end

rules.qr = {"a -> q r", a = function(g, g_r, q, r, mode, shape)
  local rows, columns = shape[#shape - 1], shape[#shape]
  if mode == "r" or mode == "complete" and rows > columns then
    checks.refuse("'qr' has no derivative in the mode '%s' for shape %s: use 'reduced'", mode, shape)
  end
  if rows >= columns then return of_tall_qr(g, g_r, q, r) end
  local square, rest = table.unpack(r:split({rows, columns - rows}, -1))
  local g_square, g_rest = table.unpack((g_r or r:zeros_like()):split({rows, columns - rows}, -1))
  return ty.cat({of_tall_qr(plus(g, chain(q, rest, transposed(g_rest))), g_square, q, square), q:matmul(g_rest)}, -1)
end}

-- At row i and column j, values[j] - values[i], and ones on the diagonal.
local function gaps(values)
  return values:unsqueeze(-2) - values:unsqueeze(-1) + identity_for(values)
end

local function diagonal_of(values)
  return values:unsqueeze(-2) * identity_for(values)
end

rules.eigh = {"a -> values vectors", a = function(g, g_vectors, values, vectors)
  local turn = g_vectors and skew(transposed(vectors):matmul(g_vectors)) / (gaps(values) * 2)
  return chain(vectors, plus(g and diagonal_of(g), turn), transposed(vectors))
end}

-- The part of the gradient that comes from the left vectors. For the right ones, all is transposed.
local function of_singular_vectors(g_u, u, values, vh)
  local count, scales = values:size(-1), values:unsqueeze(-2)
  if g_u:size(-1) > count and g_u:narrow(-1, count + 1, g_u:size(-1) - count):any() then
    checks.refuse("'svd' has no derivative of the vectors that full_matrices adds, as they are not unique")
  end
  g_u = g_u:narrow(-1, 1, count)
  local overlap = transposed(u):matmul(g_u)
  local turned = u:matmul(skew(overlap) / gaps(values * values) * scales)
  return (u:size(-2) > count and turned + (g_u - u:matmul(overlap)) / scales or turned):matmul(vh)
end

rules.svd = {"a -> u values vh", a = function(g, g_values, g_vh, u, values, vh)
  u, vh = u:narrow(-1, 1, values:size(-1)), vh:narrow(-2, 1, values:size(-1))
  local by_right = g_vh and transposed(of_singular_vectors(transposed(g_vh), transposed(vh), values, transposed(u)))
  local by_values = g_values and (u * g_values:unsqueeze(-2)):matmul(vh)
  return plus(plus(g and of_singular_vectors(g, u, values, vh), by_right), by_values)
end}

return rules
