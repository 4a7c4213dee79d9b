-- Trees: a tensor, or nested tables of them. Tables are read raw, and what is not a tensor is passed over.
local checks = require "tycho.checks"
local core = require "tycho.core"
local tables = require "tycho.tables"

local is_tensor, is_freed = core.functions.is_tensor, core.internal.is_freed

local trees = {}

trees.MOST_LEVELS = 100

function trees.is_float(tensor)
  return core.dtypes[tensor:dtype()].is_float
end

-- As a script would write it, after `root`.
function trees.path(root, keys)
  local parts = {root}
  for i, key in ipairs(keys) do
    local is_name = type(key) == "string" and key:find("^[%a_][%w_]*$")
    parts[i + 1] = (is_name and ".%s" or type(key) == "string" and '["%s"]' or "[%s]"):format(key)
  end
  return table.concat(parts)
end

-- As a file has it: with dots, and lists counted from 0.
local function dotted(root, keys)
  local parts = {}
  for i, key in ipairs(keys) do
    if type(key) ~= "string" and math.type(key) ~= "integer" then
      checks.refuse("expected names or positions as keys, got %s", trees.path(root, keys))
    end
    parts[i] = type(key) == "string" and key or key - 1
  end
  return table.concat(parts, ".")
end

local function is_buffer(holder, key)
  local buffers = tables.buffers_of(debug.getmetatable(holder))
  return buffers and buffers[key] or false
end

local function visit(walk, value, depth, holder, in_buffer)
  local keys = walk.keys
  if type(value) == "table" then
    if depth == trees.MOST_LEVELS then
      checks.refuse("%s contains itself, or has more than %d levels", walk.root, trees.MOST_LEVELS)
    end
    if walk.on_table then walk.on_table(value) end
    for key, entry in next, value do
      keys[depth + 1] = key
      visit(walk, entry, depth + 1, value, in_buffer or is_buffer(value, key))
    end
    keys[depth + 1] = nil
  elseif walk.leaves and is_tensor(value) then
    if is_freed(value) then checks.refuse("%s has been freed", trees.path(walk.root, keys)) end
    walk.leaves[#walk.leaves + 1] = {
      tensor = value, holder = holder, keys = table.move(keys, 1, depth, 1, {}), name = dotted(walk.root, keys),
      is_buffer = in_buffer or false,
    }
  end
end

-- Each tensor with its `keys`, its dotted `name` and the table that is its `holder`, in the order of the names.
-- `root` is what errors call the tree.
function trees.leaves(tree, root)
  checks.argument(type(tree) == "table" or is_tensor(tree), "a tensor or a table", root, tree)
  local leaves = {}
  visit({root = root, keys = {}, leaves = leaves}, tree, 0)
  table.sort(leaves, function(a, b) return a.name < b.name end)
  for i = 2, #leaves do
    if leaves[i].name == leaves[i - 1].name then checks.refuse("%s has two of the name '%s'", root, leaves[i].name) end
  end
  return leaves
end

function trees.each_table(tree, root, on_table)
  visit({root = root, keys = {}, on_table = on_table}, tree, 0)
end

-- A tree that is too deep counts as having one.
function trees.has_tensor(value, depth)
  if type(value) ~= "table" then return is_tensor(value) end
  for _, entry in next, value do
    if depth == trees.MOST_LEVELS or trees.has_tensor(entry, (depth or 0) + 1) then return true end
  end
  return false
end

-- The value at `keys`, or nil.
function trees.find(tree, keys)
  for i = 1, #keys do
    if type(tree) ~= "table" then return nil end
    tree = rawget(tree, keys[i])
  end
  return tree
end

-- Plain tables with the same keys, and `replacements[tensor]` for each tensor.
function trees.replaced(tree, replacements)
  if type(tree) ~= "table" then return replacements[tree] or tree end
  local copy = {}
  for key, entry in next, tree do copy[key] = trees.replaced(entry, replacements) end
  return copy
end

function trees.describe(tensor)
  return ("%s %s on %s"):format(tensor:dtype(), tensor:shape(), tensor:device())
end

-- ---- States: flat tables by dotted name ----

-- A tied tensor is copied once.
function trees.copy_state(tree, root)
  local state, copies = {}, {}
  for _, leaf in ipairs(trees.leaves(tree, root)) do
    copies[leaf.tensor] = copies[leaf.tensor] or leaf.tensor:clone()
    state[leaf.name] = copies[leaf.tensor]
  end
  return state
end

local function check_source(name, source, target)
  if not source then checks.refuse("the state has no '%s'", name) end
  if source:shape() ~= target:shape() or trees.is_float(source) ~= trees.is_float(target) then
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
function trees.load_state(tree, root, state)
  checks.argument(type(state) == "table", "a table", "state", state)
  local targets, sources, given, expected = trees.leaves(tree, root), {}, trees.leaves(state, "state"), {}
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

return trees
