local ty = require "tycho"
local devices = require "spec.support.devices"
local dtypes = require "spec.support.dtypes"
local expect = require "spec.support.expect"
local layouts = require "spec.support.layouts"
local reference = require "spec.support.reference"

local blas = ty.blas
local NAN, INFINITY = 0 / 0, math.huge

local function combined(alpha, products, beta, old)
  return reference.zip(products, old, function(product, value) return alpha * product + beta * value end)
end

devices.each("blas on vectors", function(device, tensor)
  for _, dtype in ipairs(dtypes.numeric) do
    it("takes " .. dtype .. ", aligned or not", function()
      layouts.each_placement(dtype, device, function(make, label)
        local x, is_float = make{2, 6, 3}, dtypes.is_float(dtype)
        local own = {dtype = dtype, device = device, label = label}
        expect.values(blas.dot(x, x), {49}, own)
        expect.values(blas.nrm2(x), {7}, {dtype = is_float and dtype or "float32", shape = {}, ulps = 2, label = label})
        expect.values(blas.asum(x), {11}, {dtype = (is_float or dtype == "uint64") and dtype or "int64", shape = {}})
        expect.values(blas.iamax(x), {2}, {dtype = "int64", device = device, shape = {}})
        expect.values(blas.axpy_(make{1, 1, 0}, 3, x), {7, 19, 9}, own)
        expect.values(blas.scal_(x, 2), {4, 12, 6}, own)
      end)
    end)
  end

  it("measures vectors of any stride", function()
    for _, dtype in ipairs{"float32", "float64"} do
      for _, layout in ipairs(layouts.all) do
        local x, values = layouts.build(layout, reference.integers(5000, -9, 9), {5000}, dtype, device)
        local squares, sum = 0, 0
        for _, value in ipairs(values) do squares, sum = squares + value * value, sum + math.abs(value) end
        expect.values(blas.nrm2(x), {math.sqrt(squares)}, {ulps = 16, label = layout})
        expect.values(blas.asum(x), {sum}, {label = layout})
      end
    end
  end)

  it("gives a length whose square would overflow or vanish", function()
    for dtype, scales in pairs{float16 = {2 ^ 10}, float32 = {2 ^ 100, 2 ^ -100}, float64 = {2 ^ 900, 2 ^ -900}} do
      for _, scale in ipairs(scales) do
        expect.values(blas.nrm2(tensor({3 * scale, -4 * scale}, dtype)), {5 * scale}, {ulps = 4})
      end
    end
  end)

  it("is exact at the ends of the integers", function()
    local x = tensor({127, -128, 5}, "int8")
    expect.tensor(blas.asum(x), 260)
    expect.tensor(blas.iamax(x), 2)
    expect.tensor(blas.axpy_(tensor{1}, 3, tensor{(1 << 60) + 1}), {(3 << 60) + 4})
  end)

  it("finds the first largest magnitude, and keeps NaN", function()
    expect.tensor(blas.iamax(tensor{1.0, -5, 5}), 2)
    local x = tensor{1, INFINITY, NAN, 2}
    expect.tensor(blas.iamax(x), 3)
    expect.tensor(blas.asum(x), NAN)
    expect.tensor(blas.nrm2(tensor{1, NAN}), NAN)
    expect.tensor(blas.scal_(x, 0), {0, NAN, NAN, 0})
  end)

  it("takes empty vectors", function()
    local none = ty.zeros{0, device = device}
    for _, got in ipairs{blas.dot(none, none), blas.nrm2(none), blas.asum(none)} do expect.tensor(got, 0) end
    expect.shape(blas.scal_(blas.axpy_(none, 2, none), 2), {0})
    expect.error(function() blas.iamax(none) end, "iamax", "no elements")
  end)

  it("adds between any layouts, and writes only the view", function()
    for _, shape in ipairs{{1}, {7}, {3, 4}} do
      local count = reference.numel(shape)
      for _, y_layout in ipairs(layouts.writable) do
        for _, x_layout in ipairs(layouts.all) do
          local x, xs = layouts.build(x_layout, reference.integers(count, -9, 9, 1), shape, "float32", device)
          local y, ys, storage = layouts.build(y_layout, reference.integers(count, -9, 9, 2), shape, "float32", device)
          assert.is_true(rawequal(blas.axpy_(y, -2, x), y))
          expect.values(storage, layouts.stored(y_layout, combined(-2, xs, 1, ys), shape), {label = x_layout})
        end
      end
    end
  end)

  it("reads an overlapping x first, and rounds a half once", function()
    local v = tensor{1.0, 2, 3, 4}
    blas.axpy_(v[{{2, 4}}], 10, v[{{1, 3}}])
    expect.tensor(v, {1, 12, 23, 34})
    expect.tensor(blas.axpy_(tensor({-60000}, "float16"), 2, tensor({60000}, "float16")), {60000})
  end)

  it("reaches elements that are more than 2^31 apart #large", function()
    local far = (1 << 31) + 4
    local made, all = pcall(ty.empty, {far + 1, device = device})
    if not made then return pending("lacks 8 GiB: " .. all) end
    local _ <close> = all
    local x <close> = all[{{1, -1, far}}]:copy_(tensor{1.0, -6})
    expect.tensor(blas.axpy_(x, 2, tensor{1.0, 1}), {3, -4})
    expect.tensor(blas.asum(x), 7)
    expect.values(blas.nrm2(x), {5}, {ulps = 2})
  end)

  it("refuses what it cannot do, and changes nothing", function()
    local x = tensor{1, 2}
    expect.error(function() blas.nrm2(tensor{{1.0}}) end, "nrm2", "vector", "{1,1}")
    expect.error(function() blas.asum(tensor{true}) end, "bool")
    expect.error(function() blas.scal_(x, 0.5) end, "scal_", "integer")
    expect.error(function() blas.axpy_(x, 1, tensor{1.0, 2}) end, "dtypes differ")
    expect.error(function() blas.axpy_(x, 1, tensor{1, 2, 3}) end, "{3}", "{2}")
    expect.error(function() blas.scal_(x:expand(2, 2), 2) end, "overlap")
    expect.tensor(x, {1, 2})
  end)
end)

devices.each("blas on matrices", function(device, tensor)
  local function build(layout, shape, dtype, seed)
    return layouts.build(layout, reference.integers(reference.numel(shape), 0, 3, seed), shape, dtype, device)
  end

  local function check_products(dtype, target_layout, layout, m, k, n)
    local a, as = build(layout, {m, k}, dtype, 1)
    local b, bs = build(layout, {k, n}, dtype, 2)
    local x, xs = build(layout, {k}, dtype, 3)
    local z, zs = build(layout, {m}, dtype, 4)
    local function check(shape, products, beta, update)
      local target, old, storage = build(target_layout, shape, dtype, 5)
      assert.is_true(rawequal(update(target), target))
      expect.values(storage, layouts.stored(target_layout, combined(2, products, beta, old), shape),
        {label = layout .. " into " .. target_layout})
    end
    local scales = {alpha = 2, beta = 3}
    check({m, n}, reference.matmul(as, bs, m, k, n), 3, function(c) return blas.gemm_(c, a, b, scales) end)
    check({m}, reference.matmul(as, xs, m, k, 1), 3, function(y) return blas.gemv_(y, a, x, scales) end)
    check({m, k}, reference.matmul(zs, xs, m, 1, k), 1, function(c) return blas.ger_(c, 2, z, x) end)
  end

  it("multiplies every numeric dtype", function()
    for _, dtype in ipairs(dtypes.numeric) do check_products(dtype, "contiguous", "contiguous", 3, 5, 4) end
  end)

  it("multiplies between any layouts, and writes only the view", function()
    for _, target_layout in ipairs(layouts.writable) do
      for _, layout in ipairs(layouts.all) do check_products("float32", target_layout, layout, 13, 11, 9) end
    end
    expect.tensor(blas.gemm_(tensor{{0.0, 0}}, tensor{{2.0, 3}}, tensor{{4.0}, {5}}:expand(2, 2)), {{23, 23}})
  end)

  it("takes empty sizes", function()
    for _, sizes in ipairs{{0, 2, 3}, {2, 0, 3}, {2, 3, 0}} do
      check_products("float64", "contiguous", "contiguous", table.unpack(sizes))
    end
    expect.tensor(blas.syrk_(tensor{{1.0, 2}, {3, 4}}, ty.zeros{2, 0, device = device}), {{0, 2}, {0, 0}})
    expect.shape(blas.trsm_(ty.zeros{0, 3, device = device}, ty.zeros{0, 0, device = device}), {0, 3})
  end)

  it("does not read the target unless there is a beta", function()
    expect.tensor(blas.gemv_(tensor{NAN, NAN}, tensor{{1.0, 2}, {3, 4}}, tensor{1.0, 1}), {3, 7})
  end)

  it("reads operands that overlap the target first", function()
    local a, b, c = tensor{{1.0, 2}, {3, 4}}, tensor{{1.0, 2}, {3, 4}}, tensor{{2.0, 6}, {4, 1}}
    expect.tensor(blas.gemm_(a, a, a:t(), {beta = 1}), {{6, 13}, {14, 29}})
    expect.tensor(blas.ger_(b, 1, b[1], b[1]), {{2, 4}, {5, 8}})
    expect.tensor(blas.trsm_(c, c), {{1, 3}, {0, -11}})
  end)

  it("updates one triangle by syrk_", function()
    for _, dtype in ipairs{"int32", "float16", "float32", "float64"} do
      layouts.each_placement(dtype, device, function(make)
        local a = make({1, 2, 3, 4, 5, 6}, {2, 3})
        expect.tensor(blas.syrk_(make({1, 2, 3, 4}, {2, 2}), a), {{14, 2}, {32, 77}})
        expect.tensor(blas.syrk_(make({1, 2, 3, 4}, {2, 2}), a, {upper = true, alpha = 2, beta = 3}),
          {{31, 70}, {3, 166}})
      end)
    end
  end)

  -- The diagonal holds powers of two, so that the solution is exact. What must not be read is NaN.
  local function check_trsm(dtype, layout, options)
    local n, k, triangle, given = 4, 3, {}, {}
    for i, value in ipairs(reference.integers(n * n, -2, 2)) do
      local above = (i - 1) % n - (i - 1) // n
      local is_read = above == 0 and not options.unitriangular or above ~= 0 and above > 0 == options.upper
      triangle[i] = above == 0 and (is_read and 2 or 1) or is_read and value or 0
      given[i] = is_read and triangle[i] or NAN
    end
    local xs, shape = reference.integers(n * k, -3, 3, 2), options.left and {n, k} or {k, n}
    local sides = options.left and reference.matmul(triangle, xs, n, n, k) or reference.matmul(xs, triangle, k, n, n)
    local b, _, storage = layouts.build(layout, sides, shape, dtype, device)
    blas.trsm_(b, layouts.build(layout, given, {n, n}, dtype, device), options)
    local want = reference.map(xs, function(x) return x * options.alpha end)
    expect.values(storage, layouts.stored(layout, want, shape), {label = layout})
  end

  for _, dtype in ipairs(dtypes.floats) do
    it("solves triangular systems in " .. dtype, function()
      for bits = 0, 7 do
        for _, layout in ipairs(dtype == "float32" and layouts.writable or {"contiguous"}) do
          check_trsm(dtype, layout,
            {upper = bits & 1 > 0, left = bits & 2 > 0, unitriangular = bits & 4 > 0, alpha = 2})
        end
      end
    end)
  end

  it("refuses what it cannot do, and changes nothing", function()
    local c, wide, v = tensor{{1.0, 2}, {3, 4}}, ty.ones{2, 3, device = device}, tensor{1.0, 2}
    expect.error(function() blas.gemm_(c, wide, wide) end, "gemm_", "b of {k,n}", "{2,2}, {2,3}, {2,3}")
    expect.error(function() blas.gemv_(v, c, c) end, "a vector for x", "{2,2}")
    expect.error(function() blas.ger_(wide, 1, v, v) end, "y of {n}")
    expect.error(function() blas.syrk_(c, wide:t()) end, "a of {n,k}", "{3,2}")
    expect.error(function() blas.trsm_(wide, c, {left = false}) end, "b of {k,n}")
    expect.error(function() blas.trsm_(tensor{{1}}, tensor{{1}}) end, "floats", "int64")
    expect.error(function() blas.gemm_(c, c, c:to("float64")) end, "dtypes differ")
    expect.error(function() blas.gemm_(c, c, c, {upper = true}) end, "upper")
    expect.tensor(c, {{1, 2}, {3, 4}})
  end)
end)
