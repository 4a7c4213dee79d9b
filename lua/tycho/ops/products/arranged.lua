-- Products that are matmul or mul in another arrangement, and powers of matrices.
local checks = require "tycho.checks"
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local ty = core.functions

-- ---- Of elements ----

-- Rearranges the gradient of a Kronecker product to have each block as a row.
local function blocks_as_rows(g, own, others)
  local sizes, outer, inner = {}, {}, {}
  local function split_off(dims, size)
    if (size or 1) == 1 then return end
    sizes[#sizes + 1] = size
    dims[#dims + 1] = #sizes
  end
  for from_end = g:dim() - 1, 0, -1 do
    split_off(outer, own[#own - from_end])
    split_off(inner, others[#others - from_end])
  end
  return g:reshape(sizes):permute(table.move(inner, 1, #inner, #outer + 1, outer)):reshape(own:numel(), others:numel())
end

local function of_kron(g, tensor, other, wanted)
  local function as_vector(factor) return tools.beside(factor, g):to(g:dtype()):reshape(-1) end
  local blocks = blocks_as_rows(g, tensor:shape(), other:shape())
  return wanted.tensor and blocks:matmul(as_vector(other)):view(tensor:shape()) or nil,
    wanted.other and as_vector(tensor):matmul(blocks):view(other:shape()) or nil
end

op "kron" {
  "Gives the Kronecker product: a copy of `other` for each element, scaled by it.",
  parameters = "tensor: Tensor, other: Tensor", c = "ty_kron",
  derivative = {["tensor other"] = of_kron},
  complex_derivative = "holomorphic",
  samples = {{"a:kron(b), b[1]:kron(a), a:sum():kron(b:sum()), int{1, 2}:kron(b)", {2, 3, 4}, {2, 3, 1}}},
}

-- ---- tensordot ----

local function is_list(value)
  if type(value) ~= "table" then return false end
  local count = 0
  for _ in pairs(value) do count = count + 1 end
  return count == #value
end

local function read_pairs(tensor, dims)
  if type(dims) == "table" then
    local own, others = dims[1], dims[2]
    local are_lists = #dims == 2 and is_list(own) and is_list(others)
    checks.argument(are_lists and #own == #others, "a count, or two lists of one length", "dims", dims)
    return own, others
  end
  local count, own, others = checks.integer(dims, "dims", 2), {}, {}
  checks.argument(count >= 0 and count <= tensor:dim(), "a count of up to " .. tensor:dim(), "dims", count)
  for i = 1, count do own[i], others[i] = i - count - 1, i end
  return own, others
end

-- Gives a matrix whose rows are the dimensions that are not summed, and adds their sizes to `shape`.
local function as_matrix(tensor, summed, shape)
  local order, last, is_summed, rows, columns = {}, {}, {}, 1, 1
  for i, dim in ipairs(summed) do
    columns = columns * tensor:size(checks.integer(dim, "dims"))
    last[i] = dim < 0 and dim + tensor:dim() + 1 or dim
    if is_summed[last[i]] then checks.refuse("dimension %d is listed twice", last[i]) end
    is_summed[last[i]] = true
  end
  for dim, size in ipairs(tensor:shape()) do
    if not is_summed[dim] then order[#order + 1], shape[#shape + 1], rows = dim, size, rows * size end
  end
  return tensor:permute(table.move(last, 1, #last, #order + 1, order)):reshape(rows, columns)
end

op "tensordot" {
  "Sums products over pairs of dimensions: so many of the last and of the first, 2 unless told, or those in two lists.",
  autocast = "half",
  parameters = "tensor: Tensor, other: Tensor, dims?: (integer|integer[][])",
  lua = function(tensor, other, dims)
    local shape, own, others = {}, read_pairs(tensor, dims)
    local a, b = as_matrix(tensor, own, shape), as_matrix(other, others, shape)
    for i = 1, #own do
      if tensor:size(own[i]) ~= other:size(others[i]) then
        checks.refuse("dimension %d of %s does not match dimension %d of %s", own[i], tensor:shape(), others[i],
          other:shape())
      end
    end
    return a:matmul(b:t()):view(shape)
  end,
  samples = {{"a:tensordot(b, {{2, 1}, {2, 1}}), b:tensordot(b, 0)", {2, 3, 4}, {2, 3, 1}}},
}

-- ---- Of a matrix with itself ----

op "matrix_power" {
  "Raises square matrices to a whole power. A negative one takes the inverse.",
  parameters = "tensor: Tensor, n: integer",
  lua = function(tensor, n)
    if tensor:dim() < 2 or tensor:size(-1) ~= tensor:size(-2) then tools.refuse_shape("square matrices", tensor) end
    if n == 0 then
      return ty.eye(tensor:size(-1), {dtype = tensor:dtype(), device = tensor:device()}):expand(tensor:shape()):clone()
    end
    if n == 1 then return tensor:clone() end
    local square, bits = n < 0 and core.linalg.inv(tensor) or tensor, math.abs(n)
    local power ---@type tycho.Tensor?
    while true do
      if bits & 1 == 1 then power = power and power:matmul(square) or square end
      bits = bits >> 1
      if bits == 0 then return power end
      square = square:matmul(square)
    end
  end,
  samples = {{"a:matrix_power(5), a:matrix_power(1), invertible(a):matrix_power(-2)", {2, 3, 3}}},
}

return op
