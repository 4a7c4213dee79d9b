-- Other ways to look at the same memory. Where one of these gives a view, the tape needs no derivative.
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local RESHAPED = {tensor = function(g, input_shape) return g:reshape(input_shape) end}

op "reshape" {
  "Gives the elements in another shape, copying only if it must; one size may be -1.",
  parameters = "tensor: Tensor, shape...: Integers", c = "ty_reshape(tensor, &shape, result)", derivative = RESHAPED,
  samples = {{"a:reshape{4, -1}, a:transpose(1, 3):reshape(6, 4)", {2, 3, 4}}},
}

op "view" {
  "Views the elements in another shape, or fails if that needs a copy; one size may be -1.",
  parameters = "tensor: Tensor, shape...: Integers", c = "ty_view(tensor, &shape, result)", derivative = "view",
  samples = {{"a:view(-1, 4)", {2, 3, 4}}},
}

op "flatten" {
  "Merges a run of dimensions, copying only if it must.",
  parameters = "tensor: Tensor, first_dim: integer = 1, last_dim: integer = -1", c = "ty_flatten",
  derivative = RESHAPED,
  samples = {{"a:flatten(2), a:transpose(1, 2):flatten()", {2, 3, 4}}},
}

op "t" {
  "Views a matrix transposed.",
  parameters = "tensor: Tensor", c = "transpose_matrix(tensor, result)", derivative = "view",
  samples = {{"a:t(), b:t()", {2, 3}, {3}}},
}

op "transpose" {
  "Views it with two dimensions swapped.",
  parameters = "tensor: Tensor, dim: integer, other_dim: integer", c = "ty_transpose", derivative = "view",
  samples = {{"a:transpose(1, 3)", {2, 3, 4}}},
}

op "permute" {
  "Views it with the dimensions in the order given.",
  parameters = "tensor: Tensor, dims...: Integers", c = "ty_permute(tensor, dims.sizes, dims.ndim, result)",
  derivative = "view", samples = {{"a:permute(2, 3, 1)", {2, 3, 4}}},
}

op "squeeze" {
  "Views it without those of the dimensions, by default all, whose size is 1.",
  parameters = "tensor: Tensor, dims?: Integers", c = "ty_squeeze(tensor, dims.sizes, dims.ndim, result)",
  derivative = "view", samples = {{"a:squeeze(), a:squeeze(2)", {2, 1, 3, 1}}},
}

op "unsqueeze" {
  "Views it with a new dimension of size 1.",
  parameters = "tensor: Tensor, dim: integer", c = "ty_unsqueeze", derivative = "view",
  samples = {{"a:unsqueeze(2)", {2, 3}}},
}

op "expand" {
  "Views it repeated along dimensions of size 1 and new leading ones; -1 keeps a size.",
  parameters = "tensor: Tensor, shape...: Integers", c = "ty_expand(tensor, &shape, result)", derivative = "view",
  samples = {
    {"a:expand(2, 4, 3), a:expand(5, 2, 1, 3):transpose(1, 2), a:expand(2, 4, 3)[{{}, {2, 3}, 2}]", {2, 1, 3}},
  },
}

op "narrow" {
  "Views a run of positions along a dimension.",
  parameters = "tensor: Tensor, dim: integer, first: integer, length: integer", c = "ty_narrow", derivative = "view",
  samples = {{"a:narrow(3, 2, 2), a:narrow(1, 1, 0)", {2, 3, 4}}},
}

op "select" {
  "Views one position of a dimension, without that dimension.",
  parameters = "tensor: Tensor, dim: integer, position: integer", c = "ty_select", derivative = "view",
  samples = {{"a:select(2, -1)", {2, 3, 4}}},
}

op "unfold" {
  "Views sliding windows along a dimension, as a new last dimension.",
  parameters = "tensor: Tensor, dim: integer, size: integer, step: integer", c = "ty_unfold", derivative = "view",
  samples = {
    {"a:unfold(3, 2, 1), a:unfold(3, 2, 2), a:unfold(2, 1, 2)", {2, 3, 4}},
    {"a:unsqueeze(1):expand(2, 2, 3, 4):unfold(4, 3, 1)", {2, 3, 4}},
  },
}

op "diagonal" {
  "Views a diagonal of two dimensions as a new last dimension.",
  parameters = {
    "tensor: Tensor", "offset: integer = 0 -- Above the main diagonal if positive.", "dim: integer = 1",
    "other_dim: integer = 2",
  },
  c = "ty_diagonal", derivative = "view", samples = {{"a:diagonal(), a:diagonal(1, 2, 3)", {2, 3, 4}}},
}

op "detach" {
  "Gives a handle on the same memory, through which no gradient flows.",
  parameters = "tensor: Tensor", c = "ty_detach", derivative = "zero",
  samples = {{"a:detach():gt(0)", {2, 3}}},
}

op "internal.stand_in" {
  "Gives a handle that starts an alias group, as detach does, but has a derivative.",
  parameters = "tensor: Tensor", c = "ty_detach", derivative = {tensor = tools.same},
}

-- ---- Lists of pieces ----

op "split" {
  "Cuts a dimension into views of one size, or of the sizes listed.",
  parameters = "tensor: Tensor, sizes: (integer|integer[]), dim: integer = 1", results = "pieces: Tensors",
  c = "push_split(call, sizes, dim)", derivative = "view",
  samples = {{"a:split(3, 3)[2], a:split({1, 2}, 2)[1]", {2, 3, 4}}},
}

op "chunk" {
  "Cuts a dimension into at most that many views.",
  parameters = "tensor: Tensor, count: (integer), dim: integer = 1", results = "pieces: Tensors",
  c = "push_chunks(call, count, dim)", derivative = "view",
  samples = {{"table.unpack(a:chunk(2))", {2, 3, 4}}},
}

op "unbind" {
  "Gives a view of each slice along a dimension.",
  parameters = "tensor: Tensor, dim: integer = 1", results = "slices: Tensors",
  c = "push_slices(call, dim)", derivative = "view",
  samples = {{"a:unbind(2)[3]", {2, 3}}},
}

op "ty.meshgrid" {
  "Gives a view of each vector, repeated over the grid that they span.",
  parameters = "vectors...: Tensors", results = "grids...",
  options = {
    "indexing: 'ij'|'xy' = 'ij' -- With \"xy\", the first runs along the columns and the second along the rows.",
  },
  lua = function(vectors, indexing)
    local shape, grids = {}, {}
    for i, vector in ipairs(vectors) do
      if vector:dim() > 1 then tools.refuse_shape("vectors", vector) end
      shape[i] = vector:numel()
    end
    for i, vector in ipairs(vectors) do
      local sizes = {}
      for dim, size in ipairs(shape) do sizes[dim] = dim == i and size or 1 end
      grids[i] = vector:view(sizes):expand(shape)
      if indexing == "xy" and #vectors > 1 then grids[i] = grids[i]:transpose(1, 2) end
    end
    return table.unpack(grids)
  end,
  samples = {{"ty.meshgrid(a, b)", {4}, {3}}, {"ty.meshgrid(a, b, {indexing = 'xy'})", {4}, {3}}},
}

return op
