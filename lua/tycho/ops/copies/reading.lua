-- A tensor's elements as Lua values.
local op = require "tycho.ops.declare" ()

op "item" {
  "Gives the only element as a Lua value, or the two parts of a complex one.",
  parameters = "tensor: Tensor", results = "value: (any)", c = "push_item(call)", derivative = "reads",
  samples = {{"a:item()", {}}},
}

op "get" {
  "Gives the element at one position for each dimension, or the two parts of a complex one.",
  parameters = "tensor: Tensor, positions?...: (integer)", results = "value: (any)", reads_tables = true,
  c = "push_element(call)", shortcut = "get_element", derivative = "reads",
  samples = {{"a:get(2, -1)", {2, 3}}},
}

op "totable" {
  "Gives the elements as nested lists, or a lone value for a 0-d tensor.",
  "A complex one is a table of `re` and `im`.",
  parameters = "tensor: Tensor", results = "values: (any)", c = "push_lists(call)", derivative = "reads",
  samples = {{"a:totable()", {2, 3}}},
}

op "tobytes" {
  "Gives the elements' bytes in row-major order.",
  parameters = "tensor: Tensor", results = "bytes: (string)", c = "push_bytes(call)", derivative = "reads",
  samples = {{"a:tobytes()", {2, 3}}},
}

return op
