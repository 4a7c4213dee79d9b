-- Eigenvalues, singular values and their vectors. eigh is differentiated as a function of a Hermitian matrix.
local algebra = require "tycho.ops.linalg.algebra"
local checks = require "tycho.checks"
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local ty, linalg, internal = core.functions, core.linalg, core.internal
local adjoint, chain, plus, identity_for = algebra.adjoint, algebra.chain, algebra.plus, algebra.identity_for

local function skew(matrices)
  return matrices - adjoint(matrices)
end

-- At row i and column j, values[j] - values[i], and ones on the diagonal.
local function gaps(values)
  return values:unsqueeze(-2) - values:unsqueeze(-1) + identity_for(values)
end

local function diagonal_of(values)
  return values:unsqueeze(-2) * identity_for(values)
end

-- ---- The phases of complex vectors ----

-- A row: how fast the loss changes as each column is turned in the complex plane.
local function turning(g, vectors)
  return (g * vectors:conj()):imag():sum(-2, {keepdim = true})
end

-- The usual formulas need a loss that no phase changes. Each vector's largest element stays real, so a gradient by its
-- imaginary part is free, and is chosen to cancel the `rates` of turning.
local function without_turning(g, vectors, rates)
  if vectors:numel() == 0 then return g end
  local parts = vectors:real()
  local places = parts:detach():abs():argmax(-2, {keepdim = true})
  return g - ty.complex(0, parts:zeros_like():scatter(-2, places, rates / parts:gather(-2, places)))
end

local function at_fixed_phases(g, vectors)
  return tools.traits(vectors).is_complex and without_turning(g, vectors, turning(g, vectors)) or g
end

-- ---- Eigenvalues ----

local TRIANGLE = "UPLO: 'L'|'U' = 'L' -- Which triangle is read."

op "linalg.eigh" {
  "Gives the ascending eigenvalues of a symmetric or Hermitian matrix, and its eigenvectors as columns.",
  autocast = "float32",
  parameters = "a: Tensor", options = {TRIANGLE}, results = "values, vectors",
  c = "ty_eigh(a, UPLO == 1, values, vectors)",
  derivative = {a = function(g, g_vectors, values, vectors)
    if not g_vectors then return (vectors * g:unsqueeze(-2)):matmul(adjoint(vectors)) end
    local inverse = adjoint(vectors)
    local turn = skew(inverse:matmul(at_fixed_phases(g_vectors, vectors))) / (gaps(values) * 2)
    return chain(vectors, plus(g and diagonal_of(g), turn), inverse)
  end},
  samples = {
    {"local values, vectors = ty.linalg.eigh(symmetric(a)); return values, vectors ^ 2", {2, 3, 3}},
    {"(ty.linalg.eigh(symmetric(a), {UPLO = 'U'})), select(2, ty.linalg.eigh(symmetric(a))) ^ 2", {3, 3}},
  },
}

op "linalg.eig" {
  "Gives the eigenvalues of any square matrix, and its eigenvectors as columns of length 1. Both are complex.",
  autocast = "float32",
  parameters = "a: Tensor", results = "values, vectors", c = "ty_eig",
  derivative = {a = function(g, g_vectors, values, vectors)
    local rows = adjoint(vectors)
    local middle = g and g:unsqueeze(-1) * rows
    if g_vectors then
      g_vectors = at_fixed_phases(g_vectors, vectors)
      local across = g_vectors - vectors * (g_vectors * vectors:conj()):sum(-2, {keepdim = true})
      middle = plus(middle, (rows:matmul(across) / gaps(values):conj()):matmul(rows))
    end
    local are_independent, gradient = pcall(linalg.solve, rows, middle)
    if are_independent then return gradient end
    checks.refuse("the gradient of eig needs independent eigenvectors, but %s", gradient)
  end},
  samples = {{
    "local values, vectors = ty.linalg.eig(a); return (values ^ 3):real():sum(-1), (vectors ^ 2):real():sum(-1)",
    {2, 3, 3},
  }},
}

-- ---- Singular values ----

local function own_columns(g, count)
  if g:size(-1) > count and g:narrow(-1, count + 1, g:size(-1) - count):any() then
    checks.refuse("'svd' has no derivative of the vectors that full_matrices adds, as they are not unique")
  end
  return g:narrow(-1, 1, count)
end

-- The part of the gradient that comes from the left vectors. For the right ones, all is transposed. A complex pair of
-- vectors can also turn against each other, which gives the diagonal.
local function of_singular_vectors(g_u, u, values, vh)
  local scales, overlap, divisors = values:unsqueeze(-2), adjoint(u):matmul(g_u), gaps(values * values)
  if tools.traits(u).is_complex then divisors = diagonal_of(values):ne(0):where(4 * scales ^ 2, divisors) end
  local turned = u:matmul(skew(overlap) / divisors * scales)
  return (u:size(-2) > values:size(-1) and turned + (g_u - u:matmul(overlap)) / scales or turned):matmul(vh)
end

local function of_each_shape(text)
  return {text, {2, 3, 3}}, {text, {4, 2}}, {text, {2, 2, 4}}
end

op "linalg.svd" {
  "Factors a into u, descending singular values and vh.",
  autocast = "float32",
  parameters = "a: Tensor", options = {"full_matrices: boolean = true -- Makes u and vh square."},
  results = "u, values, vh", c = "ty_svd",
  derivative = {a = function(g, g_values, g_vh, u, values, vh)
    local count = values:size(-1)
    u, vh = u:narrow(-1, 1, count), vh:narrow(-2, 1, count)
    local g_u, g_v = g and own_columns(g, count), g_vh and own_columns(adjoint(g_vh), count)
    if tools.traits(u).is_complex and (g_u or g_v) then
      local rates = plus(g_u and turning(g_u, u), g_v and turning(g_v, adjoint(vh)))
      g_u = without_turning(g_u or u:zeros_like(), u, rates)
    end
    local by_right = g_v and adjoint(of_singular_vectors(g_v, adjoint(vh), values, adjoint(u)))
    local by_values = g_values and (u * g_values:unsqueeze(-2)):matmul(vh)
    return plus(plus(g_u and of_singular_vectors(g_u, u, values, vh), by_right), by_values)
  end},
  samples = {of_each_shape("local u, s, vh = ty.linalg.svd(a, {full_matrices = false}); "
    .. "return u ^ 2, s, vh ^ 2, u:matmul(vh), (select(2, ty.linalg.svd(a)))")},
}

-- ---- Values alone. Only their gradients need the vectors ----

op "internal.is_taping" {
  "Whether a gradient is being taken.",
  results = "is_so: boolean", c = "is_a_tape_open(call)", derivative = "zero",
}

op "internal.eigvals" {"Does eigvals.", parameters = "a: Tensor", c = "ty_eig(a, result, NULL)", derivative = "none"}
op "internal.svdvals" {"Does svdvals.", parameters = "a: Tensor", c = "ty_svdvals", derivative = "none"}

op "internal.eigvalsh" {
  "Does eigvalsh.",
  parameters = "a: Tensor, upper: boolean", c = "ty_eigh(a, upper, result, NULL)", derivative = "none",
}

op "linalg.eigvals" {
  "Gives the eigenvalues of any square matrix, as complex numbers.",
  autocast = "float32",
  parameters = "a: Tensor",
  lua = function(a) return internal.is_taping() and linalg.eig(a) or internal.eigvals(a) end,
  samples = {{"ty.linalg.eigvals(a):abs():sum(-1)", {2, 3, 3}}},
}

op "linalg.eigvalsh" {
  "Gives the ascending eigenvalues of a symmetric or Hermitian matrix.",
  autocast = "float32",
  parameters = "a: Tensor", options = {TRIANGLE},
  lua = function(a, UPLO)
    return internal.is_taping() and linalg.eigh(a, {UPLO = UPLO}) or internal.eigvalsh(a, UPLO == "U")
  end,
  samples = {{"ty.linalg.eigvalsh(symmetric(a), $)", {2, 3, 3}, each = "{} {UPLO='U'}"}},
}

op "linalg.svdvals" {
  "Gives the descending singular values.",
  autocast = "float32",
  parameters = "a: Tensor",
  lua = function(a)
    return internal.is_taping() and select(2, linalg.svd(a, {full_matrices = false})) or internal.svdvals(a)
  end,
  samples = {of_each_shape "ty.linalg.svdvals(a)"},
}

return op
