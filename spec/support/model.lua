-- Plain Lua on arrays, which are {values =, shape =} with the values in row-major order. Bools are 0 and 1 here.
local reference = require "spec.support.reference"

local model = {}

function model.with(list, position, value)
  local copy = {table.unpack(list)}
  copy[position] = value
  return copy
end

-- Where the element at a list of positions is among the values. Sizes of 1 and missing dimensions broadcast.
function model.place(array, at)
  local place, skipped = 0, #at - #array.shape
  for d, size in ipairs(array.shape) do place = place * size + (size == 1 and 0 or at[skipped + d] - 1) end
  return place + 1
end

function model.get(array, at)
  return array.values[model.place(array, at)]
end

function model.each(shape, visit)
  local at = reference.map(shape, function() return 1 end)
  for i = 1, reference.numel(shape) do
    visit(at, i)
    for d = #shape, 1, -1 do
      at[d] = at[d] % shape[d] + 1
      if at[d] > 1 then break end
    end
  end
end

function model.tabulate(shape, value_at)
  local values = {}
  model.each(shape, function(at, i) values[i] = value_at(at) end)
  return {values = values, shape = shape}
end

function model.fold(array, dims, fold)
  local groups, shape = reference.groups(array.values, array.shape, #array.shape == 0 and {} or dims)
  return {values = reference.map(groups, fold), shape = shape}
end

-- Replaces each line along `dim` by the first `length` values, or all, that `change` makes of it.
function model.along(array, dim, change, length)
  if #array.shape == 0 then return {values = change(array.values), shape = {}} end
  local lines = model.fold(array, {dim}, change).values
  local starts = {shape = model.with(array.shape, dim, 1)}
  return model.tabulate(model.with(array.shape, dim, length or array.shape[dim]), function(at)
    return lines[model.place(starts, at)][at[dim]]
  end)
end

---- Lines ----

function model.sum(line, term)
  local sum = 0
  for i = 1, #line do sum = sum + (term and term(line[i]) or line[i]) end
  return sum
end

function model.running(line, combine)
  local results = {line[1]}
  for i = 2, #line do results[i] = combine(results[i - 1], line[i]) end
  return results
end

function model.variance(line, correction)
  local mean = model.sum(line) / #line
  return model.sum(line, function(x) return (x - mean) ^ 2 end) / math.max(#line - correction, 0)
end

function model.logsumexp(line)
  return math.log(model.sum(line, math.exp))
end

function model.log_softmax(line)
  local total = model.logsumexp(line)
  return reference.map(line, function(x) return x - total end)
end

function model.softmax(line)
  return reference.map(model.log_softmax(line), function(x) return math.exp(x) end)
end

function model.rms_norm(line, epsilon)
  local root = math.sqrt(model.sum(line, function(x) return x * x end) / #line + epsilon)
  return reference.map(line, function(x) return x / root end)
end

function model.layer_norm(line, epsilon)
  local mean = model.sum(line) / #line
  return model.rms_norm(reference.map(line, function(x) return x - mean end), epsilon)
end

local function is_below(a, b)
  return a < b or (a == a and b ~= b)
end

-- Ties keep their order, and NaN is the largest.
function model.argsort(line, descending)
  local order = reference.map(line, function(_, i) return i end)
  table.sort(order, function(i, j)
    if is_below(line[i], line[j]) then return not descending end
    if is_below(line[j], line[i]) then return descending end
    return i < j
  end)
  return order
end

return model
