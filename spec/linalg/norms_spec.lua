local ty = require "tycho"
local expect = require "spec.support.expect"
local matrices = require "spec.support.matrices"

local linalg, INFINITY = ty.linalg, math.huge

matrices.each("norms", {"float32", "complex128"}, function(t)
  -- Its singular values are 15 and 5. A complex one is turned, which changes no norm.
  local function example()
    return t.make(matrices.exact{{10, 11}, {-5, 2}} * (t.dtype == t.real and 1 or ty.complex(0.6, 0.8)))
  end

  it("of matrices have each order", function()
    for ord, want in pairs{
      fro = 250 ^ 0.5, nuc = 20, [1] = 15, [-1] = 13, [2] = 15, [-2] = 5, [INFINITY] = 21, [-INFINITY] = 7,
    } do
      t.close(t.result(linalg.matrix_norm(example(), ord), {}, t.real), want)
      t.close(linalg.norm(example(), {ord = ord}), want)
      local apart = ty.stack({example():t(), example():t() * 2}, 2)
      t.close(t.result(linalg.matrix_norm(apart, ord, {dim = {-1, 1}, keepdim = true}), {1, 2, 1}, t.real),
        {{want}, {want * 2}})
    end
    t.close(linalg.matrix_norm(example() * 1e30), 250 ^ 0.5 * 1e30)
    for _, ord in ipairs{"fro", "nuc", 1, 2, INFINITY} do t.close(linalg.matrix_norm(t.random(0, 3), ord), 0) end
  end)

  it("of vectors take all elements, or some dimensions", function()
    t.close(linalg.vector_norm(example(), 1), 28)
    t.close(linalg.norm(example():view(1, 2, 2)), 250 ^ 0.5)
    t.close(linalg.norm(example()[1], INFINITY), 11)
    t.close(t.result(linalg.norm(example(), 1, {dim = 2, keepdim = true}), {2, 1}, t.real), {{21}, {7}})
  end)

  it("give condition numbers", function()
    t.close(linalg.cond(example()), 3)
    t.close(linalg.cond(example(), -2), 1 / 3)
    t.close(linalg.cond(example(), 1), 15 * 21 / 75)
    assert.are.equal(INFINITY, linalg.cond(t.make{{0, 0}, {0, 0}}):item())
  end)

  it("give a singular matrix an infinite condition number, and the rest of its batch their own", function()
    local batch = t.make{{{1, 2}, {2, 4}}, {{0, 0}, {0, 0}}, {{2, 0}, {0, 1}}}
    for p, last in pairs{[1] = 2, [-INFINITY] = 0.5, fro = 2.5, nuc = 4.5} do
      local numbers = linalg.cond(batch, p)
      assert.are.same({INFINITY, INFINITY}, {numbers[1], numbers[2]})
      t.close(numbers:narrow(1, 3, 1):sum(), last)
    end
  end)

  it("refuse other orders and dimensions", function()
    expect.error(function() linalg.matrix_norm(example(), 3) end, "'ord'", '"nuc"', "got 3")
    expect.error(function() linalg.cond(ty.eye(2, {dtype = "int64"}), 1) end, "cond", "int64")
    expect.error(function() linalg.cond(t.random(0, 0)) end, "cond", "with elements")
    expect.error(function() linalg.vector_norm(example(), "fro") end, "a number", "'ord'")
    expect.error(function() linalg.matrix_norm(example()[1]) end, "matrices")
    expect.error(function() linalg.matrix_norm(example(), {dim = 1}) end, "two dimensions")
    expect.error(function() linalg.matrix_norm(example(), {dim = {2, -1}}) end, "twice")
    expect.error(function() linalg.matrix_norm(example(), {dim = {1, 3}}) end, "3")
    expect.error(function() linalg.norm(example():view(1, 2, 2), 2) end, "the option dim")
  end)
end)
