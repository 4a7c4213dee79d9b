-- The gradients of scatter_reduce. The elements of the source that the index reaches are its terms.
local tools = require "tycho.ops.tools"

local reducing = {}

---@class tycho.Scattering
---@field tensor tycho.Tensor
---@field dim integer
---@field index tycho.Tensor
---@field source tycho.Tensor
---@field include_self boolean
---@field nested boolean

local function at_terms(call, of_places)
  return of_places:gather(call.dim, call.index)
end

local function reduced(call, reduce, of_places, of_terms)
  return of_places:scatter_reduce(call.dim, call.index, of_terms, reduce, {include_self = call.include_self})
end

-- How many elements of each place are true. It counts in integers, which a GPU adds fastest.
local function counted(call, of_places, of_terms)
  local dtype = call.index:numel() < (1 << 31) - 1 and "int32" or "int64"
  return reduced(call, "sum", of_places:to(dtype), of_terms:to(dtype))
end

local GRADIENTS = {}

function GRADIENTS.sum(call, g)
  return g, at_terms(call, g)
end

function GRADIENTS.mean(call, g, tensor, terms)
  local all = {dtype = "bool"}
  return GRADIENTS.sum(call, g / counted(call, tensor:ones_like(all), terms:ones_like(all)))
end

-- Equal extremes share a gradient evenly.
for _, reduce in ipairs{"amax", "amin"} do
  GRADIENTS[reduce] = function(call, g, tensor, terms)
    local extremes = reduced(call, reduce, tensor:detach(), terms:detach())
    local own_wins, term_wins = tensor:eq(extremes) | tensor:isnan(), terms:eq(at_terms(call, extremes)) | terms:isnan()
    local shares = g / counted(call, own_wins, term_wins)
    return own_wins:where(shares, 0), term_wins:where(at_terms(call, shares), 0)
  end
end

-- A factor gets the product of the others. Zeros cannot be divided out, so they are counted instead. A single other
-- zero stays a factor, as the second derivative by it is not 0.
function GRADIENTS.prod(call, g, tensor, terms)
  local own_is_zero, term_is_zero = tensor:eq(0), terms:eq(0)
  local own_factors, term_factors = own_is_zero:where(1, tensor), term_is_zero:where(1, terms)
  local products, zeros = reduced(call, "prod", own_factors, term_factors), counted(call, own_is_zero, term_is_zero)
  local zero_sums = call.nested and reduced(call, "sum", own_is_zero:where(tensor, 0), term_is_zero:where(terms, 0))
  local function of_others(read, x, is_zero, factors)
    local others, other_zeros = read(g) * (read(products) / factors), read(zeros) - is_zero:to(zeros:dtype())
    if not zero_sums then return other_zeros:eq(0):where(others, 0) end
    return others * other_zeros:eq(1):where(read(zero_sums) - is_zero:where(x, 0), other_zeros:eq(0))
  end
  return of_others(tools.same, tensor, own_is_zero, own_factors),
    of_others(function(of_places) return at_terms(call, of_places) end, terms, term_is_zero, term_factors)
end

---@param reduce string
---@param g tycho.Tensor
---@param call tycho.Scattering
---@return tycho.Tensor by_tensor
---@return tycho.Tensor by_terms
function reducing.gradients(reduce, g, call)
  local tensor, terms = call.tensor, call.source
  for dim = 1, math.min(call.index:dim(), terms:dim()) do terms = terms:narrow(dim, 1, call.index:size(dim)) end
  if reduce ~= "sum" then g = tools.widened(g) end
  -- In float32 a whole product may overflow or vanish, where that of the other factors does not.
  if reduce == "prod" then tensor, terms = tensor:to("float64"), terms:to("float64") end
  local by_tensor, by_terms = GRADIENTS[reduce](call, g, tensor, terms)
  return call.include_self and by_tensor or by_tensor:scatter(call.dim, call.index, 0), by_terms
end

return reducing
