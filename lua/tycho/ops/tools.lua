-- What the derivatives and the Lua bodies of several families share.
local checks = require "tycho.checks"
local core = require "tycho.core"

local ty, dtypes = core.functions, core.dtypes

local tools = {}

-- ---- For declarations ----

tools.KEEPDIM = "keepdim: boolean = false -- Keeps the reduced dimensions, with size 1."

---The options of a function that makes a tensor, after any others. In C they are read by arena_option.
---@param ... string
---@return string[]
function tools.options_of_new(...)
  local options = {...}
  return table.move({
    "dtype?: Dtype", "device?: (Device)", "pinned?: (boolean) -- Host memory that a GPU reads and writes directly.",
    "allocator?: (Arena)",
  }, 1, 4, #options + 1, options)
end

-- ---- For derivatives ----

function tools.same(g)
  return g
end

---Copies no real tensor, and passes a number or nil.
function tools.conj(value)
  return ty.is_tensor(value) and value:is_complex() and value:conj() or value
end

function tools.scaled(g, factor)
  return factor == 1 and g or g * factor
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

---The gradient of `move`, which only rearranges elements. Running it on their positions tells where each gradient goes.
function tools.moved_back(g, shape, move)
  local sources = move(tools.numbered(shape, g:device())):reshape(-1)
  return tools.zeros({shape:numel()}, g):index_add_(1, sources, g:reshape(-1)):view(shape)
end

---Equal infinities are no distance apart.
function tools.difference(a, b)
  return (a:isinf() & a:eq(b)):where(0, a - b)
end

---Whether a derivative may choose its way by the tensor's values, which a recording cannot read.
function tools.can_look_at(tensor)
  return tensor:numel() > 0 and not core.internal.is_recording()
end

---Whether all products are so far from 0 and infinity that a factor can be divided out again. This waits for the GPU.
function tools.are_moderate(products)
  local magnitudes = products:detach():abs()
  return magnitudes:min():item() > 2 ^ -60 and magnitudes:max():item() < 2 ^ 60
end

---For each element, the product of those before it along the last dimension.
function tools.products_before(x)
  return x:pad({1, -1}, {value = 1}):cumprod(-1)
end

---For each element, the product of the others along the last dimension. With no division, zeros need no care.
function tools.products_of_others(x)
  return tools.products_before(x) * tools.products_before(x:flip(-1)):flip(-1)
end

-- ---- Dtypes and devices ----

---@class tycho.DtypeTraits
---@field size integer
---@field math tycho.Dtype That it is computed in.
---@field real tycho.Dtype Of a complex dtype's parts. Any other is its own.
---@field complex tycho.Dtype Of the same precision, or else complex64.
---@field is_float boolean
---@field is_complex boolean
---@field is_half boolean
---@field is_integer boolean
---@field epsilon number Of a float, as are the next two.
---@field smallest_normal number
---@field largest number

---@param tensor tycho.Tensor
---@return tycho.DtypeTraits
function tools.traits(tensor)
  return dtypes[tensor:dtype()]
end

---In a half, sums of many terms would be rounded too often, and counts and their reciprocals would not fit.
function tools.widened(tensor)
  return dtypes[tensor:dtype()].is_half and tensor:to("float32") or tensor
end

---The dtype of a result that is a float, or complex, whatever the input is.
function tools.float_dtype(tensor)
  local traits = tools.traits(tensor)
  return (traits.is_float or traits.is_complex) and tensor:dtype() or ty.default_dtype()
end

---The same for two operands, which are promoted. Complex ones stay complex.
function tools.common_float_dtype(a, b)
  if a:dtype() ~= b:dtype() then a = ty.empty{0, dtype = a:dtype()} + ty.empty{0, dtype = b:dtype()} end
  return tools.traits(a).is_complex and a:dtype() or tools.float_dtype(a)
end

---Moves a 0-d tensor from the CPU to the device of `other`. Once expanded, it could not be mixed with GPU tensors.
function tools.beside(tensor, other)
  return tensor:dim() == 0 and tensor:is_cpu() and tensor:to(other:device()) or tensor
end

-- ---- Shapes ----

function tools.zeros(shape, like)
  return ty.zeros(shape, {dtype = like:dtype(), device = like:device()})
end

---A new list of an argument of the type Integers. As in the binding, a metatable adds no items.
---@param integers? tycho.Integers
---@return integer[]
function tools.as_list(integers)
  if type(integers) ~= "table" then return {integers} end
  return table.move(integers, 1, rawlen(integers), 1, {})
end

---Counts a dimension from the start.
function tools.resolved(dim, shape)
  return math.tointeger(dim < 0 and dim + math.max(#shape, 1) + 1 or dim)
end

function tools.transposed(matrices)
  return matrices:transpose(-2, -1)
end

function tools.as_rows(tensor)
  return tensor:dim() == 2 and tensor or tensor:reshape(-1, tensor:size(-1))
end

---A vector with an element for each channel of `x`, which is dimension 2, so that it broadcasts against that.
function tools.per_channel(vector, x)
  for _ = 3, x:dim() do vector = vector:unsqueeze(-1) end
  return tools.widened(vector)
end

function tools.refuse_shape(expected, tensor)
  checks.refuse("expected %s, got shape %s", expected, tensor:shape())
end

return tools
