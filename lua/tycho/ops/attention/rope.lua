-- Rotary position embedding. It is a rotation, so its gradient is the same operation turned the other way.
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local internal = core.internal

op "nn.rope" {
  "Turns pairs of columns of x, which is {..., tokens, head_dim}, by (position - 1) * frequency radians.",
  "The positions are integers of {tokens}, or of {batch, tokens} for the first dimension of x.",
  parameters = "x: Tensor, positions: Tensor",
  options = {
    "base: number = 10000 -- Pair i has the frequency base ^ (-2 * (i - 1) / head_dim).",
    "interleaved: boolean = false -- A pair is two neighbours, and not one column from each half.",
    "frequencies?: Tensor -- One for each pair, in place of `base`. With n of them, only the first 2 * n columns turn.",
  },
  lua = function(x, positions, base, interleaved, frequencies)
    return internal.rope(x, positions, base, interleaved, false, frequencies)
  end,
  samples = {
    {"ty.nn.@(a, int{1, 2, 7}), ty.nn.@(a, int{{1, 2, 3}, {9, 4, 5}}, {base = 50, interleaved = true})", {2, 2, 3, 8}},
    {"ty.nn.@(a, int{3, 2}, {frequencies = b}), ty.nn.@(a, int{{3, 2}, {1, 4}}, {frequencies = b, interleaved = true})",
      {2, 2, 5}, {2}},
  },
}

-- The first and the second columns of the pairs.
local function sides_of(x, count, interleaved)
  x = tools.widened(x)
  if not interleaved or count == 0 then return x:narrow(-1, 1, count), x:narrow(-1, count + 1, count) end
  local pairs_of_x = x:narrow(-1, 1, 2 * count):unfold(-1, 2, 2)
  return pairs_of_x:select(-1, 1), pairs_of_x:select(-1, 2)
end

op "internal.rope" {
  "Does rope, or undoes it.",
  parameters = "x: Tensor, positions: Tensor, base: number, interleaved: boolean, is_inverse: boolean, "
    .. "frequencies?: Tensor",
  c = "ty_rope(x, positions, frequencies, &(ty_rope_options){base, interleaved, is_inverse}, result)",
  derivative = {
    x = function(g, positions, base, interleaved, is_inverse, frequencies)
      return internal.rope(g, positions, base, interleaved, not is_inverse, frequencies)
    end,
    frequencies = function(g, positions, interleaved, is_inverse, result, input_shape)
      local first, second = sides_of(result, input_shape[1], interleaved)
      local of_first, of_second = sides_of(g, input_shape[1], interleaved)
      local steps = (tools.beside(positions, g):to(first:dtype()) - 1):unsqueeze(-1)
      for _ = 4, positions:dim() == 2 and g:dim() or 0 do steps = steps:unsqueeze(2) end
      return (of_second * first - of_first * second) * steps * (is_inverse and -1 or 1)
    end,
    positions = "zero",
  },
}

return op
