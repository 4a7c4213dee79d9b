-- ty.autocast, against the same casts written out.
local ty = require "tycho"
local compiling = require "tycho.compile"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local memory = require "spec.support.memory"

local nn = ty.nn

local function under(dtype, f, ...)
  local _ <close> = ty.autocast(dtype)
  return f(...)
end

local function expect_same(got, want, label)
  expect.values(got, want:reshape(-1):totable(), {shape = want:shape(), dtype = want:dtype(), label = label})
end

local function dtype_of_product()
  return ty.ones(2, 2):matmul(ty.ones(2, 2)):dtype()
end

local PRODUCTS = {
  matmul = function(a, b) return a:matmul(b:t()) end,
  dot = function(a, b) return ty.dot(a[1], b[2]) end,
  addmm = function(a, b) return a:addmm(b, a, {alpha = 2}) end,
  linear = function(a, b) return nn.linear(a, b, b[1]) end,
  einsum = function(a, b) return ty.einsum("ij,kj->ik", a, b) end,
  einsum_of_list = function(a, b) return ty.einsum("ij,kj->ik", {a, b}) end,
  tensordot = function(a, b) return a:tensordot(b, {{1}, {2}}) end,
  conv2d = function(a, b) return nn.conv2d(a:view(1, 4, 4, 4), b:view(4, 4, 2, 2), b[1]:narrow(1, 1, 4)) end,
  attention = function(a, b) return nn.attention(a, b, b, {causal = true}) end,
}

local WIDE = {
  sum = function(a) return a:sum(2, {keepdim = true}) end,
  mean = function(a) return a:mean() end,
  prod = function(a) return a:prod(1) end,
  cumsum = function(a) return a:cumsum(2) end,
  logsumexp = function(a) return a:logsumexp(2) end,
  nanmean = function(a) return a:nanmean(2) end,
  nansum = function(a) return a:nansum() end,
  std = function(a) return a:std() end,
  whole_logsumexp = function(a) return a:logsumexp() end,
  largest = function(a) return a:norm{p = math.huge} end,
  third_norm = function(a) return a:norm(1, {p = 3}) end,
  var = function(a) return a:var(2) end,
  norm = function(a) return a:norm() end,
  softmax = function(a) return a:softmax(2) end,
  log_softmax = function(a) return a:log_softmax(1) end,
  layer_norm = function(a, b) return nn.layer_norm(a, b[1], b[2]) end,
  rms_norm = function(a, b) return nn.rms_norm(a, b[1]) end,
  cross_entropy = function(a, b) return nn.cross_entropy(a, b:argmax(2)) end,
  mse_loss = function(a, b) return nn.mse_loss(a, b) end,
  cov = function(a) return a:cov() end,
  solve = function(a, b) return ty.linalg.solve(a, b) end,
}

for _, dtype in ipairs{"bfloat16", "float16"} do
  devices.each("autocast to " .. dtype, function(device)
    local a, b
    before_each(function()
      ty.seed(1)
      a, b = ty.randn{8, 8, device = device}, ty.randn{8, 8, device = device}
    end)

    it("gives products the dtype, from float32 and from halves", function()
      for name, f in pairs(PRODUCTS) do
        local want = f(a:to(dtype), b:to(dtype))
        expect_same(under(dtype, f, a, b), want, name)
        expect_same(under(dtype, f, a:to(dtype), b), want, name)
      end
      local other = a:to(dtype == "float16" and "bfloat16" or "float16")
      expect_same(under(dtype, ty.matmul, other, b), other:to(dtype):matmul(b:to(dtype)))
    end)

    it("gives float32 from norms, softmax, losses and sums", function()
      local half = a:to(dtype)
      for name, f in pairs(WIDE) do
        expect.values(under(dtype, f, half, b), f(half:to("float32"), b):reshape(-1):totable(),
          {dtype = "float32", ulps = 16, atol = 1e-6, label = name})
      end
    end)

    it("gives them the gradients of float32, rounded, also for a weight that the half type cannot hold", function()
      local half = a:to(dtype)
      for name, f in pairs(WIDE) do
        local weight = (name == "mean" or name == "std" or name == "whole_logsumexp") and 1e5 or 1
        local function loss(x) return (f(x, b):sin() * weight):sum() end
        local want = ty.grad(loss)(half:to("float32"))
        expect.values(under(dtype, ty.grad(loss), half), want:flatten():totable(),
          {dtype = dtype, ulps = 2, atol = want:abs():max():item() * 1e-3, label = name})
      end
    end)

    it("leaves alone float64, integers, a dtype that is asked for, targets, and other operations", function()
      local wide, half, out = a:to("float64"), a:to(dtype), a:empty_like()
      local want, want_sum, covariances, inverse = a:matmul(b), b:addmm(a, b), a:cov(), ty.linalg.pinv(a)
      local _ <close> = ty.autocast(dtype)
      for name, f in pairs(PRODUCTS) do assert.equal("float64", f(wide, wide):dtype(), name) end
      for name, f in pairs(WIDE) do assert.equal("float64", f(wide, wide):dtype(), name) end
      assert.same({"int64", dtype, dtype, "float32"},
        {a:to("int64"):sum():dtype(), half:sum{dtype = dtype}:dtype(), half:exp():dtype(), (half + a):dtype()})
      expect_same(a:matmul(b, {out = out}), want)
      expect_same(b:clone():addmm_(a, b), want_sum)
      expect_same(a:cov(), covariances)
      expect_same(ty.linalg.pinv(a), inverse)
    end)

    it("widens a half beside float32 where the dtypes must be the same", function()
      local half, index = b:to(dtype), ty.range(8, 1, -1, {device = device})
      for _, name in ipairs{"index_add", "index_copy", "scatter", "scatter_add"} do
        local places = name:find("index") and index or index:expand(8, 8)
        expect_same(under(dtype, ty[name], a, 2, places, half), ty[name](a, 2, places, half:to("float32")), name)
        assert.equal(dtype, under(dtype, ty[name], half, 2, places, half):dtype())
      end
    end)

    local function loss_by_hand(p)
      local hidden = nn.linear(p.a:to(dtype), p.b:to(dtype)):tanh()
      return hidden:matmul(p.a:to(dtype)):to("float32"):sum()
    end

    local function layer(x, weight) return nn.linear(x, weight):tanh() end
    local function loss(p) return layer(p.a, p.b):matmul(p.a):sum() end

    local function expect_gradients(got)
      local want = ty.grad(loss_by_hand){a = a, b = b}
      expect_same(got.a, want.a)
      expect_same(got.b, want.b)
    end

    it("gives gradients in their parameters' dtype, wherever the backward pass runs", function()
      local p, one = {a = a, b = b}, ty.ones({}, {device = device})
      expect_gradients(under(dtype, ty.grad(loss), p))
      expect_gradients(ty.grad(function(q) return under(dtype, loss, q) end)(p))
      expect_gradients(select(2, under(dtype, ty.vjp, loss, p))(one))
      local _, pullback = ty.vjp(loss, p)
      expect_same(under(dtype, pullback, one).b, ty.grad(loss)(p).b)
    end)

    it("is restored when a checkpoint runs again", function()
      local saved = ty.checkpoint(layer)
      local function checkpointed(p) return saved(p.a, p.b):matmul(p.a):sum() end
      local p = {a = a, b = b}
      expect_gradients(under(dtype, ty.grad(checkpointed), p))
      expect_gradients(ty.grad(function(q) return under(dtype, checkpointed, q) end)(p))
      expect_gradients(ty.grad(ty.checkpoint(function(q) return under(dtype, loss, q) end))(p))
      expect_same(under(dtype, ty.grad(function(q) return under(false, checkpointed, q) end), p).b, ty.grad(loss)(p).b)
    end)

    it("runs a custom derivative as it ran its forward function", function()
      local product = ty.custom_vjp(ty.matmul, function(g, _, x, y) return g:matmul(y:t()), x:t():matmul(g) end)
      local function gradient(multiply, inner, outer)
        return under(outer, ty.grad(function(x) return under(inner, multiply, x, b):sum() end), a)
      end
      expect_same(gradient(product, dtype, false), gradient(ty.matmul, dtype, false))
      expect_same(gradient(product, false, dtype), gradient(ty.matmul, false, false))
    end)

    it("has higher derivatives", function()
      local function curvature(f) return ty.grad(function(p) return ty.grad(f)(p).b:sum() end){a = a, b = b}.b end
      expect_same(under(dtype, curvature, loss), curvature(loss_by_hand))
    end)

    it("is part of what a compiled function is recorded for, or of the function", function()
      local product = ty.compile(function(x, y) return x:matmul(y) end)
      local inside = ty.compile(function(x, y) return under(dtype, ty.matmul, x, y) end)
      for _ = 1, 3 do
        assert.same({dtype, "float32", dtype},
          {under(dtype, product, a, b):dtype(), product(a, b):dtype(), inside(a, b):dtype()})
      end
      assert.same({2, 1}, {compiling.count_recordings(product), compiling.count_recordings(inside)})
    end)

    it("saves one cast of a weight for all its uses, until that is written", function()
      local model = nn.Sequential{nn.Linear(256, 256, {device = device}), nn.Linear(256, 256, {device = device})}
      local arena, before, held = memory.settle(device)
      model[2]:freeze()
      local _ <close> = ty.autocast(dtype)
      ty.grad(function(m)
        local x = ty.ones{1, 256, device = device}
        for _ = 1, 10 do x = m(x) end
        held = arena:stats().in_use - before
        return x:sum()
      end)(model)
      assert.is_true(held < 1.5 * model[1].weight:nbytes())

      local one = ty.ones{1, device = device}
      local value, gradient = ty.value_and_grad(function(w) return w:dot(one) + w:mul_(3):dot(one) end)(one:clone())
      assert.same({4, 4}, {value:item(), gradient:item()})
    end)

    it("frees its copies at once, and makes none for a reduction", function()
      local large = ty.ones{256, 256, device = device}
      local half = large:to(dtype)
      local arena, before = memory.settle(device)
      local _ <close> = ty.autocast(dtype)
      local _ <close> = memory.stop_collector()
      large:matmul(large):free()
      assert.equal(before, arena:stats().in_use)
      arena:reset_peak()
      assert.same({65536, 256, 0, 1}, {half:sum():item(), half:norm():item(), half:var():item(), half:nanmean():item()})
      assert.is_true(arena:stats().peak_in_use - before < half:nbytes())
    end)
  end)
end

describe("autocast", function()
  it("nests, and can be switched off", function()
    local seen = {}
    local function note() seen[#seen + 1] = ("%s %s"):format(ty.autocast_dtype(), dtype_of_product()) end
    under("bfloat16", function()
      for _, inner in ipairs{"float16", false, "float32"} do under(inner, note) end
      note()
    end)
    note()
    assert.equal("float32", under("float16", under, ty.autocast_dtype(), dtype_of_product))
    assert.same({"float16 float16", "nil float32", "nil float32", "bfloat16 bfloat16", "nil float32"}, seen)
  end)

  it("ends with an error, which has the operation's name and the caller's line", function()
    expect.error(function()
      local _ <close> = ty.autocast "bfloat16"
      ty.ones(2, 3):matmul(ty.ones(2, 3))
    end, "matmul: ")
    assert.equal("float32", dtype_of_product())
  end)

  it("belongs to its coroutine, also one that yields, dies or is dropped", function()
    local worker = coroutine.create(function()
      coroutine.yield(dtype_of_product())
      local _ <close> = ty.autocast "float16"
      coroutine.yield(dtype_of_product())
      error(dtype_of_product(), 0)
    end)
    local function resume() return (select(2, coroutine.resume(worker))) end
    assert.same({"float32", "float16", "float32", "float16", "float32"},
      {under("bfloat16", resume), resume(), dtype_of_product(), under("bfloat16", resume), dtype_of_product()})
  end)

  it("leaves the caller's list as it was", function()
    local list = {ty.ones(2), ty.ones(2)}
    assert.equal("bfloat16", under("bfloat16", ty.einsum, "i,i", list):dtype())
    expect.tensor(list[1], {1, 1}, "float32")
  end)

  it("refuses other dtypes", function()
    expect.error(function() return ty.autocast "int32", nil end, "autocast: ", "bfloat16", "int32")
    expect.error(function() return ty.autocast(), nil end, "autocast: ")
    expect.error(function() return ty.autocast(true), nil end, "autocast: ")
  end)
end)
