-- Products of vectors and matrices, and ty.blas.
local core = require "tycho.core"
local tools = require "tycho.derivatives.tools"

local blas = core.blas
local same, scaled, transposed = tools.same, tools.scaled, tools.transposed

local rules = {}

-- The gradient of a transposed view is computed transposed, so that it reaches the matrix behind it with no copy.
local function product_for(layout, left, right)
  local strides = layout.strides
  if layout.is_contiguous or strides[#strides - 1] ~= 1 then return left:matmul(right) end
  return transposed(transposed(right):matmul(transposed(left)))
end

local function of_left(g, b, layout)
  if b:dim() == 1 then return g:unsqueeze(-1) * b end
  if #layout.shape == 1 then return b:matmul(g:unsqueeze(-1)):squeeze(-1) end
  return product_for(layout, g, transposed(b))
end

local function of_right(g, a, layout)
  local ndim = #layout.shape
  if a:dim() == 1 then return ndim == 1 and g * a or a:unsqueeze(-1) * g:unsqueeze(-2) end
  if ndim <= 2 and a:dim() > 2 then a, g = a:flatten(1, -2), g:flatten(1, -ndim) end -- one product sums over the batch
  return ndim == 1 and g:matmul(a) or product_for(layout, transposed(a), g)
end

rules.matmul = {"a b", a = of_left, b = of_right}
rules.dot = {"a b", a = function(g, b) return g * b end, b = function(g, a) return g * a end}

rules.outer = {"a b",
  a = function(g, b) return g:matmul(b:to(g:dtype())) end,
  b = function(g, a) return a:to(g:dtype()):matmul(g) end,
}

-- ---- beta * c + alpha * a * b. With a beta of 0, c is not read ----

local function of_addend(g, beta)
  return beta ~= 0 and scaled(g, beta) or nil
end

local function accumulated_product(default_beta)
  return {"c a b",
    c = function(g, beta) return of_addend(g, beta or default_beta) end,
    a = function(g, b, alpha, layout) return scaled(of_left(g, b, layout), alpha) end,
    b = function(g, a, alpha, layout) return scaled(of_right(g, a, layout), alpha) end,
  }
end

rules.addmm, rules.gemm_, rules.gemv_ = accumulated_product(1), accumulated_product(0), accumulated_product(0)

local function times_alpha(g, alpha) return g * alpha end

rules.scal_ = {"x alpha", x = times_alpha}
rules.axpy_ = {"y alpha x", y = same, x = times_alpha}

rules.ger_ = {"a alpha x y", a = same,
  x = function(g, alpha, y) return g:matmul(y) * alpha end,
  y = function(g, alpha, x) return x:matmul(g) * alpha end,
}

-- ---- Triangles ----

local function triangle(matrix, upper, is_strict)
  return upper and matrix:triu(is_strict and 1 or 0) or matrix:tril(is_strict and -1 or 0)
end

rules.syrk_ = {"c a",
  c = function(g, beta, upper) return triangle(g, not upper, true) + triangle(g, upper) * (beta or 0) end,
  a = function(g, a, alpha, upper)
    local written = triangle(g, upper)
    return scaled((written + written:t()):matmul(a), alpha)
  end,
}

rules.trsm_ = {"b a", ["b a"] = function(g, a, result, alpha, upper, left, unitriangular, wanted)
  local solved = blas.trsm_(g:clone(), a:t(), {upper = not upper, left = left, unitriangular = unitriangular})
  if not wanted.a then return scaled(solved, alpha) end
  local full = left == false and result:t():matmul(solved) or solved:matmul(result:t())
  return scaled(solved, alpha), -triangle(full, upper, unitriangular)
end}

return rules
