-- The determinant of a block triangular matrix is that of its diagonal blocks, however large the rest is.
local ty = require "tycho"
local devices = require "spec.support.devices"

local linalg = ty.linalg

for dtype, tolerance in pairs{float32 = 1e-4, float64 = 1e-12} do
  devices.each("a reducible matrix of " .. dtype, function(device)
    local generator
    before_each(function() generator = ty.generator(1) end)
    local function place(t) return t:to{device = device, dtype = dtype} end
    local function random(...) return ty.randn({...}, {generator = generator}) end
    local function close(got, want)
      ty.assert_close(got:cpu():to("float64"), want, {rtol = tolerance, atol = tolerance})
    end

    it("has a determinant where pivoting off its diagonal would underflow", function()
      local a = place(ty.eye(200) + ty.full({199}, 2 ^ 100):diag(-1))
      assert.equal(1, linalg.det(a):item())
      assert.equal(1, ty.compile(linalg.det)(a):item())
    end)

    it("has the determinant of its diagonal if it is a triangle, in any order of rows and columns", function()
      for _, n in ipairs{1, 3, 30, 140} do
        local lower, order = random(n, n):tril(), ty.randperm(n, {generator = generator})
        local diagonal = lower:diagonal():to("float64")
        local shuffled = lower:index_select(1, order):index_select(2, order)
        local signs, logarithms = linalg.slogdet(place(ty.stack{lower, lower, lower:t(), shuffled, lower:roll(1, 1)}))
        close(logarithms, diagonal:abs():log():sum():expand(5))
        close(signs, diagonal:sign():prod() * ty.tensor{1, 1, 1, 1, n % 2 * 2 - 1})
      end
    end)

    it("has the product of the determinants of its blocks", function()
      local a, want = random(60, 60):tril() * 30, 0
      for first = 1, 60, 3 do
        local block = random(3, 3) + ty.eye(3) * 4
        a:narrow(1, first, 3):narrow(2, first, 3):copy_(block)
        want = want + select(2, linalg.slogdet(block:to("float64")))
      end
      close(select(2, linalg.slogdet(place(a))), want)
    end)

    it("has the determinant that its cofactors give, wherever its zeros are", function()
      local places = (ty.range(0, 511):view(512, 1) >> ty.range(0, 8)) & 1
      local a = (places * random(512, 9)):view(512, 3, 3):to("float64")
      local want = (a:select(2, 1):cross(a:select(2, 2), -1) * a:select(2, 3)):sum(2)
      local got = linalg.det(place(a)):cpu()
      close(got, want)
      assert.is_true(got:eq(0):equal(want:eq(0)))
    end)

    it("is NaN if an element outside its blocks is not finite", function()
      local dets = linalg.det(place(ty.tensor{{{1, 0}, {1 / 0, 2}}, {{1, 0}, {0 / 0, 2}}, {{1, 0}, {5, 2}}}))
      assert.are.same({true, true, false}, dets:isnan():totable())
      assert.equal(2, dets[3])
    end)
  end)
end
