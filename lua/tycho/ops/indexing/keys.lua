-- t[key] and t[key] = value, in every form.
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()
local places = require "tycho.ops.indexing.places"
local tools = require "tycho.ops.tools"

local ty = core.functions

local TENSOR <const>, KEY <const> = 1, 2

local function holds_tensors(key)
  if type(key) ~= "table" then return ty.is_tensor(key) end
  for _, entry in ipairs(key) do
    if ty.is_tensor(entry) then return true end
  end
  return false
end

-- The tensor and its dimension, if the key has one and takes all of every other dimension.
local function lone_index(key)
  if type(key) ~= "table" then return key, 1 end
  local found
  for dim, entry in ipairs(key) do
    if ty.is_tensor(entry) and not found then
      found = dim
    elseif type(entry) ~= "table" or next(entry) then
      return nil
    end
  end
  return key[found], found
end

-- As t[key], but a 0-d view where that is a Lua value.
local function view_at(tensor, key)
  local entries = type(key) == "table" and key or {key}
  local names_one = #entries == tensor:dim()
  for _, entry in ipairs(entries) do names_one = names_one and type(entry) == "number" end
  if not names_one then return tensor[key] end
  for _, position in ipairs(entries) do tensor = tensor:select(1, position) end
  return tensor
end

-- Taped as a write to that view alone, a loop that fills a tensor row by row does not copy all of it for each row.
local function narrow_to_view(step)
  step.out = step[TENSOR]
  if holds_tensors(step[KEY]) then return end
  local is_valid, view = pcall(view_at, step[TENSOR], step[KEY])
  if is_valid and ty.is_tensor(view) then step.out, step[TENSOR], step[KEY] = view, nil, nil end
end

op "__index" {
  "Reads an element, a view or, by tensors, a copy.",
  parameters = "tensor: Tensor, key: (any)", results = "result: (any)", c = "push_indexed(call)",
  shortcut = "index_tensor",
  derivative = {tensor = function(g, key, input_shape)
    if not holds_tensors(key) then -- one complex element
      return function(total)
        view_at(total, key):add_(g)
        return total
      end
    end
    local index, dim = lone_index(key)
    if not (index and dim) then return tools.moved_back(g, input_shape, function(x) return x[key] end) end
    if index:dtype() == "bool" then
      local spread = tools.zeros(input_shape, g)
      spread[key] = g
      return spread
    end
    local sizes = {table.unpack(input_shape)}
    sizes[dim] = index:numel()
    return tools.added_at("index_add_", dim, index:to(g:device()):reshape(-1), g:reshape(sizes))
  end},
  samples = {
    {"a[2], a[2][-1], a[{{}, {2, 3}, {1, -1, 2}}], a[{1, {}, 2}], a[{}]", {2, 3, 4}},
    {"a[int{2, 2, -2}], a[{{}, int{{1, 3}, {3, 3}}}], a[{int{1, 2}, {2, 3}, int{4, 1}}], a[{2, int(3), 1}]", {2, 3, 4}},
    {"a[a:gt(0)], a[{{}, a[1]:gt(0)}]", {2, 3, 4}, reads_values = true},
  },
}

local ASSIGNMENTS = "local x, y, z = a:clone(), a:clone(), a:zeros_like(); x[$] = b; y[$] = 2; z[$] = b; return x, y, z"

op "__newindex" {
  "Writes a value, a tensor or nested lists.",
  parameters = "tensor: Tensor, key: (any), value: (any)", results = "", c = "assign_indexed(call)",
  before_taping = narrow_to_view,
  derivative = {
    tensor = function(g, key)
      local rest = g:clone()
      rest[key] = 0
      return rest
    end,
    value = function(g, key)
      if key == nil then return g end
      local values = g[key]
      local function write(x, numbers) x[key] = numbers end
      return places.stayed(g, g:shape(), values:shape(), write, function(x) return x[key] end):where(values, 0)
    end,
  },
  samples = {
    {ASSIGNMENTS, {3, 3}, {}, each = "2 {{},2} {{1,2},{1,3,2}} {2,3} int{2,2} {{},int{1,3}}"},
    {ASSIGNMENTS, {3, 3}, {}, each = "a:gt(0)", reads_values = true},
    {"local z = a:clone(); z[1] = b; z[int{2, 2, 1}] = c; z[{{}, 1}] = {1, 2}; return z", {2, 3}, {1, 1, 3}, {3, 3}},
  },
}

op "set_" {
  "Sets the element at one position for each dimension.",
  parameters = {"tensor: Tensor", "positions_and_value...: (Value) -- The positions, then the value or its two parts."},
  reads_tables = true, c = "set_element(call)",
  before_taping = function(step)
    step[KEY] = table.move(step[KEY], 1, math.min(#step[KEY] - 1, step[TENSOR]:dim()), 1, {})
    narrow_to_view(step)
  end,
  derivative = {tensor = "zero"},
  samples = {{"a:clone():set_(2, 1, 5)", {2, 3}}},
}

return op
