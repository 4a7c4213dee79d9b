local ty = require "tycho"
local devices = require "spec.support.devices"
local dtypes = require "spec.support.dtypes"
local expect = require "spec.support.expect"

local NAN, WITHOUT_SELF = 0 / 0, {include_self = false}

devices.each("scatter_reduce", function(device, tensor)
  it("reduces each named position with or without what it held, and leaves the others", function()
    local wanted = {
      sum = {{9, 4, 10}, {8, 4, 4}}, prod = {{12, 4, 24}, {12, 4, 4}}, mean = {{3, 4, 5}, {4, 4, 4}},
      amax = {{6, 4, 6}, {6, 4, 4}}, amin = {{1, 4, 4}, {2, 4, 4}},
    }
    for _, dtype in ipairs{"int8", "uint64", "int64", table.unpack(dtypes.floats)} do
      local x, index, source = tensor({1, 4, 6}, dtype), tensor{1, -1, 1}, tensor({2, 4, 6}, dtype)
      for reduce, want in pairs(wanted) do
        expect.tensor(x:scatter_reduce(1, index, source, reduce), want[1], dtype)
        expect.tensor(x:clone():scatter_reduce_(1, index, source, reduce, WITHOUT_SELF), want[2], dtype)
      end
    end
  end)

  it("lets NaN win, floors the means of integers, and does not overflow on the way to a mean", function()
    local index = tensor{1, 1, 2}
    for _, reduce in ipairs{"amax", "amin"} do
      expect.tensor(tensor{0, NAN}:scatter_reduce(1, index, tensor{NAN, 1, 1}, reduce), {NAN, NAN})
    end
    expect.tensor(tensor{0, 0}:scatter_reduce(1, index, tensor{-1, -3, -3}, "mean"), {-2, -2})
    expect.tensor(tensor{0, 0}:scatter_reduce(1, index, tensor{-1, -3, -3}, "amin"), {-3, -3})
    for dtype, large in pairs{int8 = 100, float16 = 60000} do
      local x = tensor({large, large, large}, dtype)
      expect.tensor(x:scatter_reduce(1, index, x, "mean"), {large, large, large})
    end
  end)

  it("agrees with reductions over many terms, in the same bits each time", function()
    local source = ty.rand{3000, 5, dtype = "float64", device = device} * 0.02 + 0.99
    local rows = (ty.range(0, 2999, {device = device}) % 3 + 1):unsqueeze(2):expand(3000, 5)
    for reduce, fold in pairs{sum = ty.sum, prod = ty.prod, mean = ty.mean, amax = ty.max, amin = ty.min} do
      for _, index in ipairs{rows, rows:contiguous()} do
        local function run() return source:narrow(1, 1, 3):scatter_reduce(1, index, source, reduce, WITHOUT_SELF) end
        ty.assert_close(run(), fold(source:view(1000, 3, 5), 1), {rtol = 1e-12, atol = 0})
        expect.repeatable(run)
      end
    end
  end)

  local function check_gradients(reduce, options, x, source, by_x, by_source)
    local gradients = ty.grad(function(p)
      return p[1]:scatter_reduce(1, tensor{1, 1, 2, 2}, p[2], reduce, options):sum()
    end){tensor(x, "float32"), tensor(source, "float32")}
    expect.near(gradients[1], by_x)
    expect.near(gradients[2], by_source)
  end

  it("shares a gradient among ties, but not with an element that is left out", function()
    check_gradients("amax", {}, {5, 0, 1}, {5, 5, 3, 2}, {1 / 3, 0, 1}, {1 / 3, 1 / 3, 1, 0})
    check_gradients("amax", WITHOUT_SELF, {5, 3, 1}, {5, 5, 3, 2}, {0, 0, 1}, {0.5, 0.5, 1, 0})
  end)

  it("differentiates products with zeros, twice too", function()
    check_gradients("prod", {}, {2, 3, 0}, {0, 5, 0, 0}, {0, 0, 1}, {10, 0, 0, 0})
    check_gradients("prod", WITHOUT_SELF, {0, 3, 4}, {2, 5, 0, 7}, {0, 0, 1}, {5, 2, 7, 0})
    local hessian = ty.hessian(function(x) return tensor{2.0}:scatter_reduce(1, tensor{1, 1, 1}, x, "prod"):sum() end)
    expect.tensor(hessian(tensor{0.0, 0, 3}), {{0, 6, 0}, {6, 0, 0}, {0, 0, 0}})
    expect.tensor(hessian(tensor{0.0, 5, 3}), {{0, 6, 10}, {6, 0, 0}, {10, 0, 0}})
  end)

  it("may overwrite its own index, and refuses what is wrong", function()
    local x = tensor{2, 2, 1}
    expect.tensor(x:scatter_reduce_(1, x, tensor{5, 7, 9}, "sum", WITHOUT_SELF), {9, 12, 1})
    expect.error(function() x:scatter_reduce(1, tensor{4}, x, "amax"):totable() end, "position 4")
    expect.error(function() x:scatter_reduce(1, tensor{1}, x, "max") end, "'reduce'", "amax")
  end)
end)

devices.each("the gradient of a scattered product", function(_, tensor)
  it("is right where only the whole product vanishes", function()
    local function product(terms) return tensor{1.0}:scatter_reduce(1, tensor{1, 1}, terms, "prod"):sum() end
    expect.tensor(ty.grad(product)(tensor{2 ^ -100, 2 ^ -90}), {2 ^ -90, 2 ^ -100}, "float32")
  end)
end)
