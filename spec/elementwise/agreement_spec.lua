-- A GPU picks its kernel by size, stride and alignment. These cases lie on both sides of each such choice, and use
-- small integers, so that the CPU's result must be met exactly.
local ty = require "tycho"
local devices = require "spec.support.devices"

local DTYPES = {"int8", "bfloat16", "float32", "float64"}
local REDUCED_SHAPES = {{300, 3}, {300, 16}, {5, 1024}, {3, 2051}, {2, 40001}, {9001, 2}, {700, 144}, {3, 70, 48}}
-- Each is m, k and n.
local PRODUCT_SIZES = {{5, 64, 7}, {20, 132, 36}, {150, 70, 131}, {5, 2049, 7}, {1, 3000, 1}, {1, 70, 40}, {40, 70, 1}}
local TILED_SIZES = {{128, 140, 800}, {260, 68, 772}, {300, 36, 1300}, {900, 37, 870}, {12400, 72, 12}}
local ROW_SIZES = {
  {1, 3, 1}, {1, 1, 50}, {1, 264, 2312}, {1, 1300, 770}, {1, 129, 4501}, {1, 9000, 8}, {1, 140000, 1}, {3, 2056, 40},
}

local function random(shape, dtype)
  return ty.randint(-4, 4, shape):to(dtype)
end

devices.gpu("the results of the CPU", function(gpu)
  before_each(function() ty.seed(7) end)

  local function check(label, compute, ...)
    local moved = {}
    for i, tensor in ipairs{...} do moved[i] = tensor:to(gpu) end
    local got, want = compute(table.unpack(moved)), compute(...)
    -- Adding zero hides the sign of a zero, which the order of a sum may change.
    assert((got:cpu() + 0):tobytes() == (want + 0):tobytes(), ("%s of %s differs"):format(label, (...):shape()))
  end

  for _, dtype in ipairs(DTYPES) do
    it("are met by broadcasts and windows of " .. dtype, function()
      for _, shape in ipairs{{70, 3}, {70, 17}, {33, 48}, {9, 1031}} do
        local x = random(shape, dtype)
        check("a row", function(a) return a - a[2] end, x)
        check("a column", function(a) return a - a:narrow(2, 2, 1) end, x)
        check("a shifted window", function(a) return a[{{}, {2, -1}}] - a[{{}, {1, -2}}] end, x)
        check("a write to a window", function(a)
          local copy = a:clone()
          copy[{{2, -2}, {1, shape[2] // 3}}]:add_(1)
          return copy
        end, x)
      end
    end)

    it("are met by transposes of " .. dtype, function()
      for _, sides in ipairs{
        {15, 40}, {16, 32}, {31, 70}, {80, 144}, {65, 131}, {33, 257}, {67, 319}, {300, 16}, {20, 601}, {601, 20},
        {5, 601}, {8, 16},
      } do
        local x, y = random(sides, dtype), random({sides[2], sides[1]}, dtype)
        check("one transpose", function(a, b) return a - b:t() end, x, y)
        check("two transposes and a column", function(b) return b:t():clamp(b[1]:unsqueeze(2), -b:t()) end, y)
      end
      check("a permutation", function(a) return a:permute(1, 3, 4, 2):contiguous() end, random({2, 48, 5, 16}, dtype))
      check("a reversal", function(a) return a:permute(3, 2, 1):contiguous() end, random({17, 3, 67}, dtype))
    end)

    it("are met by reductions of " .. dtype, function()
      for _, shape in ipairs(REDUCED_SHAPES) do
        local x = random(shape, dtype)
        for dim = 1, #shape do
          for _, name in ipairs{"sum", "min", "argmax"} do
            check(name .. " along " .. dim, function(a) return ty[name](a, dim) end, x)
          end
        end
        check("a stepped argmin", function(a) return a[{{}, {1, -1, 2}}]:argmin(2) end, x)
      end
    end)

    it("are met by gathers and scatters of " .. dtype, function()
      for _, columns in ipairs{1, 6, 16, 35} do
        local x, order = random({300, columns}, dtype), ty.randperm(300)
        check("picked rows", function(a, index) return a:index_select(1, index) end, x, order)
        check("picked columns", function(a, index) return a:t():index_select(2, index) end, x, order)
        check("placed rows", function(a, index)
          local placed = ty.zeros_like(a)
          placed[index] = a
          return placed
        end, x, order)
      end
      check("a mask", function(a) return a[a:gt(1)] end, random({10007}, dtype))
    end)
  end

  it("are met by long rows that are too many to be split", function()
    check("sums", function(a) return a:unfold(1, 16391, 2):sum(2) end, random({25000}, "float64"))
  end)

  it("are met by a late extreme, and by a run with nothing but the identity", function()
    local x = ty.full({3, 150001}, -math.huge)
    x[{2, 149000}], x[{2, 150000}], x[{3, 70001}] = 1, 1, 0 / 0
    check("argmax of rows", function(a) return a:argmax(2) end, x)
    check("argmax of columns", function(a) return a:argmax(1) end, x:t():contiguous())
  end)

  for _, dtype in ipairs{"int8", "int64", "float16", "float32", "float64"} do
    it("are met by products of " .. dtype, function()
      for _, sizes in ipairs(PRODUCT_SIZES) do
        local m, k, n = table.unpack(sizes)
        local x, y, bias = random({m, k}, dtype), random({k, n}, dtype), random({n}, dtype)
        check("a product", ty.matmul, x, y)
        check("transposed factors", function(a, b) return b:t():matmul(a:t()) end, x, y)
        check("a bias", function(a, b, c) return ty.addmm(c, a, b, {alpha = 2}) end, x, y, bias)
        check("an addend", function(a, b, c) return ty.addmm(c, a, b, {beta = 3}) end, x, y, bias)
      end
      check("batches", ty.matmul, random({3, 20, 70}, dtype), random({3, 70, 9}, dtype))
    end)
  end

  local function turned(matrix)
    return matrix:t():contiguous():t()
  end

  it("are met by each tile of a product, with its factors lying either way", function()
    for i, sizes in ipairs(TILED_SIZES) do
      local m, k, n = table.unpack(sizes)
      local x, y = random({m, k}, "float32"), random({k, n}, "float32")
      check("straight factors", ty.matmul, x, y)
      check("a turned factor", function(a, b)
        return i % 2 == 0 and turned(a):matmul(b) or a:matmul(turned(b))
      end, x, y)
    end
  end)

  for _, dtype in ipairs{"bfloat16", "float32", "float64"} do
    it("are met by rows of " .. dtype .. " times a matrix that lies either way", function()
      for _, sizes in ipairs(ROW_SIZES) do
        local m, k, n = table.unpack(sizes)
        local x, y, bias = random({m, k}, dtype), random({k, n}, dtype), random({n}, dtype)
        check("outputs side by side", function(a, b, c) return ty.addmm(c, a, b, {alpha = 2}) end, x, y, bias)
        check("a linear layer", function(a, b, c) return ty.nn.linear(a, b:t():contiguous(), c) end, x, y, bias)
      end
      local x, y = random({2, 65}, dtype), random({65, 48}, dtype)
      check("a shifted row", function(a, b) return a[{1, {2, -1}}]:matmul(turned(b[{{2, -1}}])) end, x, y)
      check("a stepped row", function(a, b) return turned(a)[2]:matmul(b) end, x, y)
      check("a stepped column", function(b) return b:matmul(b:narrow(1, 1, 48):select(2, 3)) end, y)
      check("one bias for a column", function(b) return ty.addmm(b[{1, {1, 1}}], b, b[1]:unsqueeze(2)) end, y)
      check("a sum in place", function(a, b) return b[{{1, 1}}]:clone():addmm_(a[{{1, 1}}], b) end, x, y)
      check("batches of rows", ty.matmul, random({3, 1, 72}, dtype), random({3, 72, 40}, dtype))
    end)
  end

  it("are met by products that recur, or differ only in alignment or order", function()
    for _, dtype in ipairs{"float16", "float32"} do
      local x, weight, bias = random({16, 2072}, dtype), random({16, 2072}, dtype), random({24}, dtype)
      for turn = 0, 23 do
        local rows, start = 8 + turn // 4, 1 + turn % 2
        local function part(matrix) return matrix[{{1, rows}, {start, start + 2063}}] end
        local function row(vector) return vector:narrow(1, start, rows) end
        check("rows", function(a, b, c) return ty.nn.linear(part(a), part(b), row(c)) end, x, weight, bias)
        check("columns", function(a, b, c)
          return ty.addmm(row(c), part(a), part(b):t():contiguous())
        end, x, weight, bias)
      end
    end
  end)
end)

devices.card("more than 2^31 elements #large", function(gpu)
  it("are broadcast, transposed, gathered and masked", function()
    local rows, columns = 65539, 32771
    local row = ty.range(1, columns, {device = gpu}):remainder(7):to("uint8")
    local column = ty.range(1, rows, {device = gpu}):remainder(11):to("uint8")
    local x <close> = row + column:unsqueeze(2)
    local turned <close> = x:t():contiguous()
    local picked <close> = x:index_select(1, ty.range(rows, 1, -1, {device = gpu}))
    for _, at in ipairs{{1, 1}, {40000, 32770}, {rows - 1, 5}, {rows, columns}} do
      local i, j = table.unpack(at)
      local want = i % 11 + j % 7
      assert.are.same({want, want, want}, {x:get(i, j), turned:get(j, i), picked:get(rows + 1 - i, j)})
    end
    assert.is_true(ty.equal(x:sum(1), turned:sum(2)))
    assert.are.equal(row:sum():item() * rows + column:sum():item() * columns, picked:sum():item())
    x[{rows, columns}] = 99
    assert.are.same({99}, x[x:gt(50)]:totable())
  end)
end)
