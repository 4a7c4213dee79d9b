-- Reading and writing along a dimension, at the positions in an index tensor.
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()
local places = require "tycho.ops.indexing.places"
local reducing = require "tycho.ops.indexing.reducing"
local tools = require "tycho.ops.tools"

local ty = core.functions

local READ = "tensor: Tensor, dim: integer, index: Index"
local WRITE = READ .. ", source: Tensor"

-- A shape with as many dimensions as `tensor`, and at least one. Its other sizes are those given, or 1.
local function along(tensor, dim, size, others)
  local sizes = {}
  for own = 1, tensor:dim() do sizes[own] = others and others[own] or 1 end
  sizes[tools.resolved(dim, sizes)] = size
  return ty.shape(sizes)
end

-- ---- Whole slices ----

local SAMPLE_OF_SLICES = {"a:@(2, int{3, 1, 3, 3}, b), a:clone():@_(2, int{3, 1, 3, 3}, b)", {2, 3}, {2, 4}}

op "index_select" {
  "Copies the positions of a dimension that an index tensor lists.",
  parameters = READ, out = true, c = "ty_index_select",
  derivative = {tensor = function(g, dim, index) return tools.added_at("index_add_", dim, index, g) end},
  samples = {{"a:index_select(2, int{3, 1, 3}), a:index_select(-1, int(2))", {2, 3}}},
}

op "index_copy" {
  "Gives a copy with the slices of the source at the positions that a vector lists.",
  autocast = "widest",
  parameters = WRITE, out = true, in_place = true, c = "ty_index_copy",
  derivative = {
    tensor = function(g, dim, index)
      local sizes = along(g, dim, index:numel(), g:shape())
      return g:index_copy(dim, index, tools.zeros({}, g):expand(sizes))
    end,
    source = function(g, dim, index, input_shape)
      local function write(x, numbers) x:index_copy_(1, index, numbers) end
      local stayed = places.stayed(g, {g:dim() > 0 and g:size(dim) or 1}, ty.shape{index:numel()}, write,
        function(x) return x:index_select(1, index) end)
      return stayed:view(along(g, dim, #stayed)):where(g:index_select(dim, index), 0):reshape(input_shape)
    end,
  },
  samples = {SAMPLE_OF_SLICES},
}

op "index_add" {
  "Gives a copy with the slices of the source added at the positions that a vector lists.",
  autocast = "widest",
  parameters = WRITE, options = {"alpha: Scalar = 1 -- Scales the source."}, out = true, in_place = true,
  c = "ty_index_add",
  derivative = {
    tensor = tools.same,
    source = function(g, dim, index, alpha, input_shape)
      return tools.scaled(g:index_select(dim, index), alpha):reshape(input_shape)
    end,
  },
  samples = {SAMPLE_OF_SLICES, {"a:index_add(1, int{2}, b, {alpha = -3})", {2, 3}, {1, 3}}},
}

op "nn.embedding" {
  "Gives the row of the weight for each label, counted from 1. A quantised matrix gives `float32`.",
  parameters = "index: Index, weight: Weight",
  options = {"padding_idx?: integer -- A row that gets no gradient. A negative one counts from the end."},
  c = "(check_padding(call, weight, at_padding_idx), weight.is_quantized"
    .. " ? ty_quantized_embedding(index, weight, result) : ty_embedding(index, weight.tensor, result))",
  derivative = {weight = function(g, index, padding_idx, input_shape)
    if padding_idx then
      local label = padding_idx < 0 and padding_idx + input_shape[1] + 1 or padding_idx
      g = g:masked_fill(index:eq(label):unsqueeze(-1), 0)
    end
    return tools.added_at("index_add_", 1, index:reshape(-1), tools.as_rows(g))
  end},
  samples = {
    {"ty.nn.embedding(int{{1, 3}, {3, 3}}, a), ty.nn.embedding(int(2), a)", {4, 2}},
    {"ty.nn.embedding(int{1, 3, 3}, a, {padding_idx = -1})", {4, 2}},
  },
}

-- ---- Single elements ----

local SAMPLE_OF_ELEMENTS = {"a:@(2, int{{3, 3}, {1, 2}}, b), a:clone():@_(2, int{{3, 3}, {1, 2}}, b)", {2, 3}, {3, 4}}

op "gather" {
  "Reads, for each element of the index, the position that it names along a dimension.",
  parameters = READ, out = true, c = "ty_gather",
  derivative = {tensor = function(g, dim, index) return tools.added_at("scatter_add_", dim, index, g) end},
  samples = {{"a:gather(2, int{{3, 3}, {-1, 1}})", {2, 3}}},
}

-- A source may be larger than the index, and the rest of it is not used.
local function padded_to(shape, g)
  if g:shape() == shape or #shape == 0 then return g end
  local amounts = {}
  for dim = #shape, 1, -1 do table.move({0, shape[dim] - g:size(dim)}, 1, 2, #amounts + 1, amounts) end
  return g:pad(amounts)
end

op "scatter" {
  "Gives a copy with each element of the source at the position that the index names along a dimension.",
  autocast = "widest",
  parameters = READ .. ", source: Operand", out = true, in_place = true, c = "ty_scatter",
  derivative = {
    tensor = function(g, dim, index) return g:scatter(dim, index, 0) end,
    source = function(g, dim, index, input_shape)
      local values = g:gather(dim, index)
      if index:dim() == 0 or index:size(dim) == 1 then return padded_to(input_shape, values) end
      local function write(x, numbers) x:scatter_(dim, index, numbers:expand(index:shape())) end
      local stayed = places.stayed(g, g:shape(), along(index, dim, index:size(dim)), write,
        function(x) return x:gather(dim, index) end)
      return padded_to(input_shape, stayed:where(values, 0))
    end,
  },
  samples = {SAMPLE_OF_ELEMENTS, {"a:scatter(1, int{{2, 1, 2}}, 0.5)", {2, 3}}},
}

op "scatter_add" {
  "Gives a copy with each element of the source added at the position that the index names along a dimension.",
  autocast = "widest",
  parameters = WRITE, out = true, in_place = true, c = "ty_scatter_add",
  derivative = {
    tensor = tools.same,
    source = function(g, dim, index, input_shape) return padded_to(input_shape, g:gather(dim, index)) end,
  },
  samples = {SAMPLE_OF_ELEMENTS},
}

op "scatter_reduce" {
  "Gives a copy in which each position that the index names along a dimension is reduced with its source elements.",
  autocast = "widest",
  parameters = WRITE .. ", reduce: 'sum'|'prod'|'mean'|'amax'|'amin'",
  options = {"include_self: boolean = true -- With false, what a named position held does not count."},
  out = true, in_place = true, saves_copy = "tensor", c = "ty_scatter_reduce",
  derivative = {["tensor source"] = function(g, tensor, dim, index, source, reduce, include_self, nested)
    local by_tensor, by_terms = reducing.gradients(reduce, g, {
      tensor = tensor, dim = dim, index = index, source = source, include_self = include_self, nested = nested,
    })
    return by_tensor, padded_to(source:shape(), by_terms)
  end},
  samples = {{
    "a:@(2, int{{3, 3, 3}, {1, 2, 1}}, b, '$'), a:clone():@_(1, int{{2, 1}, {2, 2}}, b, '$', {include_self = false})",
    {2, 3}, {3, 4}, each = "amax amin sum prod mean",
  }},
}

return op
