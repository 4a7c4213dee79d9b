-- What each function does to a gradient, by the name of its row in the binding. An in-place twin shares the entry.
--
-- A rule is a table. Its first entry names the positional parameters and, after "->", the results if there are several.
-- A second entry may rewrite the list of arguments, not yet checked, whose field `out` is what the call writes.
-- Under the name of a parameter or an option is the function that gives its gradient, or nil for none, or false if it
-- never has one. Under several names is one that gives several, and for a list of tensors one that gives a list.
-- `copies` names an input that is saved as a copy, so that the call itself or a later one may overwrite it. With
-- `repeats`, a function that gives the result from that copy, later steps need not save the result as well.
--
-- Such a function asks for its arguments by their names, and only the tensors that it asks for are saved:
--   g, g_NAME      the gradient of the first result, and of a further one; of several, those not reached are nil
--   NAME, result   a parameter, an option or a result
--   shape, layout  of the input whose gradient this is; `shapes` for a list
--   wanted         the set of the inputs that need a gradient
--   nested         whether this gradient is being differentiated in its turn
-- It changes none of them. What it gives is summed over broadcast dimensions, or expanded, and gets the input's dtype
-- and device. A gradient that is mostly zeros may instead be a function, which adds it to a tensor of the input's shape
-- and any float dtype, and gives that. All is made of operations that have rules themselves, which is all that higher
-- derivatives need.
--
-- A function with no entry refuses tensors that depend on the parameters, unless it is written in Lua: then its parts
-- are differentiated.
local derivatives = {}

local WITHOUT_RULE = {
  -- Its results do not vary smoothly with its inputs, so their gradient is zero, or they are no numbers at all.
  constant = [[
    floor ceil round trunc sign floor_divide eq ne lt le gt ge isnan isinf isfinite logical_and logical_or logical_xor
    logical_not bitwise_and bitwise_or bitwise_xor bitwise_not bitwise_left_shift bitwise_right_shift argmin argmax
    argsort any all nonzero one_hot iamax multinomial fill_ empty_like zeros_like ones_like full_like detach
    shape strides size len dim numel element_size nbytes byte_offset is_cpu is_cuda is_pinned is_contiguous dtype device
    location is_tensor is_freed free close keep pairs tostring equal allclose assert_close show plot describe
    isclose isin searchsorted matrix_rank]],
  -- The tape needs only the layout of a view.
  view = "view expand permute squeeze unsqueeze transpose t narrow select unfold diagonal split chunk strided "
    .. "hold claim let_go",
  -- It would drop a gradient.
  read = "item get totable tobytes data_ptr",
}

for kind, names in pairs(WITHOUT_RULE) do
  for name in names:gmatch("%S+") do derivatives[name] = kind end
end

for _, subject in ipairs{
  "elementwise", "reductions", "arranging", "picking", "products", "linalg", "layers", "images", "fused",
} do
  for name, rule in pairs(require("tycho.derivatives." .. subject)) do derivatives[name] = rule end
end

return derivatives
