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
  if source:shape() ~= target:shape() or states.is_float(source) ~= states.is_float(target) then
    checks.refuse("expected %s %s for '%s', got %s %s", target:dtype(), target:shape(), name, source:dtype(),
      source:shape())
  end
end

local function refuse_differences(root, missing, unexpected)
  local advice = root == "module" and ": pass {strict = false} to load what matches" or ""
  if missing then checks.refuse("the state has no '%s'%s", missing, advice) end
  if unexpected then checks.refuse("the state has '%s', but the %s does not%s", unexpected, root, advice) end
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

-- `state` may be flat or nested, on any device and of other floats. Nothing is written unless all of it fits. It gives
-- the names that the state lacks, and those that only it has. There are none unless `is_partial`.
function states.load(tree, root, state, is_partial)
  checks.argument(type(state) == "table", "a table", "state", state)
  local places, sources, given, expected = names.places(tree, root), {}, names.places(state, "state"), {}
  local targets, missing, unexpected = {}, {}, {}
  local tied = {} -- the safetensors package saves a tied tensor under only one of its names
  for _, leaf in ipairs(given) do sources[leaf.name] = leaf.tensor end
  for _, leaf in ipairs(places) do tied[leaf.tensor] = tied[leaf.tensor] or sources[leaf.name] end
  for _, leaf in ipairs(places) do
    sources[leaf.name], expected[leaf.name] = sources[leaf.name] or tied[leaf.tensor], true
    if sources[leaf.name] then
      check_source(leaf.name, sources[leaf.name], leaf.tensor)
      targets[#targets + 1] = leaf
    else
      missing[#missing + 1] = leaf.name
    end
  end
  for _, leaf in ipairs(given) do unexpected[#unexpected + 1] = not expected[leaf.name] and leaf.name or nil end
  if not is_partial then refuse_differences(root, missing[1], unexpected[1]) end
  local staged = stage(targets, sources)
  for _, leaf in ipairs(targets) do leaf.tensor:copy_(staged[leaf.tensor].values) end
  return missing, unexpected
end

return states
