-- Norms of vectors and matrices, by the orders that NumPy and PyTorch have.
local algebra = require "tycho.ops.linalg.algebra"
local checks = require "tycho.checks"
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local linalg = core.linalg

local ORD = "ord?: (number|'fro'|'nuc')"
local DIM = "dim?: Integers"

-- ---- Of matrices in the last two dimensions ----

local function extreme(values, ord)
  return values:norm(-1, {p = ord > 0 and math.huge or -math.huge})
end

local function by_columns(a, ord) return extreme(a:norm(-2, {p = 1}), ord) end
local function by_rows(a, ord) return extreme(a:norm(-1, {p = 1}), ord) end
local function by_singular_values(a, ord) return extreme(linalg.svdvals(a), ord) end

local NORMS = {
  fro = function(a) return a:norm{-2, -1} end,
  nuc = function(a) return linalg.svdvals(a):sum(-1) end,
  [1] = by_columns, [-1] = by_columns,
  [2] = by_singular_values, [-2] = by_singular_values,
  [math.huge] = by_rows, [-math.huge] = by_rows,
}

local function norm_for(ord)
  checks.argument(NORMS[ord], '"fro", "nuc", or 1, 2 or math.huge of either sign', "ord", ord)
  return NORMS[ord]
end

-- The rows and the columns, counted from the start, and an order of all dimensions that ends in them.
local function read_dims(a, dim)
  local dims, order = dim and tools.as_list(dim) or {-2, -1}, {}
  checks.argument(#dims == 2, "two dimensions", "dim", dim)
  local function resolved(given)
    a:size(given) -- which checks its range
    return tools.resolved(given, a:shape())
  end
  local rows, columns = resolved(dims[1]), resolved(dims[2])
  if rows == columns then checks.refuse("dimension %d is listed twice", rows) end
  for other = 1, a:dim() do order[#order + 1] = other ~= rows and other ~= columns and other or nil end
  return rows, columns, table.move({rows, columns}, 1, 2, #order + 1, order)
end

local function matrix_norm(a, ord, dim, keepdim)
  if a:dim() < 2 then tools.refuse_shape("matrices", a) end
  if not (dim or keepdim) then return norm_for(ord)(a, ord) end
  local rows, columns, order = read_dims(a, dim)
  local norms = norm_for(ord)(a:permute(order), ord)
  return keepdim and norms:unsqueeze(math.min(rows, columns)):unsqueeze(math.max(rows, columns)) or norms
end

local function vector_norm(x, ord, dim, keepdim)
  checks.argument(type(ord) == "number", "a number", "ord", ord)
  return x:norm(dim, {p = ord, keepdim = keepdim})
end

op "linalg.matrix_norm" {
  "Gives a norm of matrices: by default Frobenius's, over the last two dimensions.",
  autocast = "float32",
  parameters = {"a: Tensor", ORD .. ' -- "fro", "nuc", or 1, 2 or math.huge of either sign.'},
  options = {ORD, DIM .. " -- The two of the rows and the columns.", tools.KEEPDIM},
  lua = function(a, ord, dim, keepdim) return matrix_norm(a, ord or "fro", dim, keepdim) end,
  samples = {
    {"ty.linalg.@(a, $)", {2, 3, 4}, each = "'fro' 'nuc' 1 -1 2 -2 math.huge -math.huge"},
    {"ty.linalg.@(a), ty.linalg.@(a, {ord = 1, dim = {3, 1}, keepdim = true})", {2, 3, 4}},
  },
}

op "linalg.vector_norm" {
  "Gives the norm of any order, by default 2, over some dimensions or all.",
  autocast = "float32",
  parameters = "x: Tensor, ord?: (number)", options = {"ord?: (number)", DIM, tools.KEEPDIM},
  lua = function(x, ord, dim, keepdim) return vector_norm(x, ord or 2, dim, keepdim) end,
  samples = {{"ty.linalg.@(a), ty.linalg.@(a, 3, {dim = {1, -1}, keepdim = true})", {2, 3, 4}}},
}

op "linalg.norm" {
  "Gives vector_norm over one dimension, and matrix_norm over two. With no options, it is the length of all elements.",
  autocast = "float32",
  parameters = {"a: Tensor", ORD}, options = {ORD, DIM, tools.KEEPDIM},
  lua = function(a, ord, dim, keepdim)
    if not ord then return vector_norm(a, 2, dim, keepdim) end
    local count = dim and #tools.as_list(dim) or a:dim()
    if count > 2 and not dim then tools.refuse_shape("a vector or a matrix, or else the option dim", a) end
    return (count < 2 and vector_norm or matrix_norm)(a, ord, dim, keepdim)
  end,
  samples = {{"ty.linalg.@(a), ty.linalg.@(a[1], 1), ty.linalg.@(a, 1, {dim = 2})", {2, 3, 4}}},
}

-- inv would refuse a singular matrix, so the identity takes its place. The rest are in float64, as slogdet has them.
local function condition_by_inverse(a, norm, p)
  local is_singular = linalg.slogdet(a:detach()):eq(0)
  local wide = is_singular:unsqueeze(-1):unsqueeze(-1):where(algebra.identity_for(a), algebra.wide(a))
  local condition = norm(wide, p) * norm(linalg.inv(wide, {check = false}), p)
  return is_singular:where(math.huge, condition):to(tools.traits(a).real)
end

op "linalg.cond" {
  "Gives the condition number in an order of matrix_norm: by default the largest singular value over the smallest.",
  autocast = "float32",
  parameters = {"a: Tensor", "p?: (number|'fro'|'nuc')"}, options = {"p?: (number|'fro'|'nuc')"},
  lua = function(a, p)
    local norm = norm_for(p or 2)
    if a:dim() < 2 or a:size(-2) == 0 or a:size(-1) == 0 then tools.refuse_shape("matrices with elements", a) end
    if norm ~= by_singular_values then return condition_by_inverse(a, norm, p) end
    local values = linalg.svdvals(a)
    local largest, smallest = extreme(values, 1), extreme(values, -1)
    largest = largest:eq(0):where(1, largest) -- a matrix of zeros is singular, as any other
    return p == -2 and smallest / largest or largest / smallest
  end,
  samples = {{"ty.linalg.cond(invertible(a), $)", {2, 3, 3}, each = "nil -2 1 'fro'"}},
}

return op
