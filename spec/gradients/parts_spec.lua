-- Gradients of parameters that are parts of some memory, and through parts of a parameter.
local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"

devices.each("gradients of parts", function(device, tensor)
  it("take no memory for what lies between a strided parameter's elements", function()
    local column = ty.ones({4, 1 << 18}, {device = device}):select(2, 7)
    local _, pullback = ty.vjp(function(x) return x * x end, column)
    local arena = ty.allocator(device)
    arena:reset_peak()
    local before = arena:stats().in_use
    expect.tensor(pullback(tensor{1.0, 2, 3, 4}), {2, 4, 6, 8})
    assert.is_true(arena:stats().peak_in_use - before < 1 << 20)
  end)

  it("add what reaches a strided parameter directly and through its views", function()
    local x = tensor{{1.0, 2}, {3, 4}}:t()
    local g = ty.grad(function(w) return (w * w):sum() + (w:t() * tensor{10.0, 20}):sum() + w[1]:sum() end)(x)
    expect.tensor(g, {{13, 17}, {24, 28}})
  end)

  it("add up overlapping windows, whether they are short or long", function()
    for _, size in ipairs{3, 12} do
      local x, want = ty.zeros(30, {dtype = "bfloat16", device = device}), {}
      for i = 1, 30 do want[i] = math.min(i, size, 31 - i) end
      expect.tensor(ty.grad(function(v) return v:unfold(1, size, 1):sum() end)(x), want, "bfloat16")
    end
  end)
end)
