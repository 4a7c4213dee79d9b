-- Factorizations. cholesky and eigh are differentiated as functions of a symmetric matrix.
local algebra = require "tycho.ops.linalg.algebra"
local checks = require "tycho.checks"
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local ty, linalg = core.functions, core.linalg
local chain, plus, identity_for, transposed = algebra.chain, algebra.plus, algebra.identity_for, tools.transposed

local function of_each_shape(text)
  return {text, {2, 3, 3}}, {text, {4, 2}}, {text, {2, 2, 4}}
end

-- ---- Into triangles ----

local function mirrored_lower(matrices)
  return matrices:tril() + transposed(matrices:tril(-1))
end

op "internal.invert_upper" {
  "Gives the inverse of the upper triangle.",
  parameters = "a: Tensor", c = "ty_invert_upper",
  derivative = {a = function(g, result) return -chain(transposed(result), g, transposed(result)):triu() end},
}

op "linalg.cholesky" {
  "Gives the lower triangular L whose product with its transpose is a, which must be positive definite.",
  autocast = "float32",
  parameters = "a: Tensor",
  options = {"upper: boolean = false -- Reads the upper triangle, and gives the transpose of L."},
  out = true, c = "ty_cholesky",
  derivative = {a = function(g, result, upper)
    if upper then g, result = transposed(g), transposed(result) end
    local inverse = core.internal.invert_upper(transposed(result))
    return chain(inverse, mirrored_lower(transposed(result):matmul(g)) * 0.5, transposed(inverse))
  end},
  samples = {{"ty.linalg.cholesky(symmetric(invertible(a)), $)", {2, 3, 3}, each = "{} {upper=true}"}},
}

local function of_tall_qr(g_q, g_r, q, r)
  local middle = plus(g_r and r:matmul(transposed(g_r)), g_q and -transposed(g_q):matmul(q))
  return linalg.solve(transposed(r), plus(g_q, q:matmul(mirrored_lower(middle))), {left = false})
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
    local square, rest = table.unpack(r:split({rows, columns - rows}, -1))
    local g_square, g_rest = table.unpack((g_r or r:zeros_like()):split({rows, columns - rows}, -1))
    local by_square = of_tall_qr(plus(g, chain(q, rest, transposed(g_rest))), g_square, q, square)
    return ty.cat({by_square, q:matmul(g_rest)}, -1)
  end},
  samples = {of_each_shape "(ty.linalg.qr(a)), select(2, ty.linalg.qr(a)), ty.linalg.qr(a)"},
}

-- ---- Into values and vectors ----

local function skew(matrices)
  return matrices - transposed(matrices)
end

-- At row i and column j, values[j] - values[i], and ones on the diagonal.
local function gaps(values)
  return values:unsqueeze(-2) - values:unsqueeze(-1) + identity_for(values)
end

local function diagonal_of(values)
  return values:unsqueeze(-2) * identity_for(values)
end

op "linalg.eigh" {
  "Gives the ascending eigenvalues of a symmetric matrix, and its eigenvectors as columns.",
  autocast = "float32",
  parameters = "a: Tensor", options = {"UPLO: 'L'|'U' = 'L' -- Which triangle is read."}, results = "values, vectors",
  c = "ty_eigh(a, UPLO == 1, values, vectors)",
  derivative = {a = function(g, g_vectors, values, vectors)
    if not g_vectors then return (vectors * g:unsqueeze(-2)):matmul(transposed(vectors)) end
    local turn = skew(transposed(vectors):matmul(g_vectors)) / (gaps(values) * 2)
    return chain(vectors, plus(g and diagonal_of(g), turn), transposed(vectors))
  end},
  samples = {
    {"local values, vectors = ty.linalg.eigh(symmetric(a)); return values, vectors ^ 2", {2, 3, 3}},
    {"(ty.linalg.eigh(symmetric(a), {UPLO = 'U'})), select(2, ty.linalg.eigh(symmetric(a))) ^ 2", {3, 3}},
  },
}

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

op "linalg.svd" {
  "Factors a into u, descending singular values and vh.",
  autocast = "float32",
  parameters = "a: Tensor", options = {"full_matrices: boolean = true -- Makes u and vh square."},
  results = "u, values, vh", c = "ty_svd",
  derivative = {a = function(g, g_values, g_vh, u, values, vh)
    u, vh = u:narrow(-1, 1, values:size(-1)), vh:narrow(-2, 1, values:size(-1))
    local by_right = g_vh and transposed(of_singular_vectors(transposed(g_vh), transposed(vh), values, transposed(u)))
    local by_values = g_values and (u * g_values:unsqueeze(-2)):matmul(vh)
    return plus(plus(g and of_singular_vectors(g, u, values, vh), by_right), by_values)
  end},
  samples = {of_each_shape("local u, s, vh = ty.linalg.svd(a, {full_matrices = false}); "
    .. "return u ^ 2, s, vh ^ 2, u:matmul(vh), (select(2, ty.linalg.svd(a)))")},
}

return op
