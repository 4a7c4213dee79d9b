-- What follows from sorting. As there, NaN is the largest.
local checks = require "tycho.checks"
local core = require "tycho.core"
local op = require "tycho.ops.declare" ()
local tools = require "tycho.ops.tools"

local ty = core.functions

-- ---- Medians and quantiles ----

-- Gives a function that reads the elements of some ranks, from 1, into a new first dimension, and the number of ranks.
-- Only what it reads has a gradient.
local function reader_of_ranks(tensor, dim)
  if dim == nil then tensor, dim = tensor:flatten(), 1 end
  local positions = tensor:argsort(dim)
  if tensor:dim() == 0 then tensor, positions, dim = tensor:view(1), positions:view(1), 1 end
  if tensor:size(dim) == 0 then checks.refuse("there are no elements to choose from in shape %s", tensor:shape()) end
  local order = {tools.resolved(dim, tensor:shape())}
  for own = 1, tensor:dim() - 1 do order[own + 1] = own < order[1] and own or own + 1 end
  return function(ranks) return tensor:gather(dim, positions:index_select(dim, ranks)):permute(order) end,
    tensor:size(dim)
end

local function reduced_shape(tensor, dim, keepdim)
  local sizes = {}
  for own, size in ipairs(tensor:shape()) do
    if dim and own ~= dim and own ~= dim + tensor:dim() + 1 then
      sizes[#sizes + 1] = size
    elseif keepdim then
      sizes[#sizes + 1] = 1
    end
  end
  return sizes
end

op "median" {
  "Gives the middle value, or the lower of two, and along a dimension its positions too; NaN wins.",
  parameters = "tensor: Tensor, dim?: integer", options = {tools.KEEPDIM}, results = "values, positions?: (Tensor)",
  c = "push_median(call, has_dim ? &dim : NULL, keepdim)",
  derivative = {tensor = function(g, tensor, values, positions, dim, keepdim)
    if dim == nil or tensor:dim() == 0 then
      local position = (tensor:eq(values) | tensor:isnan()):argmax():view(1)
      return tools.zeros({tensor:numel()}, g):index_add_(1, position, g:reshape(1)):view(tensor:shape())
    end
    if not keepdim then g, positions = g:unsqueeze(dim), positions:unsqueeze(dim) end
    return tools.added_at("scatter_add_", dim, positions, g)
  end},
  samples = {{"a:median(), (a:median(2))", {2, 3, 4}}},
}

local function nearest_even(rank)
  local below = rank // 1
  return rank - below == 0.5 and below + below % 2 or (rank + 0.5) // 1
end

-- Each gives the rank to read at, counted from 0, which may lie between two.
local INTERPOLATIONS = {
  linear = function(rank) return rank end,
  lower = math.floor,
  higher = math.ceil,
  nearest = nearest_even,
  midpoint = function(rank) return (math.floor(rank) + math.ceil(rank)) / 2 end,
}

local function read_shares(q)
  if ty.is_tensor(q) then q = q:totable() end
  local is_list = type(q) == "table"
  local shares = is_list and table.move(q, 1, rawlen(q), 1, {}) or {q}
  for i = 1, is_list and rawlen(q) or 1 do
    local share = shares[i]
    checks.argument(type(share) == "number" and share >= 0 and share <= 1, "shares from 0 to 1", "q", share)
  end
  return shares, is_list
end

-- lerp meets equal ends exactly, but needs the distance between them to be finite.
local function read_between(read, places)
  local function at(whole) return read(whole:to("int64") + 1):to("float64") end
  local low, high, weights = at(places:floor()), at(places:ceil()), places % 1
  for _ = 2, low:dim() do weights = weights:unsqueeze(-1) end
  local inner = weights:eq(0):where(0.5, weights)
  return (high - low):isfinite():where(low:lerp(high, weights), low * (1 - inner) + high * inner)
end

op "quantile" {
  "Gives the value below which the share q lies, along a dimension or over all.",
  "A list of shares adds a dimension in front.",
  parameters = "tensor: Tensor, q: (number|number[]|Tensor), dim?: integer",
  options = {
    tools.KEEPDIM, "interpolation: 'linear'|'lower'|'higher'|'nearest'|'midpoint' = 'linear' -- Between two elements.",
  },
  lua = function(tensor, q, dim, keepdim, interpolation)
    local places, is_list = read_shares(q)
    local read, count = reader_of_ranks(tensor, dim)
    local shape, device = reduced_shape(tensor, dim, keepdim), tensor:device()
    for i, share in ipairs(places) do places[i] = INTERPOLATIONS[interpolation](share * (count - 1)) end
    local found = read_between(read, ty.tensor(places, {dtype = "float64", device = device}))
    if is_list then table.insert(shape, 1, #places) end
    local has_nan = read(ty.full({1}, count, {dtype = "int64", device = device})):isnan()
    return has_nan:where(0 / 0, found):to(tools.float_dtype(tensor)):view(shape)
  end,
  samples = {{"a:quantile(0.3), a:quantile({0, 0.6}, -1, {keepdim = true})", {2, 3, 4}}},
}

-- ---- Modes ----

-- For each sorted element after the first, how many equal ones come before it.
local function earlier_equals(sorted, dim)
  local count = sorted:size(dim)
  local steps = ty.range(1, count - 1, {dtype = count < 1 << 31 and "int32" or "int64", device = sorted:device()})
  for _ = dim + 1, sorted:dim() do steps = steps:unsqueeze(-1) end
  local starts = sorted:narrow(dim, 2, count - 1):ne(sorted:narrow(dim, 1, count - 1)):where(steps, 0)
  return steps - core.internal.running_peaks(starts, dim)
end

-- A stable sort puts the last of equal elements at the end of their run, and argmax takes the first of the longest.
local function positions_of_modes(tensor, dim)
  local sorted, positions = tensor:sort(dim)
  if tensor:size(dim) == 1 then return positions end
  local repeats = earlier_equals(sorted, dim)
  local longest = repeats:argmax(dim, {keepdim = true})
  return positions:gather(dim, repeats:gather(dim, longest):gt(0) + longest)
end

op "mode" {
  "Gives the commonest value along a dimension, or the smallest of those, and the last position that has it.",
  parameters = "tensor: Tensor, dim: integer = -1", options = {tools.KEEPDIM}, results = "values, positions",
  lua = function(tensor, dim, keepdim)
    if tensor:dim() == 0 then tensor, keepdim = tensor:view(1), false end
    if tensor:size(dim) == 0 then checks.refuse("there are no elements to choose from in shape %s", tensor:shape()) end
    local positions = positions_of_modes(tensor:detach(), tools.resolved(dim, tensor:shape()))
    local values = tensor:gather(dim, positions)
    if keepdim then return values, positions end
    return values:squeeze(dim), positions:squeeze(dim)
  end,
  samples = {{"(a:mode()), (a:mode(2, {keepdim = true})), (b:mode())", {2, 3, 4}, {}}},
}

-- ---- Searching ----

op "searchsorted" {
  "Gives the position that each value would get in a sorted vector, or in its own sorted row.",
  parameters = "tensor: Tensor, values: Operand", derivative = "zero",
  options = {"right: boolean = false -- Puts it after equal elements, not before them."},
  c = "ty_searchsorted",
  samples = {{"a:sort():searchsorted(b)", {5}, {2, 3}}},
}

op "isin" {
  "Gives the mask of the elements that equal one in the set.",
  parameters = "tensor: Tensor, set: Tensor", derivative = "zero",
  c = "ty_isin",
  samples = {{"a:isin(a[1])", {2, 3}}},
}

return op
