-- The dotted names of a tree's tensors, as files have them: keys are joined by dots, and lists count from 0.
local checks = require "tycho.checks"
local core = require "tycho.core"
local structure = require "tycho.trees.structure"
local tables = require "tycho.tables"

local is_tensor, internal = core.functions.is_tensor, core.internal

local names = {}

local MOST_LEVELS = 100

---As a script would write it, after `root`.
---@param root string
---@param keys any[]
---@return string
function names.path(root, keys)
  local parts = {root}
  for i, key in ipairs(keys) do
    local is_name = type(key) == "string" and key:find("^[%a_][%w_]*$")
    parts[i + 1] = (is_name and ".%s" or type(key) == "string" and '["%s"]' or "[%s]"):format(key)
  end
  return table.concat(parts)
end

local function dotted(root, keys)
  local parts = {}
  for i, key in ipairs(keys) do
    if type(key) ~= "string" and math.type(key) ~= "integer" then
      checks.refuse("expected names or positions as keys, got %s", names.path(root, keys))
    end
    parts[i] = type(key) == "string" and key or key - 1
  end
  return table.concat(parts, ".")
end

-- ---- From a tree to names ----

---What a handle on a tensor is, if it is no parameter.
---@alias tycho.Role "frozen"|"buffer"

---@class tycho.TreePlace
---@field tensor tycho.Tensor Or a quantised matrix.
---@field is_quantized boolean
---@field holder? table
---@field keys any[]
---@field name string
---@field is_buffer boolean It is from nn.Buffer, or it or a table around it is in its holder's `__buffers`.
---@field is_frozen boolean

-- Calls `visit` for each way to each node, as a shared table has a name for each.
local function each_path(flat, root, visit)
  local edges, first_edges, keys, is_open = flat.edges, {}, {}, {}
  for i = #edges - 2, 1, -3 do first_edges[edges[i]] = i end
  local function enter(position, holder, is_buffer)
    local node, depth, i = flat.nodes[position], #keys + 1, first_edges[position]
    if is_open[position] then checks.refuse("%s contains itself, as %s", root, names.path(root, keys)) end
    visit(node, keys, holder, is_buffer)
    if not i or tables.is_quantized(node) then return end
    if depth > MOST_LEVELS then checks.refuse("%s has more than %d levels of tables", root, MOST_LEVELS) end
    local buffers = tables.buffers_of(debug.getmetatable(node))
    is_open[position] = true
    while edges[i] == position do
      keys[depth] = edges[i + 1]
      enter(edges[i + 2], node, is_buffer or buffers and buffers[keys[depth]] and true or false)
      i = i + 3
    end
    keys[depth], is_open[position] = nil, false
  end
  enter(1, nil, false)
end

---Each place that holds a tensor or a quantised matrix, in the order of the names.
---@param tree any
---@param root string What errors call the tree.
---@param rule? tycho.TreeRule
---@param check_table? fun(holder: table, keys: any[])
---@return tycho.TreePlace[]
function names.all_places(tree, root, rule, check_table)
  checks.argument(type(tree) == "table" or is_tensor(tree), "a tensor or a table", root, tree)
  local places = {}
  each_path(structure.flatten(tree, rule), root, function(node, keys, holder, is_buffer)
    local is_quantized = tables.is_quantized(node)
    if check_table and type(node) == "table" and not is_quantized then check_table(node, keys) end
    if not is_quantized and not is_tensor(node) then return end
    if internal.is_freed(is_quantized and node.strips or node) then
      checks.refuse("%s has been freed", names.path(root, keys))
    end
    local role = internal.role_of(node)
    places[#places + 1] = {
      tensor = node, holder = holder, keys = table.move(keys, 1, #keys, 1, {}), name = dotted(root, keys),
      is_buffer = is_buffer or role == "buffer", is_frozen = role == "frozen", is_quantized = is_quantized,
    }
  end)
  table.sort(places, function(a, b) return a.name < b.name end)
  for i = 2, #places do
    if places[i].name == places[i - 1].name then checks.refuse("%s has two of the name '%s'", root, places[i].name) end
  end
  return places
end

---The same without the quantised matrices, which play no part in gradients.
---@param tree any
---@param root string
---@param rule? tycho.TreeRule
---@return tycho.TreePlace[]
function names.places(tree, root, rule)
  local places = {}
  for _, place in ipairs(names.all_places(tree, root, rule)) do
    places[#places + 1] = not place.is_quantized and place or nil
  end
  return places
end

---The value at `keys`, or nil.
---@param tree any
---@param keys any[]
---@return any
function names.find(tree, keys)
  for i = 1, #keys do
    if type(tree) ~= "table" then return nil end
    tree = rawget(tree, keys[i])
  end
  return tree
end

-- A file would lose anything else.
local function check_holds_only_tensors(holder, keys)
  if tables.name_of(holder) == "tycho.optimizer" then
    checks.refuse("an optimiser cannot be saved as it is: save optimizer:state()")
  elseif tables.name_of(holder) == "tycho.loss_scaler" then
    checks.refuse("a loss scaler cannot be saved as it is: save scaler:state()")
  end
  for key, value in next, holder do
    if not (math.type(key) == "integer" and key >= 1 or type(key) == "string" and not key:find("\0", 1, true)) then
      checks.refuse("a key must be a string without zero bytes or a position from 1, got %s in %s",
        internal.describe(key), names.path("value", keys):sub(1, 200))
    elseif type(value) ~= "table" and not is_tensor(value) then
      local path = names.path(names.path("value", keys), {key})
      checks.refuse("expected a tensor or a table for %s, got %s", path:sub(1, 200), internal.describe(value))
    end
  end
end

---For ty.save, which calls it.
---@param tree table
---@return table<string, tycho.Tensor>
function names.for_file(tree)
  local flat = {}
  for _, place in ipairs(names.all_places(tree, "value", nil, check_holds_only_tensors)) do
    flat[place.name] = place.tensor
  end
  return flat
end

-- ---- From names to a tree ----

-- Only a number that would be written the same way is a position.
local function key_of(part)
  local is_position = #part <= 18 and (part == "0" or part:find("^[1-9]%d*$"))
  return is_position and tonumber(part) + 1 or part
end

local function put(root, name, value, made)
  local holder, key, stop = root, nil, 0
  for part, after in (name .. "."):gmatch("([^.]*)()%.") do
    if key ~= nil then
      if holder[key] == nil then
        holder[key] = {}
        made[holder[key]], made[#made + 1] = true, holder[key]
      end
      holder = holder[key]
      if not made[holder] then return name:sub(1, stop) end
    end
    key, stop = key_of(part), after - 1
  end
  if holder[key] ~= nil then return name end
  holder[key] = value
end

local GAPS_IN_ANY_LIST, GAPS_PER_ENTRY, GAPS_PER_TENSOR = 64, 8, 128

-- A layer with no tensors leaves a gap in its list, which would end `ipairs` and mislead `#`. But numbers that lie far
-- apart are not a list's. Returns how many empty tables it put in, which is at most `most`.
local function fill_gaps(holder, most)
  local count, last = 0, 0
  for key in next, holder do
    if math.type(key) then count, last = count + 1, math.max(last, key) end
  end
  if last - count > math.min(most, GAPS_IN_ANY_LIST + GAPS_PER_ENTRY * count) then return 0 end
  for position = 1, last do
    if holder[position] == nil then holder[position] = {} end
  end
  return last - count
end

---Nested tables from values by their names. ty.load calls it too.
---@param flat table<string, any>
---@return table
function names.nested(flat)
  local root, sorted = {}, {}
  for name in next, flat do
    checks.argument(type(name) == "string", "names as keys", "flat", name)
    sorted[#sorted + 1] = name
  end
  table.sort(sorted)
  local made = {root}
  for _, name in ipairs(sorted) do
    local clash = put(root, name, flat[name], made)
    if clash then
      checks.refuse("'%s' is both a tensor and the start of other names, so they cannot be nested", clash)
    end
  end
  local gaps_left = GAPS_PER_TENSOR * #sorted
  for _, holder in ipairs(made) do gaps_left = gaps_left - fill_gaps(holder, gaps_left) end
  return root
end

return names
