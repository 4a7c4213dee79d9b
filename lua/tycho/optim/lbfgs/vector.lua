-- The parameters that L-BFGS trains, seen as one real vector. A complex element is two of its numbers.
local core = require "tycho.core"
local Pairing = require "tycho.optim.pairing"

local ty, dtypes, role_of = core.functions, core.dtypes, core.internal.role_of

---@class tycho.ParameterVector
---@field [integer] {parameter: tycho.Parameter, first: integer, shape: tycho.Shape}
---@field pairing tycho.Pairing
---@field length integer
---@field placement {dtype: tycho.Dtype, device: string} Float64 if any parameter is that wide, and otherwise float32.
local Vector = {}
Vector.__index = Vector

local function as_real(tensor)
  return dtypes[tensor:dtype()].is_complex and tensor:view_as_real() or tensor
end

local function unfrozen(pairing)
  local list = {}
  for _, parameter in ipairs(pairing.parameters) do
    if not role_of(parameter.tensor) then list[#list + 1] = parameter end
  end
  return list
end

---Of those that are not frozen now.
---@param pairing tycho.Pairing
---@return tycho.ParameterVector
function Vector.new(pairing)
  local trained = unfrozen(pairing)
  local device = Pairing.check_one_device(trained[1] and trained or pairing.parameters, "params")
  local self = {pairing = pairing, length = 0, placement = {dtype = "float32", device = device}}
  for i, parameter in ipairs(trained) do
    local real = as_real(parameter.tensor)
    self[i] = {parameter = parameter, first = self.length + 1, shape = real:shape()}
    self.length = self.length + real:numel()
    if real:dtype() == "float64" then self.placement.dtype = "float64" end
  end
  return setmetatable(self, Vector)
end

---Whether the same tensors are frozen as when it was made.
---@return boolean
function Vector:is_current()
  local trained = unfrozen(self.pairing)
  for i = 1, math.max(#self, #trained) do
    if (self[i] and self[i].parameter) ~= trained[i] then return false end
  end
  return true
end

local function joined(self, tensor_for)
  local pieces = {}
  for i, part in ipairs(self) do
    pieces[i] = as_real(tensor_for(part.parameter)):reshape(-1):to(self.placement.dtype)
  end
  return ty.cat(pieces)
end

---@return tycho.Tensor
function Vector:read()
  return ty.scope(joined, self, function(parameter) return parameter.tensor end)
end

---@param grads any
---@return tycho.Tensor
function Vector:gradient_in(grads)
  local found = self.pairing:gradients_in(grads)
  return ty.scope(joined, self, function(parameter)
    local gradient = found[parameter.position]
    if not Pairing.fits(parameter.tensor, gradient) then self.pairing:refuse_any_mismatch(grads) end
    return gradient
  end)
end

---The view of a vector, or of each row of a matrix, that belongs to one parameter.
---@param tensor tycho.Tensor
---@param index integer
---@return tycho.Tensor
function Vector:part_of(tensor, index)
  local part = self[index]
  local sizes = tensor:dim() == 2 and {tensor:size(1), table.unpack(part.shape)} or part.shape
  return tensor:narrow(-1, part.first, part.shape:numel()):view(sizes)
end

---@param values tycho.Tensor
function Vector:write(values)
  ty.scope(function()
    for i, part in ipairs(self) do as_real(part.parameter.tensor):copy_(self:part_of(values, i)) end
  end)
end

return Vector
