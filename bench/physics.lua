-- Tycho's side of the simulations, written with broadcasting and slices. physics.py has the peers'.
local ty = require "tycho"

local physics = {}

local SOFTENING = 0.01

function physics.forces(positions, weights)
  local masses = weights:abs()
  local forces = ty.compile(function(p, m)
    local d = p:unsqueeze(1) - p:unsqueeze(2)
    local r2 = (d * d):sum(-1, {keepdim = true}) + SOFTENING
    return (d * (m * r2 ^ -1.5)):sum(2)
  end)
  return function() return forces(positions, masses) end
end

local BEFORE, INNER, AFTER = {1, -3}, {2, -2}, {3, -1}

local function laplacian(u)
  return u[{BEFORE, INNER}] + u[{AFTER, INNER}] + u[{INNER, BEFORE}] + u[{INNER, AFTER}] - 4 * u[{INNER, INNER}]
end

function physics.stencil(grid)
  local step = ty.compile(laplacian)
  return function() return step(grid) end
end

function physics.stencil_into(grid, target)
  local step = ty.compile(function(u, v) v[{INNER, INNER}] = laplacian(u) end)
  return function()
    step(grid, target)
    return target
  end
end

return physics
