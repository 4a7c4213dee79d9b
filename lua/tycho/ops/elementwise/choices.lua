-- Choosing among values. Equal ones share a gradient evenly.
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local internal, where = core.internal, core.methods.tensor.where

local function derivative_of_choice(beats)
  local function unless_beaten(g, own, other)
    return other[beats](other, own):where(0, own:eq(other):where(g * 0.5, g))
  end
  return {
    a = function(g, a, b) return unless_beaten(g, a, b) end,
    b = function(g, a, b) return unless_beaten(g, b, a) end,
  }
end

op "minimum" {
  "Gives the smaller of each pair; NaN wins.",
  parameters = "a, b", dtypes = "any", formula = "smaller(a, b)", derivative = derivative_of_choice "lt",
}

op "maximum" {
  "Gives the larger of each pair; NaN wins.",
  parameters = "a, b", dtypes = "any", formula = "larger(a, b)", derivative = derivative_of_choice "gt",
}

local function with_both_bounds(kernel)
  return function(g, a, low, high)
    return kernel(g, a, low == nil and -math.huge or low, high == nil and math.huge or high)
  end
end

op "clamp" {
  "Keeps values between two bounds, of which one may be nil.",
  parameters = "a, low?, high?", dtypes = "any", formula = "smaller(larger(a, low), high)",
  c = [[has_low && has_high ? MAP(clamp, a, low, high) : has_low ? MAP(maximum, a, low)
        : has_high ? MAP(minimum, a, high) : TY_REFUSE("expected a low bound, a high one or both")]],
  chooses_kernels = true,
  derivative = {
    a = with_both_bounds(internal.clamp_by_input),
    low = with_both_bounds(internal.clamp_by_low),
    high = with_both_bounds(internal.clamp_by_high),
  },
  known = {{5, 1, 3, 3}, {-5, 1, 3, 1}, {2, 1, 3, 2}},
  samples = {
    {"a:clamp(-0.3, 0.4), a:clamp(0), a:clamp(nil, 0.2)", {4, 5}},
    {"a:clamp(b), a:clamp(nil, c)", {4, 5}, {5}, {4, 1}},
  },
}

op "internal.clamp_by_input" {
  "Gives the gradient of what is clamped.",
  parameters = "g, a, low, high", formula = function(g, a, low, high) return (a:ge(low) & a:le(high)):where(g, 0) end,
}

op "internal.clamp_by_low" {
  "Gives the gradient of the low bound.",
  parameters = "g, a, low, high", formula = function(g, a, low, high) return (low:gt(a) & low:le(high)):where(g, 0) end,
}

op "internal.clamp_by_high" {
  "Gives the gradient of the high bound.",
  parameters = "g, a, low, high", formula = function(g, a, low, high) return high:lt(a:maximum(low)):where(g, 0) end,
}

op "where" {
  "Takes a where the mask is true, and b elsewhere.",
  parameters = "mask, a, b", in_place = false, dtypes = "select", formula = "mask != 0 ? a : b",
  derivative = {
    mask = "none",
    a = function(g, mask) return where(mask, g, 0) end,
    b = function(g, mask) return where(mask, 0, g) end,
  },
  samples = {{"ty.where(a:gt(0), a, b), a:gt(0):where(2.0, b), ty.where(true, a, b)", {2, 3}, {3}}},
  complex_formula = "z_choose(z_real(mask) != 0, a, b)",
}

op "internal.replace_non_finite" {
  "Does nan_to_num for floats.",
  parameters = "a, nan, posinf, neginf",
  formula = "is_nan(a) ? nan : a == T_HIGHEST ? posinf : a == T_LOWEST ? neginf : a",
  derivative = {a = function(g, a) return a:isfinite():where(g, 0) end, nan = "none", posinf = "none", neginf = "none"},
}

op "nan_to_num" {
  "Replaces NaN, and the infinities, by default with the dtype's finite extremes.",
  parameters = "tensor: Tensor", options = "nan: number = 0, posinf?: number, neginf?: number",
  lua = function(tensor, nan, posinf, neginf)
    local traits = tools.traits(tensor)
    if traits.is_complex then
      return tensor:view_as_real():nan_to_num{nan = nan, posinf = posinf, neginf = neginf}:view_as_complex()
    end
    if not traits.is_float then return tensor:clone() end
    return internal.replace_non_finite(tensor, nan, posinf or traits.largest, neginf or -traits.largest)
  end,
  samples = {{"a:nan_to_num(), a:masked_fill(a:gt(0.7), 0 / 0):nan_to_num{nan = 2}", {2, 3, 4}}},
}

return op
