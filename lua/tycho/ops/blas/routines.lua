-- The routines of BLAS, on any strides.
local algebra = require "tycho.ops.linalg.algebra"
local core = require "tycho.core"
local dimensions = require "tycho.ops.reductions.dimensions"
local gradients = require "tycho.ops.products.gradients"
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local same, scaled, triangle = tools.same, tools.scaled, algebra.triangle

-- ---- Vectors ----

local function times_alpha(g, alpha) return g * alpha end

op "blas.dot" {
  "Sums the products of two vectors' elements, with no conjugate.",
  parameters = "x: Tensor, y: Tensor", c = "ty_dot(x, y, NULL, result)",
  derivative = {x = function(g, y) return g * y end, y = function(g, x) return g * x end},
  complex_derivative = "holomorphic",
  samples = {{"ty.blas.dot(a, b)", {3}, {3}}},
}

op "blas.nrm2" {
  "Gives a vector's length, with no overflow on the way.",
  parameters = "x: Tensor", c = "ty_blas_nrm2",
  derivative = {x = function(g, x, result, input_shape)
    return dimensions.of_norm(g, x, result, nil, 2, input_shape)
  end},
  complex_derivative = {x = function(g, x, result, input_shape)
    return dimensions.of_complex_norm(g, x, result, nil, 2, input_shape)
  end},
  samples = {{"ty.blas.nrm2(a)", {3}}},
}

op "blas.asum" {
  "Sums a vector's magnitudes.",
  parameters = "x: Tensor", c = "ty_blas_asum", derivative = {x = function(g, x) return g * x:sign() end},
  samples = {{"ty.blas.asum(a)", {3}}},
}

op "blas.iamax" {
  "Gives the position of a vector's first largest magnitude, or of its first NaN.",
  parameters = "x: Tensor", c = "ty_blas_iamax", derivative = "zero", samples = {{"ty.blas.iamax(a)", {3}}},
}

op "blas.axpy_" {
  "Adds alpha * x to y.",
  parameters = "y: Tensor, alpha: Scalar, x: Tensor", c = "ty_blas_axpy", derivative = {y = same, x = times_alpha},
  samples = {{"ty.blas.axpy_(a:clone(), 2, b)", {3}, {3}}},
}

op "blas.scal_" {
  "Multiplies x by alpha.",
  parameters = "x: Tensor, alpha: Scalar", c = "ty_blas_scal", derivative = {x = times_alpha},
  samples = {{"ty.blas.scal_(a:clone(), -3)", {3}}},
}

-- ---- Matrices ----

local ALPHA = "alpha: Scalar = 1 -- Scales the product."
local BETA = "beta: Scalar = 0 -- Scales the old values; with 0 they are not read."

op "blas.ger_" {
  "Adds alpha times the outer product of x and y to a.",
  parameters = "a: Tensor, alpha: Scalar, x: Tensor, y: Tensor", c = "ty_blas_ger",
  derivative = {
    a = same,
    x = function(g, alpha, y) return g:matmul(y) * alpha end,
    y = function(g, alpha, x) return x:matmul(g) * alpha end,
  },
  complex_derivative = "holomorphic",
  samples = {{"ty.blas.ger_(a:outer(b), 2, b, a)", {3}, {3}}},
}

op "blas.gemv_" {
  "Sets the vector y to alpha * a:matmul(x) + beta * y.",
  parameters = "y: Tensor, a: Tensor, x: Tensor", options = {ALPHA, BETA}, c = "ty_blas_gemv",
  derivative = {
    y = gradients.of_addend,
    a = function(g, x, alpha, input_layout) return gradients.of_scaled_left(g, x, alpha, input_layout) end,
    x = gradients.of_scaled_right,
  },
  complex_derivative = "holomorphic",
  samples = {{"ty.blas.gemv_(a[1]:clone(), b, a[2], $)", {2, 3}, {3, 3}, each = "{} {alpha=2,beta=-3}"}},
}

op "blas.gemm_" {
  "Sets the matrix c to alpha * a:matmul(b) + beta * c.",
  parameters = "c: Tensor, a: Tensor, b: Tensor", options = {ALPHA, BETA}, c = "ty_blas_gemm",
  derivative = {c = gradients.of_addend, a = gradients.of_scaled_left, b = gradients.of_scaled_right},
  complex_derivative = "holomorphic",
  samples = {{"ty.blas.gemm_(a:clone(), a, b, $)", {2, 3}, {3, 3}, each = "{} {alpha=2,beta=-3}"}},
}

-- ---- Triangles ----

op "blas.syrk_" {
  "Sets one triangle of c to that of alpha * a:matmul(a:t()) + beta * c.",
  parameters = "c: Tensor, a: Tensor",
  options = {ALPHA, BETA, "upper: boolean = false -- Writes the upper triangle, not the lower."},
  c = "ty_blas_syrk",
  derivative = {
    c = function(g, beta, upper) return triangle(g, not upper, true) + triangle(g, upper) * beta end,
    a = function(g, a, alpha, upper)
      local written = triangle(g, upper)
      return scaled((written + written:t()):matmul(a), alpha)
    end,
  },
  complex_derivative = "holomorphic",
  samples = {{"ty.blas.syrk_(a:clone(), b, $)", {2, 2}, {2, 3}, each = "{} {alpha=2,beta=-3,upper=true}"}},
}

op "blas.trsm_" {
  "Replaces b by the x of a x = alpha b, for a triangular a.",
  parameters = "b: Tensor, a: Tensor",
  options = {
    "alpha: Scalar = 1 -- Scales b.",
    "upper: boolean = false -- Reads the upper triangle of a, not the lower.",
    "left: boolean = true -- With false, solves x a = alpha b.",
    "unitriangular: boolean = false -- Takes the diagonal of a for ones.",
  },
  c = "ty_blas_trsm",
  derivative = {["b a"] = function(g, a, result, alpha, upper, left, unitriangular, wanted)
    local solved = core.blas.trsm_(g:clone(), a:t(), {upper = not upper, left = left, unitriangular = unitriangular})
    if not wanted.a then return scaled(solved, alpha) end
    local full = left and solved:matmul(result:t()) or result:t():matmul(solved)
    return scaled(solved, alpha), -triangle(full, upper, unitriangular)
  end},
  complex_derivative = "holomorphic",
  samples = {{
    "ty.blas.trsm_(a:clone(), invertible(b), $)", {3, 3}, {3, 3},
    each = "{} {alpha=2,upper=true} {left=false} {unitriangular=true,upper=true,left=false}",
  }},
}

return op
