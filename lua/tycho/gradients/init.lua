-- ty.grad, ty.value_and_grad and ty.zero_gradients.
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
  elseif layout.is_complex then
    checks.refuse("the function must return a real loss, got %s: take its real() or abs()", layout.dtype)
  elseif layout.numel ~= 1 or not layout.is_inexact then
    checks.refuse("the function must return one float, got a %s %s tensor: reduce it with sum or mean", layout.shape,
      layout.dtype)
  end
end

local function finish(stand_ins, options, loss)
  stand_ins:copy_back()
  check_loss(loss)
  stand_ins:check_none_is_captured()
  if options.into then stand_ins:find_totals(options.into) end
  local node, layout = stand_ins.tape:read(loss)
  local seed <close> = options.scale and loss:empty_like():copy_(options.scale) or loss:ones_like()
  local found = backward.run(stand_ins.tape, {node and {node, layout, seed}}, stand_ins.leaves)
  return options.into or stand_ins:tree_of(found)
end

-- Tycho's own errors get the caller's line, while those of the function pass unchanged.
local function conclude(name, stand_ins, options, loss, ...)
  local found = errors.in_name_of(name, finish, stand_ins, options, loss)
  if name == "value_and_grad" then return loss, found, ... end
  return found, ...
end

---@param name string For errors. Only "value_and_grad" gives the value too.
---@param f function
---@param options {into?: tycho.Tree, scale?: tycho.Tensor} The gradients are multiplied by `scale`.
---@return function
function gradients.named(name, f, options)
  checks.callable(f, "f")
  local last_count = 0 -- of parameters
  local function gradient_of_f(parameters, ...)
    local tape <close> = Tape.new(last_count)
    local stand_ins = errors.in_name_of(name, StandIns.new, tape, parameters)
    last_count = #stand_ins.leaves
    return conclude(name, stand_ins, options, forward.run(tape, f, stand_ins.root, ...))
  end
  wrapped[gradient_of_f] = {f, options.into}
  return gradient_of_f
end

---@param options any
---@return {into?: tycho.Tree}
function gradients.read_options(options)
  local into = checks.options(options, {"into"}).into
  checks.argument(into == nil or type(into) == "table" or ty.is_tensor(into), "a tensor or a table", "into", into)
  return {into = into}
end

function gradients.grad(f, options) return gradients.named("grad", f, gradients.read_options(options)) end

function gradients.value_and_grad(f, options)
  return gradients.named("value_and_grad", f, gradients.read_options(options))
end

-- A sum in a half type would lose the small terms.
function gradients.zero_gradients(parameters)
  local tape <close> = Tape.new(0)
  local stand_ins, zeros = StandIns.new(tape, parameters), {}
  for i, leaf in ipairs(stand_ins.leaves) do
    zeros[i] = ty.zeros(leaf.layout.shape, {dtype = core.dtypes[leaf.layout.dtype].math, device = leaf.layout.device})
  end
  return stand_ins:tree_of(zeros)
end

return gradients
