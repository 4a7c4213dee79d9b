-- The states of modules and optimisers: flat tables of tensors, by dotted name.
local checks = require "tycho.checks"
local core = require "tycho.core"
local names = require "tycho.trees.names"
local tables = require "tycho.tables"

local is_quantized = tables.is_quantized

local states = {}

function states.is_float(tensor)
  return not is_quantized(tensor) and core.dtypes[tensor:dtype()].is_float
end

-- Floats and complex numbers.
function states.is_inexact(tensor)
  return not is_quantized(tensor) and core.dtypes[core.dtypes[tensor:dtype()].real].is_float
end

local function kind_of(tensor)
  return is_quantized(tensor) and tensor:format() or tensor:dtype()
end

function states.describe(tensor)
  return ("%s %s on %s"):format(kind_of(tensor), tensor:shape(), tensor:device())
end

-- A tied tensor is copied once.
function states.copy(tree, root)
  local state, copies = {}, {}
  for _, leaf in ipairs(names.all_places(tree, root)) do
    copies[leaf.tensor] = copies[leaf.tensor] or leaf.tensor:clone()
    state[leaf.name] = copies[leaf.tensor]
  end
  return state
end

local function check_source(name, source, target)
  local formats_differ = (is_quantized(source) or is_quantized(target)) and kind_of(source) ~= kind_of(target)
  local kinds_differ = states.is_float(source) ~= states.is_float(target)
    or states.is_inexact(source) ~= states.is_inexact(target)
  if source:shape() ~= target:shape() or kinds_differ or formats_differ then
    checks.refuse("expected %s %s for '%s', got %s %s", kind_of(target), target:shape(), name, kind_of(source),
      source:shape())
  end
end

local function refuse_differences(root, missing, unexpected)
  local advice = root == "module" and ": pass {strict = false} to load what matches" or ""
  if missing then checks.refuse("the state has no '%s'%s", missing, advice) end
  if unexpected then checks.refuse("the state has '%s', but the %s does not%s", unexpected, root, advice) end
end

local EXACTLY = {rtol = 0, atol = 0, equal_nan = true}

local function elements_of(tensor)
  return is_quantized(tensor) and tensor.strips or tensor
end

-- Copies come first, as a source may be another of the targets, and memory may run out.
local function stage(targets, sources)
  local staged = {}
  for _, leaf in ipairs(targets) do
    local target = elements_of(leaf.tensor)
    local values, twin = target:empty_like():copy_(elements_of(sources[leaf.name])), staged[leaf.tensor]
    if twin and not values:allclose(twin.values, EXACTLY) then
      checks.refuse("'%s' and '%s' are one tensor, but differ in the state", twin.name, leaf.name)
    end
    target:copy_(target) -- fails now if it cannot be written
    staged[leaf.tensor] = {name = leaf.name, values = values}
  end
  return staged
end

-- `state` may be flat or nested, on any device and of other floats. Nothing is written unless all of it fits. It gives
-- the names that the state lacks, and those that only it has. There are none unless `is_partial`.
function states.load(tree, root, state, is_partial)
  checks.argument(type(state) == "table", "a table", "state", state)
  local places, given = names.all_places(tree, root), names.all_places(state, "state")
  local sources, expected, targets, missing, unexpected = {}, {}, {}, {}, {}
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
  for _, leaf in ipairs(targets) do elements_of(leaf.tensor):copy_(staged[leaf.tensor].values) end
  return missing, unexpected
end

return states
