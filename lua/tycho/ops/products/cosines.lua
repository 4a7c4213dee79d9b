-- The cosines of the angles between vectors.
local checks = require "tycho.checks"
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local ty = core.functions

local LETTERS = "abcdefghijklmnop"

-- Gives both as many dimensions, and vectors of one length. The third result is the shape that they broadcast to.
local function aligned(a, b, dim)
  local shapes, sizes = ("%s and %s"):format(a:shape(), b:shape()), {}
  while a:dim() < math.max(b:dim(), 1) do a = a:unsqueeze(1) end
  while b:dim() < a:dim() do b = b:unsqueeze(1) end
  for own, size in ipairs(a:shape()) do
    local other = b:size(own)
    if size ~= other and size ~= 1 and other ~= 1 then checks.refuse("the shapes %s do not broadcast", shapes) end
    sizes[own] = size == 1 and other or size
  end
  local function lengthened(x)
    if x:size(dim) == sizes[tools.resolved(dim, sizes)] then return x end
    local own = {table.unpack(x:shape())}
    own[tools.resolved(dim, own)] = sizes[tools.resolved(dim, sizes)]
    return x:expand(own)
  end
  return lengthened(a), lengthened(b), ty.shape(sizes)
end

-- Divides each vector by its largest magnitude, so that no square leaves the range. That cancels, so needs no gradient.
local function scaled(x, dim, eps)
  local largest = x:detach():norm(dim, {p = math.huge, keepdim = true})
  largest:clamp_(math.max(eps, tools.traits(x).smallest_normal))
  x = x / largest
  return x, x:norm(dim, {p = 2}):maximum(eps / largest:squeeze(dim))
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
  dim = dim or math.min(math.max(a:dim(), b:dim(), 1), 2)
  local u, v, shape = aligned(tools.beside(a, b), tools.beside(b, a), dim)
  dim = tools.resolved(dim, shape)
  local scaled_u, length_u = scaled(u:to(traits.math), dim, eps)
  local scaled_v, length_v = scaled(v:to(traits.math), dim, eps)
  return (dot_products(scaled_u, scaled_v, dim, shape) / (length_u * length_v)):to(dtype)
end

for _, name in ipairs{"cosine_similarity", "nn.cosine_similarity"} do
  op(name) {
    "Gives the cosine of the angle between the vectors along a dimension. The two tensors broadcast.",
    autocast = "float32",
    parameters = {"a: Tensor", "b: Tensor", "dim?: integer -- By default 2, or 1 for vectors."},
    options = {"dim?: integer", "eps: magnitude = 1e-8 -- The least that a vector's length is taken to be."},
    lua = cosine_similarity,
    samples = {
      {("ty.%s(a, b), a[1]:@(b[2]), a:@(b[1], 1), a:@(c, -1)"):format(name), {3, 4}, {3, 4}, {2, 1, 4}},
    },
  }
end

return op
