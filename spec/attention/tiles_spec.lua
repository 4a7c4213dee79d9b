-- Attention over several tiles of queries and of keys, and its gradient from saved statistics.
local ty = require "tycho"
local core = require "tycho.core"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local layers = require "spec.support.layers"
local reference = require "spec.support.attention"

local attention, random, check, gradients = ty.nn.attention, layers.random, reference.check, reference.gradients

local function expect_same_bits(a, b) assert.is_true(a:tobytes() == b:tobytes()) end

devices.each("attention in tiles", function(device)
  local function operands(dtype, batches, queries, keys, head_dim)
    return random({batches, queries, head_dim}, dtype, device), random({batches, keys, head_dim}, dtype, device),
      random({batches, keys, head_dim}, dtype, device)
  end

  -- Hopper's kernels need a positive scale, so a negative one reaches those of older cards.
  for _, case in ipairs{
    {"bfloat16", 64, 0.125}, {"bfloat16", 96, 0.1}, {"bfloat16", 64, -0.125}, {"float32", 64, 0.125},
  } do
    local dtype, head_dim, scale = table.unpack(case)
    local title = (" in %s, with heads of %d and a scale of %g"):format(table.unpack(case))

    it("is causal with more queries than keys, and with fewer" .. title, function()
      for _, lengths in ipairs{{257, 257}, {400, 130}, {140, 410}} do
        local q, k, v = operands(dtype, 2, lengths[1], lengths[2], head_dim)
        check(q, k, v, {causal = true, scale = scale})
      end
    end)

    it("takes a padding mask, and views of one array" .. title, function()
      local qkv = random({3, 270, 3, 2, head_dim}, dtype, device):permute(3, 1, 4, 2, 5)
      local is_seen = ty.range(1, 270):le(ty.tensor{0, 100, 260}:view(3, 1, 1, 1))
      check(qkv[1], qkv[2], qkv[3], {mask = is_seen:to(device), scale = scale})
      local added = is_seen:where(random({270}, "float32"), -math.huge):to{dtype = dtype, device = device}
      check(qkv[1], qkv[2], qkv[3], {mask = added, scale = scale})
    end)

    it("weighs keys evenly under a huge mask or huge scores" .. title, function()
      local q, k, v = operands(dtype, 1, 70, 150, head_dim)
      local gradient = random(q:shape(), dtype, device)
      local even = layers.exact(gradient):sum(2, {keepdim = true}):expand(v:shape()) / 150
      local mask = ty.full({150}, -3e38, {dtype = dtype, device = device})
      layers.expect_close(gradients(q, k, v, gradient, {mask = mask, scale = scale})[3], even, dtype)
      q, k = q:full_like(2 ^ 20), k:full_like(2 ^ 20)
      layers.expect_close(gradients(q, k, v, gradient, {scale = scale})[3], even, dtype)
    end)
  end

  it("takes heads of 256", function()
    local q, k, v = operands("bfloat16", 1, 70, 90, 256)
    check(q, k, v:narrow(3, 1, 152), {causal = true})
  end)

  it("gives the same bits on every run, with more tiles than a card runs at once #large", function()
    local q, k, v = operands("bfloat16", 50, 390, 390, 8)
    local first = gradients(q, k, v, v, {causal = true})
    for i, again in ipairs(gradients(q, k, v, v, {causal = true})) do expect_same_bits(again, first[i]) end
    for _, batch in ipairs{1, 34, 50} do
      local a, b, c = layers.exact(q[batch]), layers.exact(k[batch]), layers.exact(v[batch])
      for i, wanted in ipairs(gradients(a, b, c, c, {causal = true})) do
        layers.expect_close(first[i][batch], wanted, "bfloat16")
      end
    end
  end)

  -- With about a tile for each multiprocessor, these lengths make Hopper's kernel take 192 and 256 queries at a time.
  for _, queries in ipairs{190, 250} do
    it(("takes many batches of %d queries"):format(queries), function()
      local q, k, v = operands("bfloat16", 130, queries, 1100, 8)
      local is_seen = random({130, 1, 1100}, "float32", device):gt(-1)
      for _, mask in ipairs{false, is_seen, random({130, 1, 1100}, "bfloat16", device)} do
        local got = attention(q, k, v, {causal = true, mask = mask or nil}):cpu()
        for _, batch in ipairs{1, 130} do
          local options = {causal = true, mask = mask and mask[batch] or nil}
          local probabilities = reference.probabilities(layers.exact(q[batch]), layers.exact(k[batch]), options)
          layers.expect_close(got[batch], probabilities:matmul(layers.exact(v[batch])), "bfloat16")
        end
      end
    end)
  end

  it("keeps float32's accuracy over a long row of positive values", function()
    local q, k, v = operands("float32", 1, 16, 20000, 64)
    v = v + 10
    local wanted = reference.probabilities(layers.exact(q), layers.exact(k), {}):matmul(layers.exact(v))
    ty.assert_close(layers.exact(attention(q, k, v)), wanted, {rtol = 2e-6, atol = 0})
  end)

  it("passes on infinite and huge values", function()
    local q, k, v = operands("float32", 1, 400, 400, 64)
    v[{1, 7, 1}], v[{1, 300, 2}], v[{1, 9, 3}] = math.huge, -math.huge, 3.4e38
    local got = attention(q, k, v):cpu()[1]
    assert.is_true(got[{{}, 1}]:eq(math.huge):all() and got[{{}, 2}]:eq(-math.huge):all())
    local wanted = reference.probabilities(layers.exact(q), layers.exact(k), {})[{1, {}, 9}] * 3.4e38
    ty.assert_close(layers.exact(got[{{}, 3}]), wanted, {rtol = 1e-5, atol = 0})
  end)

  it("takes a gradient whose heads lie side by side, or that is one number", function()
    local q, k, v = operands("bfloat16", 3, 130, 130, 16)
    local function joined(heads) return heads:transpose(1, 2):reshape(130, 48) end
    layers.expect_same(function(a, b, c) return joined(attention(a, b, c)) end,
      function(a, b, c) return joined(reference.probabilities(a, b, {}):matmul(c)) end, q, k, v)
    local wanted = reference.probabilities(layers.exact(q), layers.exact(k), {}):sum(2):unsqueeze(3):expand(v:shape())
    layers.expect_close(ty.grad(function(c) return attention(q, k, c):sum() end)(v), wanted, "bfloat16")
  end)

  it("replays on operands that have moved", function()
    local function step(q, k, v) return gradients(q, k, v, v, {causal = true}) end
    local compiled, kept = ty.compile(step), {}
    for run = 1, 4 do
      kept[run] = {operands("bfloat16", 2, 300, 300, 64)}
      local wanted = step(table.unpack(kept[run]))
      for i, got in ipairs(compiled(table.unpack(kept[run]))) do expect_same_bits(got, wanted[i]) end
    end
  end)

  it("refuses a gradient through a result that was overwritten", function()
    local q = random({8, 8}, "float32", device)
    local function loss(x) return attention(x, x, x):mul_(2):sum() end
    expect.error(function() ty.grad(loss)(q) end, "attention", "mul_")
  end)
end)

it("attention's gradient does not depend on the number of threads", function()
  local threads, q = select(2, core.internal.cpu_info()), random({600, 8}, "float32")
  finally(function() ty.set_threads(threads) end)
  ty.set_threads(1)
  local alone = gradients(q, q, q, q, {causal = true})
  ty.set_threads(3)
  for i, shared in ipairs(gradients(q, q, q, q, {causal = true})) do expect_same_bits(shared, alone[i]) end
end)
