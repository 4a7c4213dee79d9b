-- Sorting. It is stable, and NaN is the largest.
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()

local ty = core.functions

local ORDER = {"descending: boolean = false", "stable?: boolean -- Changes nothing, as sorting is always stable."}

local function unsorted(g, positions, dim, input_layout)
  local zeros = ty.zeros({}, input_layout.options):expand(input_layout.shape)
  return core.internal.scatter_distinct(zeros, dim, positions, g)
end

op "internal.scatter_distinct" {
  "Does scatter, for an index that names no place twice and a source of its shape.",
  parameters = "tensor: Tensor, dim: integer, index: Index, source: Tensor", c = "ty_scatter_distinct",
  derivative = {tensor = "none", source = function(g, dim, index) return g:gather(dim, index) end},
}

op "sort" {
  "Sorts along a dimension; ties keep their order, and NaN is the largest.",
  parameters = "tensor: Tensor, dim: integer = -1", options = ORDER, results = "values, positions",
  c = "((void)stable, ty_sort(tensor, dim, descending, values, positions))",
  derivative = {tensor = unsorted},
  samples = {{"a:sort(), (a:sort(2, {descending = true})), (b:sort())", {2, 3, 4}, {}}},
}

op "argsort" {
  "Gives the positions that sort gives.",
  parameters = "tensor: Tensor, dim: integer = -1", options = ORDER,
  c = "((void)stable, ty_argsort(tensor, dim, descending, result))", derivative = "zero",
  samples = {{"a:argsort(), a:argsort(2, {descending = true})", {2, 3, 4}}},
}

op "topk" {
  "Gives the k largest along a dimension, in order; the first of ties wins.",
  parameters = "tensor: Tensor, k: integer, dim: integer = -1", results = "values, positions",
  options = {
    "largest: boolean = true -- With false, takes the smallest.",
    "sorted?: boolean -- Changes nothing, as the result is always in order.",
  },
  c = "((void)sorted, ty_topk(tensor, k, dim, largest, values, positions))",
  derivative = {tensor = unsorted},
  samples = {{"(a:topk(2)), (a:topk(1, 1, {largest = false}))", {2, 3, 4}}},
}

op "unique" {
  "Gives the distinct values in ascending order, and then whichever of the inverse and the counts are asked for.",
  parameters = "tensor: Tensor", results = "values, inverse?: (Tensor), counts?: (Tensor)",
  options = {
    "return_inverse: boolean = false -- Also gives the position of each element among the values.",
    "return_counts: boolean = false -- Also gives how often each value occurs.",
  },
  c = "push_unique(call, return_inverse, return_counts)", derivative = "none",
  samples = {{"a:unique{return_inverse = true, return_counts = true}", {2, 3}, reads_values = true}},
}

return op
