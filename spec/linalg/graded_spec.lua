-- A well conditioned matrix stays so, whatever the units of its equations and unknowns.
local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"

local linalg, F64 = ty.linalg, {dtype = "float64"}

local function exact(t) return t:cpu():to("float64") end
local function turned(t) return t:transpose(-2, -1) end

local function banded(n)
  local places = ty.range(1, n):to("float64")
  return (places:view(n, 1) - places):abs():eq(1) + ty.eye(n, F64) * 4, 4 ^ (n // 2 - places):view(n, 1)
end

for _, case in ipairs{{"float32", 2 ^ -23, 1e-9}, {"float64", 2 ^ -52, 1e-20}} do
  local dtype, epsilon, tiny = table.unpack(case)
  devices.each("a graded matrix of " .. dtype, function(device)
    local generator
    before_each(function() generator = ty.generator(1) end)
    local function place(t) return t:to{device = device, dtype = dtype} end
    local function random(...) return ty.randn({...}, {generator = generator}):to("float64") end
    local function any_units(...)
      return 2 ^ ((ty.rand({...}, {generator = generator}) - 0.5) * 1.3 * math.log(tiny, 2)):round():to("float64")
    end
    local function close(got, want)
      ty.assert_close(got, want:expand(got:shape()), {rtol = 0, atol = 300 * epsilon * want:abs():max():item()})
    end

    local function check_solutions(m, rows, columns)
      local x = random(3, m:size(-1), 1)
      if m:dim() > 2 then x = x[1] end
      local a, b = place(rows * m * turned(columns)), place(rows * m:matmul(x))
      close(exact(linalg.solve(a, b)) * columns, x)
      close(exact(ty.compile(linalg.solve)(a, b)) * columns, x)
      close(exact(linalg.inv(a)) * columns * turned(rows), linalg.inv(m))
      local _, pullback = ty.vjp(function(y) return linalg.solve(a, y) end, b)
      close(exact(pullback(place(columns * turned(m):matmul(x)))) * rows, x)
    end

    it("keeps the digits of every unknown of a banded system", function()
      for _, n in ipairs{20, 40} do
        local m, units = banded(n)
        local ones = units:ones_like()
        check_solutions(m, units, ones)
        check_solutions(m, ones, units)
        check_solutions(m, ones, 1 / units)
        check_solutions(m, units:sqrt(), units:sqrt())
        check_solutions(m:expand(30, n, n), any_units(30, n, 1), any_units(30, n, 1))
      end
    end)

    it("does not pivot on the tiny elements of a large column", function()
      local is_kept = ty.rand({400, 20, 20}, {generator = generator}):lt(0.15)
      local m = random(400, 20, 20) * is_kept:where(1, ty.full({}, tiny, F64)) + ty.eye(20, F64) * 6
      m = exact(m:to("float32"))
      local rows, columns = any_units(400, 20, 1), any_units(400, 20, 1)
      for _, of_rows in ipairs{rows, rows:ones_like()} do
        local a = place(of_rows * m * turned(columns))
        local sign, logarithm = linalg.slogdet(m)
        for _, f in ipairs{linalg.slogdet, ty.compile(linalg.slogdet)} do
          local got_sign, got = f(a)
          assert.is_true(exact(got_sign):equal(sign))
          close(exact(got), logarithm + (of_rows * columns):log():sum{2, 3})
        end
        check_solutions(m, of_rows, columns)
      end
    end)

    it("stays singular if no matching avoids its zeros", function()
      local a = place(ty.tensor{{2 ^ 30, 0, 0}, {1, 0, 0}, {1, 2, 3}})
      assert.equal(0, linalg.det(a):item())
      expect.error(function() linalg.inv(a) end, "singular")
    end)

    it("leaves the others of its batch as they would be alone", function()
      local m, units = banded(20)
      local usual, b = place(random(2, 20, 20) + ty.eye(20) * 20), place(random(20))
      local batch = ty.cat{usual, place(m * turned(units)):unsqueeze(1), usual:narrow(1, 1, 1) * (0 / 0)}
      local together = linalg.solve(batch, b)
      close(exact(together:narrow(1, 1, 2)), exact(linalg.solve(usual, b)))
      assert.is_true(together[3]:isfinite():all() and together[4]:isnan():all())
    end)
  end)
end

devices.each("compiled systems and determinants", function(device)
  local function random(...) return ty.randn({...}, {device = device}) end
  local function invertible(...) return random(...) + ty.eye(5, {device = device}) * 9 end

  local function work(a, b, kept)
    local doubled = a * 2
    linalg.inv(doubled, {out = kept})
    local sign, logarithm = linalg.slogdet(turned(doubled))
    return {
      linalg.solve(doubled, b) + 1, linalg.solve(a[1], b[1][{{}, 1}]), linalg.solve(a, turned(b), {left = false}),
      linalg.det(a) * 2, sign, -logarithm, linalg.solve(a, b:narrow(3, 1, 0)), linalg.det(a:narrow(1, 1, 0)),
    }
  end

  it("choose their scaling anew in each run", function()
    local compiled = ty.compile(work)
    for run = 1, 4 do
      local a, b, kept, wanted = invertible(3, 5, 5), random(3, 5, 2), random(3, 5, 5), random(3, 5, 5)
      if run % 2 == 0 then a = a * 2 ^ (random(5, 1) * 6):round() end
      local got = compiled(a, b, kept)
      for i, want in ipairs(work(a, b, wanted)) do assert.is_true(got[i]:equal(want), i) end
      assert.is_true(kept:equal(wanted))
    end
  end)

  it("refuse a singular matrix, even if the result is not used", function()
    local compiled, a = ty.compile(function(m) return linalg.inv(m) and m + 1 end), invertible(5, 5)
    for _ = 1, 3 do compiled(a) end
    expect.error(function() compiled(a * 0) end, "inv: ", "singular")
    assert.is_true(compiled(a):equal(a + 1))
  end)
end)
