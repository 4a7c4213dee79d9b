local ty = require "tycho"
local devices = require "spec.support.devices"
local dtypes = require "spec.support.dtypes"
local expect = require "spec.support.expect"
local layers = require "spec.support.layers"
local reference = require "spec.support.attention"

local attention, random, check = ty.nn.attention, layers.random, reference.check

devices.each("attention", function(device, tensor)
  -- Queries, keys, head_dim and value_head_dim. Between them they reach each kernel, and end inside its tiles.
  for _, sizes in ipairs{
    {1, 700, 64, 64}, {3, 9, 5, 7}, {2, 40, 256, 200}, {150, 150, 64, 64}, {70, 33, 24, 40}, {33, 100, 128, 128},
    {270, 300, 8, 8}, {20, 30, 300, 3},
  } do
    it("matches its definition at the sizes " .. table.concat(sizes, ", "), function()
      local queries, keys, head_dim, value_head_dim = table.unpack(sizes)
      for i, dtype in ipairs(dtypes.floats) do
        local q, k = random({2, queries, head_dim}, dtype, device), random({2, keys, head_dim}, dtype, device)
        local v, mask = random({2, keys, value_head_dim}, dtype, device), random({queries, keys}, dtype, device)
        mask[1] = -math.huge
        check(q, k, v, {causal = true})
        check(q, k, v, ({{}, {mask = mask, scale = 0.1}, {mask = mask:gt(0), causal = true}})[(i + queries) % 3 + 1])
      end
    end)
  end

  it("reads views of a cache, transposed heads, and keys that heads share", function()
    for _, dtype in ipairs{"float32", "bfloat16"} do
      for _, queries in ipairs{1, 20} do
        local cache = random({2, 2, 90, 3, 1, 16}, dtype, device):narrow(3, 1, 50):permute(1, 2, 4, 5, 3, 6)
        local q = random({2, queries, 3, 2, 16}, dtype, device):permute(1, 3, 4, 2, 5)
        check(q, cache[1], cache[2], {causal = true, mask = random({2, 1, 1, 1, 50}, dtype, device):gt(-1)})
        check(q:narrow(5, 2, 8), cache[1][{{}, {}, {}, {}, {1, -1, 2}}], cache[2], {})
      end
    end
  end)

  it("lines the last query up with the last key, and gives zeros to one that sees none", function()
    local q, k, v = ty.zeros{3, 1, device = device}, ty.zeros{2, 1, device = device}, tensor{{2.0}, {4}}
    expect.tensor(attention(q, k, v, {causal = true}), {{0}, {2}, {3}})
    expect.tensor(attention(q:narrow(1, 1, 1), k, v, {causal = true}), {{3}})
    expect.tensor(attention(q, k:narrow(1, 1, 0), v:narrow(1, 1, 0)), {{0}, {0}, {0}})
    expect.shape(attention(q:narrow(1, 1, 0), k, v), {0, 1})
  end)

  it("stays finite on large scores, and passes NaN on", function()
    for _, dtype in ipairs{"float32", "bfloat16"} do
      local q, v = ty.full({8, 8}, 1e4, {dtype = dtype, device = device}), ty.ones{8, 8, dtype = dtype, device = device}
      local k = q:clone()
      q[{2, 1}] = 0 / 0
      expect.tensor(attention(q, k, v)[{{1, 3}, 1}], {1, 0 / 0, 1})
    end
  end)

  it("needs memory in proportion to the length, for its gradient too", function()
    local function peak_for(length)
      local x = ty.zeros{length, 2, device = device}
      return layers.peak_bytes(device, ty.grad(function(q) return attention(q, q, q, {causal = true}):sum() end), x)
    end
    assert.is_true(peak_for(2048) < 2.2 * peak_for(1024))
  end)

  it("names what does not fit", function()
    local x = ty.zeros{2, 3, device = device}
    expect.error(function() attention(x, x:t(), x) end, "attention:", "{2,3}, {3,2} and {2,3}")
    expect.error(function() attention(x[1], x, x) end, "{3}, {2,3}")
    expect.error(function() attention(x, x, x:to("float64")) end, "float32 and float64")
    expect.error(function() attention(x, x, x, {mask = x}) end, "mask", "{2,3}", "{2,2}")
    expect.error(function() attention(x, x, x, {mask = tensor{1, 1}}) end, "bool or float32", "int64")
  end)
end)
