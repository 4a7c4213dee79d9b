local ty = require "tycho"
local expect = require "spec.support.expect"
local matrices = require "spec.support.matrices"

local exact = matrices.exact

local function by_parts(a, b)
  a, b = exact(a), exact(b)
  return ty.complex(a:real():matmul(b:real()) - a:imag():matmul(b:imag()),
    a:real():matmul(b:imag()) + a:imag():matmul(b:real()))
end

matrices.each("complex products", matrices.COMPLEX, function(t)
  it("agree with those of their parts, in each shape and layout", function()
    for _, case in ipairs{
      {{3, 4}, {4, 2}}, {{20, 30}, {30, 17}}, {{5, 2, 3}, {5, 3, 2}}, {{3, 9, 8}, {8, 7}}, {{3, 9, 8}, {3, 8, 7}},
      {{40, 30}, {30, 1}}, {{70, 1}, {1, 1}}, {{1, 30}, {30, 40}}, {{1, 20000}, {20000, 1}},
      {{2, 5000}, {5000, 3}}, {{300, 1, 3}, {300, 3, 1}}, {{9, 0}, {0, 9}},
    } do
      for _, turns in ipairs{{false, false}, {true, false}, {false, true}} do
        local function factor(i)
          local x = t.random(table.unpack(case[i]))
          return turns[i] and x:transpose(-2, -1):contiguous():transpose(-2, -1) or x
        end
        local a, b = factor(1), factor(2)
        local want = by_parts(a, b)
        t.close(t.result(a:matmul(b), want:shape()), want, 1000)
      end
    end
  end)

  it("conjugate only in vdot", function()
    local x, y = t.make(ty.complex(ty.tensor{1, 3}, ty.tensor{2, 0})), t.make(ty.complex(ty.tensor{0, 1}, 1))
    t.close(x:dot(y), ty.complex(1, 4))
    t.close(ty.blas.dot(x, y), ty.complex(1, 4))
    t.close(x:vdot(y), ty.complex(5, 4))
    t.close(x:outer(y), by_parts(x:view(2, 1), y:view(1, 2)))
    t.close(x:kron(y), x:outer(y):view(4))
    t.close(ty.einsum("i,i", x, y), ty.complex(1, 4))
  end)

  it("take a real operand of the same precision", function()
    local a, b, c = t.random(6, 7), t.random(7, 6), t.random(6)
    t.close(a:real():matmul(b), by_parts(a:real(), b))
    t.close(a:matmul(b:imag()), by_parts(a, b:imag()))
    t.close(ty.einsum("ij,jk", a:real(), b), by_parts(a:real(), b))
    t.close(c:addmm(a:real(), b:real()), by_parts(a:real(), b:real()) + exact(c))
    t.close(ty.nn.linear(a:real(), b:t(), c:real()), by_parts(a:real(), b) + exact(c:real()))
    expect.error(function() a:matmul(b:real():to(t.real == "float32" and "float64" or "float32")) end, "dtypes differ")
  end)

  it("scale and add", function()
    for _, n in ipairs{2, 12} do
      local a, b, c = t.random(n, n), t.random(n, n), t.random(n, n)
      local scales = {alpha = 2, beta = -3}
      local want = by_parts(a, b) * 2 - exact(c) * 3
      t.close(c:addmm(a, b, scales), want)
      t.close(ty.blas.gemm_(c:clone(), a, b, scales), want)
      t.close(ty.blas.gemm_(c / 0, a, b), by_parts(a, b))
      t.close(ty.blas.gemv_(c:select(2, 1):clone(), a, b:select(2, 1), scales), want:select(2, 1))
      t.close(ty.blas.ger_(c:clone(), 2, a[1], b[1]), c + a[1]:outer(b[1]) * 2)
      t.close(ty.blas.syrk_(c:clone(), a), by_parts(a, a:t()):tril() + exact(c):triu(1))
      t.close(ty.blas.axpy_(ty.blas.scal_(c:clone(), -3), 2, a), a * 2 - c * 3)
      local triangle = t.dominant(n, n):tril()
      t.close(by_parts(triangle, ty.blas.trsm_(b:clone(), triangle, {alpha = 2})), b * 2)
    end
  end)

  it("measure vectors by their magnitudes", function()
    local x = t.make(ty.complex(ty.tensor{3, 0, 0}, ty.tensor{4, -6, 0}))
    t.close(t.result(ty.blas.nrm2(x), {}, t.real), 61 ^ 0.5)
    t.close(t.result(ty.blas.asum(x), {}, t.real), 11)
    assert.are.equal(2, ty.blas.iamax(x):item())
  end)

  it("cross vectors, and raise matrices to powers", function()
    local a, b = t.random(4, 3), t.random(3)
    t.close(a:cross(b), a:roll(-1, -1) * b:roll(1, -1) - a:roll(1, -1) * b:roll(-1, -1))
    local square = t.dominant(3, 3)
    t.close(square:matrix_power(-2):matmul(square:matrix_power(3)), square)
  end)
end)
