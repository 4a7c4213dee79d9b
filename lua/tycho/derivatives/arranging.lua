-- Copies, casts, moves between devices, and tensors put together from others. Where one of these gives a view, the
-- tape does not use its rule.
local tools = require "tycho.derivatives.tools"

local same = tools.same

local rules = {}

for name in ("clone contiguous cpu cuda to pin tensor stand_in"):gmatch("%S+") do rules[name] = {"x", x = same} end

rules.copy_ = {"target source", target = false, source = same}

rules.reshape = {"x", x = function(g, shape) return g:reshape(shape) end}
rules.flatten = rules.reshape

rules.cat = {"tensors dim", tensors = function(g, dim, shapes)
  local sizes = {}
  for i, shape in ipairs(shapes) do sizes[i] = shape[tools.resolved(dim or 1, shape)] end
  return g:split(sizes, dim)
end}

rules.stack = {"tensors dim", tensors = function(g, dim, shapes)
  local pieces = {}
  for i = 1, #shapes do pieces[i] = g:select(dim or 1, i) end
  return pieces
end}

rules.tile = {"x", x = function(g, shape)
  for dim = -#shape, -1 do
    local size = shape[#shape + 1 + dim]
    if g:size(dim) > size then
      local sizes = {table.unpack(g:shape())}
      local inner = size
      for later = dim + 1, -1 do inner = inner * g:size(later) end
      sizes[#sizes + 1 + dim] = size
      g = g:reshape(-1, g:size(dim) // size, inner):sum(2):view(sizes)
    end
  end
  return g
end}

local function opposite(amounts)
  if type(amounts) ~= "table" then return -amounts end
  local negated = {}
  for i, amount in ipairs(amounts) do negated[i] = -amount end
  return negated
end

rules.flip = {"x dims...", x = function(g, dims) return g:flip(dims) end}
rules.roll = {"x shifts dims", x = function(g, shifts, dims) return g:roll(opposite(shifts), dims) end}

rules.pad = {"x amounts", x = function(g, amounts, mode, shape)
  if mode == nil or mode == "constant" then return g:pad(opposite(amounts)) end
  return tools.moved_back(g, shape, function(x) return x:pad(amounts, {mode = mode}) end)
end}

rules.tril = {"x diagonal", x = function(g, diagonal) return g:tril(diagonal) end}
rules.triu = {"x diagonal", x = function(g, diagonal) return g:triu(diagonal) end}

return rules
