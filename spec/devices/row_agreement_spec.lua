-- A GPU picks its kernels for sorting, scanning, normalizing and accumulating by the length of a row, its alignment and
-- its dtype. These cases lie on both sides of each such choice, and are held against the CPU.
local ty = require "tycho"
local devices = require "spec.support.devices"
local dtypes = require "spec.support.dtypes"

local function small(shape, dtype)
  return ty.randint(-4, 4, shape):to(dtype)
end

-- Every digit of a key varies, and floats have NaN of both signs among them.
local function any_bits(shape, dtype)
  if dtype == "bool" then return small(shape, dtype) end
  local bytes = ty.randint(0, 255, {ty.shape(shape):numel() * dtypes.info[dtype].size}):to("uint8")
  return ty.from_bytes(bytes:tobytes(), shape, {dtype = dtype})
end

-- Enough short rows for several blocks with the last one partly filled, and few long ones.
local function rows_of(length)
  return {length <= 64 and 301 or length <= 1100 and 19 or length <= 30000 and 3 or 2, length}
end

local function off_by_one(x)
  local storage = ty.empty{x:numel() + 1, dtype = x:dtype(), device = x:device()}
  return storage[{{2, -1}}]:view(x:shape()):copy_(x)
end

local EXACT = {rtol = 0, atol = 0, equal_nan = true}

local function checker(gpu)
  return function(label, tolerance, compute, ...)
    local moved = {}
    for i, tensor in ipairs{...} do moved[i] = tensor:to(gpu) end
    local results = {compute(table.unpack(moved))}
    for i, want in ipairs{compute(...)} do
      local got = results[i]:cpu()
      if got:shape() ~= want:shape() or got:tobytes() ~= want:tobytes() then
        local is_close, cause = pcall(ty.assert_close, got, want, tolerance)
        assert(is_close and dtypes.is_float(want:dtype()),
          ("result %d of %s of %s differs: %s"):format(i, label, (...):shape(), cause))
      end
    end
  end
end

devices.gpu("the orders of the CPU", function(gpu)
  local check = checker(gpu)
  before_each(function() ty.seed(7) end)

  local function check_sort(length, dtype)
    for descending, draw in pairs{[false] = any_bits, [true] = small} do
      local x = draw(rows_of(length), dtype)
      check("sort", EXACT, function(a) return a:sort{descending = descending} end, x)
      check("argsort", EXACT, function(a) return a:argsort{descending = not descending} end, x)
    end
  end

  it("are met at each size of a network, a tile and a row of tiles", function()
    for _, length in ipairs{1, 2, 3, 8, 9, 17, 33, 64, 65, 129, 256, 257, 512, 513, 1025, 4096, 4097, 8192, 300007} do
      check_sort(length, "float32")
    end
  end)

  for _, dtype in ipairs(dtypes.all) do
    it("are met in " .. dtype, function()
      for _, length in ipairs{50, 3001, 9001} do check_sort(length, dtype) end
    end)
  end

  for _, dtype in ipairs{"uint8", "float16", "float32", "int64", "float64"} do
    it("are met by topk of " .. dtype, function()
      for _, case in ipairs{
        {300, 7}, {513, 128}, {513, 129}, {4097, 1}, {5000, 1024}, {4100, 1025}, {4100, 1026}, {70001, 100},
        {70001, 1024}, {70001, 5000},
      } do
        local length, k = table.unpack(case)
        for largest, draw in pairs{[false] = small, [true] = any_bits} do
          check("top " .. k, EXACT, function(a) return a:topk(k, {largest = largest}) end, draw(rows_of(length), dtype))
        end
      end
    end)
  end

  it("are met by unique, which may sort without positions", function()
    for _, length in ipairs{100, 3001, 20011} do
      local x = ty.randint(-length, length, {length}):to("float32")
      check("unique", EXACT, ty.unique, x)
      check("an inverse", EXACT, function(a) return a:unique{return_inverse = true, return_counts = true} end, x)
    end
  end)
end)

devices.gpu("the running folds of the CPU", function(gpu)
  local check = checker(gpu)
  before_each(function() ty.seed(7) end)

  -- Factors of 1 and -1 keep a product exact in any order.
  local function check_scans(shape, dim, dtype)
    local x = small(shape, dtype)
    check("cumsum", EXACT, function(a) return a:cumsum(dim) end, x)
    check("cumprod off by one", EXACT, function(a) return off_by_one(a):cumprod(dim) end, (x:gt(0) * 2 - 1):to(dtype))
    check("cummax", EXACT, function(a) return a:cummax(dim) end, x:cumsum(dim):to(dtype))
    check("cummin", EXACT, function(a) return a:cummin(dim) end, any_bits(shape, dtype))
  end

  it("are met at each size of a team, and by rows of many tiles", function()
    for _, length in ipairs{1, 3, 4, 31, 32, 33, 130, 1001, 4096, 8704, 8705, 18432, 18433, 24576, 300007} do
      check_scans(rows_of(length), 2, "float32")
    end
  end)

  for _, dtype in ipairs{"bool", "int8", "int32", "uint64", "float16", "bfloat16", "float32", "float64"} do
    it("are met in rows and columns of " .. dtype, function()
      for _, length in ipairs{64, 1001, 140003} do check_scans(rows_of(length), 2, dtype) end
      for _, shape in ipairs{{3, 7, 1000}, {2, 256, 3}, {2, 257, 16}, {2, 16500, 6}} do check_scans(shape, 2, dtype) end
    end)
  end

  it("are met in a narrow dtype that is asked for", function()
    for _, length in ipairs{37, 1001, 140003} do
      check("cumsum", EXACT, function(a) return a:cumsum(2, {dtype = "int8"}) end, any_bits(rows_of(length), "int8"))
    end
  end)
end)

devices.gpu("the scaled rows of the CPU", function(gpu)
  local check = checker(gpu)
  before_each(function() ty.seed(7) end)

  local function check_rules(shape, dtype, place)
    local function noise(sizes) return ty.randn(sizes):to(dtype) end
    local x, weight, bias = noise(shape) * 2 + 1, noise{shape[2]}, noise{shape[2]}
    local unit = dtypes.ulp(1.0, dtype)
    local rtol = x:element_size() == 2 and unit or 128 * unit
    local tolerance = {rtol = rtol, atol = math.min(rtol, 1e-4)}
    check("softmax", {rtol = rtol, atol = dtypes.ulp(0.0, dtype)}, function(a) return place(a):softmax(2) end, x)
    check("log_softmax", tolerance, function(a) return place(a):log_softmax(2) end, x)
    check("layer_norm", tolerance, function(a, w, b) return ty.nn.layer_norm(a, w, place(b), {eps = 0.5}) end,
      x, weight, bias)
    check("rms_norm", tolerance, function(a, w) return ty.nn.rms_norm(place(a), w) end, x, weight)
  end

  for dtype, lengths in pairs{
    float32 = {1, 3, 4, 31, 32, 33, 100, 768, 1001, 4096, 18433, 50257, 51200, 51203},
    float16 = {7, 64, 65, 1001, 4096, 102400, 102403},
    bfloat16 = {24, 768, 50257, 110000},
    float64 = {2, 17, 1000, 25600, 25601},
  } do
    it("are met at each size of a team, and by split rows, in " .. dtype, function()
      for _, length in ipairs(lengths) do check_rules(rows_of(length), dtype, ty.contiguous) end
    end)

    it("are met off by one element in " .. dtype, function()
      for _, length in ipairs{64, 12801} do check_rules(rows_of(length), dtype, off_by_one) end
    end)
  end
end)

devices.gpu("the sums by index of the CPU", function(gpu)
  local check = checker(gpu)
  before_each(function() ty.seed(7) end)

  for _, dtype in ipairs{"bool", "int8", "uint16", "int32", "int64", "float16", "float32", "float64"} do
    it("are met in " .. dtype, function()
      for _, case in ipairs{
        {1, 1, 1}, {32, 3, 8}, {33, 1, 3}, {513, 255, 6}, {1100, 256, 16}, {4097, 1, 1}, {20011, 7, 1},
        {20011, 2048, 1}, {20011, 2049, 1}, {9001, 70000, 2},
      } do
        local count, targets, inner = table.unpack(case)
        local x, source = small({2, targets, inner}, dtype), small({2, count, inner}, dtype)
        check("index_add of " .. count, EXACT, function(a, index, b) return a:index_add(2, index, b) end,
          x, ty.randint(1, targets, {count}), source)
        check("scatter_add of " .. count, EXACT, function(a, index, b) return a:scatter_add(2, index, b) end,
          x, ty.randint(1, targets, source:shape()), source)
      end
    end)
  end

  it("are met off by one element", function()
    check("index_add_", EXACT, function(a, index, b) return off_by_one(a):index_add_(1, index, off_by_one(b)) end,
      small({9, 16}, "float32"), ty.randint(1, 9, {700}), small({700, 16}, "float32"))
  end)
end)

devices.card("very long rows #large", function(gpu)
  local check = checker(gpu)

  it("are scanned, scaled and sorted as on the CPU", function()
    ty.seed(7)
    local x = small({9000011}, "float32")
    check("cumsum", EXACT, ty.cumsum, x)
    check("cumsum of integers", EXACT, ty.cumsum, x:to("int64"))
    check("softmax", {rtol = 1e-4, atol = 0}, ty.softmax, x)
    check("layer_norm", {rtol = 1e-4, atol = 1e-4}, ty.nn.layer_norm, x)
    check("sort", EXACT, ty.sort, any_bits({9000011}, "float32"))
  end)

  it("are scaled and sorted past 2^31 elements", function()
    local row = ty.range(1, 32771, {device = gpu}):remainder(251):to("float16")
    local x <close> = row:tile(65539, 1)
    do
      local shares <close> = x:softmax(2)
      ty.assert_close(shares[-1], row:softmax())
    end
    local values, positions = x:topk(300)
    assert.is_true(values[-1]:equal((row:topk(300))))
    assert.is_true(positions[-1]:equal(select(2, row:topk(300))))
  end)
end)
