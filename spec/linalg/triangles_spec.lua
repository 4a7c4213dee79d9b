local ty = require "tycho"
local expect = require "spec.support.expect"
local matrices = require "spec.support.matrices"

local linalg, exact, adjoint, identity = ty.linalg, matrices.exact, matrices.adjoint, matrices.identity
local NAN = 0 / 0

-- Its reciprocal overflows, also when it is 1,024 times as large.
local function subnormal(t) return t.real == "float32" and 2 ^ -140 or 2 ^ -1040 end

matrices.each("lu", matrices.ALL, function(t)
  it("takes the largest element of each column for its pivot", function()
    local p, l, u = linalg.lu(t.make{{1, 2, 3}, {4, 4, 4}, {2, 6, 2}})
    t.close(p, {{0, 0, 1}, {1, 0, 0}, {0, 1, 0}}, 0)
    t.close(l, {{1, 0, 0}, {0.5, 1, 0}, {0.25, 0.25, 1}})
    t.close(u, {{4, 4, 4}, {0, 4, 0}, {0, 0, 2}})
  end)

  it("takes subnormal pivots", function()
    for _, shape in ipairs{{1, 3, 3}, {3, 3, 3}, {1, 40, 40}, {1, 5, 2}} do
      local a = t.make((exact(t.random(table.unpack(shape))):real() * 1024):round())
      a:select(3, 1):mul_(subnormal(t))
      local p, l, u = linalg.lu(a)
      t.close(p:matmul(l):matmul(u), a)
      t.close(p:matmul(l):select(3, 1), exact(a):select(3, 1) / exact(u):select(3, 1):narrow(2, 1, 1))
    end
  end)

  it("factors any shape and rank", function()
    for _, shape in ipairs{
      {1, 5, 5}, {3, 4, 4}, {1, 7, 3}, {3, 7, 3}, {3, 3, 7}, {2, 40, 9}, {1, 9, 40}, {5, 40, 40},
    } do
      local count, m, n = table.unpack(shape)
      for _, a in ipairs{t.random(count, m, n), t.random(count, m, n) * t.make(ty.range(1, n):ne(2))} do
        local p, l, u = linalg.lu(a)
        local k = math.min(m, n)
        p, l, u = t.result(p, {count, m, m}), t.result(l, {count, m, k}), t.result(u, {count, k, n})
        t.close(p:matmul(l):matmul(u), a)
        t.close(p:matmul(adjoint(p)), identity(m), 0)
        t.close(l:triu(), ty.eye(m, k), 0)
        t.close(u:triu(), u, 0)
      end
    end
    t.close(linalg.lu(t.random(3, 0)), identity(3), 0)
  end)
end)

matrices.each("triangular systems", matrices.ALL, function(t)
  local function spoilt(a, is_read) return t.make(is_read):ne(0):where(a, NAN) end

  it("take a subnormal diagonal", function()
    for case = 0, 15 do
      local upper, left, count = case & 1 > 0, case & 2 > 0, case & 4 > 0 and 3 or 1
      local a, x = t.make{{2, 1, 3}, {5, 4, 1}, {1, 2, 8}}:tile{count, 1, 1}, t.make{{1, 2}, {3, 4}, {5, 6}}
      a, x = case & 8 > 0 and a:transpose(2, 3) or a, left and x or x:t()
      local read = upper and a:triu() or a:tril()
      local b = left and read:matmul(x) or x:matmul(read)
      local solve = case % 5 == 0 and ty.compile(linalg.solve_triangular) or linalg.solve_triangular
      t.close(solve(a:mul_(subnormal(t)), b * subnormal(t), {upper = upper, left = left}), x)
    end
  end)

  it("read one triangle, on either side, of operands that lie by rows or by columns", function()
    for case = 0, 31 do
      local upper, left, is_unit = case & 1 > 0, case & 2 > 0, case & 4 > 0
      local function laid(x, bit) return case & bit > 0 and x:transpose(-2, -1):contiguous():transpose(-2, -1) or x end
      for _, sizes in ipairs{{1, 1, 5, 1}, {3, 3, 4, 2}, {1, 3, 4, 2}, {2, 1, 40, 3}} do
        local n, offset = sizes[3], is_unit and 1 or 0
        local is_read = upper and ty.ones(n, n):triu(offset) or ty.ones(n, n):tril(-offset)
        local a = t.dominant(sizes[1], n, n)
        local b = left and t.random(sizes[2], n, sizes[4]) or t.random(sizes[2], sizes[4], n)
        local options = {upper = upper, left = left, unitriangular = is_unit}
        local x = exact(linalg.solve_triangular(laid(spoilt(a, is_read), 8), laid(b, 16), options))
        a = exact(a) * is_read + identity(n) * offset
        t.close(left and a:matmul(x) or x:matmul(a), b)
      end
    end
  end)

  it("solve by a factor of cholesky", function()
    local root, b = t.dominant(3, 6, 6), t.random(6, 2)
    local a = root:matmul(adjoint(root))
    for upper, is_read in pairs{[false] = ty.ones(6, 6):tril(), [true] = ty.ones(6, 6):triu()} do
      local factor = spoilt(linalg.cholesky(a, {upper = upper}), is_read)
      t.close(exact(a):matmul(t.result(linalg.cholesky_solve(b, factor, {upper = upper}), {3, 6, 2})), b)
      t.close(a[2]:matmul(linalg.cholesky_solve(b:select(2, 1), factor[2], {upper = upper})), b:select(2, 1))
    end
  end)

  it("refuse a zero on the diagonal, compiled too, and leave `out` alone", function()
    local a, b, out = t.make{{{1, 0}, {1, 1}}, {{1, 0}, {1, 0}}}, t.make{0, 0}, t.make{{7, 7}, {7, 7}}
    local function solve(given) return linalg.solve_triangular(given, b, {upper = false, out = out}) end
    for _, f in ipairs{solve, ty.compile(solve), function(given) return linalg.cholesky_solve(b, given) end} do
      expect.error(function() f(a) end, "matrix {2} of the batch is singular: element 2 of its diagonal is zero")
    end
    t.close(out, 7, 0)
    t.close(linalg.solve_triangular(a, b + 1, {upper = false, unitriangular = true}), {1, 0})
    expect.error(function() linalg.solve_triangular(a, b) end, "which triangle", "upper")
  end)

  it("give NaN for a triangle that is not finite, wherever that is and whatever the sides are", function()
    for _, place in ipairs{{2, 1, 1}, {2, 3, 1}, {2, 3, 3}} do
      for _, b in ipairs{t.make{1, 2, 3}, t.make{0, 0, 0}, t.make(ty.zeros(3, 2))} do
        local a = t.dominant(2, 3, 3)
        a[place] = math.huge
        local x = linalg.solve_triangular(a, b, {upper = false})
        assert.is_true(x[1]:isfinite():all() and x[2]:isnan():all())
      end
    end
  end)
end)
