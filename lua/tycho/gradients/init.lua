-- ty.grad and ty.value_and_grad.
local backward = require "tycho.gradients.backward"
local checks = require "tycho.checks"
local core = require "tycho.core"
local errors = require "tycho.errors"
local forward = require "tycho.gradients.forward"
local layouts = require "tycho.gradients.layouts"
local StandIns = require "tycho.gradients.parameters"
local Tape = require "tycho.gradients.tape"
local wrapped = require "tycho.wrapped"

local ty, internal = core.functions, core.internal

local gradients = {}

local function check_loss(loss)
  local layout = layouts.of(loss)
  if not layout then
    local got = ty.is_tensor(loss) and "one that has been freed" or internal.describe(loss)
    checks.refuse("the function must return a tensor first, got %s", got)
  elseif layout.numel ~= 1 or not layout.is_float then
    checks.refuse("the function must return one float, got a %s %s tensor: reduce it with sum or mean", layout.shape,
      layout.dtype)
  end
end

local function finish(stand_ins, loss)
  stand_ins:copy_back()
  check_loss(loss)
  stand_ins:check_none_is_captured()
  local node, layout = stand_ins.tape:read(loss)
  local one <close> = loss:ones_like()
  return stand_ins:tree_of(backward.run(stand_ins.tape, {node and {node, layout, one}}, stand_ins.leaves))
end

-- Tycho's own errors get the caller's line, while those of the function pass unchanged.
local function conclude(name, stand_ins, loss, ...)
  local found = errors.in_name_of(name, finish, stand_ins, loss)
  if name == "value_and_grad" then return loss, found, ... end
  return found, ...
end

---@param name string For errors. Only "value_and_grad" gives the value too.
---@param f function
---@return function
function gradients.named(name, f)
  checks.callable(f, "f")
  local last_count = 0 -- of parameters
  local function gradient_of_f(parameters, ...)
    local tape <close> = Tape.new(last_count)
    local stand_ins = errors.in_name_of(name, StandIns.new, tape, parameters)
    last_count = #stand_ins.leaves
    return conclude(name, stand_ins, forward.run(tape, f, stand_ins.root, ...))
  end
  wrapped[gradient_of_f] = {f}
  return gradient_of_f
end

function gradients.grad(f) return gradients.named("grad", f) end
function gradients.value_and_grad(f) return gradients.named("value_and_grad", f) end

return gradients
