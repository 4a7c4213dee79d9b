-- Attention to a key-value cache: grouped heads, `length` and `window`.
local ty = require "tycho"
local devices = require "spec.support.devices"
local dtypes = require "spec.support.dtypes"
local expect = require "spec.support.expect"
local layers = require "spec.support.layers"
local reference = require "spec.support.attention"

local attention, random, check = ty.nn.attention, layers.random, reference.check

devices.each("attention to a cache", function(device, tensor)
  -- Two heads of keys or values for each length, with NaN past it.
  local function cache(lengths, slots, head_dim, dtype)
    local made = random({2, #lengths, slots, head_dim}, dtype, device):transpose(1, 2)
    for batch, length in ipairs(lengths) do made[batch]:narrow(2, length + 1, slots - length):fill_(0 / 0) end
    return made
  end

  local function operands(dtype, heads, queries, lengths, slots, head_dim)
    return random({#lengths, queries, heads, head_dim}, dtype, device):transpose(2, 3),
      cache(lengths, slots, head_dim, dtype), cache(lengths, slots, head_dim, dtype)
  end

  -- Heads, queries, lengths, slots, head_dim and window. Between them they reach each kernel, and end inside its tiles.
  for _, case in ipairs{
    {8, 1, {1100, 1, 0}, 1200, 64, 300}, {6, 3, {2, 150}, 150, 128, 20}, {22, 1, {33, 16}, 40, 80, 2},
    {4, 2, {290}, 300, 256, 130}, {4, 4, {9, 30}, 30, 5, 7}, {4, 210, {210, 400, 90}, 410, 64, 150},
    {2, 70, {0, 333}, 340, 96, 33}, {4, 40, {100}, 130, 256, 50}, {4, 6, {3, 20}, 25, 300, 4},
  } do
    local heads, queries, lengths, slots, head_dim, window = table.unpack(case)
    it(("matches its definition for %d queries, with %d heads of %d"):format(queries, heads, head_dim), function()
      for i, dtype in ipairs(dtypes.floats) do
        local q, k, v = operands(dtype, heads, queries, lengths, slots, head_dim)
        local length = tensor(lengths)
        check(q, k, v, {length = length, window = window})
        local mask = i % 2 == 0 and random({queries, slots}, dtype, device) or nil
        check(q, k, v, {length = length, causal = dtype ~= "float16", mask = mask})
      end
    end)
  end

  it("groups heads and takes a window with no length", function()
    for _, dtype in ipairs{"float32", "bfloat16"} do
      for _, queries in ipairs{1, 150} do
        local q, k, v = operands(dtype, 6, queries, {140, 140}, 140, 16)
        check(q, k, v, {})
        check(q, k[1], v:narrow(2, 1, 1), {window = 17})
        check(q[1], k[1], v[1], {window = 1000, mask = random({6, queries, 140}, dtype, device):gt(-1)})
      end
    end
  end)

  it("shares a long cache among many blocks", function()
    for _, dtype in ipairs{"float32", "bfloat16"} do
      local q, k, v = operands(dtype, 4, 1, {9001}, 9500, 16)
      for _, case in ipairs{{9001}, {70}, {9000, 5000}} do
        local options = {length = tensor(case[1]), window = case[2]}
        layers.expect_close(attention(q * 4, k, v, options),
          reference.define(layers.exact(q * 4), layers.exact(k), layers.exact(v), options), dtype)
      end
    end
  end)

  it("lines the last query up with the length, and counts a query's own key in its window", function()
    local q, k = ty.zeros{3, 1, device = device}, ty.zeros{5, 1, device = device}
    local v = tensor{{1.0}, {3}, {8}, {20}, {0 / 0}}
    expect.tensor(attention(q, k, v, {length = tensor(2)}), {{2}, {2}, {2}})
    expect.tensor(attention(q, k, v, {length = ty.tensor(2, {dtype = "int32"}), causal = true}), {{0}, {1}, {2}})
    expect.tensor(attention(q, k, v, {length = tensor(4), window = 2}), {{2}, {5.5}, {14}})
  end)

  it("drops the same weights within bounds as under a mask", function()
    for _, dtype in ipairs{"float32", "bfloat16", "float64"} do
      local q, k, v = operands(dtype, 4, 70, {200}, 200, 16)
      local mask = ty.ones{70, 200, dtype = "bool", device = device}:tril(120):triu(71)
      local bounded = {length = tensor(190), window = 50, dropout = 0.3, generator = ty.generator(1)}
      layers.expect_close(attention(q, k, v, bounded),
        layers.exact(attention(q, k, v, {mask = mask, dropout = 0.3, generator = ty.generator(1)})), dtype)
    end
  end)

  it("keeps what lies past the length out of a gradient of a gradient", function()
    local q, k, v = operands("float64", 4, 3, {2, 5}, 6, 4)
    local options = {length = tensor{2, 5}, window = 3}
    local function slope_of(f)
      return function(a, b, c)
        local slopes = ty.grad(function(x) return f(x[1], x[2], x[3], options):sin():sum() end){a, b, c}
        return slopes[1] + (slopes[2] * slopes[3]):sum()
      end
    end
    layers.expect_same(slope_of(attention), slope_of(reference.define), q, k, v)
  end)

  it("reads the length in each run of one recording", function()
    for _, queries in ipairs{1, 9} do
      local q, k, v = operands("bfloat16", 4, queries, {600}, 700, 64)
      local function step(length) return attention(q, k, v, {length = length, causal = true}) end
      local compiled = ty.compile(step)
      for _, length in ipairs{9, 600, 0, 257} do
        assert.is_true(compiled(tensor(length)):tobytes() == step(tensor(length)):tobytes())
      end
    end
  end)

  it("refuses a length that is out of range", function()
    for _, case in ipairs{
      {"bfloat16", 1, 64}, {"bfloat16", 9, 64}, {"float32", 1, 8}, {"float32", 9, 8}, {"float64", 9, 300},
    } do
      local q, k, v = operands(case[1], 4, case[2], {20, 20}, 20, case[3])
      for _, length in ipairs{21, -1, 1 << 32} do
        expect.error(function() attention(q, k, v, {length = tensor{3, length}}):cpu() end, "attention",
          ("the length %d is out of range for 20 keys"):format(length))
      end
    end
  end)

  it("names what does not fit", function()
    local q, k, v = operands("float32", 5, 1, {3, 3}, 3, 2)
    expect.error(function() attention(q, k, v) end, "5 heads of q", "the 2 of k or v")
    expect.error(function() attention(k, k, v, {length = tensor{1, 2, 3}}) end, "one length", "{2,2}", "{3}")
    expect.error(function() attention(k, k, v, {length = tensor(1.5)}) end, "length", "integer", "float32")
    expect.error(function() attention(k, k, v, {window = 0}) end, "a positive integer", "window")
  end)
end)
