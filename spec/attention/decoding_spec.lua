-- A compiled layer joins its ropes and the writes to its cache.
local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local layers = require "spec.support.layers"

local rope, random = ty.nn.rope, layers.random

local JOINED = "rope, and rope by index, and copy by index"

devices.each("compiled rope", function(device, tensor)
  -- `step(x, keys, values, rows)` gets x of {tokens, heads, 16}, and caches of {2, 40, 16}. Gives the program's text.
  local function check(step, rows, dtype)
    dtype = dtype or "float32"
    local x, cache = random({#rows, 8, 16}, dtype, device), random({2, 2, 40, 16}, dtype, device)
    local caches, compiled = {cache, cache:clone()}, ty.compile(step)
    for _ = 1, 3 do
      local got, wanted = compiled(x, caches[1][1], caches[1][2], rows), step(x, caches[2][1], caches[2][2], rows)
      assert.is_true(got:tobytes() == wanted:tobytes() and caches[1]:tobytes() == caches[2]:tobytes())
      x:mul_(2)
    end
    return ty.explain(compiled)
  end

  local function heads_of(x)
    return table.unpack(x:transpose(1, 2):split({4, 2, 2}, 1))
  end

  local function layer(x, keys, values, rows)
    local q, k, v = heads_of(x)
    q, k = rope(q, rows), rope(k, rows)
    keys:index_copy_(2, rows, k)
    values:index_copy_(2, rows, v)
    return q
  end

  it("turns q and k, and writes k and v, in one step", function()
    for _, dtype in ipairs{"bfloat16", "float32"} do
      for _, rows in ipairs{{7}, {3, 4, 40}, {1, 1, 1, 2}, {5, -1, 9, 40, 5}} do
        assert.matches("^1 kernel .*" .. JOINED, check(layer, tensor(rows), dtype))
      end
    end
  end)

  it("lets the last of many tokens with one place stay", function()
    local counts = ty.range(1, 300, {device = device})
    for _, rows in ipairs{counts * 7 % 40 + 1, counts // 8 + 1, counts:gt(2):where(counts // 9 + 7, -2)} do
      assert.matches(JOINED, check(layer, rows))
    end
  end)

  it("joins batches, frequencies, and a cache whose heads lie side by side", function()
    local frequencies = tensor{1, 0.5, 0.25, 0.125}
    assert.matches("^1 kernel .*rope by index, and copy by index, and rope", check(function(x, keys, values, rows)
      local q, k, v = table.unpack(x:view(2, 3, 8, 16):transpose(2, 3):split({4, 2, 2}, 2))
      local positions, options = rows:view(2, 3), {frequencies = frequencies, interleaved = true}
      keys:index_copy_(2, rows, rope(k, positions, options):transpose(1, 2):reshape(2, 6, 16))
      values:view(40, 2, 16):index_copy_(1, rows, v:transpose(2, 3):view(6, 2, 16))
      return rope(q, positions, options)
    end, tensor{1, 2, 3, 21, 22, 23}))
  end)

  it("keeps apart what depends on each other, or turns otherwise", function()
    for _, step in ipairs{
      function(x, keys, _, rows)
        local k = rope(select(2, heads_of(x)), rows)
        keys:index_copy_(2, rows, k)
        return k
      end,
      function(x, keys, _, rows)
        local _, k, v = heads_of(x)
        keys:index_copy_(2, rows, rope(k, rows))
        return keys:index_copy_(2, rows, v):clone()
      end,
      function(x, keys, values, rows)
        keys:index_copy_(2, rows, rope(select(2, heads_of(x)), rows))
        return values:index_copy_(2, rows, keys:narrow(2, 1, 3)):clone()
      end,
      function(x, _, _, rows) return rope(rope(heads_of(x), rows), rows) end,
      function(x, _, _, rows) return rope(heads_of(x), rows) + rope(heads_of(x), rows, {base = 5}) end,
    } do
      assert.not_matches(", and ", check(step, tensor{3, 1, 2}))
    end
  end)

  it("reports a place that is out of range", function()
    local x, cache = random({2, 8, 16}, "float32", device), random({2, 2, 40, 16}, "float32", device)
    local compiled = ty.compile(layer)
    compiled(x, cache[1], cache[2], tensor{1, 2})
    expect.error(function() compiled(x, cache[1], cache[2], tensor{1, 41}):cpu() end, "index_copy",
      "position 41 is out of range for size 40")
  end)
end)
