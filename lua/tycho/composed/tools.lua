-- What the composed operations share.
local tools = {}

-- A 0-d tensor on the CPU goes with any device, and would not once it has dimensions. So it moves to that of `other`.
function tools.beside(tensor, other)
  return tensor:dim() == 0 and tensor:is_cpu() and tensor:to(other:device()) or tensor
end

return tools
