local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local layers = require "spec.support.layers"
local reference = require "spec.support.attention"

local attention, random = ty.nn.attention, layers.random

-- What dropout multiplies the probabilities by, on the CPU. With even scores, the identity as v gives them back.
local function factors(batches, queries, keys, p, seed)
  local q, k = ty.zeros{batches, queries, 1, dtype = "float64"}, ty.zeros{keys, 1, dtype = "float64"}
  return attention(q, k, ty.eye(keys, {dtype = "float64"}), {dropout = p, generator = ty.generator(seed)}) * keys
end

it("attention's dropout drops its share, anew for each batch, query and key", function()
  local found = factors(4, 160, 160, 0.25, 1)
  local kept = found:gt(0):to("float64")
  ty.assert_close(found, kept / 0.75)
  assert.near(0.75, kept:mean():item(), 0.005)
  for dim = 1, 3 do
    for _, shift in ipairs(dim == 1 and {1} or {1, 2, 8, 16}) do
      assert.near(0.75 ^ 2, (kept * kept:roll(shift, dim)):mean():item(), 0.008)
    end
  end
end)

devices.each("attention's dropout", function(device)
  for _, case in ipairs{
    {"bfloat16", 150, 170, 64, 0.125}, {"float16", 150, 170, 128, 0.1}, {"bfloat16", 150, 170, 32, -0.2},
    {"float32", 70, 45, 20, 0.2}, {"float32", 2, 45, 20, 0.2}, {"float64", 300, 310, 3, 0.5},
  } do
    it("drops the same weights on every device, and in the gradient, for " .. table.concat(case, ", "), function()
      local dtype, queries, keys, head_dim, scale = table.unpack(case)
      local q, k = random({3, queries, head_dim}, dtype, device), random({keys, head_dim}, dtype, device)
      layers.expect_same(function(a, b, c)
        return attention(a, b, c, {causal = true, scale = scale, dropout = 0.3, generator = ty.generator(7)})
      end, function(a, b, c)
        local probabilities = reference.probabilities(a, b, {causal = true, scale = scale})
        return (probabilities * factors(3, queries, keys, 0.3, 7)):matmul(c)
      end, q, k, random({3, keys, head_dim}, dtype, device))
    end)
  end

  it("draws anew in each replay, as it would uncompiled", function()
    local q = random({2, 40, 20}, "float32", device)
    local function step(x) return reference.gradients(x, x, x, x, {dropout = 0.5})[1] end
    local compiled, wanted = ty.compile(step), {}
    ty.seed(3)
    for run = 1, 4 do wanted[run] = step(q) end
    assert.is_false(wanted[1]:equal(wanted[2]))
    ty.seed(3)
    for run = 1, 4 do ty.assert_close(compiled(q), wanted[run]) end
  end)

  it("drops the same again in a checkpoint", function()
    local q = random({2, 40, 20}, "float32", device)
    local function layer(x) return attention(x, x, x, {dropout = 0.5}) end
    local function gradient_through(f)
      ty.seed(5)
      return ty.grad(function(x) return (f(x) * q:detach()):sum() end)(q)
    end
    ty.assert_close(gradient_through(ty.checkpoint(layer)), gradient_through(layer))
  end)

  it("drops all at 1, draws nothing at 0 or when it fails, and takes only a probability", function()
    local q, generator = random({8, 20}, "float32", device), ty.generator(1)
    ty.assert_close(attention(q, q, q, {dropout = 1}), q:zeros_like())
    ty.assert_close(attention(q, q, q, {dropout = 0, generator = generator}), attention(q, q, q))
    expect.error(function() attention(q, q:t(), q, {dropout = 0.5, generator = generator}) end, "attention:", "{20,8}")
    ty.assert_close(ty.rand{3, generator = generator}, ty.rand{3, generator = ty.generator(1)})
    expect.error(function() attention(q, q, q, {dropout = 1.5}) end, "attention:", "a probability", "dropout")
    expect.error(function() attention(q, q, q, {dropout = 0 / 0}) end, "a probability")
  end)
end)
