-- Reading and writing by positions, index tensors and masks.
local core = require "tycho.core"
local tools = require "tycho.derivatives.tools"

local ty = core.functions
local same = tools.same

local rules = {}

-- Where one place is written twice, only the value that stayed has a gradient. `write` and `read` reach the places.
local function read_back(g, write, read)
  local values = read(g)
  local tickets = tools.numbered(values:shape(), g:device())
  local places = ty.zeros(g:shape(), {dtype = "int64", device = g:device()})
  write(places, tickets)
  return read(places):eq(tickets):where(values, 0)
end

-- ---- t[key] ----

local X <const>, KEY <const> = 1, 2

local function holds_tensors(key)
  if type(key) ~= "table" then return ty.is_tensor(key) end
  for _, entry in ipairs(key) do
    if ty.is_tensor(entry) then return true end
  end
  return false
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
local function narrow_to_view(call)
  if holds_tensors(call[KEY]) then return end
  local is_valid, view = pcall(view_at, call[X], call[KEY])
  if is_valid and ty.is_tensor(view) then call.out, call[X], call[KEY] = view, nil, nil end
end

rules.index = {"x key", x = function(g, key, shape)
  if ty.is_tensor(key) and key:dtype() ~= "bool" then
    local rows = g:reshape{key:numel(), table.unpack(shape, 2)}
    return tools.added_at("index_add_", 1, key:to(g:device()):reshape(-1), rows)
  end
  return tools.moved_back(g, shape, function(x) return x[key] end)
end}

rules["index assignment"] = {"x key value", narrow_to_view,
  x = function(g, key)
    local rest = g:clone()
    rest[key] = 0
    return rest
  end,
  value = function(g, key)
    if key == nil then return g end
    return read_back(g, function(x, values) x[key] = values end, function(x) return x[key] end)
  end,
}

rules.set_ = {"x key...", function(call)
  call[KEY] = table.move(call[KEY], 1, #call[KEY] - 1, 1, {}) -- the last is the value
  narrow_to_view(call)
end, x = false}

-- ---- Along a dimension ----

rules.index_select = {"x dim index", x = function(g, dim, index)
  return tools.added_at("index_add_", dim, index, g)
end}

rules.index_add = {"x dim index source", x = same, source = function(g, dim, index, alpha, shape)
  return tools.scaled(g:index_select(dim, index), alpha):reshape(shape)
end}

rules.index_copy = {"x dim index source",
  x = function(g, dim, index) return g:index_copy(dim, index, g:index_select(dim, index):zeros_like()) end,
  source = function(g, dim, index, shape)
    local function write(x, values) x:index_copy_(dim, index, values) end
    return read_back(g, write, function(x) return x:index_select(dim, index) end):reshape(shape)
  end,
}

rules.gather = {"x dim index", x = function(g, dim, index)
  return tools.added_at("scatter_add_", dim, index, g)
end}

-- A source may be larger than the index, and the rest of it is not used.
local function padded_to(shape, g)
  if g:shape() == shape or #shape == 0 then return g end
  local amounts = {}
  for dim = #shape, 1, -1 do table.move({0, shape[dim] - g:size(dim)}, 1, 2, #amounts + 1, amounts) end
  return g:pad(amounts)
end

rules.scatter_add = {"x dim index source", x = same, source = function(g, dim, index, shape)
  return padded_to(shape, g:gather(dim, index))
end}

rules.scatter = {"x dim index source",
  x = function(g, dim, index) return g:scatter(dim, index, 0) end,
  source = function(g, dim, index, shape)
    local function write(x, values) x:scatter_(dim, index, values) end
    return padded_to(shape, read_back(g, write, function(x) return x:gather(dim, index) end))
  end,
}

-- ---- Masks and labels ----

rules.masked_fill = {"x mask value",
  x = function(g, mask) return mask:where(0, g) end,
  value = function(g, mask) return mask:where(g, 0) end,
}

rules.masked_select = {"x mask", x = function(g, mask, shape)
  return tools.moved_back(g, shape, function(x) return x:masked_select(mask) end)
end}

rules.bincount = {"labels weights", weights = function(g, labels) return g:index_select(1, labels) end}

return rules
