local ty = require "tycho"
local expect = require "spec.support.expect"
local matrices = require "spec.support.matrices"

local linalg, exact, adjoint, identity = ty.linalg, matrices.exact, matrices.adjoint, matrices.identity

local SQUARES = {{1, 1, 1}, {1, 5, 5}, {4, 3, 3}, {3, 40, 40}, {1, 100, 100}}
local OBLONGS = {{1, 7, 3}, {3, 3, 7}, {2, 50, 34}, table.unpack(SQUARES)}

local function complex(real, imaginary)
  return ty.complex(ty.tensor(real, {dtype = "float64"}), ty.tensor(imaginary, {dtype = "float64"}))
end

matrices.each("solving", matrices.COMPLEX, function(t)
  it("solves and inverts", function()
    for _, shape in ipairs(SQUARES) do
      local count, n = shape[1], shape[2]
      local a, b = t.dominant(count, n, n):roll(1, -2), t.random(count, n, 2)
      t.close(exact(a):matmul(t.result(linalg.solve(a, b), {count, n, 2})), b)
      t.close(exact(linalg.solve(a, adjoint(b), {left = false})):matmul(exact(a)), adjoint(b))
      t.close(t.result(linalg.inv(a), shape):matmul(exact(a)), identity(n))
    end
  end)

  it("takes a real matrix or a real side", function()
    local a, b = t.dominant(3, 3):tril(), t.random(3)
    local function by_triangle(x, y) return linalg.solve_triangular(x, y, {upper = false}) end
    for _, solve in ipairs{linalg.solve, linalg.lstsq, by_triangle} do
      t.close(a:real():matmul((solve(a:real(), b))), b)
      t.close(a:matmul((solve(a, b:real()))), b:real())
    end
  end)

  it("refuses a matrix that is singular, exactly or to within rounding", function()
    for _, n in ipairs{3, 70} do
      local a = t.make(exact(t.random(n, n - 1)):matmul(exact(t.random(n - 1, n))))
      expect.error(function() linalg.inv(ty.stack{t.dominant(n, n), a}) end, "matrix {2} of the batch is singular")
      expect.error(function() linalg.inv(a * 0, {check = false}) end, "singular: pivot 1 is zero")
    end
    expect.error(function() linalg.inv(t.make(complex({{1, 0}, {0, -1}}, {{0, 1}, {1, 0}}))) end, "pivot 2 is zero")
  end)

  it("takes equations and unknowns in any units, and a triangle in any order", function()
    for _, n in ipairs{4, 70} do
      local function units() return ty.randint(-50, 50, {n}):to("float64"):exp2() end
      local rows, columns, x = units():view(n, 1), units(), exact(t.random(n))
      for _, core in ipairs{exact(t.dominant(n, n)), exact(t.dominant(n, n)):tril():roll(1, 2)} do
        local got = linalg.solve(t.make(rows * core * columns), t.make(rows:view(n) * core:matmul(x)))
        t.close(exact(got) * columns, x)
      end
    end
  end)

  it("gives determinants, whose sign is a phase", function()
    local a = t.make(complex({{{0, 2}, {0, 1}}, {{1, 0}, {0, -1}}}, {{{0, 0}, {3, 1}}, {{0, 1}, {1, 0}}}))
    t.close(t.result(linalg.det(a), {2}), complex({0, 0}, {-6, 0}))
    for _, slogdet in ipairs{linalg.slogdet, ty.compile(function(x) return linalg.slogdet(x) end)} do
      local sign, logarithm = slogdet(a)
      t.close(t.result(sign, {2}), complex({0, 0}, {-1, 0}))
      t.close(t.result(logarithm, {2}, t.real):real():exp(), {6, 0})
    end
    t.close(linalg.det(t.make(complex({0, 0, 2 ^ -100, 2 ^ -100}, {2 ^ 100, 2 ^ 100, 0, 0}):diag())), -1)
    t.close(ty.grad(function(x) return linalg.det(x):real() end)(a[2]), complex({{-1, 0}, {0, 1}}, {{0, 1}, {1, 0}}))
  end)
end)

matrices.each("factoring", matrices.COMPLEX, function(t)
  local function has_settled_phases(vectors)
    t.close(adjoint(vectors):matmul(vectors), identity(vectors:size(-1)), 1000)
    t.close(vectors:real():max(-2), vectors:abs():max(-2))
  end

  it("reads one triangle of a Hermitian matrix, and the real part of its diagonal", function()
    for _, shape in ipairs(SQUARES) do
      local root = t.dominant(table.unpack(shape))
      local a = root:matmul(adjoint(root))
      local noise = t.make(identity(shape[2]) * ty.complex(0, 5))
      for upper, given in pairs{[false] = a:tril() + noise, [true] = a:triu() + noise} do
        local factor = t.result(linalg.cholesky(given, {upper = upper}), shape)
        t.close(upper and adjoint(factor):matmul(factor) or factor:matmul(adjoint(factor)), a)
        local values, vectors = linalg.eigh(given, {UPLO = upper and "U" or "L"})
        values, vectors = t.result(values, {shape[1], shape[2]}, t.real), t.result(vectors, shape)
        t.close((vectors * values:unsqueeze(-2)):matmul(adjoint(vectors)), a, 1000)
        has_settled_phases(vectors)
      end
      t.close(linalg.pinv(a:tril() + noise, {hermitian = true}), linalg.inv(a))
    end
    local indefinite = t.make(complex({{1, 0}, {0, 1}}, {{0, -2}, {2, 0}}))
    expect.error(function() linalg.cholesky(indefinite) end, "positive definite")
  end)

  it("gives qr and svd", function()
    for _, shape in ipairs(OBLONGS) do
      local a, k = t.random(table.unpack(shape)), math.min(shape[2], shape[3])
      local q, r = linalg.qr(a, {mode = "complete"})
      t.close(exact(q):matmul(t.result(r, shape):triu()), a)
      t.close(adjoint(q):matmul(q), identity(shape[2]))
      local u, values, vh = linalg.svd(a)
      u, values, vh = exact(u):narrow(-1, 1, k), t.result(values, {shape[1], k}, t.real), exact(vh)
      t.close((u * values:unsqueeze(-2)):matmul(vh:narrow(-2, 1, k)), a, 1000)
      t.close(vh:matmul(adjoint(vh)), identity(shape[3]), 1000)
      has_settled_phases(u)
    end
  end)

  it("fits at any rank, with the shortest solution", function()
    for _, sizes in ipairs{{7, 3, 3}, {3, 7, 3}, {7, 5, 2}, {5, 7, 2}, {6, 6, 4}} do
      local m, n, rank = table.unpack(sizes)
      local left, right = linalg.qr(exact(t.random(m, rank))), linalg.qr(exact(t.random(n, rank)))
      local a, b, want = t.make(left:matmul(adjoint(right)) * 2), t.random(m, 2), right:matmul(adjoint(left)) / 2
      local x, residuals, found, values = linalg.lstsq(a, b)
      t.close(t.result(linalg.pinv(a), {n, m}), want)
      t.close(t.result(x, {n, 2}), want:matmul(exact(b)))
      t.close(t.result(residuals, {2}, t.real) + 1, (a:matmul(x) - b):norm(1) ^ 2 + 1)
      t.close(t.result(values, {math.min(m, n)}, t.real):sum(), 2 * rank)
      assert.are.same({rank, rank}, {found:item(), linalg.matrix_rank(a):item()})
    end
  end)

  it("loses no column for being small", function()
    local units = ty.tensor({1, 2 ^ -70, 2 ^ 20}, {dtype = "float64"})
    local core, x = t.dominant(5, 5):narrow(2, 1, 3), t.random(3)
    t.close(exact((linalg.lstsq(t.make(exact(core) * units), core:matmul(x)))) * units, x)
  end)
end)

matrices.each("a loss that depends on the phases of vectors", {"complex128"}, function(t)
  for name, vectors_of in pairs{
    eig = function(a) return (select(2, linalg.eig(a))) end,
    eigh = function(a) return (select(2, linalg.eigh(a + adjoint(a)))) end,
    ["the left of svd"] = function(a) return (linalg.svd(a)) end,
    ["the right of svd"] = function(a) return (select(3, linalg.svd(a))) end,
  } do
    it("has its true gradient through " .. name, function()
      local a, direction = t.random(3, 3) / 8 + t.make{{1, 0, 0}, {0, 2, 0}, {0, 0, 3}}, t.random(3, 3)
      local function loss(x) return (vectors_of(x) ^ 2):imag():sum() end
      local slope = (loss(a + direction * 1e-6) - loss(a - direction * 1e-6)):item() / 2e-6
      assert.near(slope, ty.grad(loss)(a):view(-1):vdot(direction:view(-1)):real():item(), 1e-7)
    end)
  end
end)
