-- Tensors put together from the elements of others.
local checks = require "tycho.checks"
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local ty = core.functions

-- ---- Joining ----

op "ty.cat" {
  "Joins tensors along a dimension.",
  parameters = "tensors: Tensors, dim: integer = 1", out = true,
  c = "ty_cat(tensors.items, tensors.count, dim, out, result)",
  derivative = {tensors = function(g, dim, input_shapes)
    local sizes = {}
    for i, shape in ipairs(input_shapes) do sizes[i] = shape[tools.resolved(dim, shape)] end
    return g:split(sizes, dim)
  end},
  samples = {{"ty.cat{a, b, a}, ty.cat({a:t(), b:t(), a:t():ones_like()}, -1)", {2, 3}, {1, 3}}},
}

op "ty.stack" {
  "Joins tensors of one shape along a new dimension.",
  parameters = "tensors: Tensors, dim: integer = 1", out = true,
  c = "ty_stack(tensors.items, tensors.count, dim, out, result)",
  derivative = {tensors = function(g, dim, input_shapes)
    local pieces = {}
    for i = 1, #input_shapes do pieces[i] = g:select(dim, i) end
    return pieces
  end},
  samples = {{"ty.stack{a, a * 2}, ty.stack({a, a:ones_like()}, -1)", {2, 3}}},
}

-- ---- Repeating ----

op "tile" {
  "Repeats a tensor along its last dimensions; further counts add dimensions in front.",
  parameters = "tensor: Tensor, repeats...: Integers", c = "ty_tile(tensor, &repeats, result)",
  derivative = {tensor = function(g, input_shape)
    for dim = -#input_shape, -1 do
      local size = input_shape[#input_shape + 1 + dim]
      if g:size(dim) > size then
        local sizes = {table.unpack(g:shape())}
        local inner = size
        for later = dim + 1, -1 do inner = inner * g:size(later) end
        sizes[#sizes + 1 + dim] = size
        g = g:reshape(-1, g:size(dim) // size, inner):sum(2):view(sizes)
      end
    end
    return g
  end},
  samples = {{"a:tile(2), a:tile{2, 1, 3}, a:tile(3, 2), b:tile(2)", {2, 3}, {}}},
}

-- Each position of the result reads from one past the number of runs that ended before it.
local function sources_of_runs(lengths)
  if #lengths > 0 and lengths:min():item() < 0 then checks.refuse("the repeats must not be negative") end
  local rough_total = lengths:sum{dtype = "float64"}:item()
  if rough_total > 2 ^ 57 then checks.refuse("the repeats add up to more than the limit of 2^57 elements") end
  local total = lengths:sum():item()
  local ends = tools.zeros({total + 1}, lengths):index_add_(1, lengths:cumsum() + 1, lengths:ones_like())
  return ends:narrow(1, 1, total):cumsum():add_(1)
end

op "repeat_interleave" {
  "Repeats each slice along a dimension, or each element, a number of times or by a vector of counts.",
  parameters = "tensor: Tensor, repeats: (integer|Tensor), dim?: integer",
  lua = function(tensor, repeats, dim)
    if dim == nil then tensor, dim = tensor:flatten(), 1 end
    local size = tensor:size(dim)
    if ty.is_tensor(repeats) then
      checks.argument(tools.traits(repeats).is_integer, "integers", "repeats", repeats:dtype())
      if repeats:dim() > 1 or repeats:numel() ~= 1 and #repeats ~= size then
        tools.refuse_shape(size .. " repeats", repeats)
      end
      local lengths = repeats:to{device = tensor:device(), dtype = "int64"}:expand(size)
      return tensor:index_select(dim, sources_of_runs(lengths))
    end
    checks.argument(checks.integer(repeats, "repeats") >= 0, "a count", "repeats", repeats)
    local shape, along = {table.unpack(tensor:shape())}, dim < 0 and dim + tensor:dim() + 1 or dim
    table.insert(shape, along + 1, repeats)
    return tensor:unsqueeze(along + 1):expand(shape):clone():flatten(along, along + 1)
  end,
  samples = {
    {"a:repeat_interleave(2, 1)", {2, 3}}, {"a:repeat_interleave(int{2, 0, 1}, 2)", {2, 3}, reads_values = true},
  },
}

-- ---- Moving elements about ----

local function opposite(amounts)
  if type(amounts) ~= "table" then return -amounts end
  local negated = {}
  for i, amount in ipairs(amounts) do negated[i] = -amount end
  return negated
end

op "flip" {
  "Copies a tensor with the dimensions given, or all, reversed.",
  parameters = "tensor: Tensor, dims?...: Integers", c = "ty_flip(tensor, dims.sizes, dims.ndim, result)",
  derivative = {tensor = function(g, dims) return g:flip(dims) end},
  samples = {{"a:flip(), a:flip(2), a:flip(1, 2), a:flip{-1}", {2, 3}}},
}

op "roll" {
  "Moves elements towards the end and around, by a shift for each dimension, or by one as if the tensor were flat.",
  parameters = "tensor: Tensor, shifts: Integers, dims?: Integers", c = "roll_by(tensor, &shifts, &dims, result)",
  derivative = {tensor = function(g, shifts, dims) return g:roll(opposite(shifts), dims) end},
  samples = {{"a:roll(2), a:roll(1, 2), a:roll({1, -1}, {1, 2})", {2, 3}}},
}

op "rot90" {
  "Turns it by quarter turns, from the first of two dimensions towards the second; by default those are 1 and 2.",
  parameters = "tensor: Tensor, turns: integer = 1, dims?: Integers",
  lua = function(tensor, turns, dims)
    checks.argument(dims == nil or type(dims) == "table" and #dims == 2, "a list of two", "dims", dims)
    local shape, from, towards = tensor:shape(), table.unpack(dims or {1, 2})
    local turned = tensor:transpose(from, towards)
    if tools.resolved(from, shape) == tools.resolved(towards, shape) then
      checks.refuse("the two dimensions are one")
    end
    if turns % 2 == 1 then return turned:flip(turns % 4 == 1 and from or towards) end
    return turns % 4 == 2 and tensor:flip(from, towards) or tensor:clone()
  end,
  samples = {{"a:rot90(), a:rot90(2), a:rot90(-1, {3, 1}), a:rot90(4)", {2, 3, 4}}},
}

-- Adds the margins of `g` to the elements of `total` that they were copied from, for the last `dims` dimensions.
local function add_margins(total, g, margins, mode, dims, is_in_margin)
  if dims == 0 then return is_in_margin and total:add_(g) end
  local dim, before, after = -dims, margins[2 * dims - 1], margins[2 * dims]
  local size = total:size(dim)
  add_margins(total, g:narrow(dim, before + 1, size), margins, mode, dims - 1, is_in_margin)
  for side, width in ipairs{before, after} do
    if width > 0 then
      local is_before, margin = side == 1, g:narrow(dim, side == 1 and 1 or before + size + 1, width)
      local first = is_before and size - width + 1 or 1
      if mode == "replicate" then
        first = is_before and 1 or size
        if width > 1 then margin = tools.widened(margin):sum(dim, {keepdim = true}) end
      elseif mode == "reflect" then
        first, margin = is_before and 2 or size - width, width > 1 and margin:flip(dim) or margin
      end
      add_margins(total:narrow(dim, first, margin:size(dim)), margin, margins, mode, dims - 1, true)
    end
  end
end

op "pad" {
  "Adds margins, given as pairs of before and after from the last dimension backwards; a negative one crops.",
  parameters = "tensor: Tensor, amounts: (integer[])",
  options = {
    "mode: 'constant'|'reflect'|'replicate'|'circular' = 'constant'",
    'value: Value = 0 -- What the mode "constant" pads with.',
  },
  c = "pad_by(call, tensor, amounts, mode, has_value, value, result)",
  derivative = {tensor = function(g, amounts, mode)
    if mode == "constant" then return g:pad(opposite(amounts)) end
    local margins, crops, is_cropped = {}, {}, false
    for i, amount in ipairs(amounts) do
      margins[i], crops[i], is_cropped = math.max(amount, 0), math.max(-amount, 0), is_cropped or amount < 0
    end
    local total = g:pad(opposite(margins))
    if total:numel() == 0 then return nil end
    total = tools.widened(total)
    add_margins(total, g, margins, mode, #margins // 2, false)
    return is_cropped and total:pad(crops) or total
  end},
  samples = {
    {"a:pad{1, 2}, a:pad({-1, 1, 2, 0}, {value = 3})", {2, 3}},
    {"a:pad({2, 1, 1, -1}, {mode = '$'})", {2, 3, 4}, each = "reflect replicate circular"},
  },
}

-- ---- Triangles and diagonals ----

for _, triangle in ipairs{{"tril", "above"}, {"triu", "below"}} do
  local name = triangle[1]
  op(name) {
    ("Clears each matrix %s a diagonal: 0 is the main one, and 1 lies above it."):format(triangle[2]),
    parameters = "tensor: Tensor, diagonal: integer = 0", out = true, in_place = true, c = "ty_" .. name,
    derivative = {tensor = function(g, diagonal) return g[name](g, diagonal) end},
    samples = {{"a:@(), a:@(1), a:clone():@_(), a:clone():@_(1)", {2, 3, 4}}},
  }
end

op "diag_embed" {
  "Makes a diagonal matrix of each vector along the last dimension.",
  parameters = "tensor: Tensor, offset: integer = 0", c = "ty_diag_embed",
  derivative = {tensor = function(g, offset) return g:diagonal(offset, -2, -1) end},
  samples = {{"a:diag_embed(), a:diag_embed(-2)", {2, 3}}},
}

op "diag" {
  "Makes a matrix with a vector as its diagonal, or copies the diagonal of a matrix; offset 1 is above the main one.",
  parameters = "tensor: Tensor, offset: integer = 0",
  lua = function(tensor, offset)
    if tensor:dim() == 1 then return tensor:diag_embed(offset) end
    if tensor:dim() ~= 2 then tools.refuse_shape("a vector or a matrix", tensor) end
    return tensor:diagonal(offset):clone()
  end,
  samples = {{"a:diag(1), b:diag(-1)", {2, 3}, {4}}},
}

return op
