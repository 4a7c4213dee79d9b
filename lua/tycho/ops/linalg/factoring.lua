-- Factorizations into triangles. cholesky is differentiated as a function of a symmetric or Hermitian matrix.
local algebra = require "tycho.ops.linalg.algebra"
local checks = require "tycho.checks"
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local ty, linalg = core.functions, core.linalg
local adjoint, chain, plus, transposed = algebra.adjoint, algebra.chain, algebra.plus, tools.transposed

local function of_each_shape(text)
  return {text, {2, 3, 3}}, {text, {4, 2}}, {text, {2, 2, 4}}
end

local function square_and_rest(matrices, dim, count)
  return table.unpack(matrices:split({count, matrices:size(dim) - count}, dim))
end

-- ---- cholesky ----

local function mirrored_lower(matrices)
  return matrices:tril() + adjoint(matrices:tril(-1))
end

op "internal.invert_upper" {
  "Gives the inverse of the upper triangle.",
  parameters = "a: Tensor", c = "ty_invert_upper",
  derivative = {a = function(g, result) return -chain(adjoint(result), g, adjoint(result)):triu() end},
}

op "linalg.cholesky" {
  "Gives the lower triangular L whose product with its adjoint is a, which must be positive definite.",
  autocast = "float32",
  parameters = "a: Tensor",
  options = {"upper: boolean = false -- Reads the upper triangle, and gives the adjoint of L."},
  out = true, c = "ty_cholesky",
  derivative = {a = function(g, result, upper)
    if upper then g, result = adjoint(g), adjoint(result) end
    local inverse = core.internal.invert_upper(adjoint(result))
    return chain(inverse, mirrored_lower(adjoint(result):matmul(g)) * 0.5, adjoint(inverse))
  end},
  samples = {{"ty.linalg.cholesky(symmetric(invertible(a)), $)", {2, 3, 3}, each = "{} {upper=true}"}},
}

-- ---- qr ----

-- The diagonal of r is real, so that of `middle` loses its imaginary part.
local function of_tall_qr(g_q, g_r, q, r)
  local middle = plus(g_r and r:matmul(adjoint(g_r)), g_q and -adjoint(g_q):matmul(q))
  local mirrored = mirrored_lower(middle)
  if tools.traits(q).is_complex then mirrored = (mirrored + adjoint(mirrored)) * 0.5 end
  return linalg.solve(adjoint(r), plus(g_q, q:matmul(mirrored)), {left = false})
end

op "linalg.qr" {
  "Factors a into orthonormal columns and an upper triangle.",
  autocast = "float32",
  parameters = "a: Tensor", options = {"mode: 'reduced'|'complete'|'r' = 'reduced'"}, results = "q, r",
  c = "ty_qr(a, (ty_qr_mode)mode, q, r)",
  derivative = {a = function(g, g_r, q, r, mode, input_shape)
    local rows, columns = input_shape[#input_shape - 1], input_shape[#input_shape]
    if mode == "r" or mode == "complete" and rows > columns then
      checks.refuse("'qr' has no derivative in the mode '%s' for shape %s: use 'reduced'", mode, input_shape)
    end
    if rows >= columns then return of_tall_qr(g, g_r, q, r) end
    local square, rest = square_and_rest(r, -1, rows)
    local g_square, g_rest = square_and_rest(g_r or r:zeros_like(), -1, rows)
    local by_square = of_tall_qr(plus(g, chain(q, rest, adjoint(g_rest))), g_square, q, square)
    return ty.cat({by_square, q:matmul(g_rest)}, -1)
  end},
  samples = {of_each_shape "(ty.linalg.qr(a)), select(2, ty.linalg.qr(a)), ty.linalg.qr(a)"},
}

-- ---- lu ----

local function undo_lower(l, b)
  return linalg.solve_triangular(transposed(l), b, {upper = true, unitriangular = true})
end

local function undo_upper(u, b)
  return linalg.solve_triangular(transposed(u), b, {upper = false, left = false})
end

-- Of the matrix with its rows in the pivots' order.
local function of_square_lu(g_l, g_u, l, u)
  local middle = plus(g_l and transposed(l):matmul(g_l):tril(-1), g_u and g_u:matmul(transposed(u)):triu())
  return undo_lower(l, undo_upper(u, middle))
end

-- What lies beside or below the square is the solution of a triangular system.
local function of_lu(g_l, g_u, l, u)
  local count = l:size(-1)
  if u:size(-1) > count then
    local square, rest = square_and_rest(u, -1, count)
    local g_square, g_rest = square_and_rest(g_u or u:zeros_like(), -1, count)
    local by_rest = undo_lower(l, g_rest)
    return ty.cat({of_square_lu(plus(g_l, -by_rest:matmul(transposed(rest))), g_square, l, square), by_rest}, -1)
  elseif l:size(-2) > count then
    local square, rest = square_and_rest(l, -2, count)
    local g_square, g_rest = square_and_rest(g_l or l:zeros_like(), -2, count)
    local by_rest = undo_upper(u, g_rest)
    return ty.cat({of_square_lu(g_square, plus(g_u, -transposed(rest):matmul(by_rest)), square, u), by_rest}, -2)
  end
  return of_square_lu(g_l, g_u, l, u)
end

op "linalg.lu" {
  "Factors a into a permutation, a lower triangle with ones on its diagonal, and an upper triangle.",
  autocast = "float32",
  parameters = "a: Tensor", results = "p, l, u", c = "ty_lu",
  derivative = {a = function(g_l, g_u, p, l, u) return (g_l or g_u) and p:matmul(of_lu(g_l, g_u, l, u)) end},
  complex_derivative = "holomorphic",
  samples = {of_each_shape "(ty.linalg.lu(a)) * a:sum(), (select(3, ty.linalg.lu(a))), ty.linalg.lu(a)"},
}

return op
