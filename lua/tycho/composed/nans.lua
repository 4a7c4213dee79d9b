-- Replacing NaN, and reducing past it.
local checks = require "tycho.checks"

local nans = {}

local LARGEST = {float16 = 65504, bfloat16 = 0x1.fep127, float32 = 0x1.fffffep127, float64 = 0x1.fffffffffffffp1023}

function nans.nan_to_num(tensor, options)
  local largest = LARGEST[tensor:dtype()]
  local nan, posinf = checks.option(options, "nan", "number", 0), checks.option(options, "posinf", "number", largest)
  local neginf = checks.option(options, "neginf", "number", largest and -largest)
  if not largest then return tensor:clone() end
  local numbers = tensor:masked_fill(tensor:isnan(), nan)
  return numbers:masked_fill_(tensor:eq(math.huge), posinf):masked_fill_(tensor:eq(-math.huge), neginf)
end

function nans.nansum(tensor, dims, options)
  return tensor:masked_fill(tensor:isnan(), 0):sum(dims, options)
end

-- The sum of halves may overflow where their mean does not, and float32 would round wide integers.
function nans.nanmean(tensor, dims, options)
  local dtype = tensor:dtype()
  if not LARGEST[dtype] then return tensor:mean(dims, options) end
  local sums = nans.nansum(tensor, dims, {keepdim = options.keepdim, dtype = dtype == "float64" and dtype or "float32"})
  return sums:div_(tensor:eq(tensor):sum(dims, options)):to(dtype)
end

return nans
