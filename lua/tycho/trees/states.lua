-- The states of modules and optimisers: flat tables of tensors, by dotted name.
local checks = require "tycho.checks"
local core = require "tycho.core"
local names = require "tycho.trees.names"

local states = {}

function states.is_float(tensor)
  return core.dtypes[tensor:dtype()].is_float
end

function states.describe(tensor)
  return ("%s %s on %s"):format(tensor:dtype(), tensor:shape(), tensor:device())
end

-- A tied tensor is copied once.
function states.copy(tree, root)
  local state, copies = {}, {}
  for _, leaf in ipairs(names.places(tree, root)) do
    copies[leaf.tensor] = copies[leaf.tensor] or leaf.tensor:clone()
    state[leaf.name] = copies[leaf.tensor]
  end
  return state
end

local function check_source(name, source, target)
  if not source then checks.refuse("the state has no '%s'", name) end
  if source:shape() ~= target:shape() or states.is_float(source) ~= states.is_float(target) then
    checks.refuse("expected %s %s for '%s', got %s %s", target:dtype(), target:shape(), name, source:dtype(),
      source:shape())
  end
end

local EXACTLY = {rtol = 0, atol = 0, equal_nan = true}

-- Copies come first, as a source may be another of the targets, and memory may run out.
local function stage(targets, sources)
  local staged = {}
  for _, leaf in ipairs(targets) do
    local values, twin = leaf.tensor:empty_like():copy_(sources[leaf.name]), staged[leaf.tensor]
    if twin and not values:allclose(twin.values, EXACTLY) then
      checks.refuse("'%s' and '%s' are one tensor, but differ in the state", twin.name, leaf.name)
    end
    leaf.tensor:copy_(leaf.tensor) -- fails now if it cannot be written
    staged[leaf.tensor] = {name = leaf.name, values = values}
  end
  return staged
end

-- `state` may be flat or nested, on any device and of other floats. Nothing is written unless all of it fits.
function states.load(tree, root, state)
  checks.argument(type(state) == "table", "a table", "state", state)
  local targets, sources, given, expected = names.places(tree, root), {}, names.places(state, "state"), {}
  local tied = {} -- the safetensors package saves a tied tensor under only one of its names
  for _, leaf in ipairs(given) do sources[leaf.name] = leaf.tensor end
  for _, leaf in ipairs(targets) do tied[leaf.tensor] = tied[leaf.tensor] or sources[leaf.name] end
  for _, leaf in ipairs(targets) do
    sources[leaf.name] = sources[leaf.name] or tied[leaf.tensor]
    check_source(leaf.name, sources[leaf.name], leaf.tensor)
    expected[leaf.name] = true
  end
  for _, leaf in ipairs(given) do
    if not expected[leaf.name] then checks.refuse("the state has '%s', but the %s does not", leaf.name, root) end
  end
  local staged = stage(targets, sources)
  for _, leaf in ipairs(targets) do leaf.tensor:copy_(staged[leaf.tensor].values) end
end

return states
