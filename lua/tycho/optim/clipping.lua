-- ty.optim.clip_grad_norm.
local checks = require "tycho.checks"
local core = require "tycho.core"
local names = require "tycho.trees.names"
local Pairing = require "tycho.optim.pairing"
local states = require "tycho.trees.states"
local trees = require "tycho.trees"

local clipping = {}

function clipping.clip_grad_norm(grads, max_norm)
  checks.argument(math.type(max_norm) and max_norm >= 0, "a number from 0", "max_norm", max_norm)
  local leaves, tensors, clipped = names.places(grads, "grads"), {}, {}
  checks.argument(leaves[1], "a tensor, or tables with some,", "grads", grads)
  Pairing.check_one_device(leaves, "grads")
  for _, leaf in ipairs(leaves) do
    local gradient = leaf.tensor
    if not states.is_inexact(gradient) then
      checks.refuse("expected floats for %s, got %s", names.path("grads", leaf.keys), gradient:dtype())
    end
    if not clipped[gradient] then tensors[#tensors + 1], clipped[gradient] = gradient, gradient:empty_like() end
  end
  for i = 1, #tensors do tensors[#tensors + 1] = clipped[tensors[i]] end
  local norm = core.internal.clip_by_norm(tensors, max_norm)
  return trees.replaced(grads, function(gradient) return clipped[gradient] end), norm
end

return clipping
