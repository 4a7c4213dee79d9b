-- Holds the CPU's products of halves and bytes against wider ones, at sizes past the end of every vector, corner, panel
-- and part. It runs in a process of its own, with one instruction set.
local ty = require "tycho"

-- Rows, inner size, columns.
local SIZES = {
  {1, 1, 1}, {1, 5, 3}, {1, 333, 1}, {1, 131, 70}, {70, 131, 1}, {3, 67, 21}, {7, 33, 130}, {2, 9, 4200}, {9, 1700, 19},
  {13, 7, 35}, {37, 801, 67}, {275, 45, 531}, {3, 9001, 2}, {150, 99, 7}, {31, 1100, 70},
}

local function layouts_of(matrix)
  local rows, columns = table.unpack(matrix:shape())
  local wider = ty.full({rows, columns + 3}, matrix:dtype():find("float") and 0 / 0 or 77, {dtype = matrix:dtype()})
  wider:narrow(2, 2, columns):copy_(matrix)
  return {matrix, matrix:t():contiguous():t(), wider:narrow(2, 2, columns)}
end

-- The values are small whole numbers, so every sum is exact, and is rounded or wraps only once.
local function check(a_dtype, b_dtype, limit, m, k, n)
  local function random(...) return ty.randint(-limit, limit, {...}):to(b_dtype):to("float64") end
  local function expect(got, want, what)
    if not a_dtype:find("float") then want = want:to("int64") end
    assert(got:equal(want:to(a_dtype)), ("%s of %s by %s is wrong at %d, %d, %d"):format(what, a_dtype, b_dtype, m, k, n))
  end
  local a, b, c = random(m, k), random(k, n), random(m, n)
  local product, narrow_c = a:matmul(b), c:to(a_dtype)
  for _, left in ipairs(layouts_of(a:to(a_dtype))) do
    for _, right in ipairs(layouts_of(b:to(b_dtype))) do
      expect(ty.nn.linear(left, right:t()), product, "linear")
      expect(ty.nn.linear(left, right:t(), narrow_c[1]), product + c[1], "linear with a bias")
      if a_dtype == b_dtype then
        expect(narrow_c:addmm(left, right, {alpha = 3, beta = 2}), 3 * product + 2 * c, "addmm")
      end
    end
  end
  if m * n * k > 1e5 then return end
  local as, bs = random(3, m, k), random(3, n, k):transpose(2, 3)
  expect(ty.nn.linear(as:to(a_dtype):flip(1):transpose(1, 2), b:t():to(b_dtype)), as:flip(1):transpose(1, 2):matmul(b), "rows")
  if a_dtype == b_dtype then expect(as:to(a_dtype):matmul(bs:to(b_dtype)), as:matmul(bs), "a batch") end
end

ty.seed(1)
for _, case in ipairs{
  {"bfloat16", "bfloat16", 9}, {"float16", "float16", 5}, {"float32", "bfloat16", 9}, {"float32", "float16", 9},
  {"int8", "int8", 128}, {"uint8", "uint8", 128},
} do
  for _, sizes in ipairs(SIZES) do check(case[1], case[2], case[3], table.unpack(sizes)) end
end
print(ty.info().isa)
