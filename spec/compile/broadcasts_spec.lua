-- Compiled functions of all pairs of points, and of the neighbours in a grid.
local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"

local KEEP = {keepdim = true}

local function random_on(device, dtype)
  local generator = ty.generator(1)
  return function(...) return ty.randn({...}, {device = device, dtype = dtype, generator = generator}) end
end

local function copies_on(device, tensors)
  local copies = {}
  for i, tensor in ipairs(tensors) do copies[i] = tensor:to(device):clone() end
  return table.unpack(copies)
end

-- Holds two calls against the uncompiled function on the CPU, and gives the list of kernels.
local function check(f, ...)
  local compiled, want = ty.compile(f), {f(copies_on("cpu", {...}))}
  for _ = 1, 2 do
    for i, got in ipairs{compiled(copies_on((...):device(), {...}))} do
      local tolerance = ({[2] = 2e-2, [4] = 1e-5, [8] = 1e-12})[got:element_size()] or 0
      local largest = want[i]:to("float64"):nan_to_num{posinf = 0, neginf = 0}:abs():max():item()
      assert.equal(want[i]:dtype(), got:dtype())
      ty.assert_close(got, want[i], {rtol = 0, atol = tolerance * largest, equal_nan = true})
    end
  end
  return ty.explain(compiled)
end

local function workspace_bytes(text)
  local amount, unit = text:match("([%d.]+) (%a+) of workspace")
  return tonumber(amount) * ({bytes = 1, KiB = 1 << 10, MiB = 1 << 20})[unit]
end

local function differences(a, b) return a:unsqueeze(-2) - b:unsqueeze(-3) end
local function squared_distances(a, b) return (differences(a, b) ^ 2):sum(-1) end

devices.each("a compiled function of all pairs", function(device)
  local random = random_on(device)

  it("gives the forces between bodies, however they are written", function()
    local p, m = random(301, 3), random(301, 1):abs()
    for _, weight_of in ipairs{
      function(d) return ((d * d):sum(-1, KEEP) + 0.01) ^ -1.5 end,
      function(d) return ((d ^ 2):sum(-1):unsqueeze(-1) + 0.01):rsqrt() ^ 3 end,
      function(d) return 1 / (d:norm(-1, KEEP) + 0.1) ^ 3 end,
    } do
      local text = check(function(positions, masses)
        local d = differences(positions, positions)
        return (d * (masses * weight_of(d))):sum(2)
      end, p, m)
      assert.is_true(workspace_bytes(text) <= (device == "cpu" and 301 * 301 * 17 or 1 << 16), text)
    end
  end)

  it("does not store the differences of points with few coordinates", function()
    for _, coordinates in ipairs{2, 3, 8} do
      local text = check(function(a, b) return squared_distances(a, b):sqrt() end,
        random(517, coordinates), random(520, coordinates))
      expect.contains(text, "1 kernel", "0 bytes of workspace")
    end
  end)

  it("gives distances and the nearest point, for any number of coordinates", function()
    for _, coordinates in ipairs{2, 13, 16, 64} do
      check(function(a, b)
        local distances = squared_distances(a, b)
        return distances:argmin(-1), squared_distances(b, a):min(-1)
      end, random(2, 1001, coordinates), random(2, 37, coordinates))
    end
  end)

  it("folds over any axes, in any dtype", function()
    for dtype, dims in pairs{float32 = {1}, float64 = {1, 2}, bfloat16 = {2, 3}, int32 = {1, 2, 3}} do
      check(function(a, b) return differences(a, b):abs():sum(dims), (differences(b, a) * 2):max(dims) end,
        (random(211, 5) * 9):to(dtype), (random(130, 5) * 9):to(dtype))
    end
    check(function(a, b)
      local d = differences(a, b)
      return d:mean(-1), d:prod(-1), d:gt(0):all(-1)
    end, random(70, 4), random(90, 4))
  end)

  it("takes long axes in runs, and the first of equal extremes", function()
    check(function(a, b) return squared_distances(a, b):argmax(2), (-squared_distances(a, b)):exp():mean(2) + 1 end,
      random(5, 2):round(), random(70001, 2):round())
  end)

  it("never holds a large one whole before it folds it", function()
    local a, b = random(1031, 4), random(1100, 4)
    for _, fold in ipairs{
      function(d) return d:sum(1) end, function(d) return d:mean(2) end, function(d) return d:norm() end,
      function(d) return d:argmax(2) end,
    } do
      local text = check(function(x, y) return fold(differences(x, y):abs()) end, a, b)
      expect.contains(text, "1 kernel")
    end
    check(function(x)
      local scaled = x * 2
      return scaled, scaled:max(2)
    end, random(4301, 1001))
  end)

  it("reads parts and transposes of an outer result", function()
    check(function(a, b)
      local outer = a:unsqueeze(2) * b
      return outer:t() + 1, outer[{{2, -1}, {1, -1, 3}}]:exp(), outer:view(45, 2, 4, 20):permute(3, 1, 4, 2) * 2,
        outer:flatten():narrow(1, 7, 5000) - 1, outer:diagonal():abs()
    end, random(90), random(80))
  end)

  it("reads an outer result as it was made, whatever is written afterwards", function()
    check(function(a, b)
      local outer = a:unsqueeze(2) - b
      a:mul_(2)
      local masked = a:unsqueeze(2) * b
      masked:diagonal():fill_(0)
      return outer + 1, masked + 1
    end, random(90), random(90))
    check(function(grid)
      return grid:add_(grid[1] * grid:select(2, 1):unsqueeze(2))
    end, random(90, 90))
  end)

  it("keeps NaN and the sign of zero in a short fold", function()
    local a, b = random(70, 3), ty.zeros{70, 3, device = device}
    a[5][2] = 0 / 0
    check(function(x, y) return differences(x, y):max(-1), 1 / (-x:abs():unsqueeze(2) * y):sum(-1) end, a, b)
  end)
end)

devices.each("a compiled power", function(device)
  it("is what pow gives, at zeros and infinities too", function()
    local x = ty.tensor({0.0, -0.0, 1 / 0, -1 / 0, 0 / 0, -2, 0.3, 7}, {device = device})
    for _, exponent in ipairs{-12, -3, -2.5, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, 3, 7, 1.25} do
      local function powers(base) return base ^ exponent, 1 / base ^ exponent end
      local want = {powers(x:cpu():to("float64"))}
      for i, got in ipairs{ty.compile(powers)(x)} do
        ty.assert_close(got, want[i], {rtol = 1e-6, atol = 0, equal_nan = true})
      end
    end
  end)
end)

devices.each("a compiled stencil", function(device)
  local random = random_on(device)
  local SHIFTS = {{1, -3}, {2, -2}, {3, -1}}
  local INNER = {SHIFTS[2], SHIFTS[2]}

  local function around(grid)
    local total = -grid[INNER]
    for _, rows in ipairs(SHIFTS) do
      for _, columns in ipairs(SHIFTS) do total = total + grid[{rows, columns}] end
    end
    return total
  end

  it("gives the bits of its operations, whatever the rows' length", function()
    for dtype, shape in pairs{float32 = {523, 517}, float64 = {2003, 134}, bfloat16 = {517, 522}, int8 = {515, 519}} do
      local grid = (random(table.unpack(shape)) * 4):to(dtype)
      assert.is_true(ty.compile(around)(grid):equal(around(grid)))
    end
  end)

  it("adds to each element of a slice once, and leaves the rest", function()
    check(function(grid, target)
      target[INNER]:add_(around(grid))
      return target
    end, random(523, 517), random(523, 517))
  end)

  it("takes three dimensions", function()
    check(function(u)
      local low, mid, high = table.unpack(SHIFTS)
      return u[{low, mid, mid}] + u[{mid, high, mid}] * u[{mid, low, high}] - u[{high, mid, low}]
    end, random(61, 69, 73))
  end)

  it("wraps around without storing the rolled grids", function()
    local function life(cells)
      local neighbours = -cells
      for down = -1, 1 do
        for across = -1, 1 do neighbours = neighbours + cells:roll({down, across}, {1, 2}) end
      end
      return neighbours:eq(3) | (neighbours:eq(2) & cells:eq(1))
    end
    expect.contains(check(life, random(523, 517):gt(0.5):to("int8")), "9 kernels", "0 bytes of workspace")
    local text = check(function(u) return u:roll(1, 1) + u:roll(-2, 2) * u:roll(1, 3) - u:roll(-1, 3) end,
      random(61, 69, 73))
    expect.contains(text, "0 bytes of workspace")
    check(function(u) return u:roll(5) * u:t():roll(1, 1):t() end, random(523, 517))
  end)

  it("reads a padded grid without storing it", function()
    for mode, is_stored in pairs{constant = false, replicate = false, circular = false, reflect = true} do
      local text = check(function(u) return around(u:pad({1, 1, 1, 1}, {mode = mode})) end, random(523, 517))
      assert.is_true(is_stored or workspace_bytes(text) == 0, text)
    end
  end)

  it("reads pieces as they were copied, whatever is written afterwards", function()
    check(function(u) return u:add_(u:roll(1, 1) - u:roll(1, 2)) end, random(523, 517))
    check(function(u, v)
      local rolled, patched = u:roll(1, 2), v:roll(1, 1)
      u:fill_(0)
      patched[{{5, 9}, {3, 40}}] = 7
      return rolled * patched
    end, random(523, 517), random(523, 517))
  end)

  it("is the same as operands that are broadcast over the rows", function()
    for _, channels in ipairs{64, 100, 2048} do
      check(function(x, scale, shift)
        local y = x * scale + shift
        return y:relu():to("bfloat16"), y:gt(0)
      end, random(300000 // channels + 1, channels):to("bfloat16"), random(channels), random(channels))
    end
  end)
end)
