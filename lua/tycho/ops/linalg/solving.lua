-- Solutions, inverses and least squares. pinv and lstsq are differentiated at the rank that their matrix has.
local algebra = require "tycho.ops.linalg.algebra"
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local ty, linalg, internal = core.functions, core.linalg, core.internal
local adjoint, chain, plus, transposed = algebra.adjoint, algebra.chain, algebra.plus, tools.transposed
local triangle, widened = algebra.triangle, algebra.wide

-- ---- Square systems ----

local CHECK = "check: boolean = true -- With false, the condition is not estimated, and only a pivot of exactly 0 "
  .. "is an error."

-- `solve` takes the options for the transposed system.
local function of_solution(solve, options, g, a, x, wants_a)
  local is_vector = x:dim() < a:dim()
  if is_vector then g, x = g:unsqueeze(-1), x:unsqueeze(-1) end
  local solved = solve(transposed(a), g, options)
  local by_a = wants_a and (options.left and solved:neg():matmul(transposed(x)) or transposed(x):matmul(-solved))
  return by_a, is_vector and solved:squeeze(-1) or solved
end

op "linalg.solve" {
  "Gives the x of a x = b, for vectors or matrices b; a singular a is an error.",
  autocast = "float32",
  parameters = "a: Tensor, b: Tensor", options = {"left: boolean = true -- With false, solves x a = b.", CHECK},
  out = true, c = "(check ? ty_solve : ty_solve_unchecked)(a, b, left, out, result)",
  derivative = {["a b"] = function(g, a, result, left, wanted)
    return of_solution(linalg.solve, {left = left, check = false}, g, a, result, wanted.a)
  end},
  complex_derivative = "holomorphic",
  samples = {
    {"ty.linalg.@(invertible(a), b), ty.linalg.@(invertible(a), c)", {2, 3, 3}, {3, 4}, {2, 3, 1}},
    {"ty.linalg.@(invertible(a), b), ty.linalg.@(invertible(a), c)", {2, 3, 3}, {3}, {2, 3}},
    {"ty.linalg.@(invertible(a), b, {left = false}), ty.linalg.@(invertible(a)[1], b)", {2, 3, 3}, {2, 3, 3}},
  },
}

op "linalg.inv" {
  "Gives the inverse; a singular matrix is an error.",
  autocast = "float32",
  parameters = "a: Tensor", options = {CHECK}, out = true, c = "(check ? ty_inv : ty_inv_unchecked)(a, out, result)",
  derivative = {a = function(g, result) return -chain(transposed(result), g, transposed(result)) end},
  complex_derivative = "holomorphic",
  samples = {{"ty.linalg.inv(invertible(a))", {2, 3, 3}}},
}

-- ---- Triangular systems ----

op "linalg.solve_triangular" {
  "Gives the x of a x = b, from one triangle of a; a zero on its diagonal is an error.",
  autocast = "float32",
  parameters = "a: Tensor, b: Tensor",
  options = {
    "upper?: boolean -- Which triangle is read. It must be given.",
    "left: boolean = true -- With false, solves x a = b.",
    "unitriangular: boolean = false -- Takes the diagonal for ones.",
  },
  out = true,
  c = "has_upper ? ty_solve_triangular(a, b, upper, left, unitriangular, out, result) "
    .. ': TY_REFUSE("say which triangle to read, with {upper = true} or {upper = false}")',
  derivative = {["a b"] = function(g, a, result, upper, left, unitriangular, wanted)
    local options = {upper = not upper, left = left, unitriangular = unitriangular}
    local by_a, by_b = of_solution(linalg.solve_triangular, options, g, a, result, wanted.a)
    return by_a and triangle(by_a, upper, unitriangular), by_b
  end},
  complex_derivative = "holomorphic",
  samples = {
    {"ty.linalg.@(invertible(a), b, $)", {2, 3, 3}, {3, 3},
      each = "{upper=true} {upper=false,left=false} {upper=false,unitriangular=true}"},
    {"ty.linalg.@(invertible(a), b, {upper = false}), ty.linalg.@(invertible(a)[1], c, {upper = true})",
      {2, 3, 3}, {3}, {2, 3, 2}},
  },
}

op "linalg.cholesky_solve" {
  "Gives the x of a x = b, from the factor of a that cholesky gave.",
  autocast = "float32",
  parameters = "b: Tensor, factor: Tensor", options = {"upper: boolean = false -- The factor is the upper one."},
  out = true, c = "ty_cholesky_solve",
  derivative = {["b factor"] = function(g, factor, result, upper, wanted)
    local is_vector = result:dim() < factor:dim()
    if is_vector then g, result = g:unsqueeze(-1), result:unsqueeze(-1) end
    local solved = linalg.cholesky_solve(g, factor, {upper = upper})
    local by_b = is_vector and solved:squeeze(-1) or solved
    if not wanted.factor then return by_b end
    local half, read = solved:neg():matmul(adjoint(result)), triangle(factor, upper)
    local by_matrix = half + adjoint(half)
    return by_b, triangle(upper and read:matmul(by_matrix) or by_matrix:matmul(read), upper)
  end},
  samples = {
    {"ty.linalg.@(b, invertible(a), $), ty.linalg.@(c, invertible(a), $)", {2, 3, 3}, {3, 2}, {3},
      each = "{} {upper=true}"},
  },
}

-- ---- Any shape and rank ----

local ATOL = "atol: magnitude = 0 -- Singular values up to this count as 0."
local RTOL = "rtol?: magnitude -- And so do those up to this share of the largest."

-- Its terms cancel by the square of the condition number, so they are in float64, at the rank that `a` itself has.
local function wide_pseudoinverse(a, options)
  local dtype = tools.traits(a).is_complex and "complex128" or "float64"
  options.out = ty.empty(transposed(a):shape(), {dtype = dtype, device = a:device()})
  return linalg.pinv(a, options)
end

-- Gives what `term` computes, but 0 for the matrices where it is needless. A recording cannot see if that is all.
local function unless(is_needless, term)
  if not internal.is_recording() and is_needless:all() then return nil end
  return is_needless:where(0, term())
end

-- At full rank one term or both are exactly 0. They are dropped then, as they would add only rounding errors.
local function of_pseudoinverse(g, inverse, a)
  local g_t, inverse_t = adjoint(g), adjoint(inverse)
  local rank = (a * transposed(inverse)):sum({-2, -1}, {keepdim = true}):real():round()
  local outside_range = unless(rank:eq(a:size(-2)), function()
    local term = chain(g_t, inverse, inverse_t)
    return term - chain(a, inverse, term)
  end)
  local outside_rows = unless(rank:eq(a:size(-1)), function()
    local term = chain(inverse_t, inverse, g_t)
    return term - chain(term, inverse, a)
  end)
  local outside, inside = plus(outside_range, outside_rows), chain(inverse_t, g, inverse_t)
  return outside and outside - inside or -inside
end

op "linalg.pinv" {
  "Gives the Moore-Penrose pseudoinverse.",
  autocast = "float32",
  parameters = "a: Tensor",
  options = {
    ATOL, RTOL, "hermitian: boolean = false -- Takes a for symmetric or Hermitian, and reads its lower triangle.",
    "out?: Tensor -- Takes the result, and must have its shape.",
  },
  lua = function(a, atol, rtol, hermitian, out)
    return (internal.pinv(a, hermitian, atol, rtol, out and {out = out}))
  end,
  samples = {{"ty.linalg.pinv(a), ty.linalg.pinv(b), ty.linalg.pinv(c)", {2, 3, 3}, {4, 2}, {2, 2, 4}}},
}

op "internal.pinv" {
  "Gives the pseudoinverse, and while a gradient is being taken also gives it in float64.",
  parameters = "a: Tensor, hermitian: boolean, atol: magnitude, rtol?: magnitude", results = "result, wide", out = true,
  c = "ty_pinv_saving(a, atol, has_rtol ? rtol : TY_DEFAULT_TOLERANCE, hermitian, out, result, "
    .. "is_a_tape_open(call) ? wide : NULL)",
  derivative = {a = function(g, a, wide, atol, rtol, hermitian, nested)
    if nested or not wide then wide = wide_pseudoinverse(a, {atol = atol, rtol = rtol, hermitian = hermitian}) end
    return of_pseudoinverse(widened(g), wide, widened(a))
  end},
}

op "linalg.matrix_rank" {
  "Counts the singular values that pinv keeps.",
  autocast = "float32",
  parameters = "a: Tensor", options = {ATOL, RTOL}, derivative = "zero",
  c = "ty_matrix_rank(a, atol, has_rtol ? rtol : TY_DEFAULT_TOLERANCE, result)",
  samples = {{"ty.linalg.matrix_rank(a)", {4, 2}}},
}

local FIT = "local x, residuals = ty.linalg.lstsq(a, b); return x, residuals"

op "linalg.lstsq" {
  "Gives the shortest x that brings a x nearest to b, for any shape and rank.",
  autocast = "float32",
  parameters = "a: Tensor, b: Tensor",
  options = {"rcond?: magnitude -- Singular values up to that share of the largest count as 0."},
  results = {"solution", "residuals -- The sum of the squared errors of each column.", "rank", "singular_values"},
  c = "ty_lstsq(a, b, has_rcond ? rcond : TY_DEFAULT_TOLERANCE, solution, residuals, rank, singular_values)",
  derivative = {["a b"] = function(g, g_residuals, a, b, solution, rcond)
    local is_vector, by_a, by_b = solution:dim() < a:dim(), nil, nil
    if is_vector then g, b = g and g:unsqueeze(-1), b:unsqueeze(-1) end
    local inverse, wide = wide_pseudoinverse(a, {rtol = rcond}), widened(a)
    g, b = g and widened(g), widened(b)
    if g then by_a, by_b = of_pseudoinverse(g:matmul(adjoint(b)), inverse, wide), adjoint(inverse):matmul(g) end
    if g_residuals then
      local x = inverse:matmul(b)
      local misses = (b - wide:matmul(x)) * (g_residuals * 2):unsqueeze(-2)
      by_a, by_b = plus(by_a, -misses:matmul(adjoint(x))), plus(by_b, misses)
    end
    return by_a, is_vector and by_b and by_b:squeeze(-1) or by_b
  end},
  samples = {{FIT, {4, 2}, {4}}, {FIT, {2, 4, 2}, {2, 4, 3}}, {FIT, {2, 4}, {2, 3}}},
}

return op
