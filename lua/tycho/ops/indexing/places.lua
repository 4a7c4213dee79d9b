-- The gradient of values that were written to places, some of which may be named twice.
local core = require "tycho.core"
local tools = require "tycho.ops.tools"

local places = {}

---Where one place is written twice, only the value that stayed has a gradient.
---@param g tycho.Tensor
---@param write fun(x: tycho.Tensor, values: tycho.Tensor) Writes the places.
---@param read fun(x: tycho.Tensor): tycho.Tensor Reads them.
---@return tycho.Tensor
function places.read_back(g, write, read)
  local values = read(g)
  local numbers = tools.numbered(values:shape(), g:device())
  local writers = core.functions.zeros(g:shape(), {dtype = "int64", device = g:device()})
  write(writers, numbers)
  return read(writers):eq(numbers):where(values, 0)
end

return places
