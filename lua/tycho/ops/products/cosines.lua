-- The cosines of the angles between vectors.
local checks = require "tycho.checks"
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local ty = core.functions

local LETTERS, EUCLIDEAN = "abcdefghijklmnop", {p = 2}

local function broadcast_shape(a, b)
  if a == b and #a > 0 then return a end
  local sizes, count = {}, math.max(#a, #b, 1)
  for own = 1, count do
    local size, other = a[own - count + #a] or 1, b[own - count + #b] or 1
    if size ~= other and size ~= 1 and other ~= 1 then checks.refuse("the shapes %s and %s do not broadcast", a, b) end
    sizes[own] = size == 1 and other or size
  end
  return ty.shape(sizes)
end

-- Gives it all the dimensions, and vectors of the full length.
local function aligned(x, dim, shape)
  if x:shape() == shape then return x end
  while x:dim() < #shape do x = x:unsqueeze(1) end
  if x:size(dim) == shape[tools.resolved(dim, shape)] then return x end
  local sizes = {table.unpack(x:shape())}
  sizes[tools.resolved(dim, shape)] = shape[tools.resolved(dim, shape)]
  return x:expand(sizes)
end

local function are_moderate(lengths)
  lengths = lengths:detach()
  return lengths:min():item() > 2 ^ -30 and lengths:max():item() < 2 ^ 30
end

-- Gives the vectors and their lengths. Each is divided by its largest magnitude, so that no product leaves the range.
-- That cancels, so it needs no gradient. The CPU first looks whether it is needed. A zero vector gets the length 1.
local function in_range(x, dim, eps)
  if x:is_cpu() and tools.can_look_at(x) then
    local lengths = x:norm(dim, EUCLIDEAN)
    if eps > 0 then lengths = lengths:maximum(eps) end
    if are_moderate(lengths) then return x, lengths end
  end
  local largest = x:detach():norm(dim, {p = math.huge}):clamp_(eps)
  local is_zero = largest:eq(0)
  x = x / largest:masked_fill_(is_zero, 1):unsqueeze(dim)
  return x, x:norm(dim, EUCLIDEAN):maximum(is_zero:where(1, eps / largest))
end

-- Where each has dimensions that the other lacks, it is a product of matrices, which stores no broadcast vectors.
local function dot_products(a, b, dim, shape)
  if shape == a:shape() or shape == b:shape() then return (a * b):sum(dim) end
  local function subscripts(x)
    local letters, sizes = "", {}
    for own, size in ipairs(x:shape()) do
      if size == shape[own] then letters, sizes[#sizes + 1] = letters .. LETTERS:sub(own, own), size end
    end
    return letters, x:reshape(sizes)
  end
  local of_a, left = subscripts(a)
  local of_b, right = subscripts(b)
  local of_result = LETTERS:sub(1, dim - 1) .. LETTERS:sub(dim + 1, #shape)
  return ty.einsum(("%s,%s->%s"):format(of_a, of_b, of_result), left, right)
end

local function cosine_similarity(a, b, dim, eps)
  local dtype = tools.common_float_dtype(a, b)
  local traits = core.dtypes[dtype]
  if traits.is_complex then checks.refuse("not defined for %s", dtype) end
  local shape = broadcast_shape(a:shape(), b:shape())
  dim = dim or math.min(#shape, 2)
  local u, length_u = in_range(aligned(tools.beside(a, b):to(traits.math), dim, shape), dim, eps)
  local v, length_v = in_range(aligned(tools.beside(b, a):to(traits.math), dim, shape), dim, eps)
  return (dot_products(u, v, tools.resolved(dim, shape), shape) / (length_u * length_v)):to(dtype)
end

for _, name in ipairs{"cosine_similarity", "nn.cosine_similarity"} do
  op(name) {
    "Gives the cosine of the angle between the vectors along a dimension. The two tensors broadcast.",
    "Beside a zero vector it is 0.",
    autocast = "float32",
    parameters = {"a: Tensor", "b: Tensor", "dim?: integer -- By default 2, or 1 for vectors."},
    options = {"dim?: integer", "eps: magnitude = 0 -- The least that a vector's length is taken to be."},
    lua = cosine_similarity,
    samples = {
      {("ty.%s(a, b), a[1]:@(b[2]), a:@(b[1], 1), a:@(c, -1)"):format(name), {3, 4}, {3, 4}, {2, 1, 4}},
    },
  }
end

return op
