-- Diagonals, grids, repeats and neighbours.
local checks = require "tycho.checks"
local core = require "tycho.core"

local ty = core.functions

local arranging = {}

local function zeros(shape, like)
  return ty.zeros(shape, {dtype = like:dtype(), device = like:device()})
end

local function refuse_shape(expected, tensor)
  checks.refuse("expected %s, got shape %s", expected, tensor:shape())
end

-- ---- Diagonals ----

function arranging.diag_embed(tensor, offset)
  if tensor:dim() == 0 then refuse_shape("vectors", tensor) end
  offset = checks.integer(offset, "offset", 0)
  local shape, size = {table.unpack(tensor:shape())}, tensor:size(-1) + math.abs(offset)
  checks.argument(size >= 0, "a diagonal of a matrix that can exist", "offset", offset)
  shape[#shape], shape[#shape + 1] = size, size
  local matrices = zeros(shape, tensor)
  matrices:diagonal(offset, -2, -1):copy_(tensor)
  return matrices
end

function arranging.diag(tensor, offset)
  if tensor:dim() == 1 then return arranging.diag_embed(tensor, offset) end
  if tensor:dim() ~= 2 then refuse_shape("a vector or a matrix", tensor) end
  return tensor:diagonal(offset):clone()
end

function arranging.trace(tensor)
  if tensor:dim() ~= 2 then refuse_shape("a matrix", tensor) end
  return tensor:diagonal():sum()
end

-- ---- Views ----

function arranging.unbind(tensor, dim)
  dim = checks.integer(dim, "dim", 1)
  local slices = tensor:size(dim) > 0 and tensor:split(1, dim) or {}
  for i, slice in ipairs(slices) do slices[i] = slice:squeeze(dim) end
  return slices
end

function arranging.meshgrid(...)
  local vectors, shape = table.pack(...), {}
  local indexing = checks.option(vectors[vectors.n], "indexing", "string", "ij")
  checks.argument(indexing == "ij" or indexing == "xy", "'ij' or 'xy'", "indexing", indexing)
  local count, grids = vectors.n - 1, {}
  for i = 1, math.max(count, 1) do
    checks.tensor(i <= count and vectors[i] or nil, "vector " .. i)
    if vectors[i]:dim() > 1 then refuse_shape("vectors", vectors[i]) end
    shape[i] = vectors[i]:numel()
  end
  for i = 1, count do
    local sizes = {}
    for dim, size in ipairs(shape) do sizes[dim] = dim == i and size or 1 end
    grids[i] = vectors[i]:view(sizes):expand(shape)
    if indexing == "xy" and count > 1 then grids[i] = grids[i]:transpose(1, 2) end
  end
  return table.unpack(grids)
end

-- ---- Repeating ----

-- Each position of the result reads from one past the number of runs that ended before it.
local function sources_of_runs(lengths)
  if #lengths > 0 and lengths:min():item() < 0 then checks.refuse("the repeats must not be negative") end
  local rough_total = lengths:sum{dtype = "float64"}:item()
  if rough_total > 2 ^ 57 then checks.refuse("the repeats add up to more than the limit of 2^57 elements") end
  local total = lengths:sum():item()
  local ends = zeros({total + 1}, lengths):index_add_(1, lengths:cumsum() + 1, lengths:ones_like())
  return ends:narrow(1, 1, total):cumsum():add_(1)
end

function arranging.repeat_interleave(tensor, repeats, dim)
  if dim == nil then tensor, dim = tensor:flatten(), 1 end
  local size = tensor:size(dim)
  if ty.is_tensor(repeats) then
    checks.argument(repeats:dtype():find("int"), "integers", "repeats", repeats:dtype())
    if repeats:dim() > 1 or repeats:numel() ~= 1 and #repeats ~= size then refuse_shape(size .. " repeats", repeats) end
    return tensor:index_select(dim, sources_of_runs(repeats:to{device = tensor:device(), dtype = "int64"}:expand(size)))
  end
  checks.argument(checks.integer(repeats, "repeats") >= 0, "a count", "repeats", repeats)
  local shape, along = {table.unpack(tensor:shape())}, dim < 0 and dim + tensor:dim() + 1 or dim
  table.insert(shape, along + 1, repeats)
  return tensor:unsqueeze(along + 1):expand(shape):clone():flatten(along, along + 1)
end

-- ---- Neighbours ----

function arranging.diff(tensor, times, dim)
  times, dim = checks.integer(times, "n", 1), checks.integer(dim, "dim", -1)
  checks.argument(times >= 0, "a count", "n", times)
  local size, subtract = tensor:size(dim), tensor:dtype() == "bool" and tensor.ne or tensor.sub
  if times == 0 or times >= size then return tensor:narrow(dim, 1, times == 0 and size or 0):clone() end
  for length = size - 1, size - times, -1 do
    tensor = subtract(tensor:narrow(dim, 2, length), tensor:narrow(dim, 1, length))
  end
  return tensor
end

return arranging
