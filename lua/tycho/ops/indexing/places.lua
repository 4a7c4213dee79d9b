-- The gradient of values that were written to places, some of which may be named twice.
local core = require "tycho.core"

local ty = core.functions

local places = {}

---Gives the mask of the writes that stayed, which are the only ones with a gradient.
---@param g tycho.Tensor
---@param shape integer[] Of the target.
---@param numbering tycho.Shape That of numbers which tell apart the writes that could meet.
---@param write fun(x: tycho.Tensor, values: tycho.Tensor) Writes the places.
---@param read fun(x: tycho.Tensor): tycho.Tensor Reads them.
---@return tycho.Tensor
function places.stayed(g, shape, numbering, write, read)
  local count = numbering:numel()
  local options = {dtype = count < 1 << 15 and "int16" or count < 1 << 31 and "int32" or "int64", device = g:device()}
  local numbers, writers = ty.range(1, count, options):view(numbering), ty.empty(shape, options)
  write(writers, numbers)
  return read(writers):eq(numbers)
end

return places
