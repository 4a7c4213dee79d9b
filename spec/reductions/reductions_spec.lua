local ty = require "tycho"
local devices = require "spec.support.devices"
local dtypes = require "spec.support.dtypes"
local expect = require "spec.support.expect"
local layouts = require "spec.support.layouts"
local reference = require "spec.support.reference"

local NAN = 0 / 0

local function total(group)
  local sum = 0
  for i = 1, #group do sum = sum + group[i] end
  return sum
end

local function first_extreme(group, direction)
  local best = 1
  for i = 2, #group do
    if group[i] * direction > group[best] * direction then best = i end
  end
  return best
end

local function sum_dtype(dtype) return (dtypes.is_float(dtype) or dtype == "uint64") and dtype or "int64" end
local function mean_dtype(dtype) return dtypes.is_float(dtype) and dtype or "float32" end
local function same_dtype(dtype) return dtype end
local function position_dtype() return "int64" end

local REDUCTIONS = {
  {name = "sum", dtype = sum_dtype, fold = total},
  {name = "mean", dtype = mean_dtype, ulps = 2, fold = function(group) return total(group) / #group end},
  {name = "min", dtype = same_dtype, fold = function(group) return group[first_extreme(group, -1)] end},
  {name = "max", dtype = same_dtype, fold = function(group) return group[first_extreme(group, 1)] end},
  {name = "argmin", dtype = position_dtype, one_dim = true, fold = function(group) return first_extreme(group, -1) end},
  {name = "argmax", dtype = position_dtype, one_dim = true, fold = function(group) return first_extreme(group, 1) end},
}

-- A shape, then the lists of dimensions to reduce.
local SMALL_CASES = {
  {{}, {}}, {{1}, {1}}, {{3}, {}}, {{17}, {1}}, {{1025}, {}}, {{33, 65}, {}, {1}, {2}}, {{1, 5}, {1}, {2}},
  {{3, 4, 5}, {1}, {2}, {3}, {1, 3}, {2, 3}}, {{2, 3, 2, 3}, {2, 4}},
}

local LARGE_CASES = {
  {layout = "contiguous", {200003}, {}},
  {layout = "offset", {3, 66701}, {2}},
  {layout = "contiguous", {66701, 3}, {1}, {2}},
  {layout = "offset", {3, 4099, 2}, {2}},
  {layout = "contiguous", {2, 67, 31}, {2}},
  {layout = "transposed", {449, 451}, {}, {1}, {2}},
  {layout = "stepped", {7, 4099, 7}, {2}, {1, 3}},
}

local function check_all(x, values, shape, dims, label)
  local groups, result_shape = reference.groups(values, shape, dims)
  local subject = (" of %s %s over %s"):format(label, reference.describe(shape), reference.describe(dims))
  for _, reduction in ipairs(REDUCTIONS) do
    if #dims <= 1 or not reduction.one_dim then
      local reduce, dtype = ty[reduction.name], reduction.dtype(x:dtype())
      local want = reference.map(groups, reduction.fold)
      if dtypes.is_float(dtype) and x:element_size() == 2 then
        want = reference.map(want, function(value) return dtypes.cast(value, dtype) end)
      end
      expect.values(#dims == 0 and reduce(x) or reduce(x, #dims == 1 and dims[1] or dims), want, {
        shape = result_shape, dtype = dtype, device = x:device(), ulps = reduction.ulps,
        label = reduction.name .. subject,
      })
    end
  end
end

devices.each("reductions", function(device, tensor)
  -- Sums of these stay exact in float32 in any order, and the long lists have ties.
  local function check_case(layout, case)
    local shape = case[1]
    local drawn = reference.integers(reference.numel(shape), -2000, 2000)
    local x, values = layouts.build(layout, drawn, shape, "float32", device)
    for i = 2, #case do check_all(x, values, shape, case[i], layout) end
  end

  for _, dtype in ipairs(dtypes.numeric) do
    it("work in " .. dtype .. ", aligned or not", function()
      local values, shape = reference.integers(3 * 67, 0, 120), {3, 67}
      layouts.each_placement(dtype, device, function(make, label)
        for _, dims in ipairs{{}, {1}, {2}} do check_all(make(values, shape), values, shape, dims, label) end
      end)
    end)
  end

  for _, layout in ipairs(layouts.all) do
    it("work on " .. layout .. " tensors", function()
      for _, case in ipairs(SMALL_CASES) do check_case(layout, case) end
    end)
  end

  for _, case in ipairs(LARGE_CASES) do
    it(("work on a %s %s"):format(case.layout, reference.describe(case[1])), function()
      check_case(case.layout, case)
    end)
  end

  it("count and order bools", function()
    local flags = tensor{false, true, true, true}
    expect.tensor(flags:sum(), 3, "int64")
    expect.tensor(flags:mean(), 0.75, "float32")
    expect.tensor(flags:min(), false, "bool")
    expect.tensor(flags:max(), true, "bool")
    expect.tensor(flags:argmax(), 2)
  end)

  it("reach the ends of each integer dtype", function()
    for _, dtype in ipairs(dtypes.integers) do
      local info = dtypes.info[dtype]
      local x = tensor({1, info.max, info.min}, dtype)
      assert.are.same({info.min, info.max}, {x:min():item(), x:max():item()})
      assert.are.same({3, 2}, {x:argmin():item(), x:argmax():item()})
      expect.tensor(tensor({info.min, info.min}, dtype):argmax(), 1)
    end
    expect.tensor(tensor{1 << 53, 1}:sum(), 9007199254740993)
  end)

  it("handle infinities", function()
    local lowest = tensor{-math.huge, -math.huge}
    expect.tensor(lowest:max(), -math.huge)
    expect.tensor(lowest:argmax(), 1)
    expect.tensor(lowest:sum(), -math.huge)
  end)

  it("let the first NaN win wherever it lies", function()
    expect.tensor(tensor{4, NAN, 9}:min(), NAN)
    expect.tensor(tensor{{4, NAN}, {5, 1}}:max(1), {5, NAN})
    expect.tensor(tensor{{4, NAN, NAN}, {5, 1, 7}}:argmin(2), {2, 2})
    for _, position in ipairs{1, 18, 131073, 200003} do
      local x = ty.ones{200003, device = device}
      x[position], x[-1] = NAN, NAN
      for _, name in ipairs{"sum", "mean", "min", "max"} do expect.tensor(x[name](x), NAN) end
      assert.are.same({position, position}, {x:argmin():item(), x:argmax():item()})
    end
  end)

  it("keep dimensions when asked, and count them from either end", function()
    local x = tensor{{{1, 2}, {3, 4}}}
    expect.tensor(x:sum(-1, {keepdim = true}), {{{3}, {7}}})
    expect.tensor(x:max{1, 3, keepdim = true}, {{{2}, {4}}})
    expect.tensor(x:mean{keepdim = true}, {{{2.5}}})
    expect.tensor(x:argmin(2, {keepdim = true}), {{{1, 1}}})
    expect.tensor(x:sum{}, 10)
    assert.are.equal(1, select("#", x:max(2)))
  end)

  it("sum and average in the dtype asked for", function()
    expect.tensor(tensor{2 ^ 24, 1}:sum{dtype = "float64"}, 16777217, "float64")
    expect.tensor(tensor{1, 2}:mean(1, {dtype = "float64"}), 1.5, "float64")
  end)

  it("write into out", function()
    local results = {sum = {4, 6}, mean = {2, 3}, min = {1, 2}, max = {3, 4}, argmin = {1, 2}, argmax = {2, 1}}
    for name, want in pairs(results) do
      local storage = tensor({{9, 9}, {9, 9}}, name:find("^arg") and "int64" or "float32")
      local out = storage:select(2, 1)
      assert.is_true(rawequal(out, ty[name](tensor{{1.0, 4.0}, {3.0, 2.0}}, 1, {out = out})))
      expect.tensor(storage, {{want[1], 9}, {want[2], 9}})
    end
    expect.error(function() tensor{{1, 2}}:sum(1, {out = tensor{0}}) end, "sum", "{1}", "{2}")
  end)

  it("of nothing give 0, NaN or an error", function()
    local nothing = ty.zeros{0, 2, device = device}
    expect.tensor(nothing:sum(), 0)
    expect.tensor(nothing:sum(1), {0, 0})
    expect.tensor(nothing:mean(1), {NAN, NAN})
    for _, name in ipairs{"min", "max", "argmin", "argmax"} do
      expect.error(function() ty[name](nothing) end, name)
      expect.error(function() ty[name](nothing, 1) end, name)
      expect.tensor(ty[name](nothing, 2), {})
    end
  end)

  it("do not drift in long sums", function()
    local ones <close> = ty.ones{1 << 25, 2, device = device}
    expect.tensor(ones:mean(1), {1, 1})
    expect.tensor(ones:sum(), 1 << 26)
    expect.tensor(ty.ones{4096, dtype = "bfloat16", device = device}:sum(), 4096)
    expect.tensor(ty.full({4096}, 1000, {dtype = "float16", device = device}):mean(), 1000)
  end)

  it("refuse bad dimensions", function()
    local x = tensor{{1, 2}}
    expect.error(function() x:sum(3) end, "sum", "3")
    expect.error(function() x:max(0) end, "max", "0")
    expect.error(function() x:mean{2, -1} end, "mean")
  end)

  it("count positions past 32 bits #large", function()
    local bytes <close> = ty.zeros{(1 << 31) + 8, dtype = "uint8", device = device}
    bytes[-1] = 1
    expect.tensor(bytes:argmax(), 2147483656)
    expect.tensor(bytes:add_(1):sum(), 2147483657)
  end)

  it("neither round nor overflow on the way into a wider out", function()
    local halves = tensor({60000, 60000, 2}, "float16")
    local function into(dtype, shape) return {out = ty.zeros(shape or {}, {dtype = dtype, device = device})} end
    expect.tensor(halves:sum(into "float32"), 120002)
    expect.tensor(halves:sum(into "bfloat16"), 119808)
    expect.near(halves:mean(into "float32"), 120002 / 3)
    expect.tensor(halves:prod(into "float64"), 7.2e9)
    expect.near(halves:norm(into "float32"), math.sqrt(7.2e9 + 4))
    expect.near(halves:var(into "float32"), 59998 ^ 2 / 3)
    expect.tensor(halves:cumsum(1, into("float32", {3})), {60000, 120000, 120002})
    expect.near(tensor({0, 0, 0}, "float16"):softmax(1, into("float64", {3})), {1 / 3, 1 / 3, 1 / 3})
    expect.tensor(tensor({1e5, 0}, "bfloat16"):softmax(1, into("float16", {2})), {1, 0})
    expect.tensor(tensor{2 ^ 24, 1}:sum(into "float64"), 2 ^ 24 + 1)
  end)

  it("do not round large integers before they meet", function()
    for _, dtype in ipairs{"int32", "int64"} do
      expect.tensor(tensor({1000000001, -1000000000}, dtype):mean(), 0.5, "float32")
      expect.tensor(tensor({{1000000001}, {-1000000000}}, dtype):mean(1, {dtype = "float16"}), {0.5}, "float16")
      expect.near(tensor({1000000000, 1000000001}, dtype):softmax():max(), 1 / (1 + math.exp(-1)), "float32")
    end
  end)

  it("refuse an out that could not hold a position", function()
    local x = ty.range(1, 300, {device = device})
    expect.tensor(x:argmax{out = tensor(0, "int16")}, 300)
    for _, dtype in ipairs{"int8", "bfloat16"} do
      expect.error(function() x:argmax{out = tensor(0, dtype)} end, "argmax", dtype, "300")
    end
  end)
end)

devices.each("prod", function(device)
  it("does not drift over many factors near 1", function()
    local factors = 1 + ty.randn({1 << 20}, {device = device, generator = ty.generator(1)}) * 1e-5
    for _, view in ipairs{factors, factors:view(-1, 4), factors:view(4, -1):t()} do
      ty.assert_close(view:prod(1), view:to("float64"):prod(1):to("float32"), {rtol = 1e-6, atol = 0})
    end
  end)
end)
