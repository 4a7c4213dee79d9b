local ty = require "tycho"
local expect = require "spec.support.expect"
local matrices = require "spec.support.matrices"

local exp, exact, identity = ty.linalg.matrix_exp, matrices.exact, matrices.identity

matrices.each("matrix_exp", matrices.ALL, function(t)
  local function each_close(got, want, roundings)
    want = exact(want)
    t.close(want:eq(0):where(exact(got) + 1, exact(got) / want), 1, roundings)
  end

  it("gives each matrix of a batch its digits, whatever its size", function()
    for _, sizes in ipairs{{0, 2 ^ -90, 2 ^ -10, 0.25}, {2 ^ -90, 1, 7, 30}, {2 ^ -90, 0.5, 30, 1000}} do
      local angles = ty.tensor(sizes, {dtype = "float64"}):view(-1, 1, 1)
      local turn = ty.tensor({{0, -1}, {1, 0}}, {dtype = "float64"})
      local got, want = exp(t.make(angles * turn)), angles:cos() * identity(2) + angles:sin() * turn
      t.result(got, {4, 2, 2})
      for i, size in ipairs(sizes) do each_close(got[i], want[i], 20 + 20 * size) end
    end
  end)

  it("agrees with the eigenvalues", function()
    local a = t.random(3, 20, 20)
    local values, vectors = ty.linalg.eig(exact(a))
    t.close(exact(exp(a)):matmul(vectors), vectors * values:exp():unsqueeze(-2))
  end)

  it("keeps the slow rates of a stiff matrix, and a result that is tiny", function()
    each_close(exp(t.make{{-1e20, 0}, {0, 1}}), {{0, 0}, {0, math.exp(1)}}, 10)
    each_close(exp(t.make{-3e38, -3e38, -60}:diag()), exact{0, 0, math.exp(-60)}:diag(), 200)
    local decay = math.exp(-0.5)
    each_close(exp(t.make{{-2 ^ 60, 0}, {2 ^ 60, -0.5}}), {{0, 0}, {decay, decay}}, 20)
  end)

  it("does not scale by a large corner, which its powers lose", function()
    for _, corner in ipairs{2 ^ 10, 2 ^ 30, 2 ^ 120} do
      local e = math.exp(1)
      each_close(exp(t.make{{1, corner}, {0, -1}}), {{e, corner * (e - 1 / e) / 2}, {0, 1 / e}}, 20)
    end
    t.close(exp(t.make{{0, 6, 0}, {0, 0, 6}, {0, 0, 0}}), {{1, 6, 18}, {0, 1, 6}, {0, 0, 1}}, 2)
  end)

  it("has the gradient that a block matrix gives, for any size of either", function()
    for _, case in ipairs{{2 ^ -30, 1}, {1, 2 ^ 40}, {3, 2 ^ -40}, {600, 1}} do
      local a, g = t.random(2, 3, 3) * case[1], t.random(2, 3, 3)
      if case[1] > 3 then a = a - matrices.adjoint(a) end
      local got = ty.grad(function(x) return (exp(x) * (g * case[2]):conj()):real():sum() end)(a)
      local h = exact(matrices.adjoint(a))
      local blocks = ty.cat({ty.cat({h, exact(g)}, -1), ty.cat({h * 0, h}, -1)}, -2)
      t.close(got, exp(blocks)[{{}, {1, 3}, {4, 6}}] * case[2], 100 + 20 * case[1])
    end
  end)

  it("chooses its scaling anew in each compiled call", function()
    local compiled = ty.compile(function(a) return exp(a) end)
    for _, size in ipairs{0.125, 20, -3} do t.close(compiled(t.make{{size}}), math.exp(size)) end
  end)

  it("refuses an oblong", function()
    expect.error(function() exp(t.random(2, 3)) end, "matrix_exp", "square")
  end)
end)
