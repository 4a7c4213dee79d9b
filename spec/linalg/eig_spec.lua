local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local matrices = require "spec.support.matrices"

local linalg, exact, adjoint = ty.linalg, matrices.exact, matrices.adjoint

matrices.each("eig", matrices.ALL, function(t)
  it("gives complex values, and vectors of length 1 whose largest element is real", function()
    local for_cusolver = devices.has_card and t.device ~= "cpu" and {2, 260, 260} or nil
    for _, shape in ipairs{{1, 1, 1}, {5, 3, 3}, {2, 12, 12}, for_cusolver} do
      local a = t.random(table.unpack(shape))
      local values, vectors = linalg.eig(a)
      values, vectors = t.result(values, {shape[1], shape[2]}, t.complex), t.result(vectors, shape, t.complex)
      t.close(exact(a):matmul(vectors), vectors * values:unsqueeze(-2))
      t.close(vectors:norm(-2), 1)
      t.close(vectors:real():abs():max(-2), vectors:abs():max(-2))
      t.close((linalg.eigvals(a):abs():sort(-1)), (values:abs():sort(-1)), 5000)
    end
  end)

  it("finds the conjugate pair of a rotation, and a repeated value", function()
    local values = linalg.eigvals(t.make{{3, -4}, {4, 3}})
    t.close(values:real(), 3)
    t.close((values:imag():sort()), {-4, 4})
    t.close(linalg.eigvals(t.make{{2, 1}, {0, 2}}), 2)
  end)

  it("keeps the values of a matrix whose elements are far apart, or all tiny", function()
    t.close((linalg.eigvals(t.make{{1, 1e10}, {1e-10, 1}}):real():sort()), {0, 2})
    t.close((linalg.eigvals(t.make{{2e-30, 1e-30}, {1e-30, 2e-30}}):real():sort()), {1e-30, 3e-30})
  end)

  it("compiles", function()
    local compiled = ty.compile(function(a) return linalg.eig(a * 2) end)
    for _ = 1, 3 do
      local a = t.random(2, 3, 3)
      local values, vectors = compiled(a)
      t.close(a:matmul(vectors) * 2, vectors * values:unsqueeze(-2))
    end
  end)

  it("has no gradient where the vectors are not independent", function()
    local gradient = ty.grad(function(a) return linalg.eigvals(a):abs():sum() end)
    t.close(gradient(t.make{{2, 1}, {0, 3}}), {{1, 0}, {0, 1}})
    expect.error(function() gradient(t.make{{0, 1, 0}, {0, 0, 1}, {0, 0, 0}}) end, "independent eigenvectors")
  end)
end)

matrices.each("values alone", matrices.ALL, function(t)
  it("are those of eigh and svd", function()
    for _, shape in ipairs{{1, 4, 4}, {3, 4, 4}, {2, 40, 40}, {2, 7, 3}, {2, 3, 7}} do
      local a = t.random(table.unpack(shape))
      local square = a:matmul(adjoint(a))
      t.close(t.result(linalg.svdvals(a), {shape[1], math.min(shape[2], shape[3])}, t.real), (select(2, linalg.svd(a))))
      local values = linalg.eigvalsh(square:triu(), {UPLO = "U"})
      t.close(t.result(values, {shape[1], shape[2]}, t.real), (linalg.eigh(square)))
    end
  end)
end)
