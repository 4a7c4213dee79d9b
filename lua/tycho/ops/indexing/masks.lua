-- Masks, and labels, which are positions that count from 1 only.
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

op "masked_fill" {
  "Gives a copy with a number or a 0-d tensor wherever the mask is true.",
  parameters = "tensor: Tensor, mask: Mask, value: Operand", out = true, in_place = true, c = "ty_masked_fill",
  derivative = {
    tensor = function(g, mask) return mask:where(0, g) end,
    value = function(g, mask) return mask:where(g, 0) end,
  },
  samples = {{"a:clone():$(a[1]:gt(0), 2), a:clone():$(a:gt(0), b)", {4, 3}, {}, each = "masked_fill masked_fill_"}},
}

op "masked_select" {
  "Gives a vector of the elements where the mask is true; the two broadcast.",
  parameters = "tensor: Tensor, mask: Mask", c = "ty_masked_select",
  derivative = {tensor = function(g, mask, input_shape)
    if mask:shape() ~= input_shape then
      return tools.moved_back(g, input_shape, function(x) return x:masked_select(mask) end)
    end
    local spread = tools.zeros(input_shape, g)
    spread[mask] = g
    return spread
  end},
  samples = {{"a:masked_select(a[1]:gt(0)), a[1]:masked_select(a:gt(0))", {2, 3, 4}, reads_values = true}},
}

op "nonzero" {
  "Gives a row of positions for each element that is not zero.",
  parameters = "tensor: Tensor", c = "ty_nonzero", derivative = "zero",
  samples = {{"a:relu():nonzero()", {2, 3}, reads_values = true}},
}

op "c.unravel" {
  "Gives the position along one dimension of an index in row-major order.",
  parameters = "index, inner, size", dtypes = "hidden",
  formula = "0", integer_formula = "unravelled(index, inner, size)",
}

op "one_hot" {
  "Adds a last dimension that is 1 at each label, counted from 1; by default the classes end at the largest.",
  parameters = "tensor: Index, classes?: count", c = "ty_one_hot(tensor, has_classes ? classes : -1, result)",
  samples = {{"a:argmax(2):one_hot(5)", {2, 3}}},
}

op "bincount" {
  "Counts how often each label, from 1, is in a vector, or adds up its weights.",
  parameters = "tensor: Index, weights?: Tensor",
  options = {"weights?: Tensor -- What each label adds, in place of 1.", "minlength: integer = 0 -- The fewest bins."},
  c = "ty_bincount",
  derivative = {weights = function(g, tensor) return g:index_select(1, tensor) end},
  samples = {{"int{1, 3, 3, 4}:bincount(a), int{1, 1, 2, 2}:bincount{weights = a}", {4}, reads_values = true}},
}

return op
