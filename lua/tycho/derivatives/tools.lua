-- What the derivatives of several subjects share.
local core = require "tycho.core"

local ty = core.functions

local tools = {}

function tools.same(g)
  return g
end

---For an option such as alpha, which is 1 unless it is given.
function tools.scaled(g, factor)
  return (factor == nil or factor == 1) and g or g * factor
end

function tools.zeros(shape, like)
  return ty.zeros(shape, {dtype = like:dtype(), device = like:device()})
end

---Counts a dimension from the start.
function tools.resolved(dim, shape)
  return math.tointeger(dim < 0 and dim + math.max(#shape, 1) + 1 or dim)
end

---The elements' positions in row-major order.
function tools.numbered(shape, device)
  return ty.range(1, shape:numel(), {device = device}):view(shape)
end

---A gradient that is added at the positions of an index.
---@param method "index_add_"|"scatter_add_"
---@param dim integer
---@param index tycho.Tensor
---@param g tycho.Tensor
---@return fun(total: tycho.Tensor): tycho.Tensor
function tools.added_at(method, dim, index, g)
  return function(total) return total[method](total, dim, index, g:to(total:dtype())) end
end

---The gradient of `move`, which only copies elements about: it is shown their positions.
function tools.moved_back(g, shape, move)
  local sources = move(tools.numbered(shape, g:device())):reshape(-1)
  return tools.zeros({shape:numel()}, g):index_add_(1, sources, g:reshape(-1)):view(shape)
end

---In a half, sums of many terms would be rounded too often, and counts and their reciprocals would not fit.
function tools.widened(tensor)
  return tensor:element_size() == 2 and tensor:to("float32") or tensor
end

---Equal infinities are no distance apart.
function tools.difference(a, b)
  return (a:isinf() & a:eq(b)):where(0, a - b)
end

---For each element, the product of those before it along the last dimension.
function tools.products_before(x)
  return x:pad({1, -1}, {value = 1}):cumprod(-1)
end

---For each element, the product of the others along the last dimension. With no division, zeros need no care.
function tools.products_of_others(x)
  return tools.products_before(x) * tools.products_before(x:flip(-1)):flip(-1)
end

function tools.transposed(matrices)
  return matrices:transpose(-2, -1)
end

return tools
