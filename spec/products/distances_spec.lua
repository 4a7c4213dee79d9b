local ty = require "tycho"
local devices = require "spec.support.devices"
local dtypes = require "spec.support.dtypes"
local expect = require "spec.support.expect"

local function by_norms(a, b, p)
  return (a:to("float64"):unsqueeze(-2) - b:to("float64"):unsqueeze(-3)):norm(-1, {p = p})
end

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

  it("has a gradient that is 0 for equal points, and is the same in pieces", function()
    expect.near(ty.grad(function(x) return x:cdist(x):sum() end)(tensor{{0.0, 0.0}, {3.0, 4.0}}), {{-1.2, -1.6}, {1.2,
      1.6}})
    local points = {ty.randn{70, 64, device = device}, ty.randn{1024, 64, device = device}}
    ty.tree.map(function(got, want) ty.assert_close(got, want, {atol = 1e-3}) end,
      ty.grad(function(p) return p[1]:cdist(p[2]):sum() end)(points),
      ty.grad(function(p) return by_norms(p[1], p[2], 2):sum() end)(points))
  end)
end)
