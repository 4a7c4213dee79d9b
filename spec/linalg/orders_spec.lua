-- Systems on either side of each order at which a backend changes its method.
local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"

local linalg = ty.linalg

for _, case in ipairs{{"float32", 1e-4}, {"float64", 1e-12}} do
  local dtype, tolerance = table.unpack(case)
  devices.each("a system of " .. dtype, function(device)
    local generator = ty.generator(2)
    local function random(...) return ty.randn({...}, {generator = generator, dtype = "float64"}) end
    local function place(t) return t:to{device = device, dtype = dtype} end
    local function close(got, want)
      ty.assert_close(got:cpu():to("float64"), want, {rtol = tolerance, atol = tolerance})
    end

    for _, n in ipairs{1, 2, 31, 33, 70, 128, 129} do
      it(("of order %d has the solution, inverse and determinant that it was made with"):format(n), function()
        local q, values, x = linalg.qr(random(3, n, n)), 2 ^ (random(3, 1, n) / 4), random(3, n, 5)
        local a = q * values
        close(linalg.solve(place(a), place(a:matmul(x))), x)
        close(linalg.inv(place(a)), (q / values):transpose(2, 3))
        local sign, logarithm = linalg.slogdet(place(a))
        close(logarithm, values:log():sum{2, 3})
        close(sign, linalg.det(q))
        close(linalg.det(place(a)):cpu() / values:prod{2, 3}, linalg.det(q))
      end)
    end

    for _, n in ipairs{3, 40, 128} do
      it(("of order %d fails alone in its batch"):format(n), function()
        local a = linalg.qr(random(3, n, n))
        a[{2, 2, 1}] = 0 / 0
        expect.tensor(linalg.inv(place(a)):isnan():sum{2, 3}, {0, n * n, 0})
        expect.tensor(linalg.det(place(a)):isnan(), {false, true, false})
        a[{3, n}] = a[{3, 1}] * 0.3 + a[{3, 2}] * 0.6
        expect.error(function() linalg.inv(place(a)) end, "matrix {3} of the batch is singular")
      end)
    end

    it("of any order has a singular value decomposition, at any rank", function()
      for _, sizes in ipairs{{5, 5}, {40, 40}, {40, 7}, {200, 200}, {200, 60}, {100, 1}, {100, 0}} do
        local n, rank = table.unpack(sizes)
        local a = random(n, rank):matmul(random(rank, n)) / n
        local u, values, vh = linalg.svd(place(a))
        close((u * values):matmul(vh), a)
        close(u:t():matmul(u), ty.eye(n, {dtype = "float64"}))
        close(select(4, linalg.lstsq(place(a), place(random(n)))), (select(2, linalg.svd(a))))
        assert.equal(rank, linalg.matrix_rank(place(a)):item())
      end
    end)
  end)
end
