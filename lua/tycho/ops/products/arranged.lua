-- Products that are matmul or mul in another arrangement, and powers of matrices.
local checks = require "tycho.checks"
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local ty = core.functions

-- ---- Of elements ----

op "kron" {
  "Gives the Kronecker product: a copy of `other` for each element, scaled by it.",
  parameters = "tensor: Tensor, other: Tensor",
  lua = function(tensor, other)
    local outer, inner, shape = {}, {}, {}
    for from_end = -math.max(tensor:dim(), other:dim()), -1 do
      local blocks = -from_end <= tensor:dim() and tensor:size(from_end) or 1
      local block = -from_end <= other:dim() and other:size(from_end) or 1
      if 1.0 * blocks * block > 2 ^ 57 then checks.refuse("the product would be past the limit of 2^57 elements") end
      if blocks ~= 1 then outer[#outer + 1], inner[#inner + 1] = blocks, 1 end
      if block ~= 1 or blocks == 1 then outer[#outer + 1], inner[#inner + 1] = 1, block end
      shape[#shape + 1] = blocks * block
    end
    if #outer > 16 then checks.refuse("the operands may have 16 dimensions together, and these have %d", #outer) end
    return (tools.beside(tensor, other):reshape(outer) * tools.beside(other, tensor):reshape(inner)):view(shape)
  end,
  samples = {{"a:kron(b)", {2, 3, 4}, {2, 3, 1}}},
}

op "cross" {
  "Gives the cross products of vectors of 3 elements, which lie along a dimension.",
  autocast = "widest",
  parameters = "tensor: Tensor, other: Tensor, dim: integer = -1",
  lua = function(tensor, other, dim)
    if tensor:dtype() ~= other:dtype() or tensor:dtype() == "bool" then
      checks.refuse("expected one numeric dtype, got %s and %s", tensor:dtype(), other:dtype())
    end
    if dim > 0 and tensor:dim() ~= other:dim() or tensor:size(dim) ~= 3 or other:size(dim) ~= 3 then
      checks.refuse("expected vectors of 3 along dimension %d, got shapes %s and %s", dim, tensor:shape(),
        other:shape())
    end
    local a, b = tools.widened(tensor), tools.widened(other)
    return (a * b:roll(-1, dim) - a:roll(-1, dim) * b):roll(-1, dim):to(tensor:dtype())
  end,
  samples = {{"a:cross(b, -2)", {2, 3, 4}, {3, 1}}},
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
