-- For each operation, how to draw a call and what plain Lua makes of it. `case(draw, x)` gets a source of operands and
-- the first of them. It gives the arguments, which may hold options, and then an array for each result.
local dtypes = require "spec.support.dtypes"
local model = require "spec.support.model"
local reference = require "spec.support.reference"

local get, with, tabulate, map = model.get, model.with, model.tabulate, reference.map

local cases = {}

-- Traits: `dtypes` if not all, `gives` for the result's dtype, `fewest_dims` and `most_dims`, `filled` for no size of
-- 0, `largest` for the values, `rounds` if the result is not exact, and `out` if it takes that option.
local function define(name, traits, case)
  traits.name, traits.case = name, case
  cases[#cases + 1] = traits
end

local function always(dtype) return function() return dtype end end
local function total(dtype) return (dtypes.is_float(dtype) or dtype == "uint64") and dtype or "int64" end
local function float(dtype) return dtypes.is_float(dtype) and dtype or "float32" end
local function coin() return math.random(2) == 1 end
local function any_dim(x) return math.random(math.max(#x.shape, 1)) end
local function add(a, b) return a + b end
local function multiply(a, b) return a * b end

local function positions(array)
  array.dtype = "int64"
  return array
end

local function some_dims(x)
  local dims = {}
  for d = 1, #x.shape do dims[#dims + 1] = coin() and d or nil end
  return #dims > 0 and dims or {any_dim(x)}
end

local function narrower(shape)
  return map({table.unpack(shape, math.random(#shape + 1))}, function(size) return coin() and size or 1 end)
end

---- Elementwise ----

for name, combine in pairs{add = add, mul = multiply, maximum = math.max} do
  define(name, {out = true}, function(draw, x)
    local y = draw(narrower(x.shape))
    return {x, y}, tabulate(x.shape, function(at) return combine(get(x, at), get(y, at)) end)
  end)
end

define("masked_fill", {out = true}, function(draw, x)
  local mask = draw(narrower(x.shape), "bool")
  return {x, mask, 1}, tabulate(x.shape, function(at) return get(mask, at) == 1 and 1 or get(x, at) end)
end)

---- Arranging ----

define("cat", {fewest_dims = 1, out = true}, function(draw, x)
  local dim = any_dim(x)
  local y = draw(with(x.shape, dim, math.random(0, 3)))
  return {{x, y}, dim}, {values = reference.cat({x, y}, dim), shape = with(x.shape, dim, x.shape[dim] + y.shape[dim])}
end)

define("stack", {out = true}, function(draw, x)
  local parts, dim, shape = {x, draw(x.shape), draw(x.shape)}, math.random(#x.shape + 1), {table.unpack(x.shape)}
  table.insert(shape, dim, #parts)
  return {parts, dim}, tabulate(shape, function(at)
    local rest = {table.unpack(at)}
    return get(parts[table.remove(rest, dim)], rest)
  end)
end)

define("tile", {fewest_dims = 1, most_dims = 3}, function(_, x)
  local repeats = map(x.shape, function() return math.random(3) end)
  return {x, repeats}, tabulate(reference.zip(x.shape, repeats, multiply), function(at)
    return get(x, map(at, function(position, d) return (position - 1) % x.shape[d] + 1 end))
  end)
end)

define("flip", {}, function(_, x)
  local dims, want = some_dims(x), x
  for _, dim in ipairs(dims) do
    want = model.along(want, dim, function(line) return map(line, function(_, i) return line[#line + 1 - i] end) end)
  end
  return {x, dims}, want
end)

define("roll", {fewest_dims = 1}, function(_, x)
  local dim, shift = any_dim(x), math.random(-9, 9)
  return {x, shift, dim}, model.along(x, dim, function(line)
    return map(line, function(_, i) return line[(i - 1 - shift) % #line + 1] end)
  end)
end)

local PADDED_FROM = {
  constant = function(i) return i end,
  replicate = function(i, size) return math.max(1, math.min(i, size)) end,
  circular = function(i, size) return (i - 1) % size + 1 end,
  reflect = function(i, size) return i < 1 and 2 - i or math.min(i, 2 * size - i) end,
}

define("pad", {fewest_dims = 1, most_dims = 3, filled = true}, function(_, x)
  local mode, amounts, want = ({"constant", "replicate", "circular", "reflect"})[math.random(4)], {}, x
  for dim = #x.shape, any_dim(x), -1 do
    local size = x.shape[dim]
    local before, after = math.random(0, math.min(size - 1, 2)), math.random(0, math.min(size - 1, 2))
    amounts[#amounts + 1], amounts[#amounts + 2] = before, after
    want = model.along(want, dim, function(line)
      return tabulate({before + size + after}, function(at)
        return line[PADDED_FROM[mode](at[1] - before, size)] or 0
      end).values
    end, before + size + after)
  end
  return {x, amounts, mode = mode}, want
end)

for name, side in pairs{tril = 1, triu = -1} do
  define(name, {fewest_dims = 2, out = true}, function(_, x)
    local diagonal = math.random(-3, 3)
    return {x, diagonal}, tabulate(x.shape, function(at)
      return (at[#at] - at[#at - 1] - diagonal) * side <= 0 and get(x, at) or 0
    end)
  end)
end

---- Picking ----

local function define_picking(name, case)
  define(name, {fewest_dims = 1, filled = true, out = true}, function(draw, x)
    local dim = any_dim(x)
    return case(draw, x, dim, x.shape[dim])
  end)
end

local function index_shape(x, dim, count)
  return with(map(x.shape, function(size) return math.random(size) end), dim, count)
end

local function written(x, dim, source, target_of, combine)
  local want = tabulate(x.shape, function(at) return get(x, at) end)
  model.each(source.shape, function(at, i)
    local place = model.place(x, with(at, dim, target_of(at)))
    want.values[place] = combine(want.values[place], source.values[i])
  end)
  return want
end

local function replace(_, new) return new end

define_picking("index_select", function(draw, x, dim, size)
  local index = draw({math.random(0, 6)}, "int32", 1, size)
  return {x, dim, index}, model.along(x, dim, function(line) return reference.take(line, index.values) end,
    #index.values)
end)

define_picking("gather", function(draw, x, dim, size)
  local index = draw(index_shape(x, dim, math.random(0, 6)), "int64", 1, size)
  return {x, dim, index}, tabulate(index.shape, function(at) return get(x, with(at, dim, get(index, at))) end)
end)

-- One slice, as a GPU does not say which of several writes to a place wins.
for name, most in pairs{scatter = 1, scatter_add = 6} do
  define_picking(name, function(draw, x, dim, size)
    local index = draw(index_shape(x, dim, math.random(most)), "int64", 1, size)
    local source = draw(index.shape)
    return {x, dim, index, source},
      written(x, dim, source, function(at) return get(index, at) end, most == 1 and replace or add)
  end)
end

for name, most in pairs{index_copy = 1, index_add = 6} do
  define_picking(name, function(draw, x, dim, size)
    local index = draw({math.random(most)}, "uint8", 1, size)
    local source = draw(with(x.shape, dim, #index.values))
    return {x, dim, index, source},
      written(x, dim, source, function(at) return index.values[at[dim]] end, most == 1 and replace or add)
  end)
end

define("masked_select", {}, function(draw, x)
  local mask, kept = draw(narrower(x.shape), "bool"), {}
  model.each(x.shape, function(at, i) kept[#kept + 1] = get(mask, at) == 1 and x.values[i] or nil end)
  return {x, mask}, {values = kept, shape = {#kept}}
end)

define("nonzero", {gives = always "int64"}, function(_, x)
  local rows = {}
  model.each(x.shape, function(at, i) rows[#rows + 1] = x.values[i] ~= 0 and {table.unpack(at)} or nil end)
  return {x}, {values = reference.flatten(rows), shape = {#rows, #x.shape}}
end)

---- Labels ----

define("one_hot", {dtypes = dtypes.integers, gives = always "int64"}, function(draw, x)
  local labels = draw(x.shape, nil, 1, 3)
  return {labels, 4}, tabulate(with(x.shape, #x.shape + 1, 4), function(at)
    return get(labels, {table.unpack(at, 1, #at - 1)}) == at[#at] and 1 or 0
  end)
end)

define("bincount", {dtypes = dtypes.integers, gives = always "float32", fewest_dims = 1, most_dims = 1},
  function(draw, x)
    local labels, weights, totals = draw(x.shape, nil, 1, 3), draw(x.shape, "float32"), {0, 0, 0, 0}
    for i, label in ipairs(labels.values) do totals[label] = totals[label] + weights.values[i] end
    return {labels, weights, minlength = 4}, {values = totals, shape = {4}}
  end)

define("nn.embedding", {}, function(draw, x)
  local labels, weight = draw(x.shape, "int16", 1, 4), draw{4, 3}
  local rows = reference.index_select(weight.values, weight.shape, 1, labels.values)
  return {labels, weight}, {values = rows, shape = with(x.shape, #x.shape + 1, 3)}
end)

---- Reducing ----

local function count_true(line) return model.sum(line, function(x) return x ~= 0 and 1 or 0 end) end

local function define_reduction(name, traits, fold)
  traits.out = true
  define(name, traits, function(_, x)
    local dims = some_dims(x)
    return {x, dims}, model.fold(x, dims, fold)
  end)
end

define_reduction("sum", {gives = total}, function(line) return model.sum(line) end)
define_reduction("max", {filled = true}, function(line) return model.running(line, math.max)[#line] end)
define_reduction("prod", {gives = total, largest = 1}, function(line)
  return model.running(line, multiply)[#line] or 1
end)
define_reduction("any", {gives = always "bool", largest = 1}, function(line) return count_true(line) > 0 end)
define_reduction("all", {gives = always "bool"}, function(line) return count_true(line) == #line end)
define_reduction("var", {gives = float, rounds = true}, function(line) return model.variance(line, 1) end)
define_reduction("std", {gives = float, rounds = true}, function(line) return math.sqrt(model.variance(line, 1)) end)
define_reduction("logsumexp", {gives = float, rounds = true}, model.logsumexp)
define_reduction("norm", {gives = float, rounds = true}, function(line)
  return math.sqrt(model.sum(line, function(x) return x * x end))
end)

local function define_along(name, traits, change)
  traits.out = true
  define(name, traits, function(_, x)
    local dim = any_dim(x)
    return {x, dim}, model.along(x, dim, change)
  end)
end

define_along("cumsum", {gives = total}, function(line) return model.running(line, add) end)
define_along("cumprod", {gives = total, largest = 2}, function(line) return model.running(line, multiply) end)
define_along("softmax", {gives = float, rounds = true}, model.softmax)
define_along("log_softmax", {gives = float, rounds = true}, model.log_softmax)

for _, name in ipairs{"layer_norm", "rms_norm"} do
  define("nn." .. name, {dtypes = dtypes.floats, fewest_dims = 1, rounds = true}, function(draw, x)
    local weight, bias = draw{x.shape[#x.shape]}, name == "layer_norm" and draw{x.shape[#x.shape]} or nil
    return {x, weight, bias, eps = 0.5}, model.along(x, #x.shape, function(line)
      local scaled = reference.zip(model[name](line, 0.5), weight.values, multiply)
      return bias and reference.zip(scaled, bias.values, add) or scaled
    end)
  end)
end

---- Sorting ----

local function sorted(x, dim, descending, kept)
  local function order(line) return model.argsort(line, descending) end
  return model.along(x, dim, function(line) return reference.take(line, order(line)) end, kept),
    positions(model.along(x, dim, order, kept))
end

for name, extreme in pairs{cummax = math.max, cummin = math.min} do
  define(name, {}, function(_, x)
    local function extremes(line) return model.running(line, extreme) end
    local function last_met(line)
      local at = {}
      for i, best in ipairs(extremes(line)) do at[i] = line[i] == best and i or at[i - 1] end
      return at
    end
    local dim = any_dim(x)
    return {x, dim}, model.along(x, dim, extremes), positions(model.along(x, dim, last_met))
  end)
end

define("sort", {}, function(_, x)
  local dim, descending = any_dim(x), coin()
  return {x, dim, descending = descending}, sorted(x, dim, descending)
end)

define("argsort", {}, function(_, x)
  local dim, descending = any_dim(x), coin()
  return {x, dim, descending = descending}, select(2, sorted(x, dim, descending))
end)

define("topk", {fewest_dims = 1}, function(_, x)
  local dim, largest = any_dim(x), coin()
  local k = math.random(0, x.shape[dim])
  return {x, k, dim, largest = largest}, sorted(x, dim, largest, k)
end)

define("unique", {}, function(_, x)
  local values, inverse, counts = {}, {}, {}
  for _, i in ipairs(model.argsort(x.values, false)) do
    if x.values[i] ~= values[#values] then values[#values + 1] = x.values[i] end
    inverse[i], counts[#values] = #values, (counts[#values] or 0) + 1
  end
  return {x, return_inverse = true, return_counts = true}, {values = values, shape = {#values}},
    positions{values = inverse, shape = x.shape}, positions{values = counts, shape = {#values}}
end)

---- Multiplying ----

-- Each line along the last dimension of x, by each column.
local function times(x, columns, factor_at, addend)
  return model.along(x, #x.shape, function(line)
    return tabulate({columns}, function(at)
      return model.sum(map(line, function(value, k) return value * factor_at(k, at[1]) end))
        + (addend and get(addend, at) or 0)
    end).values
  end, columns)
end

define("matmul", {dtypes = dtypes.numeric, fewest_dims = 1, out = true}, function(draw, x)
  local y = draw{x.shape[#x.shape], 3}
  return {x, y}, times(x, 3, function(k, column) return get(y, {k, column}) end)
end)

define("einsum", {dtypes = dtypes.numeric, fewest_dims = 1}, function(draw, x)
  local y = draw{2, x.shape[#x.shape]}
  return {"...k,nk->...n", x, y}, times(x, 2, function(k, column) return get(y, {column, k}) end)
end)

-- Values so small that the sum is exact in a half, whether the bias is added before rounding or after.
define("nn.linear", {dtypes = dtypes.numeric, fewest_dims = 1, largest = 2}, function(draw, x)
  local weight, bias = draw{4, x.shape[#x.shape]}, coin() and draw{4} or nil
  return {x, weight, bias}, times(x, 4, function(k, column) return get(weight, {column, k}) end, bias)
end)

define("outer", {fewest_dims = 1, most_dims = 1, out = true}, function(draw, x)
  local y = draw{math.random(0, 5)}
  return {x, y}, tabulate({#x.values, #y.values}, function(at) return x.values[at[1]] * y.values[at[2]] end)
end)

table.sort(cases, function(a, b) return a.name < b.name end)

return cases
