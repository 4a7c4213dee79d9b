-- The CPU chooses a route by size, and sometimes by values. These go to both sides of each choice.
local ty = require "tycho"
local core = require "tycho.core"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"

local linalg = ty.linalg
local NAN, INFINITY = 0 / 0, math.huge
local EPSILONS = {float32 = 2 ^ -23, float64 = 2 ^ -52}

local function exact(t) return t:cpu():to("float64") end
local function turned(t) return t:transpose(-2, -1) end
local function identity(n) return ty.eye(n, {dtype = "float64"}) end

local function each_dtype(title, body)
  for _, dtype in ipairs{"float32", "float64"} do
    local epsilon = EPSILONS[dtype]
    devices.each(title .. " in " .. dtype, function(device)
      local tools, generator = {dtype = dtype, epsilon = epsilon, device = device}, nil
      before_each(function() generator = ty.generator(1) end)
      function tools.place(t) return t:to{device = device, dtype = dtype} end
      -- On the host and in float64, but exact in both dtypes.
      function tools.random(...) return ty.randn({...}, {generator = generator}):to("float64") end
      -- Well conditioned, with its rows in an order of their own in each matrix.
      function tools.invertible(count, n)
        local order = tools.random(count, n, 1):argsort(2):expand(count, n, n)
        return exact((tools.random(count, n, n) + identity(n) * (n + 3)):gather(2, order):to("float32"))
      end
      function tools.close(got, want, epsilons)
        want = exact(want):expand(got:shape())
        ty.assert_close(exact(got), want, {rtol = 0, atol = (epsilons or 100) * epsilon * want:abs():max():item()})
      end
      body(tools)
    end)
  end
end

local ORDERS = {1, 2, 3, 9, 32, 33}

each_dtype("small and large systems", function(t)
  it("are solved for any number of matrices and columns", function()
    for _, n in ipairs(ORDERS) do
      for _, case in ipairs{{1, 1}, {3, 4}, {17, 7}, {35, 32}, {5, 33}} do
        local a, x = t.invertible(case[1], n), t.random(case[1], n, case[2])
        t.close(linalg.solve(t.place(a), t.place(a:matmul(x))), x)
        t.close(linalg.solve(t.place(a[1]), t.place(a[1]:matmul(x))), x)
        t.close(exact(linalg.inv(t.place(a))):matmul(a), identity(n))
      end
    end
  end)

  it("have the determinants of their triangles, at any scale", function()
    local step = t.dtype == "float32" and 120 or 1000
    for _, n in ipairs(ORDERS) do
      local diagonals = 1 + (t.random(19, n) * 2):round():abs()
      local a = (t.random(19, n, n):sign():tril(-1) / 4 + identity(n)):matmul(diagonals:diag_embed()):flip(2)
      local sign = n // 2 % 2 == 0 and 1 or -1
      t.close(exact(linalg.det(t.place(a))) / diagonals:prod(2), ty.tensor(sign), 20 * n)
      for _, power in ipairs{-step - 20, 0, step} do
        local signs, logarithms = linalg.slogdet(t.place(a * 2.0 ^ power))
        t.close(signs, ty.tensor(sign), 0)
        t.close(logarithms, diagonals:log():sum(2) + n * power * math.log(2), 20 * n)
      end
    end
  end)

  it("are solved with rows, columns and right-hand sides of any size", function()
    local step = t.dtype == "float32" and 12 or 110
    local function scales(...) return 2 ^ (t.random(...):clamp(-3, 3) * step):round() end
    for _, n in ipairs(ORDERS) do
      local a, x = t.invertible(19, n), t.random(19, n, 2)
      local rows, units, sides = scales(19, n, 1), scales(19, 1, 1), scales(19, 1, 2)
      local got = linalg.solve(t.place(a * rows * units), t.place(a:matmul(x) * rows * sides))
      t.close(exact(got) * units / sides, x)
      local columns = scales(19, 1, n)
      t.close((exact(linalg.inv(t.place(a * columns))) * turned(columns)):matmul(a), identity(n), 100 * n)
    end
  end)

  it("keep a bad matrix from its neighbours, and name it", function()
    for _, n in ipairs{3, 32, 33} do
      local a, b = t.place(t.invertible(19, n)), t.place(t.random(19, n, 2))
      local function spoilt(change)
        local copy = a:clone()
        change(copy[18])
        return copy
      end
      for _, bad in ipairs{NAN, INFINITY} do
        for _, f in ipairs{linalg.det, linalg.inv, function(m) return linalg.solve(m, b) end} do
          local got, want = f(spoilt(function(m) m[{n, 2}] = bad end)), f(a)
          want[18] = NAN
          ty.assert_close(got, want, {rtol = 0, atol = 0, equal_nan = true})
        end
      end
      local flat = spoilt(function(m) m[{{}, 2}] = 0 end)
      expect.error(function() linalg.inv(flat, {check = false}) end, "matrix {18}", "pivot 2 is zero")
      expect.tensor(linalg.det(flat):eq(0):nonzero(), {{18}})
      local nearly = spoilt(function(m) m[n] = m[1] * 0.1 + m[2] * 0.7 end)
      expect.error(function() linalg.solve(nearly, b) end, "matrix {18}", "singular")
    end
  end)

  it("may be triangles, or nearly", function()
    for _, n in ipairs{9, 33} do
      local upper, x = t.random(n, n):triu(1) / 8 + identity(n), t.random(n, 40)
      local nearly = upper:clone()
      nearly[{n, n - 1}] = 3
      for _, a in ipairs{upper, turned(upper), nearly} do t.close(linalg.solve(t.place(a), t.place(a:matmul(x))), x) end
      t.close(linalg.det(t.place(upper * -1)), ty.tensor(-1))
      upper[{5, 5}] = 0
      expect.error(function() linalg.inv(t.place(upper)) end, "pivot 5 is zero")
    end
  end)

  it("give Cholesky's factor, or the minor that is not positive", function()
    for _, n in ipairs(ORDERS) do
      local lower = t.random(19, n, n):tril(-1) / 8 + identity(n)
      local a = t.place(lower:matmul(turned(lower)))
      t.close(linalg.cholesky(a), lower)
      assert.is_false(linalg.cholesky(a):triu(1):any() or linalg.cholesky(a, {upper = true}):tril(-1):any())
      a[{18, n, n}] = -1
      expect.error(function() linalg.cholesky(a) end, "matrix {18}", "order " .. n)
    end
  end)
end)

each_dtype("reflections", function(t)
  local function check(a, mode)
    local q, r = linalg.qr(t.place(a), {mode = mode})
    q, r = exact(q), exact(r)
    t.close(turned(q):matmul(q), identity(q:size(-1)))
    local lengths = a:norm(-2, {keepdim = true}):maximum(2 ^ -1022)
    t.close(q:matmul(r / lengths), a / lengths)
  end

  it("give QR with ragged ends, and past the sizes that fit the cache", function()
    for _, shape in ipairs{
      {1, 9}, {9, 1}, {17, 5}, {5, 17}, {3, 33, 18}, {8192, 3}, {8193, 3}, {512, 256}, {513, 256}, {256, 769},
    } do
      check(t.random(table.unpack(shape)), "reduced")
    end
    check(t.random(2, 21, 6), "complete")
  end)

  it("take columns that are 0, repeated, or too small to square", function()
    local a = t.random(21, 7)
    a[{{}, 2}], a[{{}, 4}] = 0, a:select(2, 1)
    a:select(2, 6):mul_(t.dtype == "float32" and 2 ^ -90 or 2 ^ -800)
    check(a, "complete")
  end)

  it("give the same signs on both sides of that limit", function()
    local a = ty.cat{t.random(8192, 3), ty.zeros(1, 3):to("float64")}
    t.close(select(2, linalg.qr(t.place(a:narrow(1, 1, 8192)))), select(2, linalg.qr(t.place(a))))
  end)
end)

-- A compiled function cannot see the rank, so it always takes the singular vectors.
each_dtype("full rank", function(t)
  local function with_values(m, n, values)
    local u, v = linalg.qr(t.random(m, #values)), linalg.qr(t.random(n, #values))
    return (u * ty.tensor(values, {dtype = "float64"})):matmul(turned(v))
  end

  local function same_compiled(f, ...)
    local wanted, tolerance = {ty.compile(f)(...)}, 1e3 * t.epsilon
    for i, got in ipairs{f(...)} do ty.assert_close(got, wanted[i], {rtol = tolerance, atol = tolerance}) end
  end

  it("gives what the singular vectors do, for any shape and batch", function()
    for _, case in ipairs{
      {{5, 5}, {5, 2}}, {{40, 7}, {40}}, {{7, 40}, {3, 7, 2}}, {{3, 9, 4}, {9, 2}}, {{2, 1, 4, 9}, {3, 4, 1}},
      {{9, 4}, {9, 0}},
    } do
      local a, b = t.place(t.random(table.unpack(case[1]))), t.place(t.random(table.unpack(case[2])))
      same_compiled(linalg.lstsq, a, b)
      same_compiled(linalg.pinv, a)
      same_compiled(linalg.matrix_rank, a)
    end
  end)

  it("is not claimed near any cutoff", function()
    local compiled = ty.compile(linalg.matrix_rank)
    for power = 1, 20 do
      local least = 10 ^ -power
      for _, a in ipairs{with_values(6, 6, {1, 1, 1, 1, 1, least}), with_values(3, 200, {1, 0.5, least})} do
        a = t.place(a)
        assert.equal(compiled(a):item(), linalg.matrix_rank(a):item())
      end
    end
    local a = t.place(with_values(8, 2, {2 ^ 40, 2 ^ 30}))
    for share, rank in pairs{[0.99] = 2, [1.01] = 1} do
      expect.tensor(linalg.matrix_rank(a, {rtol = share * 2 ^ -10}), rank)
      expect.tensor(linalg.matrix_rank(a, {atol = share * 2 ^ 30}), rank)
    end
  end)

  it("is not claimed for a batch of which one matrix lacks it", function()
    local a = t.random(3, 9, 4)
    a[{2, {}, 4}] = a[2]:select(2, 1)
    expect.tensor(linalg.matrix_rank(t.place(a)), {4, 3, 4})
    same_compiled(linalg.pinv, t.place(a))
  end)

  it("is not claimed where only the inverse of the triangle shows its lack", function()
    expect.tensor(linalg.matrix_rank(t.place(identity(70) - ty.ones(70, 70):triu(1))), 69)
  end)

  it("leaves small residuals, however ill the condition", function()
    local root = math.sqrt(t.epsilon)
    for _, shape in ipairs{{4, 4}, {30, 4}, {4, 30}} do
      local a = exact(t.place(with_values(shape[1], shape[2], {1, 0.1, root * 10, root})))
      local b = a:matmul(t.random(shape[2]))
      t.close(a:matmul(exact(linalg.lstsq(t.place(a), t.place(b)))), b)
    end
  end)
end)

each_dtype("gradients", function(t)
  local function gradients(f, g, ...)
    local _, pullback = ty.vjp(function(inputs) return f(table.unpack(inputs)) end, {...})
    return table.unpack(pullback(t.place(g)))
  end

  it("of solve are right on either side and at any scale", function()
    for _, n in ipairs{3, 32, 33} do
      for _, count in ipairs{1, 19} do
        local rows = 2 ^ (t.random(count, n, 1) * 10):round()
        local a, b, g = t.invertible(count, n), t.random(19, n, 2), t.random(19, n, 2)
        local by_b = turned(linalg.inv(a)):matmul(g)
        local by_a = -by_b:matmul(turned(linalg.solve(a, b)))
        by_a = count == 1 and by_a:sum(1, {keepdim = true}) or by_a
        local got_a, got_b = gradients(linalg.solve, g, t.place(a * rows), t.place(b * rows))
        t.close(exact(got_a) * rows, by_a)
        t.close(exact(got_b) * rows, by_b)
        got_a, got_b = gradients(function(m, y) return linalg.solve(m, y, {left = false}) end, turned(g),
          t.place(turned(a)), t.place(turned(b)))
        t.close(got_a, turned(by_a))
        t.close(got_b, turned(by_b))
      end
    end
  end)

  it("are NaN for the matrix that is not finite", function()
    for _, n in ipairs{3, 33} do
      local a, b = t.place(t.invertible(3, n)), t.random(3, n)
      a[{2, 1, 1}] = INFINITY
      for _, got in ipairs{gradients(linalg.solve, b, a, t.place(b))} do
        assert.is_true(got[1]:isfinite():all() and got[2]:isnan():all() and got[3]:isfinite():all())
      end
    end
  end)

  it("are the same for a call with `out`, which saves nothing", function()
    local a, b, g = t.place(t.invertible(2, 4)), t.place(t.random(2, 4, 4)), t.random(2, 4, 4)
    local function solve_into(m, y) return linalg.solve(m, y, {out = y:detach():zeros_like()}) end
    local function pinv_into(m) return linalg.pinv(m, {out = m:detach():zeros_like()}) end
    t.close(gradients(solve_into, g, a, b), (gradients(linalg.solve, g, a, b)))
    t.close(gradients(pinv_into, g, a), (gradients(linalg.pinv, g, a)))
    t.close(gradients(function(m) return linalg.pinv(m):mul_(2) end, g, a), gradients(linalg.inv, g, a) * 2)
  end)

  it("add no result for a script to see, and leave `out` as the result", function()
    local a, out = t.place(t.invertible(2, 4)), t.place(ty.zeros(2, 4, 4))
    ty.grad(function(m)
      assert.same({1, 1}, {select("#", linalg.solve(m, m)), select("#", linalg.pinv(m))})
      return m:sum()
    end)(a)
    assert.equal(out, linalg.pinv(a, {out = out}))
    t.close(out, linalg.inv(a))
    assert.equal(out, linalg.solve(a, a, {out = out}))
    t.close(out, identity(4))
  end)

  it("of det are the cofactors", function()
    for _, n in ipairs{3, 33} do
      local a, g = t.invertible(19, n) / 2 ^ math.floor(math.log(n + 3, 2)), t.random(19)
      t.close(gradients(linalg.det, g, t.place(a)), turned(linalg.inv(a)) * (linalg.det(a) * g):view(19, 1, 1))
    end
  end)
end)

each_dtype("covariances in strips", function(t)
  it("are those of the whole product, and symmetric", function()
    local threads = select(2, core.internal.cpu_info())
    finally(function() ty.set_threads(threads) end)
    for count, shape in ipairs{{17, 3000}, {301, 70}, {100, 2}} do
      ty.set_threads(count)
      local x, g = t.random(shape[1], shape[2]) + 8, t.random(shape[1], shape[1])
      x = exact(t.place(x))
      local given, deviations = t.place(x):clone(), x - x:mean(2, {keepdim = true})
      local got, pullback = ty.vjp(ty.cov, given)
      t.close(got, deviations:matmul(deviations:t()) / (shape[2] - 1))
      t.close(got, got:t(), 1)
      t.close(pullback(t.place(g)), (g + g:t()):matmul(deviations) / (shape[2] - 1))
      t.close(given, x, 0)
    end
  end)

  it("are NaN only for the variable that has one", function()
    local x = t.place(t.random(301, 70))
    x[{200, 3}] = NAN
    local is_nan = x:corrcoef():isnan()
    assert.is_true(is_nan[200]:all() and is_nan:select(2, 200):all())
    assert.equal(601, is_nan:sum():item())
  end)
end)
