-- Softmax along a dimension that is not the last, against the same along rows.
local ty = require "tycho"
local devices = require "spec.support.devices"

local TOLERANCES = {float64 = 1e-13, float32 = 1e-5, float16 = 4e-3, bfloat16 = 3e-2}

devices.each("softmax along columns", function(device)
  local function random(dtype, shape) return ty.randn(shape, {device = device, dtype = dtype}) end

  for _, name in ipairs{"softmax", "log_softmax"} do
    local function along_columns(x) return x[name](x, 2) end
    local function along_rows(x) return x[name](x:to("float64"):transpose(2, 3), 3):transpose(2, 3) end

    for _, case in ipairs{
      {"float32", 3, 5, 1100}, {"float32", 2, 1, 17}, {"float32", 1, 1030, 131}, {"float32", 4, 7, 1},
      {"float64", 2, 21, 70}, {"bfloat16", 2, 32, 2052}, {"float16", 3, 9, 19},
    } do
      local dtype, shape = case[1], {table.unpack(case, 2)}
      it(("is right for %s of %s %s, and so is its gradient"):format(name, dtype, ty.shape(shape)), function()
        local x, g, tolerance = random(dtype, shape), random(dtype, shape), TOLERANCES[dtype]
        local got, pullback = ty.vjp(along_columns, x)
        local want, reference = ty.vjp(along_rows, x)
        ty.assert_close(got, want, {rtol = tolerance, atol = tolerance / 100})
        ty.assert_close(pullback(g), reference(g:to("float64")), {rtol = tolerance, atol = 3 * tolerance})
      end)
    end

    it("keeps what is not finite to its own column in " .. name, function()
      local x = random("float32", {1, 40, 3}):transpose(2, 3) + 1e4
      x[1][1][2], x[1][2][3], x[1][3][4] = 0 / 0, math.huge, -math.huge
      x:select(3, 5):fill_(-math.huge)
      ty.assert_close(along_columns(x), along_rows(x), {rtol = 1e-6, atol = 1e-6, equal_nan = true})
      assert.equal(9, along_columns(x):isnan():sum():item())
    end)
  end
end)
