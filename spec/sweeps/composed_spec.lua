local ty = require "tycho"
local devices = require "spec.support.devices"
local dtypes = require "spec.support.dtypes"
local expect = require "spec.support.expect"
local reference = require "spec.support.reference"

local NAN, INFINITY = 0 / 0, math.huge

devices.each("median and quantile", function(device, tensor)
  it("take the lower middle, and the mean of both", function()
    for _, dtype in ipairs(dtypes.numeric) do
      local x = tensor({{9, 1}, {4, 7}}, dtype)
      expect.tensor(x:median(), 4, dtype)
      expect.tensor(x:quantile(0.5), 5.5, dtypes.is_float(dtype) and dtype or "float32")
    end
  end)

  it("work along a dimension", function()
    local x = tensor{{5, 1, 3}, {0, 8, 9}}
    local values, positions = x:median(-1)
    expect.tensor(values, {3, 8})
    expect.tensor(positions, {3, 2})
    expect.tensor(x:median(1, {keepdim = true}), {{0, 1, 3}})
    expect.tensor(x:median{keepdim = true}, {{3}})
    expect.tensor(x:quantile({0, 0.25, 1}, 2), {{1, 0}, {2, 4}, {5, 9}})
    expect.tensor(x:quantile(tensor{0.5}, 1, {keepdim = true}), {{{2.5, 4.5, 6}}})
    expect.tensor(tensor(7):median(1), 7)
  end)

  it("interpolate as asked", function()
    for interpolation, want in pairs{
      linear = {5, 12.5, 15}, lower = {0, 10, 10}, higher = {10, 20, 20}, nearest = {0, 10, 20}, midpoint = {5, 15, 15},
    } do
      expect.tensor(tensor{0, 10, 20}:quantile({0.25, 0.625, 0.75}, {interpolation = interpolation}), want)
    end
  end)

  it("keep NaN to its row, and an infinity to its side", function()
    local x = tensor{{1, NAN, 2}, {-INFINITY, 1, INFINITY}}
    expect.tensor(x:median(2), {NAN, 1})
    expect.tensor(x:quantile({0.25, 0.5, 1}, 2), {{NAN, -INFINITY}, {NAN, 1}, {NAN, INFINITY}})
    expect.tensor(select(2, tensor{1, NAN, 3, NAN}:median(1)), 2)
    expect.tensor(tensor({-1e308, 1e308}, "float64"):quantile(0.5), 0)
    expect.tensor(ty.grad(function(values) return values:quantile(1) end)(x[2]), {0, 0, 1})
  end)

  it("refuse what has no answer", function()
    expect.error(function() ty.zeros{2, 0, device = device}:median(2) end, "median", "no elements", "{2,0}")
    expect.error(function() tensor{1}:median(0) end, "median", "count from 1")
    expect.error(function() tensor{1}:median{1, keepdim = true} end, "median", "an integer", "'dim'")
    for _, q in ipairs{50, -0.1, NAN} do expect.error(function() tensor{1}:quantile(q) end, "quantile", "0 to 1") end
    expect.error(function() tensor{1}:quantile(0.5, {interpolation = "cubic"}) end, "quantile", "midpoint", "cubic")
  end)
end)

devices.each("searchsorted and isin", function(device, tensor)
  it("agree with counting, at every length", function()
    local values = reference.integers(40, -2, 12)
    for length = 0, 17 do
      local elements = reference.integers(length, 0, 10, length + 1)
      local sorted = tensor(elements, "int32"):sort()
      local function count(accepts)
        return reference.map(values, function(value)
          local found = 0
          for _, element in ipairs(elements) do found = found + (accepts(element, value) and 1 or 0) end
          return found
        end)
      end
      expect.values(sorted:searchsorted(tensor(values)) - 1, count(function(a, b) return a < b end))
      expect.values(sorted:searchsorted(tensor(values), {right = true}) - 1, count(function(a, b) return a <= b end))
      expect.values(tensor(values):isin(sorted),
        reference.map(count(function(a, b) return a == b end), function(found) return found > 0 end))
    end
  end)

  it("take rows, numbers and NaN", function()
    local rows = tensor{{1, 3, NAN}, {2, 2, 2}}
    expect.tensor(rows:searchsorted(tensor{{NAN, 2}, {NAN, 2}}), {{3, 2}, {4, 1}})
    expect.tensor(rows:searchsorted(2, {right = true}), {2, 4})
    expect.tensor(rows[1]:searchsorted(tensor{{INFINITY}, {NAN}}, {right = true}), {{3}, {4}})
    expect.tensor(tensor{NAN, 2, 4}:isin(rows), {false, true, false})
    expect.tensor(tensor{(1 << 53) + 1, 1 << 53}:isin(tensor(1 << 53)), {false, true})
  end)

  it("take a 0-d tensor from the CPU", function()
    local x, two = tensor{1, 2, 3}, ty.tensor(2)
    expect.tensor(x:searchsorted(two), 2)
    expect.tensor(x:isin(two), {false, true, false})
    expect.tensor(two:isin(x), true)
  end)

  it("refuse rows that do not pair up", function()
    local rows = ty.zeros{2, 3, device = device}
    expect.error(function() rows:searchsorted(rows:t()) end, "searchsorted", "{2,3}", "{3,2}")
    expect.error(function() tensor(1):searchsorted(1) end, "searchsorted", "0-d")
  end)
end)

devices.each("arranging by other operations", function(_, tensor)
  it("makes and takes diagonals", function()
    expect.tensor(tensor{1, 2}:diag(), {{1, 0}, {0, 2}})
    expect.tensor(tensor{{true}, {false}}:diag_embed(-1):select(2, 2), {{true, false}, {false, false}})
    local x = tensor({{100, 2, 3}, {4, 100, 6}}, "int8")
    expect.tensor(x:diag(1):fill_(0), {0, 0})
    expect.tensor(x:diag(1), {2, 6})
    expect.tensor(x:trace(), 200, "int64")
    expect.error(function() x:unsqueeze(1):diag() end, "diag", "a vector or a matrix", "{1,2,3}")
    expect.error(function() x[1]:trace() end, "trace", "{3}")
  end)

  it("unbinds into views", function()
    local x = tensor{{1, 2}, {3, 4}}
    local columns = x:unbind(-1)
    columns[2]:fill_(0)
    expect.tensor(columns[1], {1, 3})
    expect.tensor(x:unbind()[2], {3, 0})
    assert.same({2, 0}, {#columns, #x:narrow(1, 1, 0):unbind()})
  end)

  it("spans a grid either way", function()
    local rows, columns = ty.meshgrid(tensor{1, 2}, tensor{3, 4, 5})
    expect.tensor(rows * 10 + columns, {{13, 14, 15}, {23, 24, 25}})
    local x, y = ty.meshgrid(tensor{1, 2}, tensor{3, 4, 5}, {indexing = "xy"})
    expect.tensor(x * 10 + y, {{13, 23}, {14, 24}, {15, 25}})
    expect.error(function() ty.meshgrid(x) end, "meshgrid", "vectors", "{3,2}")
  end)

  it("repeats by a count or by several", function()
    local x = tensor{{1, 2}, {3, 4}}
    expect.tensor(x:repeat_interleave(2), {1, 1, 2, 2, 3, 3, 4, 4})
    expect.tensor(x:repeat_interleave(tensor{2}, -1), {{1, 1, 2, 2}, {3, 3, 4, 4}})
    expect.tensor(x:repeat_interleave(tensor({0, 3, 0, 1}, "uint8")), {2, 2, 2, 4})
    expect.shape(x:repeat_interleave(0, 1), {0, 2})
    expect.error(function() x:repeat_interleave(tensor{1, -1}, 1) end, "repeat_interleave", "negative")
    expect.error(function() x:repeat_interleave(tensor{1, 1}) end, "repeat_interleave", "4 repeats", "{2}")
    expect.error(function() x:repeat_interleave(tensor{1 << 62}) end, "repeat_interleave", "limit")
  end)

  it("takes differences", function()
    local x = tensor{{1, 4, 9, 16}, {0, 0, 0, 1}}
    expect.tensor(x:diff(), {{3, 5, 7}, {0, 0, 1}})
    expect.tensor(x:diff(2), {{2, 2}, {0, 1}})
    expect.tensor(x:diff(1, 1), {{-1, -4, -9, -15}})
    expect.shape(x:diff(math.maxinteger), {2, 0})
    expect.tensor(tensor{true, true, false}:diff(), {false, true})
  end)
end)

devices.each("products in other arrangements", function(device, tensor)
  it("put a block in the place of each element", function()
    expect.tensor(tensor{{1, 2}, {3, 4}}:t():kron(tensor{1, 10}), {{1, 10, 3, 30}, {2, 20, 4, 40}}, "int64")
    expect.tensor(tensor(2):kron(tensor(0.5)), 1, "float32")
    assert.is_true(ty.zeros{0, 2, device = device}:kron(tensor{{{1, 2}}}):shape() == {1, 0, 4})
    expect.tensor(tensor{1, 2}:kron(ty.tensor(3)), {3, 6})
    local deep = tensor(1):expand(2, 2, 2, 2, 2, 2, 2, 2, 2)
    expect.error(function() deep:kron(deep) end, "kron", "16 dimensions together")
    local long = tensor(1):expand(1 << 32)
    expect.error(function() long:kron(long) end, "kron", "limit")
  end)

  it("cross vectors of three", function()
    local axes = tensor{{1, 0, 0}, {0, 1, 0}}
    expect.tensor(axes:cross(tensor{4, 5, 6}), {{0, -6, 5}, {6, 0, -4}})
    expect.tensor(axes:t():cross(tensor{{4}, {5}, {6}}, 1), {{0, 6}, {-6, 0}, {5, -4}})
    expect.tensor(tensor({300, 301, 0}, "float16"):cross(tensor({299, 300, 0}, "float16")), {0, 0, 1}, "float16")
    expect.error(function() axes:cross(axes, 1) end, "cross", "vectors of 3", "{2,3}")
    expect.error(function() axes:cross(axes * 1.0) end, "cross", "int64", "float32")
  end)

  it("sum over pairs of dimensions", function()
    local x = tensor{{1, 2, 3}, {4, 5, 6}}
    expect.tensor(x:tensordot(x), 91)
    expect.tensor(x:tensordot(x[1], 1), {14, 32})
    expect.tensor(x:tensordot(x:t(), {{-1, 1}, {1, 2}}), 91)
    expect.tensor(x[1]:tensordot(tensor(2), 0), {2, 4, 6})
    expect.error(function() x:tensordot(x:t()) end, "tensordot", "{2,3}", "{3,2}")
    expect.error(function() x:tensordot(x, {{1, -2}, {1, 2}}) end, "tensordot", "twice")
    for _, dims in ipairs{{1, 1}, {{x = 1}, {y = 1}}, {{1, nil, 2}, {1, nil, 2}}} do
      expect.error(function() x:tensordot(x, dims) end, "tensordot", "two lists")
    end
  end)

  it("raise a matrix to a power", function()
    local step = tensor{{1, 1}, {1, 0}}
    expect.tensor(step:matrix_power(90)[1], {4660046610375530309, 2880067194370816120})
    expect.tensor(step:expand(1, 2, 2):matrix_power(0), {{{1, 0}, {0, 1}}}, "int64")
    expect.tensor((step * 1.0):matrix_power(-3), {{-1, 2}, {2, -3}})
    expect.tensor(tensor{{-1.0}}:matrix_power(math.mininteger), {{1}})
    step:matrix_power(1):fill_(0)
    expect.tensor(step, {{1, 1}, {1, 0}})
    expect.error(function() step:matrix_power(-1) end, "matrix_power", "int64")
    expect.error(function() step[1]:matrix_power(2) end, "matrix_power", "square")
  end)

  it("count a rank", function()
    local x, rank = tensor{{{1, 2, 3}, {2, 4, 6}}, {{5, 0, 0}, {0, 0.01, 0}}}, ty.linalg.matrix_rank
    expect.tensor(rank(x), {1, 2}, "int64")
    expect.tensor(rank(x, {rtol = 0.01}), {1, 1})
    expect.tensor(rank(x, {atol = 6}), {1, 0})
    expect.tensor(rank(ty.zeros{0, 3, device = device}), 0)
    expect.error(function() rank(x, {rtol = NAN}) end, "matrix_rank", "'rtol'")
  end)
end)

devices.each("cov and corrcoef", function(_, tensor)
  it("take each row for a variable", function()
    local x = tensor{{1, 2, 3}, {6, 4, 2}}
    expect.tensor(x:cov(), {{1, -2}, {-2, 4}}, "float32")
    expect.tensor(x[1]:cov{correction = 2}, 2)
    expect.near(x:corrcoef(), {{1, -1}, {-1, 1}})
    expect.tensor(tensor{3.0, 3}:corrcoef(), NAN)
    expect.error(function() x:unsqueeze(1):cov() end, "cov", "{1,2,3}")
  end)

  it("are right far from 0, and at any scale", function()
    expect.near(tensor{2 ^ 23, 2 ^ 23 + 1}:cov(), 0.5)
    expect.tensor(tensor{1 << 40, (1 << 40) + 1}:cov(), 0.5)
    expect.tensor(tensor({200, -200, 0}, "float16"):cov(), 40000, "float16")
    expect.near((tensor{{1, 2, 3}, {1, 3, 2}} * tensor{{1e30}, {1e-30}}):corrcoef(), {{1, 0.5}, {0.5, 1}})
    for dtype, ends in pairs{float32 = {3e38, 1e-45}, float64 = {1.5e308, 5e-324}} do
      local huge, tiny = table.unpack(ends)
      expect.near(tensor({{huge, -huge, -huge}, {tiny, 0, 0}}, dtype):corrcoef(), {{1, 1}, {1, 1}})
      expect.tensor(tensor({huge, huge, huge}, dtype):cov(), 0)
    end
  end)
end)

devices.each("NaN", function(_, tensor)
  it("is replaced, and so are the infinities", function()
    local x = tensor({NAN, INFINITY, -INFINITY, 2}, "float16")
    expect.tensor(x:nan_to_num(), {0, 65504, -65504, 2}, "float16")
    expect.tensor(x:nan_to_num{nan = INFINITY, posinf = 1, neginf = -1}, {INFINITY, 1, -1, 2})
    expect.tensor(tensor{3}:nan_to_num(), {3}, "int64")
  end)

  it("is left out of a sum and a mean", function()
    local x = tensor({{60000, NAN, 60000}, {NAN, NAN, NAN}}, "float16")
    expect.tensor(x:nansum(1), {60000, 0, 60000})
    expect.tensor(x:nanmean{2, keepdim = true}, {{60000}, {NAN}}, "float16")
    expect.tensor(tensor{1, 2}:nanmean(), 1.5)
  end)

  it("is close to nothing, unless that is asked for", function()
    local x = tensor{1, 1.1, NAN}
    expect.tensor(x:isclose(tensor{{1}, {NAN}}), {{true, false, false}, {false, false, false}})
    expect.tensor(x:isclose(tensor(NAN), {equal_nan = true}), {false, false, true})
  end)
end)

devices.each("operations that are put together from others", function(device, tensor)
  local function all_of(x)
    return x:median(), x:quantile(0.3), x:searchsorted(x), x:isin(x), x:diff(2), x:diag(), x:nanmean(), x:kron(x),
      x:tensordot(x, 1), x:cov(), x:cummax()
  end

  it("compile", function()
    local compiled = ty.compile(all_of)
    for _, x in ipairs{tensor{1.0, 2, 3, 5}, tensor{0.0, 2, 7, 7}} do
      local got = {compiled(x)}
      for i, want in ipairs{all_of(x)} do ty.assert_close(got[i], want) end
    end
  end)

  it("leave no temporaries behind", function()
    local x = tensor{1.0, 2, 3, 5}
    collectgarbage()
    local before = ty.allocator(device):stats().in_use
    for _, result in ipairs{all_of(x)} do result:free() end
    assert.equal(before, ty.allocator(device):stats().in_use)
  end)
end)
