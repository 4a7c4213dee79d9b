-- Windows and frequencies are computed in float64, and rounded once.
local checks = require "tycho.checks"
local core = require "tycho.core"

local ty = core.functions

local floats = {}

---The options of such a vector, after any others.
---@param ... string
---@return string[]
function floats.options(...)
  local options = {...}
  return table.move({"dtype?: Dtype", "device?: (Device)"}, 1, 2, #options + 1, options)
end

---The numbers from 0 to count - 1.
---@param count integer
---@param device? tycho.Device
---@return tycho.Tensor
function floats.counting(count, device)
  local options = {dtype = "float64", device = device}
  return count > 0 and ty.range(0, count - 1, options) or ty.empty(0, options)
end

---@param vector tycho.Tensor
---@param dtype? tycho.Dtype
---@return tycho.Tensor
function floats.rounded(vector, dtype)
  dtype = dtype or ty.default_dtype()
  checks.argument(core.dtypes[dtype].is_float, "a float dtype", "dtype", dtype)
  return vector:to(dtype)
end

return floats
