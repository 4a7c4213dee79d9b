local ty = require "tycho"
local devices = require "spec.support.devices"
local dtypes = require "spec.support.dtypes"
local expect = require "spec.support.expect"
local layouts = require "spec.support.layouts"
local memory = require "spec.support.memory"
local reference = require "spec.support.reference"

-- Rows, inner size, columns.
local SIZES = {{1, 1, 1}, {1, 17, 1}, {5, 1, 3}, {1, 7, 5}, {5, 7, 1}, {9, 17, 5}}

-- Left batch, right batch, the result's batch.
local BATCHES = {
  {{3}, {3}, {3}}, {{3}, {}, {3}}, {{}, {3}, {3}}, {{1}, {3}, {3}}, {{2, 1}, {3}, {2, 3}}, {{0}, {1}, {0}},
}

local function with_matrix(batch, rows, columns)
  local shape = {table.unpack(batch)}
  return table.move({rows, columns}, 1, 2, #shape + 1, shape)
end

devices.each("matmul", function(device, tensor)
  local function build(layout, shape, dtype, seed)
    return layouts.build(layout, reference.integers(reference.numel(shape), -3, 3, seed), shape, dtype, device)
  end

  local function check(dtype, left_layout, right_layout, sizes, batches)
    local rows, inner, columns = table.unpack(sizes)
    local left_batch, right_batch, batch = table.unpack(batches or {{}, {}, {}})
    local left_shape, right_shape = with_matrix(left_batch, rows, inner), with_matrix(right_batch, inner, columns)
    local a, lefts = build(left_layout, left_shape, dtype, 1)
    local b, rights = build(right_layout, right_shape, dtype, 2)
    local want = reference.matmul(reference.broadcast(lefts, left_shape, with_matrix(batch, rows, inner)),
      reference.broadcast(rights, right_shape, with_matrix(batch, inner, columns)),
      rows, inner, columns, reference.numel(batch))
    expect.values(a:matmul(b), want, {
      shape = with_matrix(batch, rows, columns), dtype = dtype, device = device,
      label = ("%s %s by %s %s"):format(left_layout, a:shape(), right_layout, b:shape()),
    })
  end

  for _, dtype in ipairs(dtypes.numeric) do
    it("multiplies " .. dtype .. " by matmul, dot and addmm, aligned or not", function()
      local lefts, rights = reference.integers(3 * 5, 0, 3, 1), reference.integers(5 * 4, 0, 3, 2)
      local product, addends = reference.matmul(lefts, rights, 3, 5, 4), reference.integers(3 * 4, 0, 9, 3)
      layouts.each_placement(dtype, device, function(make, label)
        local a, b, options = make(lefts, {3, 5}), make(rights, {5, 4}), {dtype = dtype, label = label}
        expect.values(a:matmul(b), product, options)
        expect.values(make{1, 2, 3}:dot(make{4, 5, 6}), {32}, options)
        expect.values(make(addends, {3, 4}):addmm_(a, b, {alpha = 2, beta = 3}),
          reference.zip(product, addends, function(p, c) return 2 * p + 3 * c end), options)
      end)
    end)
  end

  for _, dtype in ipairs{"float32", "float64", "float16", "bfloat16", "int32"} do
    it("multiplies " .. dtype .. " in every pair of layouts", function()
      for _, left_layout in ipairs(layouts.all) do
        for _, right_layout in ipairs(layouts.all) do
          for _, sizes in ipairs(SIZES) do check(dtype, left_layout, right_layout, sizes) end
        end
      end
    end)

    it("broadcasts batches of " .. dtype, function()
      for _, batches in ipairs(BATCHES) do
        for _, layout in ipairs(layouts.all) do check(dtype, layout, layout, {4, 5, 3}, batches) end
      end
    end)
  end

  it("multiplies matrices of several tiles, and more batches than one grid holds", function()
    for _, dtype in ipairs{"float32", "float16", "int64"} do
      check(dtype, "contiguous", "transposed", {131, 67, 133})
      check(dtype, "transposed", "padded", {3, 1025, 2})
    end
    for _, dtype in ipairs{"float32", "int32"} do
      check(dtype, "contiguous", "contiguous", {1, 2, 1}, {{66000}, {66000}, {66000}})
    end
  end)

  it("multiplies thin matrices of floats, past the ends of every block and panel", function()
    local function random(...) return ty.randint(-3, 3, {...}, {device = device}) end
    for _, sizes in ipairs{{401, 3, 3}, {7, 2, 1100}, {197, 130, 53}, {13, 300, 531}, {5, 4100, 9}} do
      local rows, inner, columns = table.unpack(sizes)
      local a, b, bias, c = random(rows, inner), random(columns, inner), random(columns), random(rows, columns)
      local product = (a:unsqueeze(2) * b):sum(3)
      for _, dtype in ipairs{"float32", "float64", "int16"} do
        local left, right, by_columns = a:to(dtype), b:t():contiguous():to(dtype), a:t():contiguous():to(dtype):t()
        assert.is_true(ty.nn.linear(left, b:to(dtype), bias:to(dtype)):equal((product + bias):to(dtype)))
        local updated = c:to(dtype):addmm(by_columns, right, {alpha = 2, beta = -3})
        assert.is_true(updated:equal((2 * product - 3 * c):to(dtype)))
      end
    end
  end)

  it("takes batches of dot products, and long ones", function()
    for _, sizes in ipairs{{67, 3}, {300, 5}, {5, 37}, {1, 70001}, {3, 40960}} do
      for _, dtype in ipairs{"float32", "bfloat16"} do
        local a = ty.randint(-3, 3, {sizes[1], 1, sizes[2], device = device}):to(dtype)
        local b = ty.randint(-3, 3, {sizes[1], sizes[2], 1, device = device}):to(dtype)
        local interleaved = b:transpose(1, 2):contiguous():transpose(1, 2)
        for _, pair in ipairs{{a, b}, {a[1], b}, {a, b[1]}, {a, interleaved}, {a[1], interleaved}} do
          local want = (pair[1]:to("int64") * pair[2]:transpose(-2, -1):to("int64")):sum(-1, {keepdim = true})
          assert.is_true(pair[1]:matmul(pair[2]):equal(want:to(dtype)))
        end
      end
    end
  end)

  it("multiplies matrices with vectors, past the ends of every block", function()
    local generator = ty.generator(1)
    for _, dtype in ipairs{"float32", "float64"} do
      for _, sizes in ipairs{{35, 2}, {3, 37}, {13, 4501}, {4133, 33}, {259, 2053}} do
        local inner, outputs = table.unpack(sizes)
        local matrices = ty.randint(-3, 3, {3, inner, outputs, device = device, generator = generator})
        local rows = ty.randint(-3, 3, {3, 1, inner, device = device, generator = generator})
        local want, a, b = rows:matmul(matrices):to(dtype), rows:to(dtype), matrices:to(dtype)
        for _, matrix in ipairs{b, b:transpose(2, 3):contiguous():transpose(2, 3)} do
          assert.is_true(a:matmul(matrix):equal(want))
          assert.is_true(matrix:transpose(2, 3):matmul(a:transpose(2, 3)):equal(want:transpose(2, 3)))
          assert.is_true(ty.addmm(want[2], a[2], matrix[2], {alpha = 2, beta = 3}):equal(want[2] * 5))
        end
      end
    end
  end)

  it("drops the dimension of a vector", function()
    local matrix = tensor{{1.0, 2.0}, {3.0, 4.0}}
    local vector = tensor{1.0, 10.0}
    expect.tensor(matrix:matmul(vector), {21, 43})
    expect.tensor(vector:matmul(matrix), {31, 42})
    expect.tensor(vector:matmul(vector), 101)
    expect.tensor(matrix:expand(2, 2, 2):matmul(vector), {{21, 43}, {21, 43}})
    expect.tensor(vector:matmul(matrix:expand(1, 2, 2)), {{31, 42}})
  end)

  it("gives zeros for an empty inner size", function()
    for _, dtype in ipairs{"float32", "float16", "int32"} do
      local a, b = ty.ones{2, 0, dtype = dtype, device = device}, ty.ones{0, 3, dtype = dtype, device = device}
      expect.tensor(a:matmul(b), {{0, 0, 0}, {0, 0, 0}})
      expect.tensor(a:matmul(b, {out = ty.ones{2, 3, dtype = dtype, device = device}}), {{0, 0, 0}, {0, 0, 0}})
      expect.shape(b:matmul(b:t()), {0, 0})
    end
  end)

  it("takes an expanded column and overlapping windows", function()
    expect.tensor(tensor{{2.0, 3.0}}:matmul(tensor{{4.0}, {5.0}}:expand(2, 2)), {{23, 23}})
    expect.tensor(tensor{1.0, 2.0, 3.0, 4.0}:unfold(1, 3, 1):matmul(tensor{1.0, 10.0, 100.0}), {321, 432})
  end)

  it("keeps full precision", function()
    expect.tensor(tensor{{2049.0}}:matmul(tensor{{1.0}}), {{2049}})
    expect.filled(ty.full({256, 256}, 2049.0, {device = device}):matmul(ty.eye(256, {device = device})), 2049)
    expect.tensor(tensor{{9007199254740993}}:matmul(tensor{{1}}), {{9007199254740993}})
    local ones = ty.ones{1, 4096, dtype = "bfloat16", device = device}
    expect.tensor(ones:matmul(ones:t()), {{4096}})
  end)

  it("does not drift over a long inner dimension", function()
    for _, sizes in ipairs{{1, 1000003, 4}, {3, 1000000, 1}, {2, 30000, 2}, {40, 100001, 40}, {1, 100000, 64}} do
      local m, k, n = table.unpack(sizes)
      local a, b = ty.full({k, m}, 0.1, {device = device}):t(), ty.ones{k, n, device = device}
      ty.assert_close(a:matmul(b), ty.full({m, n}, k / 10, {device = device}), {rtol = 1e-5})
      local added = ty.ones{n, device = device}:addmm(a:contiguous(), b, {alpha = 2, beta = 1000})
      ty.assert_close(added, ty.full({m, n}, k / 5 + 1000, {device = device}), {rtol = 1e-5})
    end
    local a, b = ty.randint(-3, 3, {2, 1, 2, 5000, device = device}), ty.randint(-3, 3, {3, 5000, 2, device = device})
    assert.is_true(a:to("float32"):matmul(b:to("float32")):to("int64"):equal(a:matmul(b)))
  end)

  it("wraps integers", function()
    expect.tensor(tensor({{100, 100}}, "int8"):matmul(tensor({{1}, {1}}, "int8")), {{-56}})
  end)

  it("writes into an out of any layout", function()
    local a, lefts = build("contiguous", {3, 5}, "float32", 1)
    local b, rights = build("contiguous", {5, 4}, "float32", 2)
    for _, layout in ipairs(layouts.writable) do
      local out, _, storage = build(layout, {3, 4}, "float32", 3)
      assert.is_true(rawequal(out, ty.matmul(a, b, {out = out:fill_(0 / 0)})))
      expect.values(storage, layouts.stored(layout, reference.matmul(lefts, rights, 3, 5, 4), {3, 4}), {label = layout})
    end
  end)

  it("refuses operands that do not fit", function()
    local function ones(...) return ty.ones({...}, {device = device}) end
    expect.error(function() ones(2, 3):matmul(ones(4, 5)) end, "matmul", "{2,3}", "{4,5}")
    expect.error(function() ones(2, 1, 1):matmul(ones(3, 1, 1)) end, "matmul", "{2,1,1}", "{3,1,1}")
    expect.error(function() ones():matmul(ones(1)) end, "matmul")
    expect.error(function() ones(1, 1):matmul(tensor{{1}}) end, "matmul", "float32", "int64")
    expect.error(function() tensor{{true}}:matmul(tensor{{true}}) end, "matmul", "bool")
  end)
end)

devices.each("dot", function(device, tensor)
  it("of -1 to 10 with 1 to 12 is exactly 494", function()
    local options = {dtype = "float32", device = device}
    expect.tensor(ty.dot(ty.range(-1, 10, 1, options), ty.range(1, 12, 1, options)), 494, "float32")
  end)

  it("takes vectors of any layout and length", function()
    for _, case in ipairs{{0, "contiguous"}, {1, "offset"}, {17, "broadcast"}, {1025, "stepped"}, {200003, "offset"}} do
      local length, layout = table.unpack(case)
      for _, dtype in ipairs{"float32", "int64"} do
        local a, lefts = layouts.build(layout, reference.integers(length, -3, 3, 1), {length}, dtype, device)
        local rights = reference.integers(length, -3, 3, 2)
        expect.tensor(a:dot(tensor(rights, dtype)), reference.matmul(lefts, rights, 1, length, 1)[1], dtype)
      end
    end
  end)

  it("writes into out", function()
    local results = tensor{0.0, 0.0}
    ty.dot(tensor{1.0, 2.0}, tensor{3.0, 4.0}, {out = results:select(1, 2)})
    expect.tensor(results, {0, 11})
  end)

  it("refuses anything but two vectors of one length and dtype", function()
    expect.error(function() tensor{1, 2}:dot(tensor{1, 2, 3}) end, "dot", "2", "3")
    expect.error(function() tensor{{1}}:dot(tensor{{1}}) end, "dot", "{1,1}")
    expect.error(function() tensor{1}:dot(tensor{1.0}) end, "dot", "int64", "float32")
  end)
end)

devices.each("addmm", function(device, tensor)
  local a, b
  before_each(function() a, b = tensor{{1.0, 2.0}, {3.0, 4.0}}, tensor{{5.0, 6.0}, {7.0, 8.0}} end)

  it("broadcasts what it adds, and leaves it unchanged", function()
    local row = tensor{100.0, 200.0}
    expect.tensor(ty.addmm(row, a, b), {{119, 222}, {143, 250}})
    expect.tensor(ty.addmm(row:view(2, 1), a, b, {alpha = -2, beta = 0.5}), {{12, 6}, {14, 0}})
    expect.tensor(ty.addmm(tensor(1.0), a, b), {{20, 23}, {44, 51}})
    expect.tensor(row, {100, 200})
  end)

  it("ignores what it adds when beta is 0", function()
    expect.tensor(ty.addmm(tensor{0 / 0, math.huge}, a, b, {beta = 0}), {{19, 22}, {43, 50}})
  end)

  it("only scales when the inner size is empty", function()
    local left, right = ty.ones{2, 0, device = device}, ty.ones{0, 2, device = device}
    expect.tensor(ty.addmm(a, left, right, {beta = 2}), {{2, 4}, {6, 8}})
  end)

  it("works into out and in place, even on a factor", function()
    local out = ty.zeros{2, 2, device = device}:t()
    assert.is_true(rawequal(out, ty.addmm(a, a, b, {out = out})))
    expect.tensor(out, {{20, 24}, {46, 54}})
    assert.is_true(rawequal(a, a:addmm_(a, b)))
    expect.tensor(a, {{20, 24}, {46, 54}})
  end)

  it("refuses operands that do not fit", function()
    expect.error(function() ty.addmm(tensor{1.0, 2.0, 3.0}, a, b) end, "addmm", "{3}", "{2,2}")
    expect.error(function() ty.addmm(tensor{1, 2}, a, b) end, "addmm", "int64", "float32")
    expect.error(function() ty.addmm(a, a, b, {alpha = "two"}) end, "addmm", "alpha")
  end)

  it("reads neither factor where alpha is 0, at any size", function()
    for _, size in ipairs{2, 40} do
      local ones, nans = ty.ones{size, size, device = device}, ty.full({size, size}, 0 / 0, {device = device})
      expect.filled(ty.addmm(ones, nans, ones, {alpha = 0, beta = 2}), 2)
      expect.filled(ty.blas.gemv_(ones[1]:clone(), nans, ones[1], {alpha = 0, beta = 0}), 0)
    end
  end)

  it("and the other products do not overflow on the way into a wider out", function()
    for dtype, wide in pairs{float16 = "float32", int16 = "int64", uint16 = "float64"} do
      local x = tensor({{300}}, dtype)
      expect.tensor(x:matmul(x, {out = tensor({{0}}, wide)}), {{90000}}, wide)
      expect.tensor(x[1]:dot(x[1], {out = tensor(0, wide)}), 90000, wide)
      expect.tensor(x[1]:outer(x[1], {out = tensor({{0}}, wide)}), {{90000}}, wide)
      expect.tensor(ty.addmm(x, x, x, {out = tensor({{0}}, wide)}), {{90300}}, wide)
    end
  end)
end)

devices.card("allow_tf32", function(device)
  it("is off at first, returns the previous setting and can be turned off again", function()
    finally(function() ty.cuda.allow_tf32(false) end)
    local x, identity = ty.full({256, 256}, 2049.0, {device = device}), ty.eye(256, {device = device})
    assert.is_false(ty.cuda.allow_tf32(true))
    assert.is_near(2049, x:matmul(identity):get(1, 1), 1)
    assert.is_true(ty.cuda.allow_tf32(false))
    expect.filled(x:matmul(identity), 2049)
  end)
end)

describe("a product of halves on the CPU", function()
  it("makes no wide copy of a factor, even for a long sum", function()
    for _, sizes in ipairs{{1, 2048, 4096}, {40, 2048, 4096}, {1, 1 << 20, 8}} do
      local rows, inner, columns = table.unpack(sizes)
      local weight = ty.ones{columns, inner, dtype = "bfloat16"}
      for _, dtype in ipairs{"bfloat16", "float32"} do
        local x, threads = ty.ones{rows, inner, dtype = dtype}, ty.info().threads
        local _ <close> = memory.on_close(function() ty.set_threads(threads) end)
        ty.set_threads(2)
        local arena, in_use = memory.settle("cpu")
        arena:reset_peak()
        assert.is_true(ty.nn.linear(x, weight):eq(inner):all())
        assert.is_true(arena:stats().peak_in_use - in_use < weight:nbytes() // 8)
      end
    end
  end)
end)

devices.gpu("a product of halves", function(device, tensor)
  it("may be finished by a wait outside any operation", function()
    local product = ty.ones{1, 2, dtype = "float16", device = device}:matmul(tensor({{2}, {3}}, "float16"))
    ty.cuda.synchronize()
    expect.tensor(product, {{5}})
  end)
end)

devices.each("products in other arrangements", function(device, tensor)
  it("put a block in the place of each element", function()
    expect.tensor(tensor{{1, 2}, {3, 4}}:t():kron(tensor{1, 10}), {{1, 10, 3, 30}, {2, 20, 4, 40}}, "int64")
    expect.tensor(tensor(2):kron(tensor(0.5)), 1, "float32")
    assert.is_true(ty.zeros{0, 2, device = device}:kron(tensor{{{1, 2}}}):shape() == {1, 0, 4})
    expect.tensor(tensor{1, 2}:kron(ty.tensor(3)), {3, 6})
    local deep = tensor(1):expand(2, 2, 2, 2, 2, 2, 2, 2, 2)
    expect.error(function() deep:kron(deep) end, "kron", "16 dimensions together")
    local long = tensor(1):expand(1 << 32)
    expect.error(function() long:kron(long) end, "kron", "limit")
  end)

  it("have gradients of blocks, whatever the dtypes and devices", function()
    local by = ty.grad(function(p) return (p[1]:kron(p[2]) * tensor{1, 2, 3, 4}):sum() + p[3]:kron(p[2]):sum() end){
      tensor({1, 10}, "float64"), tensor{2.0, 3.0}, ty.tensor(2.0)}
    expect.tensor(by[1], {8, 18}, "float64")
    expect.tensor(by[2], {33, 44}, "float32")
    expect.tensor(by[3], 5)
  end)

  it("cross vectors of three", function()
    local axes = tensor{{1, 0, 0}, {0, 1, 0}}
    expect.tensor(axes:cross(tensor{4, 5, 6}), {{0, -6, 5}, {6, 0, -4}})
    expect.tensor(axes:t():cross(tensor{{4}, {5}, {6}}, 1), {{0, 6}, {-6, 0}, {5, -4}})
    expect.tensor(tensor({300, 301, 0}, "float16"):cross(tensor({299, 300, 0}, "float16")), {0, 0, 1}, "float16")
    for _, dtype in ipairs{"int8", "int16", "int32", "uint8", "bfloat16", "float32", "float64"} do
      local a, b = ty.randint(0, 9, {70, 3, 201}, {device = device}):to(dtype), tensor({{1}, {7}, {4}}, dtype)
      expect.tensor(a:cross(b, -2), (a * b:roll(-1, -2) - a:roll(-1, -2) * b):roll(-1, -2):totable(), dtype)
    end
    expect.shape(axes:narrow(1, 1, 0):cross(axes[1]), {0, 3})
    expect.error(function() axes:cross(axes[1], 2) end, "cross", "2")
    expect.error(function() tensor(3):cross(tensor(3)) end, "cross")
    expect.error(function() axes:cross(axes, 1) end, "cross", "vectors of 3", "{2,3}")
    expect.error(function() axes:cross(axes * 1.0) end, "cross", "int64", "float32")
  end)

  it("sum over pairs of dimensions", function()
    local x = tensor{{1, 2, 3}, {4, 5, 6}}
    expect.tensor(x:tensordot(x), 91)
    expect.tensor(x:tensordot(x[1], 1), {14, 32})
    expect.tensor(x:tensordot(x:t(), {{-1, 1}, {1, 2}}), 91)
    expect.tensor(x[1]:tensordot(tensor(2), 0), {2, 4, 6})
    expect.error(function() x:tensordot(x:t()) end, "tensordot", "{2,3}", "{3,2}")
    expect.error(function() x:tensordot(x, {{1, -2}, {1, 2}}) end, "tensordot", "twice")
    for _, dims in ipairs{{1, 1}, {{x = 1}, {y = 1}}, {{1, nil, 2}, {1, nil, 2}}} do
      expect.error(function() x:tensordot(x, dims) end, "tensordot", "two lists")
    end
  end)

  it("raise a matrix to a power", function()
    local step = tensor{{1, 1}, {1, 0}}
    expect.tensor(step:matrix_power(90)[1], {4660046610375530309, 2880067194370816120})
    expect.tensor(step:expand(1, 2, 2):matrix_power(0), {{{1, 0}, {0, 1}}}, "int64")
    expect.tensor((step * 1.0):matrix_power(-3), {{-1, 2}, {2, -3}})
    expect.tensor(tensor{{-1.0}}:matrix_power(math.mininteger), {{1}})
    step:matrix_power(1):fill_(0)
    expect.tensor(step, {{1, 1}, {1, 0}})
    expect.error(function() step:matrix_power(-1) end, "matrix_power", "int64")
    expect.error(function() step[1]:matrix_power(2) end, "matrix_power", "square")
  end)

  it("count a rank", function()
    local x, rank = tensor{{{1, 2, 3}, {2, 4, 6}}, {{5, 0, 0}, {0, 0.01, 0}}}, ty.linalg.matrix_rank
    expect.tensor(rank(x), {1, 2}, "int64")
    expect.tensor(rank(x, {rtol = 0.01}), {1, 1})
    expect.tensor(rank(x, {atol = 6}), {1, 0})
    expect.tensor(rank(ty.zeros{0, 3, device = device}), 0)
    expect.error(function() rank(x, {rtol = 0 / 0}) end, "matrix_rank", "'rtol'")
  end)
end)
