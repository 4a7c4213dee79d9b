-- Matrices with zeros, which elimination in their given order would fill with rounding errors.
local ty = require "tycho"
local devices = require "spec.support.devices"

local linalg = ty.linalg

-- By forward substitution, in float64.
local function inverse_of_lower(lower)
  local rows, inverse = lower:to("float64"), ty.eye(#lower, {dtype = "float64"})
  for i = 1, #lower do
    if i > 1 then inverse[i]:sub_(rows[i]:narrow(1, 1, i - 1):matmul(inverse:narrow(1, 1, i - 1))) end
    inverse[i]:div_(rows[i][i])
  end
  return inverse
end

-- Hyman's method: substitution meets all but the last equation, whose miss gives the determinant.
local function determinant_of_lower_hessenberg(matrix)
  local rows, x, factor = matrix:totable(), {1}, 1
  for i, row in ipairs(rows) do
    local sum = 0
    for j = 1, i do sum = sum + row[j] * x[j] end
    if i == #rows then return factor * sum end
    x[i + 1], factor = -sum / row[i + 1], -factor * row[i + 1]
  end
end

local function log_determinant(a) return (select(2, linalg.slogdet(a))) end
local function sum_of_determinants(a) return linalg.det(a):sum() end

for dtype, tolerance in pairs{float32 = 1e-4, float64 = 1e-12} do
  devices.each("a sparse matrix of " .. dtype, function(device)
    local generator
    before_each(function() generator = ty.generator(1) end)
    local function place(t) return t:to{device = device, dtype = dtype} end
    local function random(...) return ty.randn({...}, {generator = generator}) end
    local function close(got, want)
      ty.assert_close(got:cpu():to("float64"), want, {rtol = tolerance, atol = tolerance})
    end
    local function close_to_largest(got, want)
      local largest = want:abs():max()
      close(got:cpu():to("float64") / largest, want / largest)
    end
    local function steep_triangle(n) return random(n, n):tril(-1) * 8 + (random(n):abs() + 1):diag() end

    it("has a determinant where pivoting off its diagonal would underflow", function()
      local a = place(ty.eye(200) + ty.full({199}, 2 ^ 100):diag(-1))
      assert.equal(1, linalg.det(a):item())
      assert.equal(1, ty.compile(linalg.det)(a):item())
    end)

    it("has the determinant of its diagonal if it is a triangle, in any order of rows and columns", function()
      for _, n in ipairs{1, 3, 30, 140} do
        local lower, order = random(n, n):tril(), ty.randperm(n, {generator = generator})
        local diagonal = lower:diagonal():to("float64")
        local shuffled = lower:index_select(1, order):index_select(2, order)
        local signs, logarithms = linalg.slogdet(place(ty.stack{lower, lower, lower:t(), shuffled, lower:roll(1, 1)}))
        close(logarithms, diagonal:abs():log():sum():expand(5))
        close(signs, diagonal:sign():prod() * ty.tensor{1, 1, 1, 1, n % 2 * 2 - 1})
      end
    end)

    it("has the product of the determinants of its blocks", function()
      local a, want = random(60, 60):tril() * 30, 0
      for first = 1, 60, 3 do
        local block = random(3, 3) + ty.eye(3) * 4
        a:narrow(1, first, 3):narrow(2, first, 3):copy_(block)
        want = want + select(2, linalg.slogdet(block:to("float64")))
      end
      close(select(2, linalg.slogdet(place(a))), want)
    end)

    it("has the determinant that its cofactors give, wherever its zeros are", function()
      local places = (ty.range(0, 511):view(512, 1) >> ty.range(0, 8)) & 1
      local a = (places * random(512, 9)):view(512, 3, 3):to("float64")
      local want = (a:select(2, 1):cross(a:select(2, 2), -1) * a:select(2, 3)):sum(2)
      local got = linalg.det(place(a)):cpu()
      close(got, want)
      assert.is_true(got:eq(0):equal(want:eq(0)))
    end)

    it("has its own blocks in a large batch", function()
      local lower = random(1100, 34, 34):tril()
      local order = random(1100, 34):argsort(2)
      local shuffled = lower:gather(2, order:unsqueeze(3):expand(1100, 34, 34))
        :gather(3, order:unsqueeze(2):expand(1100, 34, 34))
      local diagonals = lower:diagonal(0, 2, 3):to("float64")
      local signs, logarithms = linalg.slogdet(place(shuffled))
      close(logarithms, diagonals:abs():log():sum(2))
      close(signs, diagonals:sign():prod(2))
    end)

    it("keeps the digits of its determinant if it has one diagonal above the main one", function()
      for _, below in ipairs{100, 5} do
        local a = random(100, 100):tril(1):triu(-below)
        local want = determinant_of_lower_hessenberg(a)
        local signs, logarithms = linalg.slogdet(place(ty.stack{a, a:t(), a:flip(1):flip(2)}))
        ty.assert_close(logarithms:cpu():to("float64"), ty.full({3}, math.log(math.abs(want)), {dtype = "float64"}),
          {rtol = 0, atol = 100 * tolerance})
        assert.is_true(signs:eq(want > 0 and 1 or -1):all())
      end
    end)

    it("has the inverse and the solutions of substitution if it is a triangle, in any order", function()
      for _, n in ipairs{2, 3, 12, 20} do
        local lower, b = steep_triangle(n), random(3, n, 2)
        local rows, columns = ty.randperm(n, {generator = generator}), ty.randperm(n, {generator = generator})
        local a = place(lower:index_select(1, rows):index_select(2, columns))
        local want = inverse_of_lower(lower):index_select(1, columns):index_select(2, rows)
        close_to_largest(linalg.inv(a), want)
        close_to_largest(linalg.inv(ty.stack{a, a:t()}), ty.stack{want, want:t()})
        close_to_largest(ty.compile(linalg.inv)(a), want)
        close_to_largest(ty.grad(log_determinant)(a), want:t())
        close_to_largest(linalg.solve(a, place(b)), want:matmul(b:to("float64")))
        close_to_largest(linalg.solve(a, place(b[1]:t()), {left = false}), b[1]:t():to("float64"):matmul(want))
        assert.are.same({0, n, 2}, linalg.solve(a, place(ty.zeros(0, n, 2))):shape())
      end
    end)

    it("has an inverse that reaches the end of the range", function()
      local n = dtype == "float32" and 32 or 256
      local a = ty.eye(n) - ty.full({n - 1}, 16):diag(-1)
      assert.is_true(linalg.inv(place(a)):cpu():to("float64"):equal(inverse_of_lower(a)))
    end)

    it("has its cofactors as the gradient of det, also beside a singular matrix, compiled or nested", function()
      for _, n in ipairs{2, 3, 30} do
        local lower = steep_triangle(n)
        local want = inverse_of_lower(lower):t() * lower:diagonal():to("float64"):prod()
        local batch = place(ty.stack{lower, ty.ones(n, n)})
        local gradient = ty.grad(sum_of_determinants)
        close_to_largest(gradient(batch)[1], want)
        close_to_largest(ty.compile(gradient)(batch)[1], want)
        close(gradient(batch)[2], (n == 2 and ty.tensor{{1, -1}, {-1, 1}} or ty.zeros(n, n)):to("float64"))
        -- Cofactors are homogeneous of degree n - 1.
        local along_itself = ty.grad(function(a) return (gradient(a) * batch[1]):sum() end)
        close_to_largest(along_itself(batch[1]), want * (n - 1))
      end
    end)

    it("is NaN if an element outside its blocks is not finite", function()
      local dets = linalg.det(place(ty.tensor{{{1, 0}, {1 / 0, 2}}, {{1, 0}, {0 / 0, 2}}, {{1, 0}, {5, 2}}}))
      assert.are.same({true, true, false}, dets:isnan():totable())
      assert.equal(2, dets[3])
    end)
  end)
end

devices.each("the gradient of det", function(device)
  it("is right where the determinant is out of range", function()
    for _, size in ipairs{1e-200, 1e200} do
      local a = ty.tensor({{2, 1}, {1, 3}}, {dtype = "float64", device = device})
      local want = ty.tensor({{3, -1}, {-1, 2}}, {dtype = "float64", device = device})
      ty.assert_close(ty.grad(linalg.det)(a * size) / size, want)
      ty.assert_close(ty.grad(linalg.det)(a:tril() * size) / size, want:triu())
      ty.assert_close(ty.hessian(linalg.det)(a * size), ty.hessian(linalg.det)(a))
    end
  end)

  it("keeps a cofactor whose element of the inverse underflows", function()
    local on = {dtype = "float64", device = device}
    local batch = ty.tensor({{{1e200, 0}, {3, 1e200}}, {{1e200, 5}, {3, 1e200}}, {{1, 0}, {3, 2}}}, on)
    local want = ty.tensor({{{1e200, -3}, {0, 1e200}}, {{1e200, -3}, {-5, 1e200}}, {{2, -3}, {0, 1}}}, on)
    ty.assert_close(ty.grad(sum_of_determinants)(batch), want)
    ty.assert_close(ty.compile(ty.grad(sum_of_determinants))(batch), want)
    local bidiagonal = ty.eye(110, on) * 1000 + ty.ones({109}, on):diag(-1)
    ty.assert_close(ty.grad(linalg.det)(bidiagonal)[1]:narrow(1, 108, 3), ty.tensor({-1e6, 1e3, -1}, on))
  end)
end)

devices.each("a triangle with tiny elements in place of its zeros", function(device)
  it("has the digits of its determinant in float32", function()
    local full = ty.randn({20, 30, 30}, {generator = ty.generator(1)})
    local a = (full:tril() + full:triu(1) * 1e-30):to(device)
    local want = full:diagonal(0, 2, 3):to("float64"):prod(2)
    ty.assert_close(linalg.det(a):cpu():to("float64"), want, {rtol = 1e-3, atol = 0})
  end)

  it("has its inverse refused where elimination leaves no digit of it", function()
    local generator = ty.generator(1)
    for _ = 1, 400 do
      local full = ty.randn({60, 60}, {generator = generator})
      local a = full:tril() + full:triu(1) * 1e-37
      local is_given, inverse = pcall(linalg.inv, a:to(device))
      if is_given then
        local want = inverse_of_lower(full:tril())
        assert.is_true((inverse:cpu() - want):norm():item() < want:norm():item() / 4)
      else
        assert.is_truthy(inverse:find("singular") or inverse:find("loses the digits"))
      end
    end
  end)
end)
