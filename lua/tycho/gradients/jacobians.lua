-- ty.vjp, ty.jacobian and ty.hessian. Their tape is run backward many times.
local backward = require "tycho.gradients.backward"
local checks = require "tycho.checks"
local core = require "tycho.core"
local errors = require "tycho.errors"
local forward = require "tycho.gradients.forward"
local gradients = require "tycho.gradients"
local layouts = require "tycho.gradients.layouts"
local names = require "tycho.trees.names"
local StandIns = require "tycho.gradients.parameters"
local structure = require "tycho.trees.structure"
local Tape = require "tycho.gradients.tape"
local trees = require "tycho.trees"
local wrapped = require "tycho.wrapped"

local ty, internal = core.functions, core.internal

local jacobians = {}

-- ---- The forward pass ----

-- Gives for each float tensor in the result its `keys`, its `layout`, and its `node` unless it is a constant.
local function read_result(stand_ins, result)
  stand_ins:copy_back()
  stand_ins:check_none_is_captured()
  local outputs = {}
  for _, place in ipairs((type(result) == "table" or ty.is_tensor(result)) and names.places(result, "result") or {}) do
    local node, view = stand_ins.tape:read(place.tensor)
    local layout = view or layouts.of(place.tensor)
    outputs[#outputs + 1] = layout.is_inexact and {keys = place.keys, layout = layout, node = node} or nil
  end
  if not outputs[1] then
    local got = ty.is_tensor(result) and "a tensor of " .. result:dtype() or internal.describe(result)
    checks.refuse("the function must return a float tensor first, or tables with some, got %s", got)
  end
  return outputs
end

local function reusable_tape()
  local tape = Tape.new(0)
  tape.is_reusable = true
  return tape
end

-- ---- ty.vjp ----

local function pull_back(stand_ins, outputs, g)
  local seeds = {}
  for _, output in ipairs(outputs) do
    local given = names.find(g, output.keys)
    backward.check_gradient(given, output.layout, names.path("g", output.keys))
    seeds[#seeds + 1] = output.node and {output.node, output.layout, given}
  end
  return stand_ins:tree_of(backward.run(stand_ins.tape, seeds, stand_ins.leaves))
end

-- The pullback adds up the gradients of a tensor's names, but ty.grad gives the total under each name of a tied one.
local function untie(result)
  local seen, has_ties = {}, false
  local untied = trees.untied(result, "result", function(place)
    local tensor, is_tied = place.tensor, seen[place.tensor]
    seen[tensor], has_ties = true, has_ties or is_tied
    return is_tied and internal.let_go(internal.hold(tensor)) or nil
  end)
  return has_ties and untied or result
end

function jacobians.vjp(f, x, ...)
  errors.in_name_of("vjp", checks.callable, f, "f")
  local stand_ins = errors.in_name_of("vjp", StandIns.new, reusable_tape(), x)
  local results = table.pack(forward.run(stand_ins.tape, f, stand_ins.root, ...))
  local outputs = errors.in_name_of("vjp", read_result, stand_ins, results[1])
  local function pullback(g)
    return (errors.in_name_of("pullback", pull_back, stand_ins, outputs, g))
  end
  return type(results[1]) == "table" and untie(results[1]) or results[1], pullback,
    table.unpack(results, 2, results.n)
end

-- ---- ty.jacobian and ty.hessian ----

local function joined(first, second)
  return table.move(second, 1, #second, #first + 1, {table.unpack(first)})
end

local function row_of(stand_ins, output, position)
  local layout = output.layout
  local unit = ty.range(1, layout.numel, {device = layout.device}):eq(position):to(layout.dtype):view(layout.shape)
  local row = backward.run(stand_ins.tape, {{output.node, layout, unit}}, stand_ins.leaves)
  if not layout.is_complex then return row end
  local of_imaginary = backward.run(stand_ins.tape, {{output.node, layout, ty.complex(0, 1) * unit}}, stand_ins.leaves)
  for i, of_real in ipairs(row) do row[i] = ty.complex(of_real, of_imaginary[i]) end
  return row
end

local function check_real_by_complex(stand_ins, output)
  for _, leaf in ipairs(output.layout.is_complex and stand_ins.leaves or {}) do
    if leaf.layout.is_complex then
      checks.refuse("a complex result has two derivatives by each complex number: take view_as_real() of the result, "
        .. "or view_as_complex() of a real argument")
    end
  end
end

-- One backward pass for each element of the output, or for each of its parts.
local function blocks_of(stand_ins, output)
  check_real_by_complex(stand_ins, output)
  local rows, blocks = {}, {}
  for position = 1, output.node and output.layout.numel or 0 do
    rows[position] = ty.scope(row_of, stand_ins, output, position)
  end
  for i, leaf in ipairs(stand_ins.leaves) do
    local shape, column = joined(output.layout.shape, leaf.layout.shape), {}
    for position, row in ipairs(rows) do column[position] = row[i] end
    blocks[i] = rows[1] and ty.stack(column):view(shape) or ty.zeros(shape, leaf.layout.options)
    if output.layout.is_complex then blocks[i] = blocks[i]:to(core.dtypes[leaf.layout.dtype].complex) end
  end
  return blocks
end

local function jacobian_of(stand_ins, result)
  local outputs, flat, made = read_result(stand_ins, result), structure.flatten(result), {}
  local positions = structure.positions_of(flat)
  for _, output in ipairs(outputs) do
    local position = positions[names.find(result, output.keys)]
    made[position] = made[position] or stand_ins:tree_of(ty.scope(blocks_of, stand_ins, output))
  end
  return structure.plain(flat, made)
end

local function conclude(name, stand_ins, result, ...)
  return errors.in_name_of(name, jacobian_of, stand_ins, result), ...
end

local function jacobian_named(name, f)
  local function jacobian(x, ...)
    local tape <close> = reusable_tape()
    local stand_ins = errors.in_name_of(name, StandIns.new, tape, x)
    return conclude(name, stand_ins, forward.run(tape, f, stand_ins.root, ...))
  end
  wrapped[jacobian] = {f}
  return jacobian
end

function jacobians.jacobian(f)
  checks.callable(f, "f")
  return jacobian_named("jacobian", f)
end

function jacobians.hessian(f)
  return jacobian_named("hessian", gradients.named("hessian", f, {}))
end

return jacobians
