-- Adding gradients up over micro-batches, with the option `into`.
local ty = require "tycho"
local compiling = require "tycho.compile"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local memory = require "spec.support.memory"

local nn = ty.nn

devices.each("gradients that go into a tree", function(device, tensor)
  for _, is_compiled in ipairs{false, true} do
    it("add up to those of the whole batch" .. (is_compiled and ", compiled" or ""), function()
      ty.seed(4)
      local model = nn.Sequential{nn.Embedding(5, 3), ty.checkpoint(nn.Linear(3, 3)), nn.LayerNorm(3), nn.Linear(3, 5)}
      model[4].weight, model.unused, model.strided = model[1].weight, ty.ones(2), ty.randn(5, 2):t()
      model:to(device)[3]:freeze()
      local function loss(m, labels)
        return nn.cross_entropy(m(labels) + m.strided[2] + m[4].bias:select(1, 1), labels, {reduction = "sum"}), 7
      end
      local labels, totals = tensor{{1, 2}, {5, 5}, {3, 1}}, ty.zero_gradients(model)
      local accumulate = ty.value_and_grad(loss, {into = totals})
      accumulate = is_compiled and ty.compile(accumulate) or accumulate
      local want_value, want = ty.value_and_grad(loss)(model, labels:flatten())
      for _ = 1, 2 do
        local sum = 0
        for i = 1, 3 do
          local value, grads, further = accumulate(model, labels[i]:clone())
          assert.is_true(rawequal(grads, totals) and further == 7)
          sum = sum + value
        end
        expect.near(sum, want_value:item())
        ty.tree.map(function(a, b) expect.values(a, b:flatten():totable(), {atol = 1e-5}) end, totals, want)
        assert.equal(totals, ty.tree.zero_(totals))
      end
      if is_compiled then assert.equal(1, compiling.count_recordings(accumulate)) end
    end)

    it("are never all in memory at once" .. (is_compiled and ", compiled" or ""), function()
      local weights, x = {}, ty.ones{1 << 14, device = device}
      for i = 1, 12 do weights[i] = x:clone() end
      local accumulate = ty.grad(function(p)
        local sum = 0
        for _, weight in ipairs(p) do sum = sum + ty.scope(function() return (weight * x):sum() end) end
        return sum
      end, {into = ty.zero_gradients(weights)})
      accumulate = is_compiled and ty.compile(accumulate) or accumulate
      local arena, before = memory.settle(device)
      arena:reset_peak()
      for _ = 1, 3 do accumulate(weights) end
      assert.is_true(arena:stats().peak_in_use - before < 4 * x:nbytes())
    end)
  end

  it("add up in float32 for a half type", function()
    local w = tensor({1}, "bfloat16")
    local total = ty.zero_gradients(w)
    local accumulate = ty.grad(ty.sum, {into = total})
    for _ = 1, 301 do accumulate(w) end
    expect.tensor(total, {301}, "float32")
  end)

  it("count a parameter that the function writes", function()
    local total = tensor{10.0, 10.0}
    ty.grad(function(w)
      local before = w:sum()
      w[1] = 0
      return before + w:sum()
    end, {into = total})(tensor{1.0, 2.0})
    expect.tensor(total, {11, 12})
  end)

  it("go to the tensors that the tree has at the time of a compiled call", function()
    local p, totals = {w = tensor{1.0}}, {w = tensor{0.0}}
    local accumulate = ty.compile(ty.grad(function(q) return q.w:sum() end, {into = totals}))
    for i = 1, 3 do
      totals.w = tensor{10.0 * i}
      accumulate(p)
      expect.tensor(totals.w, {10 * i + 1})
    end
  end)

  it("are refused, with nothing added, by a tree that does not fit", function()
    local w, good = tensor{1.0, 2.0}, tensor{0.0, 0.0}
    local p = {a = w, b = {tensor{1.0, 2.0}}, c = w}
    local function refuses(into, ...)
      expect.error(function() ty.grad(function(q) return (q.a * q.b[1]):sum() end, {into = into})(p) end, "grad: ", ...)
    end
    refuses({a = good, c = good}, "into.b[1]", "nil")
    refuses({a = good, b = {tensor{0.0}}, c = good}, "into.b[1]", "{1}")
    refuses({a = good, b = {tensor({0, 0}, "float16")}, c = good}, "float16")
    refuses({a = good, b = {tensor{0.0}:expand(2)}, c = good}, "contiguous")
    refuses({a = good, b = p.b, c = good}, "of its own")
    refuses({a = good, b = {good:clone()}, c = good:clone()}, "tied")
    refuses({a = good, b = {good}, c = good}, "another parameter")
    local half = tensor({0}, "bfloat16")
    expect.error(function() ty.grad(ty.sum, {into = half})(half:clone()) end, "expected a contiguous float32")
    refuses(1, "'into'")
    expect.error(function() ty.grad(ty.sum, {out = good}) end, "unknown option 'out'")
    expect.tensor(good, {0, 0})
  end)
end)
