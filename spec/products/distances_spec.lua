local ty = require "tycho"
local devices = require "spec.support.devices"
local dtypes = require "spec.support.dtypes"
local expect = require "spec.support.expect"

local function by_norms(a, b, p)
  return (a:to("float64"):unsqueeze(-2) - b:to("float64"):unsqueeze(-3)):norm(-1, {p = p})
end

-- Rows, other rows and their length: on either side of the sizes of strips, panels, tiles and runs.
local SIZES = {{1, 1, 1}, {40, 1, 3}, {3, 300, 2}, {70, 33, 130}, {2, 5, 1000}, {130, 140, 9}}

devices.each("cdist", function(device, tensor)
  it("gives the norms of the differences, for every order and float", function()
    for _, dtype in ipairs(dtypes.floats) do
      local a = ty.randn{2, 1, 37, 19, dtype = dtype, device = device}:transpose(-2, -1)
      local b = ty.randn{3, 33, 37, dtype = dtype, device = device}
      for _, p in ipairs{0, 0.5, 1, 2, 3, math.huge} do
        local distances = a:cdist(b, {p = p})
        assert.equal(dtype, distances:dtype())
        ty.assert_close(distances, by_norms(a, b, p))
      end
    end
  end)

  it("takes any sizes, and so does its gradient", function()
    for _, dtype in ipairs{"float32", "float64"} do
      for _, sizes in ipairs(SIZES) do
        local function random(...) return ty.randn({...}, {dtype = dtype, device = device}) end
        local points = {random(2, sizes[1], sizes[3]) + 1000, random(sizes[2], sizes[3]) + 1000}
        local g = random(2, sizes[2], sizes[1]):transpose(2, 3)
        for _, p in ipairs{1, 2, 1.5} do
          local distances, pullback = ty.vjp(function(x) return x[1]:cdist(x[2], {p = p}) end, points)
          local expected, reference = ty.vjp(function(x) return by_norms(x[1], x[2], p) end, points)
          local tolerance = dtype == "float32" and 1e-6 or 1e-14
          ty.assert_close(distances, expected, {rtol = tolerance, atol = 0})
          ty.tree.map(function(got, want) ty.assert_close(got, want, {rtol = tolerance, atol = 50 * tolerance}) end,
            pullback(g), reference(g:to("float64")))
        end
      end
    end
  end)

  it("does not drift over long rows, or over many", function()
    local tenths, origin = ty.full({1, 1 << 20}, 0.1, {device = device}), ty.zeros{1, 1 << 20, device = device}
    ty.assert_close(tenths:cdist(origin), tensor{{102.4}}, {rtol = 2e-6, atol = 0})
    local pull = ty.grad(function(x) return (x:cdist(tenths:t()) * 0.1):sum() end)(tensor{{1.0}})
    ty.assert_close(pull, tensor{{104857.6}}, {rtol = 4e-6, atol = 0})
  end)

  it("is right for points that are close, far apart or not finite", function()
    expect.tensor(tensor{{1e6, 1e6}}:cdist(tensor{{1e6, 1e6}, {1e6 + 3, 1e6 + 4}}), {{0, 5}})
    for _, scale in ipairs{2 ^ 600, 2 ^ -600} do
      expect.near(tensor({{3 * scale, 0}}, "float64"):cdist(tensor({{0, 4 * scale}}, "float64")), {{5 * scale}})
    end
    for _, scale in ipairs{2 ^ 100, 2 ^ -100} do
      expect.near(tensor{{3 * scale, 0, 0, 0}}:cdist(tensor{{0, 4 * scale, 0, 0}}), {{5 * scale}})
    end
    for _, p in ipairs{1, 2, 3, math.huge} do
      expect.tensor(tensor{{1.0, 2.0}}:cdist(tensor{{0 / 0, 9}, {math.huge, 0}}, {p = p}), {{0 / 0, math.huge}})
    end
  end)

  it("takes empty matrices, and refuses those that do not fit", function()
    local function zeros(...) return ty.zeros({...}, {device = device}) end
    expect.tensor(zeros(1, 0):cdist(zeros(2, 0)), {{0, 0}})
    expect.shape(zeros(0, 3):cdist(zeros(2, 3)), {0, 2})
    expect.error(function() zeros(2, 3):cdist(zeros(2, 4)) end, "cdist", "{2,3} and {2,4}")
    expect.error(function() zeros(3):cdist(zeros(2, 3)) end, "matrices")
    expect.error(function() tensor{{1}}:cdist(tensor{{1}}) end, "floats")
  end)

  it("has a gradient where it is far larger or smaller than the distance's own", function()
    for _, scale in ipairs{2 ^ 100, 2 ^ -100} do
      local _, pullback = ty.vjp(function(x) return x:cdist(tensor{{0, 4 * scale}}) end, tensor{{3 * scale, 0}})
      expect.near(pullback(tensor{{1 / scale}}) * scale, {{0.6, -0.8}})
    end
  end)

  it("has no gradient by a coordinate that vanishes beside another", function()
    for _, p in ipairs{2, 3} do
      local gradient = ty.grad(function(x) return x:cdist(tensor{{0.0, 0.0}}, {p = p}):sum() end)
      expect.near(gradient(tensor{{1e-30, 1e20}}), {{0, 1}})
      expect.tensor(gradient(tensor{{1, math.huge}}), {{0, 0 / 0}})
    end
  end)

  it("has a gradient after its result was overwritten, and for halves", function()
    for _, dtype in ipairs(dtypes.floats) do
      local function f(x) return x:cdist(tensor({{0, 4}}, dtype)):mul_(5):sum() end
      expect.near(ty.grad(f)(tensor({{3, 0}}, dtype)), {{3, -4}})
    end
  end)

  it("has a gradient that is 0 for equal points, and is the same in pieces", function()
    expect.near(ty.grad(function(x) return x:cdist(x):sum() end)(tensor{{0.0, 0.0}, {3.0, 4.0}}), {{-1.2, -1.6}, {1.2,
      1.6}})
    -- On a grid the differences are exact, so the same ones are greatest in float32 and in the reference's float64.
    local function on_grid(rows) return (ty.randn{rows, 64, device = device} * 64):round() / 64 end
    local points = {on_grid(70), on_grid(1024)}
    ty.tree.map(function(got, want) ty.assert_close(got, want, {atol = 1e-3}) end,
      ty.grad(function(p) return p[1]:cdist(p[2], {p = math.huge}):sum() end)(points),
      ty.grad(function(p) return by_norms(p[1], p[2], math.huge):sum() end)(points))
  end)
end)
