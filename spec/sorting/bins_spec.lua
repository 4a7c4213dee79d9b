local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"

local HUGE, NAN = math.huge, 0 / 0

devices.each("bucketize", function(_, tensor)
  it("counts from 1, and puts an element on a boundary to the left unless told", function()
    local x, boundaries = tensor{{0, 1}, {2.5, NAN}}, tensor{1, 2, 3}
    expect.tensor(x:bucketize(boundaries), {{1, 1}, {3, 4}}, "int64")
    expect.tensor(x:bucketize(boundaries, {right = true}), {{1, 2}, {3, 4}})
  end)

  it("refuses boundaries that are no ascending vector", function()
    expect.error(function() tensor{1}:bucketize(tensor{2, 1}):totable() end, "bucketize", "ascending")
    expect.error(function() tensor{1}:bucketize(tensor{{1, 2}}) end, "a vector", "{1,2}")
  end)
end)

devices.each("histogram", function(device, tensor)
  it("has equal bins between the extremes, of which only the last has its upper edge", function()
    local counts, edges = tensor{{0, 1, 1}, {2.5, 3, 4}}:histogram(4)
    expect.tensor(counts, {1, 2, 1, 2}, "int64")
    expect.tensor(edges, {0, 1, 2, 3, 4}, "float32")
    expect.shape(tensor{1, 2}:histogram(), {10})
    expect.tensor(select(2, tensor{7, 7}:histogram{bins = 2}), {6.5, 7, 7.5}, "float64")
    expect.tensor(select(2, ty.zeros{0, device = device}:histogram(2)), {0, 0.5, 1})
    expect.tensor(tensor({-1.5e308, 1, 1.5e308}, "float64"):histogram(2), {1, 2})
  end)

  it("puts each of its own edges in the bin above", function()
    for _, dtype in ipairs{"float32", "float64"} do
      for _, bins in ipairs{49, 10007} do
        local _, edges = tensor({0.1, 0.7}, dtype):histogram(bins)
        local want = ty.ones{bins, dtype = "int64", device = device}
        want[-1] = 2
        assert.is_true(edges:histogram(bins):equal(want))
      end
    end
  end)

  it("leaves out what is outside a range or the edges, and NaN", function()
    local x = tensor{-1, 0, 1, 2, 2, 5, NAN, HUGE}
    expect.tensor(x:histogram(2, {range = {0, 2}}), {1, 3})
    expect.tensor(x:histogram{0, 0.5, 2, 2, 4}, {1, 1, 0, 2})
    expect.tensor(x:histogram(tensor{-HUGE, 0, HUGE}), {1, 6})
  end)

  it("agrees with a search, for uneven edges and many elements", function()
    local x, edges = ty.randn{100000, device = device}, ty.randn{50, device = device}:sort()
    local want = x:bucketize(edges, {right = true}):bincount{minlength = 51}:narrow(1, 2, 49)
    assert.is_true(x:histogram(edges):equal(want))
    assert.is_true(x:histogram(edges, {weights = x:ones_like{dtype = "int8"}}):equal(want))
  end)

  it("counts past what float32 holds #large", function()
    expect.tensor(ty.zeros{(1 << 24) + 1, dtype = "uint8", device = device}:histogram{0, 1}, {(1 << 24) + 1})
  end)

  it("adds weights, and gives densities", function()
    local x, weights = tensor{0.5, 2, 2, 9}, tensor{1, 2, 5, NAN}
    expect.tensor(x:histogram({0, 1, 3}, {weights = weights}), {1, 7}, "float32")
    expect.near(x:histogram({0, 1, 3}, {weights = weights, density = true}), {1 / 8, 7 / 16}, "float32")
    expect.near(x:histogram(2, {range = {0, 4}, density = true}), {1 / 6, 1 / 3}, "float32")
  end)

  it("says what is wrong with its bins", function()
    local x = tensor{1.0, 2.0}
    for _, odd in ipairs{NAN, HUGE} do
      expect.error(function() tensor{1, odd}:histogram():totable() end, "histogram", "no finite range", "'range'")
    end
    expect.error(function() x:histogram{0, 2, 1}:totable() end, "histogram", "ascending")
    expect.error(function() x:histogram{1} end, "two or more edges")
    expect.error(function() x:histogram(0) end, "'bins'")
    expect.error(function() x:histogram(2, {range = {1, 0}}) end, "'range'")
    expect.error(function() x:histogram({0, 1}, {range = {0, 1}}) end, "not with edges")
    expect.error(function() x:histogram(2, {weights = tensor{1}}) end, "weights of shape {2}")
  end)
end)

devices.each("interp", function(_, tensor)
  it("joins the points, and goes on level or with left and right", function()
    local x, xp, fp = tensor{{-1, 0, 0.5}, {2, 3, 4}}, tensor{0, 1, 3}, tensor{10, 20, 0}
    expect.tensor(x:interp(xp, fp), {{10, 10, 15}, {10, 0, 0}}, "float32")
    expect.tensor(x:interp(xp, fp, {left = -1, right = NAN}), {{-1, 10, 15}, {10, 0, NAN}})
    expect.tensor(ty.interp(0.25, xp, fp:to("float64")), 12.5, "float64")
    expect.tensor(tensor{0, 1, 2, NAN}:interp(tensor{1}, tensor{5}, {right = 6}), {5, 5, 6, NAN})
  end)

  it("takes the last of points at one place, and stays right at the ends of the range", function()
    expect.tensor(tensor{0.5, 1, 2}:interp(tensor{0, 1, 1, 2, 2}, tensor{0, 2, 5, 6, 7}), {1, 5, 7})
    expect.tensor(tensor{0, 0.5, 1.5}:interp(tensor{0, 1, 2}, tensor{1, HUGE, HUGE}), {1, HUGE, HUGE})
    local far = tensor({-1.5e308, 1.5e308}, "float64")
    expect.near(tensor({0.75e308}, "float64"):interp(far, far), {0.75e308})
    expect.tensor(tensor{(1 << 40) + 1}:interp(tensor{1 << 40, (1 << 40) + 4}, tensor{0.0, 1.0}), {0.25}, "float32")
  end)

  it("has gradients by all three, also outside the points and at a jump", function()
    local gradients = ty.grad(function(p) return p[1]:interp(p[2], p[3]):sum() end){
      tensor{-HUGE, 0.5, 2, 9}, tensor{0.0, 2, 2}, tensor{1.0, 5, 7}}
    expect.tensor(gradients[1], {0, 2, 0, 0})
    expect.tensor(gradients[2], {-1.5, -0.5, 0})
    expect.tensor(gradients[3], {1.75, 0.25, 2})
  end)

  it("refuses points that are out of order, compiled too", function()
    local x, compiled = tensor{0.5}, ty.compile(function(x, xp) return x:interp(xp, xp) end)
    expect.tensor(compiled(x, tensor{0.0, 1, 2}), {0.5})
    for _, xp in ipairs{tensor{0.0, 2, 1}, tensor{0, NAN, 2}} do
      expect.error(function() x:interp(xp, xp):totable() end, "interp", "ascending")
      expect.error(function() compiled(x, xp):totable() end, "ascending")
    end
    expect.error(function() x:interp(tensor{1, 2}, tensor{1}) end, "'fp'", "{2}")
    expect.error(function() x:interp(x:narrow(1, 1, 0), x:narrow(1, 1, 0)) end, "not empty")
  end)
end)

devices.each("mode", function(device, tensor)
  it("gives the smallest of the commonest values, and its last position", function()
    local x = tensor{{3, 1, 3, 1, 2}, {5, 4, 6, 7, 8}, {2, 9, 9, 9, 2}}
    local values, positions = x:mode()
    expect.tensor(values, {1, 4, 9}, "int64")
    expect.tensor(positions, {4, 2, 4}, "int64")
    expect.tensor(x:t():mode(1, {keepdim = true}), {{1, 4, 9}})
    expect.tensor(tensor{{7}, {8}}:mode(), {7, 8})
    expect.tensor(tensor{true, false, true}:mode(), true)
  end)

  it("counts each NaN by itself, and refuses to choose from nothing", function()
    expect.tensor(tensor{{NAN, NAN, 1}, {NAN, NAN, NAN}}:mode(), {1, NAN})
    expect.error(function() ty.zeros{2, 0, device = device}:mode() end, "mode", "no elements")
  end)
end)

devices.each("a histogram of large numbers", function(_, tensor)
  it("compares integers with integer edges exactly", function()
    local start = 1 << 60
    local times, edges = tensor{0, 1, 3, 5, 5, 6} + start, {start + 1, start + 2, start + 4, start + 5}
    local counts, given = times:histogram(edges)
    expect.tensor(counts, {1, 1, 2}, "int64")
    expect.tensor(given, edges, "int64")
    expect.near(times:histogram(given, {density = true}), {0.25, 0.125, 0.5})
    expect.tensor(times:histogram(given, {weights = tensor{1, 2, 3, 4, 5, 6}}), {2, 3, 9}, "int64")
  end)

  it("gives a density where the sum of half weights overflows", function()
    local weights = tensor({6e4, 6e4, 6e4, 6e4}, "float16")
    expect.near(tensor{0, 0, 0, 2}:histogram(2, {weights = weights, density = true}), {0.75, 0.25}, "float16")
  end)
end)

devices.each("interp of ascending elements", function(device)
  it("gives what it does in any other order", function()
    local here = {dtype = "float64", device = device}
    local x, xp, fp = ty.linspace(-1, 41, 4201, here), (ty.rand(60, here) * 40):round():sort(), ty.randn(60, here)
    fp[50] = math.huge
    assert.same(x:flip(1):interp(xp, fp):flip(1):totable(), x:interp(xp, fp):totable())
  end)
end)
