local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local layouts = require "spec.support.layouts"
local process = require "spec.support.process"
local reference = require "spec.support.reference"

local linalg = ty.linalg
local NAN, INFINITY = 0 / 0, math.huge
local EPSILONS = {float32 = 2 ^ -23, float64 = 2 ^ -52}

-- A GPU has one way for a lone or large matrix, and another for a batch of small ones.
local SQUARES = {{1, 1}, {5, 5}, {3, 1, 1}, {2, 3, 4, 4}, {3, 32, 32}, {3, 40, 40}, {2, 70, 70}}
local OBLONGS = {{7, 3}, {3, 7}, {4, 1}, {3, 6, 2}, {3, 2, 6}, {3, 50, 4}, {2, 70, 40}, table.unpack(SQUARES)}

local function resized(shape, ...)
  local sizes = {table.unpack(shape, 1, #shape - 2)}
  return table.move({...}, 1, select("#", ...), #sizes + 1, sizes)
end

-- Checks are computed on the host and in float64, whatever is being checked.
local function exact(t) return t:cpu():to("float64") end
local function turned(t) return t:transpose(-2, -1) end
local function identity(n) return ty.eye(n, {dtype = "float64"}) end
local function flat(t) return reference.flatten(t:totable()) end

local function each_dtype(title, body)
  for _, dtype in ipairs{"float32", "float64"} do
    devices.each(title .. " in " .. dtype, function(device, tensor)
      local tools = {device = device, dtype = dtype}
      function tools.place(t) return t:to{device = device, dtype = dtype} end
      function tools.make(values) return tensor(values, dtype) end
      -- On the host, and exact in both dtypes.
      function tools.random(shape, seed)
        local values = reference.integers(reference.numel(shape), -64, 64, seed)
        return ty.tensor(values, {dtype = "float64"}):view(shape) / 64
      end
      function tools.close(got, want, scale)
        want = ty.is_tensor(want) and want:expand(got:shape()) or ty.tensor(want, {dtype = "float64"})
        expect.values(got, flat(want), {shape = want:shape(), atol = 200 * EPSILONS[dtype] * (scale or 1)})
      end
      function tools.result(got, shape)
        expect.shape(got, shape)
        assert.are.same({dtype, device, true}, {got:dtype(), got:device(), got:is_contiguous()})
        return exact(got)
      end
      function tools.orthonormal(columns) tools.close(turned(columns):matmul(columns), identity(columns:size(-1))) end
      body(tools)
    end)
  end
end

each_dtype("solving", function(t)
  -- Well conditioned, and with its rows rotated, so that it needs pivoting.
  local function invertible(shape)
    local n = shape[#shape]
    return (t.random(shape) + identity(n) * (n + 1)):roll(1, -2)
  end

  it("solves and inverts", function()
    for _, shape in ipairs(SQUARES) do
      local n, a = shape[#shape], invertible(shape)
      local x, row = t.random(resized(shape, n, 3), 2), t.random(resized(shape, 2, n), 3)
      t.close(t.result(linalg.solve(t.place(a), t.place(a:matmul(x))), x:shape()), x)
      t.close(t.result(linalg.solve(t.place(a), t.place(row:matmul(a)), {left = false}), row:shape()), row)
      t.close(t.result(linalg.inv(t.place(a)), shape):matmul(a), identity(n))
    end
  end)

  it("broadcasts batches, and tells vectors from matrices as PyTorch does", function()
    for _, case in ipairs{
      {{3, 3}, {3}, {3}, true}, {{2, 3, 3}, {3}, {2, 3}, true}, {{3, 3, 3}, {3, 3}, {3, 3}, true},
      {{2, 3, 3}, {3, 3}, {2, 3, 3}}, {{3, 3}, {4, 3, 2}, {4, 3, 2}}, {{2, 1, 3, 3}, {4, 3, 2}, {2, 4, 3, 2}},
      {{1, 1, 3, 3}, {4, 3, 2}, {1, 4, 3, 2}},
    } do
      local a, b = invertible(case[1]), t.random(case[2], 2)
      for _, solve in ipairs{linalg.solve, linalg.lstsq} do
        local x = t.result(solve(t.place(a), t.place(b)), case[3])
        t.close(case[4] and a:matmul(x:unsqueeze(-1)):squeeze(-1) or a:matmul(x), b)
      end
    end
  end)

  it("gives determinants", function()
    local a = t.make{
      {{0, 2, 0}, {3, 0, 0}, {0, 0, 4}}, {{0, 1, 0}, {0, 0, 2}, {3, 0, 1}}, {{1, 2, 0}, {2, 4, 0}, {0, 0, 1}},
    }
    local sign, logarithm = linalg.slogdet(a)
    t.close(t.result(linalg.det(a), {3}), {-24, 6, 0})
    expect.tensor(sign, {-1, 1, 0}, t.dtype)
    t.close(t.result(logarithm, {3}), {math.log(24), math.log(6), -INFINITY})
    t.close(t.result(linalg.det(a[1]), {}), -24)
    expect.tensor(linalg.det(a[3]), 0)
  end)

  it("gives a determinant that overflows only on the way", function()
    local big = t.dtype == "float32" and 2 ^ 100 or 2 ^ 600
    local diagonal = ty.tensor({big, -big, 1 / big, 1 / big}, {dtype = "float64"})
    t.close(linalg.det(t.place(identity(4) * diagonal)), -1, 100)
  end)

  it("solves where elimination of the matrix as it stands would overflow, or meet a subnormal pivot", function()
    local big, tiny = t.dtype == "float32" and 2 ^ 127 or 2 ^ 1023, t.dtype == "float32" and 2 ^ -140 or 2 ^ -1060
    expect.tensor(linalg.solve(t.make{{big, big}, {-big, big}}, t.make{big, 0}), {0.5, 0.5})
    for _, case in ipairs{
      {{{tiny, 0, 0}, {0, 1, 0}, {0, 0, 1}}, {1, 2, 3}, 1},
      {{{tiny, 1, 0}, {0, 1, 0}, {0, 0, 1}}, {1, 0, 3}, 1},
      {{{1, 2, 3}, {0, tiny, 5}, {0, 0, 1}}, {1, 2, 0}, 1},
      {{{2 * tiny, tiny, 0}, {tiny, tiny, 0}, {0, 0, tiny}}, {1, 2, 3}, 3},
    } do
      local a, x = t.make(case[1]), t.make(case[2])
      t.close(linalg.solve(a, (a * x):sum(2)), case[2])
      local sign, logarithm = linalg.slogdet(a:expand(3, 3, 3))
      expect.tensor(sign, {1, 1, 1})
      t.close(logarithm / case[3] / math.log(tiny), {1, 1, 1})
    end
  end)

  it("refuses a matrix whose elimination loses its digits", function()
    local a = identity(60) - ty.ones(60, 60):tril(-1)
    a[{{}, -1}] = 1
    local b = t.random{60}
    expect.error(function() linalg.solve(t.place(a + ty.ones(60, 60):triu(1) * 1e-30), t.place(b)) end, "use lstsq")
    -- With zeros in place of the tiny elements, its columns get a better order.
    t.close(t.place(a):matmul(linalg.solve(t.place(a), t.place(b))), b, 60)
  end)

  it("says which matrix is singular, and leaves `out` alone", function()
    local a, out = t.place(identity(2):expand(2, 3, 2, 2)):clone(), t.make{7, 7}
    a[{2, 1}] = {{1, 2}, {2, 4}}
    expect.error(function() linalg.inv(a) end, "inv: matrix {2,1} of the batch is singular")
    expect.error(function() linalg.solve(a[2][1], out, {out = out}) end, "solve: the matrix is singular")
    expect.tensor(out, {7, 7})
    expect.tensor(linalg.solve(a[1][1] * 2, out, {out = out}), {3.5, 3.5})
  end)

  it("knows a singular matrix whose pivot rounding has left above 0", function()
    for value = 37, 61 do
      local equal = t.make{{value, value}, {value, value}}
      expect.error(function() linalg.inv(equal) end, "inv: the matrix is singular")
      expect.error(function() linalg.solve(equal:expand(3, 2, 2), equal) end, "matrix {1} of the batch is singular")
    end
    expect.error(function() linalg.inv(t.make{{1, 2, 3}, {4, 5, 6}, {7, 8, 9}}) end, "singular")
  end)

  it("knows random matrices with two equal rows or columns, or of lower rank, however they are scaled", function()
    local generator = ty.generator(1)
    local function draw(...) return ty.randn({...}, {dtype = t.dtype, generator = generator}) end
    for trial = 1, 30 do
      local n = trial % 10 == 0 and 300 or 30
      local a, scales = draw(n, n), 2 ^ (draw(n) * 10):round()
      local invertible_one = a * scales * scales:unsqueeze(2)
      t.close(exact(linalg.solve(t.place(invertible_one), t.place(a:sum(2) * scales))) * scales, ty.ones(n), 50 * n)
      a[n] = a[trial % 7 + 1]
      for _, singular in ipairs{a, a:t() * scales, draw(n, n - 1):matmul(draw(n - 1, n))} do
        expect.error(function() linalg.inv(t.place(singular)) end, "singular")
        expect.error(function() linalg.solve(t.place(singular):expand(4, n, n), t.place(scales)) end, "singular")
      end
    end
  end)

  it("skips the estimate of the condition if told", function()
    local a = t.make{{1, 1}, {1, 1 + EPSILONS[t.dtype]}}
    expect.error(function() linalg.solve(a, t.make{1, 1}) end, "singular to within rounding")
    expect.tensor(linalg.solve(a, t.make{1, 1}, {check = false}), {1, 0})
    assert.equal(1 / EPSILONS[t.dtype], linalg.inv(a, {check = false})[{2, 2}])
    expect.error(function() linalg.inv(a:ones_like(), {check = false}) end, "pivot 2 is zero")
  end)

  it("gives the derivatives of a determinant that is 0 or out of range, compiled and to second order", function()
    local gradient = ty.grad(function(a) return linalg.det(a) end)
    t.close(exact(gradient(t.make{{1e-25, 0}, {0, 1e-25}})) * 1e25, identity(2), 2 ^ -23 / EPSILONS[t.dtype])
    t.close(ty.compile(gradient)(t.make{{1, 2}, {2, 4}}), {{4, -2}, {-2, 1}})
    local function corner(a) return gradient(a):select(1, 1):select(1, 1) end
    t.close(ty.grad(corner)(t.make{{1, 0, 0}, {0, 1, 0}, {0, 0, 0}}), {{0, 0, 0}, {0, 0, 0}, {0, 0, 1}})
    t.close(ty.grad(corner)(t.make{{0, 0}, {0, 0}}), {{0, 0}, {0, 1}})
  end)

  it("gives the cofactors as the gradient of a singular matrix's determinant", function()
    local gradient = ty.grad(function(a) return linalg.det(a):sum() end)
    t.close(gradient(t.make{{{1, 2}, {2, 4}}, {{0, 1}, {1, 0}}}), {{{4, -2}, {-2, 1}}, {{0, -1}, {-1, 0}}})
    t.close(gradient(t.make{{1, 2, 3}, {4, 5, 6}, {7, 8, 9}} / 10) * 100, {{-3, 6, -3}, {6, -12, 6}, {-3, 6, -3}}, 10)
    local scales = t.make{{1e-8}, {1}, {1e8}}
    local uneven = t.make{{2, 1, 1}, {1, 3, 1}, {1, 2, 5}} * scales
    local got = gradient(ty.stack{uneven, uneven * t.make{{1}, {1}, {0}}, uneven * NAN})
    t.close(got[1] * scales, {{13, -4, -1}, {-3, 9, -3}, {-2, -1, 5}}, 30)
    t.close(got[2] * scales, {{0, 0, 0}, {0, 0, 0}, {-2, -1, 5}}, 30)
    assert.is_true(got[3]:isnan():all())
    local logarithm = ty.grad(function(a) return (select(2, linalg.slogdet(a))) end)
    expect.error(function() logarithm(t.make{{1, 2}, {2, 4}}) end, "slogdet", "singular")
  end)

  it("takes no matrix for singular because of its scales", function()
    local scaled = t.make{{2, 1}, {1, 1}} * t.make{{2 ^ 40}, {2 ^ -40}} * t.make{2 ^ -30, 2 ^ 30}
    expect.tensor(linalg.inv(scaled), {{2 ^ -10, -2 ^ 70}, {-2 ^ -70, 2 ^ 11}})
    expect.tensor(linalg.solve(t.make{{1, 2 ^ 60}, {1, 1}}, t.make{2 ^ 60, 2}), {1, 1})
    local steps = t.make{{1, 2 ^ 40, 0}, {0, 1, 2 ^ 40}, {0, 0, 1}}
    expect.tensor(linalg.inv(steps), {{1, -2 ^ 40, 2 ^ 80}, {0, 1, -2 ^ 40}, {0, 0, 1}})
  end)
end)

each_dtype("factoring", function(t)
  local function symmetric(shape)
    local half = t.random(shape)
    return half + turned(half) + identity(shape[#shape]) * (2 * shape[#shape] + 1)
  end

  -- With NaN above the diagonal.
  local function lower_only(a)
    return t.place(a:masked_fill(ty.ones_like(a):triu(1):to("bool"), NAN))
  end

  it("gives Cholesky's factor, from one triangle", function()
    for _, shape in ipairs(SQUARES) do
      local a = symmetric(shape)
      local lower = t.result(linalg.cholesky(lower_only(a)), shape)
      t.close(lower:matmul(turned(lower)), a, shape[#shape])
      t.close(lower:triu(1), ty.zeros(1), 0)
      t.close(t.result(linalg.cholesky(turned(lower_only(a)), {upper = true}), shape), turned(lower))
    end
  end)

  it("says which matrix is not positive definite", function()
    local a = t.make{{{2, 1}, {1, 2}}, {{1, 2}, {2, 1}}}
    expect.error(function() linalg.cholesky(a) end, "matrix {2} of the batch is not positive definite", "order 2")
    expect.error(function() linalg.cholesky(-a[1]) end, "the matrix is not positive definite", "order 1")
    local big = t.dtype == "float32" and 2 ^ 100 or 2 ^ 900
    expect.error(function() linalg.cholesky(t.make{{1 / big, 0, 0}, {0, 1, 0}, {big, 0, 1}}) end, "order 3")
  end)

  it("gives eigenvalues and their vectors, from one triangle", function()
    for _, shape in ipairs(SQUARES) do
      local n, a = shape[#shape], symmetric(shape)
      local values, vectors = linalg.eigh(lower_only(a))
      values, vectors = t.result(values, resized(shape, n)), t.result(vectors, shape)
      t.orthonormal(vectors)
      t.close(a:matmul(vectors), vectors * values:unsqueeze(-2), 3 * n)
      t.close(values, values:sort(), 0)
      t.close(linalg.eigh(turned(lower_only(a)), {UPLO = "U"}), values, 3 * n)
    end
  end)

  it("gives QR in each mode", function()
    for _, shape in ipairs(OBLONGS) do
      local m, n, a = shape[#shape - 1], shape[#shape], t.random(shape)
      for mode, inner in pairs{reduced = math.min(m, n), complete = m} do
        local q, r = linalg.qr(t.place(a), {mode = mode})
        q, r = t.result(q, resized(shape, m, inner)), t.result(r, resized(shape, inner, n))
        t.orthonormal(q)
        t.close(q:matmul(r), a)
        t.close(r:tril(-1), ty.zeros(1), 0)
      end
      local none, r = linalg.qr(t.place(a), {mode = "r"})
      expect.shape(none, {0})
      t.close(r:abs(), exact(select(2, linalg.qr(t.place(a)))):abs(), m)
    end
  end)

  local function check_svd(a, full)
    local shape, m, n = a:shape(), a:size(-2), a:size(-1)
    local k, u, s, vh = math.min(m, n), linalg.svd(t.place(a), {full_matrices = full})
    u, vh = t.result(u, resized(shape, m, full and m or k)), t.result(vh, resized(shape, full and n or k, n))
    s = t.result(s, resized(shape, k))
    t.orthonormal(u)
    t.orthonormal(turned(vh))
    t.close((u:narrow(-1, 1, k) * s:unsqueeze(-2)):matmul(vh:narrow(-2, 1, k)), a, math.sqrt(k))
    t.close(s, s:abs():sort(-1, {descending = true}), 0)
  end

  it("gives the singular value decomposition", function()
    for _, shape in ipairs(OBLONGS) do
      check_svd(t.random(shape), true)
      check_svd(t.random(shape), false)
    end
    expect.shape(linalg.svd(t.place(t.random{5, 2})), {5, 5})
  end)

  it("gives orthonormal vectors for a matrix of low rank too", function()
    for _, shape in ipairs{{4, 4}, {3, 4, 4}, {3, 6, 3}, {3, 45, 12}} do
      check_svd(ty.zeros(shape):to("float64"), true)
      check_svd(ty.ones(shape):to("float64"), true)
    end
  end)

  it("takes elements whose squares would overflow or vanish", function()
    local big = t.dtype == "float32" and 2 ^ 100 or 2 ^ 900
    for _, scale in ipairs{big, 1 / big} do
      for _, shape in ipairs{{2, 2}, {3, 2, 2}} do
        local a = (t.make{{0, 4}, {4, 6}} * scale):expand(shape)
        t.close(exact(linalg.eigh(a)) / scale, ty.tensor{-2, 8})
        t.close(exact(select(2, linalg.svd(a))) / scale, ty.tensor{8, 2})
        t.close(exact(select(2, linalg.qr(a))):abs() / scale, ty.tensor{{4, 6}, {0, 4}})
      end
    end
  end)
end)

each_dtype("least squares", function(t)
  it("fits more equations than unknowns", function()
    local x, residuals, rank, values = linalg.lstsq(t.make{{1, 0}, {1, 0}, {0, 2}}, t.make{{1, 2}, {3, 2}, {4, 6}})
    t.close(t.result(x, {2, 2}), {{2, 2}, {2, 3}})
    t.close(t.result(residuals, {2}), {2, 0})
    expect.tensor(rank, 2, "int64")
    t.close(t.result(values, {2}), {2, math.sqrt(2)})
  end)

  it("gives the shortest solution where there are many", function()
    t.close(linalg.lstsq(t.make{{1, 2, 2}}, t.make{9}), {1, 2, 2})
    local a = t.make{{{1, 1}, {1, 1}, {1, 1}}, {{0, 0}, {0, 0}, {0, 0}}, {{1, 0}, {0, 1}, {0, 0}}}
    local x, residuals, rank = linalg.lstsq(a, t.make{1, 2, 3})
    t.close(x, {{1, 1}, {0, 0}, {1, 2}})
    t.close(residuals, {{2}, {14}, {9}})
    expect.tensor(rank, {1, 0, 2})
    t.close(linalg.lstsq(a[1], t.make{1, 2, 3}), {1, 1})
  end)

  it("fits columns of any sizes, and any number of rows", function()
    for _, case in ipairs{{2000, 1, 21}, {2000, 1 / 4096, 100001}, {2 ^ 31, 1024, 500}, {2 ^ 70, 2 ^ 60, 21}} do
      local first, step, count = table.unpack(case)
      local x = ty.range(0, count - 1, {dtype = "float64"}) * step + first
      local a, b = t.place(ty.stack({x:ones_like(), x}, 2)), t.place((x - first) * (2 / step) + 5)
      local want = ty.tensor({5 - first * 2 / step, 2 / step}, {dtype = "float64"})
      local line, _, rank = linalg.lstsq(a, b)
      t.close(exact(line) / want, {1, 1}, 1000)
      t.close(exact(linalg.pinv(a)):matmul(exact(b)) / want, {1, 1}, 1000)
      assert.same({2, 2, 2}, {rank:item(), linalg.matrix_rank(a):item(), linalg.matrix_rank(a:t()):item()})
    end
  end)

  it("gives the shortest solution beside a small column too", function()
    local x = ty.range(2000, 2020, {dtype = "float64"})
    local line, _, rank = linalg.lstsq(t.place(ty.stack({x:ones_like(), x, x, x * 0}, 2)), t.place(x * 2 - 3995))
    expect.values(exact(line) / ty.tensor{3995, 1, 1, 1}, {-1, 1, 1, 0}, {atol = 1e-6})
    expect.tensor(rank, 2)
  end)

  it("gives the shortest solution beside a huge column too", function()
    local i = ty.range(1, 60, {dtype = "float64"})
    local a = t.place(ty.stack({i:ones_like(), i % 2, 1 - i % 2, (i + 1000) * 2 ^ 50}, 2))
    local x, _, rank = linalg.lstsq(a, t.place(i))
    t.close(exact(x) * ty.tensor({3e-3, 3e-3, 3e-3, 2 ^ 50}, {dtype = "float64"}), {-2, -1, -1, 1}, 1000)
    expect.tensor(rank, 3)
    ty.assert_close(ty.compile(linalg.lstsq)(a, t.place(i)), x)
  end)

  it("takes the errors that a subtraction leaves for rounding", function()
    local generator = ty.generator(1)
    local function draw(...) return ty.randn({...}, {dtype = t.dtype, generator = generator}) end
    local function centred(a) return t.place(a - a:mean(1, {keepdim = true})) end
    for _ = 1, 10 do
      local celsius = draw(100) * 5 + 20
      local a = centred(ty.stack({celsius, celsius + 273.15}, 2))
      expect.values(linalg.lstsq(a, a:select(2, 1) + t.place(draw(100)) * 0.1), {0.5, 0.5}, {atol = 0.01})
      expect.tensor(linalg.matrix_rank(centred(draw(10, 30) + 10)), 9)
      local q = linalg.qr(draw(20, 19))
      expect.tensor(linalg.matrix_rank(t.place(ty.eye(20) - q:matmul(q:t()))), 1)
    end
  end)

  it("has the gradient of a fit to years", function()
    local years = ty.range(2000, 2020, {dtype = "float64"})
    local b, want = t.place(years * 2 - 3995), (2010 - years) * 2 / 770
    for _, fit in ipairs{linalg.lstsq, function(a) return linalg.pinv(a):matmul(b) end} do
      local function slope(x) return fit(ty.stack({x:ones_like(), x}, 2), b):select(1, 2) end
      t.close(ty.grad(slope)(t.place(years)), want)
    end
  end)

  it("meets Penrose's conditions at low rank", function()
    for _, shape in ipairs{{9, 6}, {6, 9}, {4, 8, 8}, {2, 50, 40}} do
      local a = t.random(resized(shape, shape[#shape - 1], 2)):matmul(t.random(resized(shape, 2, shape[#shape]), 2))
      local p = t.result(linalg.pinv(t.place(a)), turned(a):shape())
      t.close(a:matmul(p):matmul(a), a)
      t.close(p:matmul(a):matmul(p), p, 10)
      t.close(a:matmul(p), turned(a:matmul(p)))
      t.close(p:matmul(a), turned(p:matmul(a)))
    end
  end)

  it("drops the singular values below a tolerance", function()
    local a = t.make{{-4, 0}, {0, 0.5}}
    t.close(linalg.pinv(a, {rtol = 0.2}), {{-0.25, 0}, {0, 0}})
    t.close(linalg.pinv(a, {atol = 0.2}), {{-0.25, 0}, {0, 2}})
    t.close(linalg.pinv(t.make{{-4, NAN}, {0, 0.5}}, {atol = 1, hermitian = true}), {{-0.25, 0}, {0, 0}})
    t.close(linalg.lstsq(a, t.make{4, 1}, {rcond = 0.2}), {-1, 0})
  end)
end)

devices.each("every function of linalg", function(device, tensor)
  local POSITIVE_DEFINITE = {4, 1, 2, 1, 5, 3, 2, 3, 6}
  local GIVES_NAN = {
    solve = true, inv = true, det = true, slogdet = true, qr = true, lu = true, matrix_exp = true,
    solve_triangular = true, cholesky_solve = true,
  }
  local HAS_SIDES = {solve = true, lstsq = true, solve_triangular = true, cholesky_solve = true}

  -- The norms are reductions, which take any dtype and size.
  local functions = {}
  for name, f in pairs(linalg) do functions[name] = not name:find("norm") and f or nil end

  local function call_with(name, a, b)
    if name == "cholesky_solve" then return linalg[name](b, a) end
    return linalg[name](a, b, name == "solve_triangular" and {upper = false} or nil)
  end

  local function call(name, a)
    if not HAS_SIDES[name] then return linalg[name](a) end
    return call_with(name, a, ty.ones{a:size(-2), dtype = a:dtype(), device = device})
  end

  local function real(t) return t:is_complex() and t:view_as_real() or t end

  it("takes any layout, and leaves its input alone", function()
    local values = reference.broadcast(POSITIVE_DEFINITE, {9}, {2, 9})
    for name in pairs(functions) do
      local want = flat(real(call(name, tensor(values, "float32"):view(2, 3, 3))))
      for _, layout in ipairs(layouts.all) do
        local a, _, storage = layouts.build(layout, values, {2, 3, 3}, "float32", device)
        expect.values(real(call(name, a)), want, {label = name .. " " .. layout})
        expect.values(storage, layouts.stored(layout, values, {2, 3, 3}), {label = name})
      end
      local unaligned = layouts.over_buffer(5, values, {2, 3, 3}, "float32", device)
      expect.values(real(call(name, unaligned)), want, {label = name})
    end
  end)

  it("takes a long batch, to its last matrix", function()
    local count = 40000
    local scales = ty.linspace(1, 2, count, {device = device})
    local a = tensor(POSITIVE_DEFINITE, "float32"):view(3, 3) * scales:view(-1, 1, 1)
    for name in pairs(functions) do
      for i, got in ipairs{call(name, a)} do
        local alone = select(i, call(name, a[count]))
        expect.values(got:select(1, count):abs(), flat(alone:abs()), {ulps = 200, atol = 1e-4, label = name})
      end
    end
    a[count - 1] = 0
    expect.error(function() linalg.inv(a) end, "matrix {39999}")
  end)

  it("takes empty matrices and batches", function()
    local function zeros(...) return ty.zeros{device = device, ...} end
    local function shapes(...)
      return table.concat(reference.map({...}, function(t) return tostring(t:shape()) end), " ")
    end
    for name, want in pairs{
      solve = "{0,3} {2,0}", inv = "{0,3,3} {2,0,0}", det = "{0} {2}", slogdet = "{0} {0} {2} {2}",
      cholesky = "{0,3,3} {2,0,0}", qr = "{0,3,3} {0,3,3} {2,0,0} {2,0,0}", eigh = "{0,3} {0,3,3} {2,0} {2,0,0}",
      svd = "{0,3,3} {0,3} {0,3,3} {2,0,0} {2,0} {2,0,0}", pinv = "{0,3,3} {2,0,0}",
      lstsq = "{0,3} {0,1} {0} {0,3} {2,0} {2,1} {2} {2,0}", eig = "{0,3} {0,3,3} {2,0} {2,0,0}",
      lu = "{0,3,3} {0,3,3} {0,3,3} {2,0,0} {2,0,0} {2,0,0}", matrix_exp = "{0,3,3} {2,0,0}", svdvals = "{0,3} {2,0}",
      solve_triangular = "{0,3} {2,0}", cholesky_solve = "{0,3} {2,0}", eigvalsh = "{0,3} {2,0}",
    } do
      assert.are.equal(want, shapes(call(name, zeros(0, 3, 3))) .. " " .. shapes(call(name, zeros(2, 0, 0))))
    end
    expect.tensor(linalg.det(zeros(0, 0)), 1)
    expect.tensor(linalg.svd(zeros(2, 0)), {{1, 0}, {0, 1}})
    expect.tensor(linalg.lstsq(zeros(0, 2), zeros(0)), {0, 0})
    expect.shape(linalg.solve(tensor{{2.0}}, zeros(1, 0)), {1, 0})
  end)

  it("gives NaN for a matrix that is not finite, or says which it is", function()
    for _, bad in ipairs{NAN, INFINITY, -INFINITY, ty.complex(1, NAN), ty.complex(0, INFINITY)} do
      local a = tensor{{{0, 0}, {0, 0}}, {{0, 0}, {1, 0}}}:eq(1):where(bad, tensor{{2.0, 1}, {1, 2}})
      for name in pairs(functions) do
        if GIVES_NAN[name] then
          local got = call(name, a)
          assert.is_true(got:select(1, 1):isfinite():all() and got:select(1, 2):isnan():all(), name)
        else
          expect.error(function() call(name, a) end, name .. ": matrix {2} of the batch holds NaN or infinity")
        end
      end
    end
  end)

  it("prints nothing, even where the numbers overflow", function()
    assert.are.equal("", process.run(([[
      local ty = require "tycho"
      for _, value in ipairs{0 / 0, math.huge, 3e38, 1e-44} do
        for _, shape in ipairs{{40, 40}, {3, 5, 5}, {6, 2}} do
          local a = ty.randn(shape):sign():to(%q) * value
          for _, f in pairs(ty.linalg) do
            for _, given in ipairs{a, ty.complex(a, a)} do
              if not pcall(f, given) then pcall(f, given, given) end
            end
          end
        end
      end
      assert(ty.linalg.det(ty.eye(2):to(%q)):item() == 1)
    ]]):format(device, device)))
  end)

  it("refuses what it cannot do", function()
    local square, wide = ty.eye(2, {device = device}), ty.ones{2, 3, device = device}
    for name, f in pairs(functions) do
      expect.error(function() call(name, tensor{{1}}) end, name, "float32, float64 or complex numbers, got int64")
      expect.error(function()
        return HAS_SIDES[name] and call_with(name, square[1], square) or f(square[1])
      end, "matrices")
      expect.error(function() call(name, tensor{{1.0}}:expand(1 << 16, 1 << 16)) end, "too large")
    end
    expect.error(function() linalg.inv(wide) end, "square", "{2,3}")
    expect.error(function() linalg.solve(square, wide:t()) end, "2 equations", "has 3")
    expect.error(function() linalg.lstsq(square, square:to("float64")) end, "dtypes differ")
    expect.error(function() linalg.inv(square, {out = wide}) end, "{2,2}", "{2,3}")
    expect.error(function() linalg.qr(square, {mode = "thin"}) end, "mode", "'reduced'")
    expect.error(function() linalg.pinv(square, {rtol = -1}) end, "rtol", "negative")
  end)

  it("takes no matrix for 0 because its norm overflows", function()
    local a = tensor{{3e38, 3e38}, {3e38, -3e38}}
    expect.values(linalg.lstsq(a, tensor{3e38, 0}), {0.5, 0.5}, {ulps = 2})
    local huge = tensor({{1e308, 1e308}, {1e308, 1e308}}, "float64")
    expect.values(linalg.lstsq(huge, huge[1] / 2), {0.25, 0.25}, {ulps = 8})
    expect.tensor(linalg.matrix_rank(a), 2)
  end)

  it("loses no digits of a determinant to a tiny partial product", function()
    for _, diagonal in ipairs{{3e-162, 1e-162, 1e162, 1e162}, {3e-160, 1e160, 1e-160, 1e160}} do
      local a = tensor(diagonal, "float64") * identity(4):to(device)
      expect.values(linalg.det(a), {3}, {atol = 1e-11})
    end
  end)
end)

devices.gpu("linalg", function(device)
  it("does not round to TF32", function()
    local a = ty.randn{300, 64, device = device, generator = ty.generator(1)}
    local want, was_allowed = linalg.pinv(a), ty.cuda.allow_tf32(true)
    finally(function() ty.cuda.allow_tf32(was_allowed) end)
    expect.values(linalg.pinv(a), flat(want), {atol = 1e-7})
  end)
end)
