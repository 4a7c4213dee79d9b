-- Reductions, scans and sorting. Equal extremes share a gradient evenly.
local core = require "tycho.core"
local tools = require "tycho.derivatives.tools"

local ty, widened = core.functions, tools.widened

local rules = {}

-- ---- Over dimensions ----

local function reduced_dims(dims, shape)
  local list = {}
  for i, dim in ipairs(type(dims) == "table" and dims or {dims}) do list[i] = tools.resolved(dim, shape) end
  for dim = 1, list[1] and 0 or #shape do list[dim] = dim end
  return #shape > 0 and list or {}
end

local function count_of(dims, shape)
  local count = 1
  for _, dim in ipairs(reduced_dims(dims, shape)) do count = count * shape[dim] end
  return count
end

-- A reduction's result, or its gradient, so that it broadcasts against the input.
local function kept(reduced, dims, shape)
  if dims == nil then return reduced end
  local sizes = table.move(shape, 1, #shape, 1, {})
  for _, dim in ipairs(reduced_dims(dims, shape)) do sizes[dim] = 1 end
  return reduced:reshape(sizes)
end

local function shared_among(winners, g, dims, shape)
  return winners:where(kept(widened(g), dims, shape) / winners:sum(reduced_dims(dims, shape), {keepdim = true}), 0)
end

local function to_extremes(g, x, result, dims, shape)
  return shared_among(x:eq(kept(result, dims, shape)) | x:isnan(), g, dims, shape)
end

-- Divided by the degrees of freedom.
local function deviations(x, dims, correction, shape)
  x = widened(x)
  local freedom = math.max(count_of(dims, shape) - (correction or 1), 0)
  return (x - x:mean(reduced_dims(dims, shape), {keepdim = true})) / freedom
end

local function divided_unless_by_zero(x, divisor)
  local is_zero = divisor:eq(0)
  return is_zero:where(0, widened(x) / is_zero:where(1, divisor))
end

-- A half type's result may have overflowed, or lost its bits among the subnormals, so it is computed again.
local function wide_result(result, x, reduce, dims, shape, options)
  if result:element_size() > 2 then return kept(result, dims, shape) end
  options.keepdim = true
  return reduce(widened(x), reduced_dims(dims, shape), options)
end

-- The ratio of x to the norm comes first, as that of g may be out of range.
local function norm_derivative(g, x, result, dims, p, shape)
  if p == 0 then return nil end
  if p == 1 then return kept(g, dims, shape) * x:sign() end
  if p and math.abs(p) == math.huge then return to_extremes(g, x:abs(), result, dims, shape) * x:sign() end
  local ratio = divided_unless_by_zero(x, wide_result(result, x, x.norm, dims, shape, {p = p or 2}))
  if p == nil or p == 2 then return kept(g, dims, shape) * ratio end
  local is_zero = ratio:eq(0)
  return is_zero:where(0, kept(g, dims, shape) * x:sign() * is_zero:where(1, ratio:abs()) ^ (p - 1))
end

local function products_of_others(x, dims, shape)
  local order, sizes, is_reduced = {}, {}, {}
  for _, dim in ipairs(reduced_dims(dims, shape)) do is_reduced[dim] = true end
  for _, group in ipairs{false, true} do
    for dim = 1, #shape do
      if (is_reduced[dim] or false) == group then order[#order + 1], sizes[#order + 1] = dim, shape[dim] end
    end
  end
  local rows, back = x:permute(order):reshape(-1, count_of(dims, shape)), {}
  for position, dim in ipairs(order) do back[dim] = position end
  return tools.products_of_others(rows):reshape(sizes):permute(back)
end

for name, derivative in pairs{
  sum = function(g, dims, shape) return kept(g, dims, shape) end,
  mean = function(g, dims, shape) return kept(g, dims, shape) / count_of(dims, shape) end,
  min = to_extremes,
  max = to_extremes,
  prod = function(g, x, dims, shape)
    return kept(g, dims, shape) * products_of_others(widened(x:to(g:dtype())), dims, shape)
  end,
  var = function(g, x, dims, correction, shape)
    return kept(widened(g) * 2, dims, shape) * deviations(x, dims, correction, shape)
  end,
  std = function(g, x, result, dims, correction, shape)
    local spread = wide_result(result, x, x.std, dims, shape, {correction = correction})
    return kept(g, dims, shape) * divided_unless_by_zero(deviations(x, dims, correction, shape), spread)
  end,
  norm = norm_derivative,
  -- The shares miss 1 by the rounding of a large result. Equal infinities share evenly, as in logaddexp.
  logsumexp = function(g, x, result, dims, shape)
    local shares = tools.difference(widened(x), kept(result, dims, shape)):exp()
    return kept(g, dims, shape) / shares:sum(reduced_dims(dims, shape), {keepdim = true}) * shares
  end,
} do
  rules[name] = {"x dims", x = derivative}
end

rules.nrm2 = {"x", x = function(g, x, result, shape) return norm_derivative(g, x, result, nil, 2, shape) end}
rules.asum = {"x", x = function(g, x) return g * x:sign() end}

-- ---- Along one dimension ----

rules.cumsum = {"x dim", x = function(g, dim) return g:flip(dim or 1):cumsum(dim or 1):flip(dim or 1) end}

-- The sums s[i] = g[i] + x[i + 1] * s[i + 1], by doubling the distance that each has covered.
rules.cumprod = {"x dim", x = function(g, x, dim, shape)
  if #shape == 0 then return g end
  g = widened(g)
  local rows = x:to(g:dtype()):transpose(dim or 1, -1)
  local sums, factors, distance = g:transpose(dim or 1, -1), rows:pad{-1, 1}, 1
  while distance < rows:size(-1) do
    sums = sums + factors * sums:pad{-distance, distance}
    factors, distance = factors * factors:pad{-distance, distance}, distance * 2
  end
  return (sums * tools.products_before(rows)):transpose(dim or 1, -1)
end}

local function to_positions(g, positions, dim)
  return g:zeros_like():scatter_add_(dim or 1, positions, g)
end

rules.cummax = {"x dim -> values positions", x = to_positions}
rules.cummin = rules.cummax

-- Rounded to a half type, the shares miss 1 by as much as the gradient of a large one.
rules.softmax = {"x dim", x = function(g, result, dim)
  if result:element_size() == 2 then result = result / widened(result):sum(dim or 1, {keepdim = true}) end
  local weighted = widened(g) * result
  return weighted - result * weighted:sum(dim or 1, {keepdim = true})
end}

rules.log_softmax = {"x dim", x = function(g, result, dim)
  g = widened(g)
  return g - widened(result):exp() * g:sum(dim or 1, {keepdim = true})
end}

local function unsorted(g, positions, dim, layout)
  return ty.zeros(layout.shape, layout.options):scatter_(dim or -1, positions, g)
end

rules.sort = {"x dim -> values positions", x = unsorted}
rules.topk = {"x k dim -> values positions", x = unsorted}

return rules
