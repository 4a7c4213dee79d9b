local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local reference = require "spec.support.reference"

-- Left, right, result.
local SHAPES = {
  {{}, {2, 3}, {2, 3}},
  {{1}, {17}, {17}},
  {{3}, {2, 3}, {2, 3}},
  {{33, 1}, {65}, {33, 65}},
  {{5, 1024}, {5, 1}, {5, 1024}},
  {{5, 1024}, {1024}, {5, 1024}},
  {{2, 1, 4}, {3, 1}, {2, 3, 4}},
  {{2, 1, 3, 1}, {4, 1, 5}, {2, 4, 3, 5}},
  {{1, 1, 1}, {}, {1, 1, 1}},
  {{0, 3}, {1, 3}, {0, 3}},
  {{2, 1}, {0}, {2, 0}},
  {{449, 1}, {1, 451}, {449, 451}},
}

devices.each("broadcasting", function(device, tensor)
  for _, case in ipairs(SHAPES) do
    local left, right, result = table.unpack(case)
    it(("stretches %s and %s, in either order"):format(reference.describe(left), reference.describe(right)), function()
      local lefts = reference.integers(reference.numel(left), -99, 99, 1)
      local rights = reference.integers(reference.numel(right), -99, 99, 2)
      local a, b = tensor(lefts, "float32"):view(left), tensor(rights, "float32"):view(right)
      local want = reference.zip(reference.broadcast(lefts, left, result), reference.broadcast(rights, right, result),
        function(x, y) return x - y end)
      expect.values(a - b, want, {shape = result})
      expect.values(b - a, reference.map(want, function(x) return -x end), {shape = result})
    end)
  end

  it("names both shapes when they do not fit", function()
    local a = ty.ones{2, 3, device = device}
    expect.error(function() return a + ty.ones{4, 5, device = device} end, "add", "{2,3}", "{4,5}")
    expect.error(function() a:mul(ty.ones{2, device = device}) end, "mul", "{2,3}", "{2}")
    expect.error(function() a:mul(ty.ones{0, device = device}) end, "mul", "{2,3}", "{0}")
  end)

  it("never stretches the target of an in-place operation", function()
    local row = tensor{1, 2}
    expect.error(function() row:add_(tensor{{1, 2}, {3, 4}}) end, "add", "{2}", "{2,2}")
    expect.tensor(row, {1, 2})
    expect.tensor(tensor{{1, 2}, {3, 4}}:add_(row), {{2, 4}, {4, 6}})
  end)

  it("lets a 0-d CPU tensor go with any device", function()
    expect.values(tensor{1, 2} - ty.tensor(10), {-9, -8}, {device = device})
    expect.values(ty.tensor(10) - tensor{1, 2}, {9, 8}, {device = device})
  end)
end)
