-- Checks of the CPU's micro-kernels, which a spec runs in a process of their own for each instruction set.
local ty = require "tycho"
local quantized = require "spec.support.quantized"

local linear = ty.nn.linear
local checks = {}

local function wide(tensor) return tensor:to("float64") end

-- ---- Halves and bytes ----

-- Rows, inner size, columns: past the end of every vector, corner, panel, run and part.
local SIZES = {
  {1, 1, 1}, {1, 5, 3}, {1, 333, 1}, {1, 131, 70}, {70, 131, 1}, {3, 67, 21}, {7, 33, 130}, {2, 9, 4200}, {9, 1700, 19},
  {13, 7, 35}, {37, 801, 67}, {275, 45, 531}, {3, 9001, 2}, {150, 99, 7}, {31, 1100, 70}, {35, 1600, 45}, {70, 3, 2},
  {131, 2, 2}, {301, 4, 1}, {277, 6, 16}, {133, 5, 17}, {145, 16, 32}, {29, 8, 48}, {50, 12, 49}, {31, 200, 15},
}

-- What lies between the rows of the last would spoil any sum that it entered.
local function layouts_of(matrix)
  local rows, columns = table.unpack(matrix:shape())
  local wider = ty.full({rows, columns + 3}, matrix:dtype():find("float") and 0 / 0 or 77, {dtype = matrix:dtype()})
  return {matrix, matrix:t():contiguous():t(), wider:narrow(2, 2, columns):copy_(matrix)}
end

-- The values are small whole numbers, so every sum is exact, and is rounded or wraps only once.
local function check_sums(a_dtype, b_dtype, limit, m, k, n)
  local function random(...) return wide(ty.randint(-limit, limit, {...}):to(b_dtype)) end
  local function expect(got, want, what)
    if not a_dtype:find("float") then want = want:to("int64") end
    if got:equal(want:to(a_dtype)) then return end
    error(("%s of %s by %s is wrong at %d, %d, %d"):format(what, a_dtype, b_dtype, m, k, n))
  end
  local a, b, c = random(m, k), random(k, n), random(m, n)
  local product, addend = a:matmul(b), c:to(a_dtype)
  local lefts, rights = layouts_of(a:to(a_dtype)), layouts_of(b:to(b_dtype))
  for i, left in ipairs(lefts) do
    for _, right in ipairs(rights) do expect(linear(left, right:t()), product, "linear") end
    expect(linear(left, rights[i % 3 + 1]:t(), addend[1]), product + c[1], "linear with a bias")
    if a_dtype == b_dtype then
      expect(addend:addmm(left, rights[4 - i], {alpha = 3, beta = 2}), 3 * product + 2 * c, "addmm")
    end
  end
  if m * n * k > 1e5 then return end
  local as, bs = random(m, 3, k):transpose(1, 2), random(3, n, k):transpose(2, 3)
  expect(linear(as:to(a_dtype):transpose(1, 2), rights[2]:t()), as:transpose(1, 2):matmul(b), "linear of a batch")
  if a_dtype == b_dtype then expect(as:to(a_dtype):matmul(bs:to(b_dtype)), as:matmul(bs), "a batch") end
end

function checks.sums()
  for _, case in ipairs{
    {"bfloat16", "bfloat16", 9}, {"float16", "float16", 5}, {"float32", "bfloat16", 9}, {"float32", "float16", 9},
    {"int8", "int8", 128}, {"uint8", "uint8", 128},
  } do
    for _, sizes in ipairs(SIZES) do check_sums(case[1], case[2], case[3], table.unpack(sizes)) end
  end
end

function checks.digits_of_float32()
  for _, case in ipairs{{"bfloat16", 32, 1e-6}, {"bfloat16", 33, 1e-6}, {"float16", 33, 1e-6}} do
    local dtype, rows, tolerance = table.unpack(case)
    local x, weight = ty.randn{rows, 77}, ty.randn{50, 77}:to(dtype)
    local error = (linear(x, weight) - linear(wide(x), wide(weight))):abs()
    assert(error:le(tolerance * linear(wide(x):abs(), wide(weight):abs())):all(), dtype .. " loses digits")
  end
end

function checks.nan_in_halves()
  for _, dtype in ipairs{"bfloat16", "float16"} do
    for _, rows in ipairs{3, 40} do
      local x, weight = ty.ones{rows, 45, dtype = dtype}, ty.ones{19, 45, dtype = dtype}
      x[2][45], x[3][1] = 0 / 0, -math.huge
      for _, right in ipairs(layouts_of(weight:t())) do
        local y = x:matmul(right)
        assert(y[1]:eq(45):all() and y[2]:isnan():all() and y[3]:eq(-math.huge):all())
      end
    end
  end
end

-- Small whole numbers times powers of two, so that every sum is exact.
function checks.subnormal_bfloats()
  for _, powers in ipairs{{-133, 120}, {120, -133}, {-66, -65}, {-126, -5}} do
    for _, sizes in ipairs{
      {1, 70, 21}, {5, 70, 21}, {40, 70, 70}, {40, 64, 33}, {50, 70, 3}, {140, 2, 3}, {40, 5, 40},
    } do
      local m, k, n = table.unpack(sizes)
      local a, b = wide(ty.randint(-3, 3, {m, k})) * 2 ^ powers[1], wide(ty.randint(-3, 3, {k, n})) * 2 ^ powers[2]
      a[1]:narrow(1, 1, k - 1):fill_(0)
      for _, right in ipairs(layouts_of(b:to("bfloat16"))) do
        for _, dtype in ipairs{"bfloat16", "float32"} do
          assert(linear(a:to(dtype), right:t()):equal(a:matmul(b):to(dtype)), dtype .. " loses subnormals")
        end
      end
    end
  end
end

-- Only the scale takes these sums below the normal range.
function checks.subnormal_scaled_sums()
  local ones = ty.ones{40, 8, dtype = "bfloat16"}
  local y = ty.zeros{40, 40, dtype = "bfloat16"}:addmm(ones, ones:t(), {alpha = 2 ^ -133, beta = 0})
  assert(wide(y):eq(2 ^ -130):all())
end

-- ---- Quantised matrices ----

local function each_format(rows, check)
  for _, format in ipairs(quantized.formats) do
    local weight = quantized.random(format, rows, format:find("k") and 512 or 96, "cpu")
    check(weight, weight:dequantize("float64"), format)
  end
end

-- The bound of docs/quantized.md, plus the rounding of the result.
local function expect_within_bound(x, weight, values, bias, label)
  local largest = wide(x):abs():reshape(#x, -1, 32):max(3, {keepdim = true}):expand(#x, x:size(2) // 32, 32)
  local want = linear(wide(x), values, bias and wide(bias))
  local rounding = want:abs() * 2 ^ (x:dtype() == "float32" and -20 or -8)
  local bound = linear(largest:reshape(#x, -1), values:abs()) / 253 + rounding
  assert((linear(x, weight, bias) - want):abs():le(bound + 2 ^ -140):all(), label .. " passes its bound")
end

-- Whole numbers with 127 among each 32 are not rounded. Rows of 127 alone give the largest sums.
function checks.quantized_sums()
  for _, sizes in ipairs{{1, 1}, {3, 17}, {9, 53}, {13, 96}, {700, 40}} do
    each_format(sizes[2], function(weight, values, format)
      local m, k = sizes[1], weight:size(2)
      local x, bias = ty.randint(-127, 127, {m, k + 5}):to("float32"):narrow(2, 3, k), ty.randn{sizes[2]}
      x[{{}, {1, k, 32}}] = -127
      x[m] = 127
      local error = (linear(x, weight, bias) - linear(wide(x), values, wide(bias))):abs()
      assert(error:le(1e-6 * (linear(wide(x):abs(), values:abs()) + 1)):all(), format .. " is wrong")
      for _, dtype in ipairs{"float32", "bfloat16", "float16"} do
        expect_within_bound((ty.randn{m, k} / 64):to(dtype), weight, values, bias:to(dtype), format .. " by " .. dtype)
      end
    end)
  end
end

function checks.quantized_extremes()
  each_format(21, function(weight, values, format)
    local x = ty.randn{6, weight:size(2)}
    local largest = 1e38 / linear(wide(x):abs(), values:abs()):max():item()
    for _, scale in ipairs{0, 1e-43, 1e-38, 1e-33, math.min(largest, 1e37)} do
      expect_within_bound(x * scale, weight, values, nil, ("%s at %g"):format(format, scale))
    end
    x[2][40], x[4][1] = 0 / 0, -math.huge
    local y, first = linear(x, weight), values:select(2, 1)
    assert(y[2]:isnan():all(), format .. " hides a NaN")
    assert(y[4]:eq(first * -math.huge):logical_or(first:eq(0)):all(), format .. " hides an infinity")
    assert(y[3]:isfinite():all(), format .. " spreads a NaN")
  end)
end

function checks.quantized_rows_alone()
  each_format(100, function(weight, _, format)
    local x = ty.randn{15, weight:size(2)}
    ty.set_threads(3)
    local together = linear(x, weight)
    ty.set_threads(1)
    for row = 1, #x do assert(linear(x[row], weight):equal(together[row]), format .. " depends on the other rows") end
  end)
end

return checks
