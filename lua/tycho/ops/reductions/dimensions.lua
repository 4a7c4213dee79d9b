-- What the derivatives of reductions share: bringing a gradient back over the dimensions that were reduced.
local core = require "tycho.core"
local tools = require "tycho.ops.tools"

local ty, internal = core.functions, core.internal

local dimensions = {}

---The dimensions alone, as a list of them may hold options too.
function dimensions.listed(dims)
  return type(dims) == "table" and table.move(dims, 1, rawlen(dims), 1, {}) or dims
end

---Those that a call reduces, counted from the start.
function dimensions.reduced(dims, shape)
  local list = {}
  for i, dim in ipairs(type(dims) == "table" and dims or {dims}) do list[i] = tools.resolved(dim, shape) end
  for dim = 1, list[1] and 0 or #shape do list[dim] = dim end
  return #shape > 0 and list or {}
end

---How many elements go into each result.
function dimensions.count(dims, shape)
  local count = 1
  for _, dim in ipairs(dimensions.reduced(dims, shape)) do count = count * shape[dim] end
  return count
end

---A reduction's result, or its gradient, so that it broadcasts against the input.
function dimensions.kept(reduced, dims, shape)
  if dims == nil then return reduced end
  local sizes = table.move(shape, 1, #shape, 1, {})
  for _, dim in ipairs(dimensions.reduced(dims, shape)) do sizes[dim] = 1 end
  return reduced:reshape(sizes)
end

local kept = dimensions.kept

---Equal extremes share a gradient evenly.
function dimensions.to_extremes(g, tensor, result, dims, input_shape)
  local extremes = kept(result, dims, input_shape)
  local shares = kept(g, dims, input_shape) / internal.count_ties(tensor, extremes)
  return internal.if_extreme(shares:to(g:dtype()), tensor, extremes)
end

---A half type's result may have overflowed, or lost its bits among the subnormals, so it is computed again.
function dimensions.wide_result(result, x, reduce, dims, options)
  result = kept(result, dims, x:shape())
  if not tools.traits(result).is_half then return result end
  options.keepdim, options.out = dims ~= nil, ty.empty(result:shape(), {dtype = "float32", device = x:device()})
  return reduce(x, dimensions.reduced(dims, x:shape()), options)
end

function dimensions.of_norm(g, tensor, result, dims, p, input_shape)
  if p == 0 then return nil end
  if p == 1 then return internal.times_sign(kept(g, dims, input_shape), tensor) end
  if math.abs(p) == math.huge then
    return internal.times_sign(dimensions.to_extremes(g, tensor:abs(), result, dims, input_shape), tensor)
  end
  local norm = dimensions.wide_result(result, tensor, tensor.norm, dims, {p = p})
  if p == 2 then return internal.times_direction(kept(g, dims, input_shape), tensor, 0, norm) end
  if p == 3 then return internal.times_signed_square(kept(g, dims, input_shape), tensor, norm) end
  return internal.norm_by_input(kept(g, dims, input_shape), tensor, norm, p - 1)
end

---That of the magnitudes, in the direction of each number.
function dimensions.of_complex_norm(g, tensor, result, dims, p, input_shape)
  local slopes = dimensions.of_norm(g:real(), tensor:abs(), result:real(), dims, p, input_shape)
  return slopes and slopes * tensor:sign()
end

return dimensions
