local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"

devices.each("cosine_similarity", function(device, tensor)
  it("compares rows unless told, and promotes", function()
    local a, b = tensor{{3, 4}, {0, 2}}, tensor({{4, 3}, {0, -1}}, "float64")
    expect.near(a:cosine_similarity(b), {0.96, -1}, "float64")
    expect.near(ty.nn.cosine_similarity(a:t(), b:t():to("float16"), {dim = 1}), {0.96, -1}, "float16")
    expect.near(a[1]:cosine_similarity(a[2]), 0.8, "float32")
    expect.near(a[1]:cosine_similarity(tensor{2}), 1.4 / math.sqrt(2))
    expect.error(function() a:cosine_similarity(tensor{1, 2, 3}) end, "cosine_similarity", "{2,2} and {3}")
  end)

  it("is right for vectors whose lengths overflow or vanish", function()
    for dtype, scales in pairs{float32 = {2 ^ 125 * 1.75, 2 ^ -29, 2 ^ -140}, float64 = {2 ^ 1021 * 1.75, 2 ^ -1060}} do
      for _, scale in ipairs(scales) do
        local a = tensor({3 * scale, 4 * scale}, dtype)
        expect.near(a:cosine_similarity(a:flip(1)), 0.96)
      end
    end
  end)

  it("takes a length to be at least eps", function()
    expect.near(tensor{{0, 0}, {0, 0.25}}:cosine_similarity(tensor{0, 3}, {eps = 1}), {0, 0.25})
  end)

  it("gives 0 for a zero vector, whose gradient is the other's direction", function()
    expect.tensor(tensor{0, 0}:cosine_similarity(tensor{0, 0}), 0)
    local gradients = ty.grad(function(p) return p[1]:cosine_similarity(p[2]) end)
    for _, f in ipairs{gradients, ty.compile(gradients)} do
      local found = f{tensor({0, 0}, "float16"), tensor({3, 4}, "float16")}
      expect.near(found[1], {0.6, 0.8}, "float16")
      expect.near(found[2], {0, 0}, "float16")
    end
  end)

  it("compares all pairs without storing their vectors, for the gradient too", function()
    local points = {ty.randn{40, 1, 500, device = device}, ty.randn{50, 500, device = device}}
    local function cosines(p) return p[1]:cosine_similarity(p[2], -1) end
    ty.assert_close(cosines(points), cosines{points[1]:expand(40, 50, 500), points[2]})
    local arena = ty.allocator(device)
    collectgarbage()
    arena:reset_peak()
    local before = arena:stats().in_use
    ty.grad(function(p) return cosines(p):sum() end)(points)
    assert.is_true(arena:stats().peak_in_use - before < 40 * 50 * 500 * 4 / 2)
  end)
end)
