local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"

local function square_sum(x) return (x * x):sum() end

devices.each("ty.grad", function(device, tensor)
  it("gives the value, the gradients, then the further results", function()
    local x = tensor{1.0, 2.0}
    local function f(v, scale) return square_sum(v) * scale, "more", nil, v + 1 end
    local results = table.pack(ty.value_and_grad(f)(x, 3))
    assert.same({5, "more"}, {results.n, results[3]})
    expect.tensor(results[1], 15)
    expect.tensor(results[2], {6, 12})
    expect.tensor(results[5], {2, 3})
    assert.equal("more", (select(2, ty.grad(f)(x, 3))))
  end)

  it("follows nested tables, with their metatables and their other contents", function()
    local Layer = {__buffers = {scale = true}, __call = function(self, x) return self.weight * self.scale * x end}
    local log = {}
    local model = {setmetatable({weight = tensor(2.0), scale = tensor(5.0)}, Layer), {}, count = tensor(1), log = log}
    model.unused, model.itself = tensor({1, 2}, "float16"), model
    local gradients = ty.grad(function(m)
      table.insert(m.log, m.count:item())
      return m.itself[1](3)
    end)(model)
    expect.tensor(gradients[1].weight, 15)
    expect.values(gradients.unused, {0, 0}, {dtype = "float16", device = device})
    assert.same({{}, {1}}, {gradients[2], log})
    assert.is_nil(gradients.count or gradients[1].scale or getmetatable(gradients[1]))
    assert.equal(gradients, gradients.itself)
  end)

  it("gives a tensor that is there twice one gradient, the total", function()
    local w = tensor(3.0)
    local gradients = ty.grad(function(p) return p.a * p.b[1] end){a = w, b = {w}}
    expect.tensor(gradients.a, 6)
    assert.equal(gradients.a, gradients.b[1])
  end)

  it("gives each parameter contiguous memory of its own, of its dtype and device", function()
    local parameters = {tensor{1.0, 2.0}, tensor{3.0, 4.0}, tensor({5, 6}, "bfloat16"), ty.tensor(1.0)}
    local gradients = ty.grad(function(p) return ((p[1] + p[2] + p[3]) * p[4]):sum() end)(parameters)
    gradients[1]:mul_(2)
    expect.tensor(gradients[1], {2, 2})
    expect.tensor(gradients[2], {1, 1})
    expect.values(gradients[3], {1, 1}, {dtype = "bfloat16", device = device})
    expect.values(gradients[4], {21}, {shape = {}, device = "cpu"})
  end)

  it("takes parameters of any layout", function()
    local base = tensor{{1.0, 2.0, 3.0}, {4.0, 5.0, 6.0}}
    for _, x in ipairs{base:t(), base[{{}, 2}], base[2], base[1]:expand(2, 3), base:unfold(2, 2, 1), base[{{1, 0}}]} do
      local gradient = ty.grad(square_sum)(x)
      assert.is_true(gradient:is_contiguous() and gradient:equal(x * 2))
      assert.is_true(ty.grad(function(v) return ty.grad(square_sum)(v):sum() end)(x):equal(x:full_like(2)))
    end
  end)

  it("stops at detach, and at tensors that the function reaches by other ways", function()
    local x = tensor(3.0)
    expect.tensor(ty.grad(function(v) return v * v:detach() end)(x), 3)
    expect.tensor(ty.grad(function(v) return v * x end)(x), 3)
    expect.tensor(ty.grad(function(v) return v:to("int64") * v end)(x), 3)
    expect.tensor(ty.grad(function() return tensor(1.0) end)(x), 0)
    x:detach():fill_(4)
    expect.tensor(x, 4)
  end)

  it("nests to any depth, and keeps the levels apart", function()
    local x = tensor(2.0)
    expect.tensor(ty.grad(ty.grad(ty.grad(function(v) return v ^ 5 end)))(x), 240)
    expect.tensor(ty.grad(function(v) return v * ty.grad(function(w) return v + w end)(v) end)(x), 1)
    expect.tensor(ty.grad(function(v) return ty.grad(function(w) return v * v * w end)(x) end)(x), 4)
  end)

  it("follows Lua's control flow, through coroutines and scopes too", function()
    local gradient = ty.grad(function(x)
      while x < 10 and x:isfinite():all() do x = ty.scope(function() return x * x end) end
      return coroutine.wrap(function() coroutine.yield(x * 2) end)()
    end)(tensor(2.0))
    expect.tensor(gradient, 64)
  end)

  it("lets a loop compute each row or column of a buffer from the one before", function()
    for dim = 1, 2 do
      local function cube(x)
        local powers = ty.ones(dim == 1 and {4, 2} or {2, 4}, {device = device})
        for i = 2, 4 do powers:select(dim, i):copy_(powers:select(dim, i - 1) * x) end
        return powers:select(dim, 4):sum()
      end
      expect.tensor(ty.grad(cube)(tensor{2.0, 3.0}), {12, 27})
      expect.tensor(ty.grad(function(x) return ty.grad(cube)(x):sum() end)(tensor{2.0, 3.0}), {12, 18})
    end
  end)

  it("does not have the finalizer of a table of parameters run for its copy", function()
    local model = setmetatable({w = tensor{1.0, 2.0}}, {__gc = function(self) self.log.finalized = true end})
    model.log = {}
    ty.grad(function(m) return m.w:sum() end)(model)
    collectgarbage()
    assert.same({}, model.log)
    assert.is_function(getmetatable(model).__gc)
  end)

  it("keeps what it needs when the user frees it", function()
    local gradient = ty.grad(function(x)
      local dims = {1}
      local squared <close> = x * x
      local total = (squared * squared):sum(dims)
      x:free()
      dims[1] = 2
      return total
    end)(tensor{1.0, 2.0})
    expect.tensor(gradient, {4, 32})
  end)

  it("loses no float16 gradient to a count or a quotient that is out of its range", function()
    local signs = tensor({1, -1}, "float16"):tile(1 << 16)
    for _, case in ipairs{
      {ty.max, signs, 2 ^ -6}, {ty.var, signs / 1024, 2 ^ -16}, {ty.std, signs / 1024, 2 ^ -7},
      {ty.norm, signs[{{1, 4}}] / 1024, 512},
    } do
      local reduce, x, want = table.unpack(case)
      assert.near(want, ty.grad(function(v) return reduce(v) * 1024 end)(x)[1], want / 100)
    end
  end)

  it("adds up the terms of a half type in float32, through views and writes too", function()
    for _, use in ipairs{
      function(x) return x end,
      function(x) return x[{{1, 1}}] end,
      function(x) return x:expand(1, 2):t() end,
    } do
      for _, dtype in ipairs{"bfloat16", "float16"} do
        local gradient = ty.grad(function(x)
          local y, total = x * 1, 0
          y[2] = x:select(1, 2)
          for _ = 1, 2560 do total = total + use(y):to("float32"):sum() end
          return total
        end)(tensor({1, 1}, dtype))
        assert.same({2560, dtype}, {gradient[1], gradient:dtype()})
      end
    end
    local function cancelling(x) return (x * -256 + x + x * 256):sum() end
    expect.tensor(ty.grad(cancelling)(tensor({1}, "bfloat16")), {1})
    local function squared(x) return ty.grad(function(v) return (v * v + v * v + v * v):sum() end)(x):sum() end
    expect.tensor(ty.grad(squared)(tensor({1}, "bfloat16")), {6})
  end)

  it("gives a row of no weight none", function()
    local x = tensor{{-math.huge, -math.huge}, {1, 1}}
    expect.tensor(ty.grad(function(v) return v:logsumexp(2):logsumexp() end)(x), {{0, 0}, {0.5, 0.5}})
    local function ignoring(v) return ty.nn.cross_entropy(v, tensor{-100, 1}) end
    expect.tensor(ty.grad(ignoring)(x), {{0, 0}, {-0.5, 0.5}})
  end)

  it("has norms and deviations right where the result, or its reciprocal, is out of range", function()
    for _, case in ipairs{{60000, "float16"}, {2 ^ -24, "float16"}, {2 ^ -135, "float32"}} do
      local x = tensor({1, -1, 1, -1}, case[2]) * case[1]
      assert.near(0.5, ty.grad(ty.norm)(x)[1], 1e-3)
      assert.near(12 ^ -0.5, ty.grad(ty.std)(x)[1], 1e-3)
    end
  end)

  it("lets the input of tanh or a quotient be overwritten, and their results too", function()
    local gradient = ty.grad(function(x)
      local y = x * 1
      local z = y:tanh()
      local product = z * x
      y:div_(x + 1)
      z:fill_(0)
      return product:sum() + y:sum()
    end)(tensor{1.0})
    assert.near(0.419974 + 0.761594 + 0.25, gradient[1], 1e-5)
  end)

  it("hands what the function assigns to the caller's tables", function()
    local model = {w = tensor{1.0}, calls = 0, gone = true, inner = {b = tensor{2.0}}}
    local w, inner = model.w, model.inner
    for _ = 1, 3 do
      ty.grad(function(m)
        m.calls, m.gone, m.inner.name = m.calls + 1, nil, "inner"
        return m.w * m.inner.b
      end)(model)
    end
    assert.same({3}, {model.calls, model.gone})
    assert.is_true(rawequal(model.w, w) and rawequal(model.inner, inner) and inner.name == "inner")
  end)

  it("keeps what depends on the parameters to one call", function()
    local model = {w = tensor{1.0}, b = tensor{2.0}}
    local gradient = ty.grad(function(m)
      m.view, m.list, m.tied = m.view or m.w:view(1), m.list or {m.w}, m.tied or m.w
      m.w, m.b = m.w * 2, m.b:detach()
      return (m.w + m.view + m.list[1] + m.tied) * m.b
    end)
    for _ = 1, 3 do expect.tensor(gradient(model).w, {10}) end
    expect.tensor(ty.cat{model.w, model.b}, {1, 2})
  end)

  it("takes what the function stores for state, also after a compiled call has failed", function()
    local model = {w = tensor{{1.0}}}
    local optimizer = ty.optim.sgd(model, {lr = 0})
    local gradient = ty.grad(function(m, a)
      local h = (m.h or 0) + m.w * ty.linalg.inv(a)
      m.h = h:detach()
      return h
    end)
    local step = ty.compile(function(a) optimizer:step(gradient(model, a)) end)
    for _, a in ipairs{1.0, 1.0, 0.0, 1.0, 1.0} do assert.equal(a ~= 0, (pcall(step, tensor{{a}}))) end
    expect.tensor(model.h, {{4}})
  end)

  it("refuses state in a parameter's place, and keeps it in a buffer's", function()
    local model = {w = tensor{1.0}, h = tensor{0.0}}
    local gradient = ty.grad(function(m)
      m.h = (m.h + m.w):detach()
      return m.w * m.h
    end)
    expect.error(function() gradient(model) end, "replaced the parameter 'h'", "__buffers")
    setmetatable(model, {__buffers = {h = true}})
    for call = 1, 3 do expect.tensor(gradient(model).w, {call}) end
  end)

  it("refuses __buffers that is a list", function()
    local model = setmetatable({w = tensor{1.0}, c = tensor{1.0}}, {__buffers = {"c"}})
    expect.error(function() ty.grad(function(m) return m.w end)(model) end, "{c = true}")
    expect.error(function() ty.optim.sgd(model) end, "{c = true}")
  end)

  it("adds up many terms without drifting, also at positions", function()
    local at = tensor{2}
    local gradient = ty.grad(function(p)
      local total = 0
      for _ = 1, 1000 do
        total = total + (p + p[at] + p:gather(1, at) + p:index_select(1, at)):sum() * 0.1
      end
      return total
    end)(tensor{1.0, 1.0})
    expect.values(gradient, {100, 700}, {ulps = 8})
  end)

  it("makes PyTorch's choices at kinks, ties and zeros", function()
    for _, case in ipairs{
      {function(x) return x:abs() end, {0, 0, 1}},
      {function(x) return x:relu() end, {0, 0, 1}},
      {function(x) return x:clamp(0, 2) end, {1, 1, 1}},
      {function(x) return x:maximum(x:zeros_like()) end, {0.5, 0.5, 1}},
      {function(x) return x:min() end, {0.5, 0.5, 0}},
      {function(x) return (x + tensor{0, 3, 0}):prod() end, {6, 0, 0}},
      {function(x) return (x + tensor{3, 0, 0}):cumprod() end, {1, 9, 0}},
      {function(x) return x[{{1, 2}}]:norm() + x[{{1, 2}}]:std() + x[{{1, 2}}]:norm{p = 3} end, {0, 0, 0}},
      {function(x) return x ^ x:zeros_like() + x ^ 0 + 0 ^ (x + 1) + x:atan2(0) end, {0, 0, 0}},
    } do
      expect.tensor(ty.grad(function(x) return case[1](x):sum() end)(tensor{0.0, 0.0, 2.0}), case[2])
    end
  end)
end)

devices.each("ty.grad refuses", function(device, tensor)
  local function refused(f, ...)
    expect.error(function() ty.grad(f)(tensor{1.0, 2.0}) end, ...)
  end

  it("to turn what depends on the parameters into Lua values", function()
    refused(function(x) x:sum():item() end, "item: ", "select", "detach")
    refused(function(x) x:get(1) end, "get: ", "detach")
    refused(function(x) x:cpu():contiguous():totable() end, "totable: ", "detach")
    refused(function(x) x:tobytes() end, "tobytes: ", "detach")
    refused(function(x) x:data_ptr() end, "data_ptr: ", "detach")
    refused(function(x) return x[1] end, "index: ", "select")
    refused(function(x) return ipairs(x)(x, 0) end, "index: ", "select")
    refused(function(x)
      local z = x:zeros_like()
      local first = z[{{1, 1}}]
      z:copy_(x)
      first:item()
    end, "item: ")
  end)

  it("functions with no derivative", function()
    refused(function(x) x:unique() end, "unique: ", "no derivative")
    refused(function(x) local _, r = ty.linalg.qr(x:view(2, 1), {mode = "r"}); return r:sum() end, "'qr'", "mode")
    refused(function(x) return ty.linalg.svd(x:view(2, 1)):sum() end, "'svd'", "full_matrices")
    refused(function(x) return (select(4, ty.linalg.lstsq(x:view(2, 1), x))) end, "'lstsq'", "singular_values")
  end)

  it("ways to the memory that it cannot follow", function()
    refused(function(x)
      local buffer = ty.allocator(device):alloc(8)
      ty.from_buffer(buffer, {2}):copy_(x)
      buffer:tobytes()
    end, "tobytes: ", "depends on the parameters")
    refused(function(x)
      local buffer = ty.allocator(device):alloc(8)
      ty.from_buffer(buffer, {2}):copy_(x)
      return ty.from_buffer(buffer, {4, dtype = "float16"}):sum()
    end, "depends on the parameters")
  end)

  it("to lose a value that a derivative needs, and names both operations", function()
    refused(function(x) return x:exp():add_(1):sum() end, "'exp'", "'add_'")
    refused(function(x) return (x * 2):sin_():sum() end, "'sin_'")
    refused(function(x)
      local factor = tensor{3.0, 4.0}
      local y = x * factor
      factor[1] = 0
      return y:sum()
    end, "'mul'", "changed in place")
    refused(function(x)
      local y = x * 2
      y:detach():add_(1)
      y:sum()
    end, "sum: ", "another handle")
  end)

  it("to take for a constant what was written through a handle detached before", function()
    local a = tensor{0.0, 0.0}
    for _, detached in ipairs{a:detach(), a:detach():detach()[{{1, 2}}]} do
      refused(function(x)
        detached:copy_(x * 2)
        return a:sum()
      end, "sum: ", "another handle")
    end
    expect.tensor(ty.grad(function(x) return a:detach():copy_(x * 2):sum() end)(tensor{1.0, 2.0}), {2, 2})
  end)

  it("to take for a constant what an inner gradient's function has written", function()
    local function adding(x)
      return function(v) return square_sum(v:add_(x)) end
    end
    for _, inner in ipairs{adding, function(x) return function(v) return ty.grad(adding(x))(v):sum() end end} do
      refused(function(x)
        local state = x:ones_like()
        ty.grad(inner(x))(state)
        return state:sum()
      end, "sum: ", "inner ty.grad")
    end
    expect.tensor(ty.grad(function(x) return ty.grad(adding(x))(x:ones_like()):sum() end)(tensor{1.0, 2.0}), {2, 2})
  end)

  it("to lose a saved row of a buffer, by whatever way", function()
    local function after_saving_a_row(change)
      return function(x)
        local rows = tensor{{1.0, 2.0}, {3.0, 4.0}}
        local y = rows[1] * x
        change(rows, y)
        return y:sum()
      end
    end
    refused(after_saving_a_row(function(rows, y) rows[{{}, 2}] = y end), "'mul'", "by 'index assignment'")
    refused(after_saving_a_row(function(rows, y) rows[1]:add_(y); rows[2] = y end), "'mul'", "by 'add_'")
    refused(after_saving_a_row(function(rows, y) rows[1] = 0; rows[2] = y end), "'mul'", "changed in place")
    refused(after_saving_a_row(function(rows, y) rows[2] = y; rows:detach()[1] = 0 end), "'mul'", "changed in place")
  end)

  it("to give zeros for a parameter that the function takes from outside instead", function()
    local model = {w = tensor{1.0, 2.0}, b = tensor(1.0)}
    expect.error(function() ty.grad(function(p) return (model.w * p.b):sum() end)(model) end, "{2}", "first argument")
    local function partly(p) return (model.w * 3):sum() + (p.w ^ 2):sum() end
    expect.error(function() ty.grad(partly)(model) end, "{2}", "from outside", "detach")
    expect.tensor(ty.grad(function(p) return (model.w:detach() * p.b):sum() end)(model).w, {0, 0})
  end)

  it("parameters and losses of the wrong kind", function()
    refused(function(x) return x end, "grad: ", "one float", "{2} float32")
    refused(function(x) return x:argmax() end, "one float", "int64")
    refused(function() return 1.5 end, "must return a tensor", "1.5")
    refused(function(x) local y <close> = x:sum(); return y end, "freed")
    expect.error(function() ty.value_and_grad(square_sum)(tensor{1, 2}) end, "value_and_grad: ", "a tensor of int64")
    expect.error(function() ty.grad(square_sum){1.5} end, "expected a float tensor")
    expect.error(function() ty.grad(5) end, "grad: expected a function for 'f'")
  end)
end)

devices.gpu("ty.grad and synced memory", function(device, tensor)
  it("do not drop a gradient between the sides", function()
    local synced = ty.synced{2, device = device}
    expect.error(function()
      ty.grad(function(x)
        synced:mutable_cuda():copy_(x)
        synced:cpu()
      end)(tensor{1.0, 2.0})
    end, "depends on the parameters")
    expect.error(function() ty.grad(function(x) synced:set_cuda(x) end)(tensor{1.0, 2.0}) end, "no derivative")
  end)
end)

devices.card("ty.grad and a user's kernel", function(_, tensor)
  it("do not drop a gradient", function()
    local kernel = ty.cuda.kernel("__global__ void twice(float *x) { *x *= 2; }", "twice")
    expect.error(function()
      ty.grad(function(x) kernel({grid = 1, block = 1}, x * 1) end)(tensor{1.0})
    end, "no derivative")
  end)
end)

describe("a function under ty.grad", function()
  local x = ty.tensor{1.0, 2.0}

  it("can print and compare what it computes", function()
    ty.grad(function(v)
      assert.equal(tostring(x * 2), tostring(v * 2))
      assert.is_true(v:equal(x) and v:allclose(x) and v:argmax():item() == 2)
      return v:sum()
    end)(x)
  end)

  it("keeps its own errors, and leaves nothing recording", function()
    local leaked, thrown = nil, {}
    assert.equal(thrown, select(2, pcall(ty.grad(function(v) leaked = v * 2; error(thrown) end), x)))
    assert.same({2, 4}, leaked:totable())
    local function mistaken(v) return (v:matmul(ty.ones(3))) end
    local _, message = pcall(ty.grad(mistaken), x)
    expect.contains(message, (":%d: matmul: "):format(debug.getinfo(mistaken, "S").linedefined))
  end)

  it("shows in a traceback", function()
    local function failing() error("here") end
    local _, traceback = xpcall(ty.grad(function() failing() end), debug.traceback, x)
    expect.contains(traceback, "in upvalue 'failing'")
  end)

  it("goes on after an error that it catches", function()
    expect.tensor(ty.grad(function(v)
      assert.is_false(pcall(v.reshape, v, 3) or pcall(ty.grad(error), v))
      return square_sum(v)
    end)(x), {2, 4})
  end)

  it("is still differentiated after the modules are loaded again", function()
    ty.grad(square_sum)(x)
    for name in pairs(package.loaded) do
      if name:find("^tycho%.gradients") then package.loaded[name] = nil end
    end
    expect.tensor(ty.grad(square_sum)(x), {2, 4})
  end)

  it("cannot yield", function()
    local succeeded, message = coroutine.resume(coroutine.create(ty.grad(coroutine.yield)), x)
    assert.is_false(succeeded)
    expect.contains(message, "yield")
    expect.tensor(ty.grad(square_sum)(x), {2, 4})
  end)

  it("may be a chain of 100,000 operations", function()
    expect.tensor(ty.grad(function(v)
      for _ = 1, 50000 do v = -v + 1 end
      return v:sum()
    end)(x), {1, 1})
  end)

  it("has what it saved released as the backward pass goes, without the collector", function()
    local arena, weights = ty.allocator("cpu"), {}
    for i = 1, 20 do weights[i] = ty.zeros(100000) end
    local function layer(v, w) return (w * v):tanh() end
    local function loss(given)
      local v = ty.tensor(1.0)
      for _, w in ipairs(given) do
        local earlier <close> = v
        v = ty.scope(layer, earlier, w)
      end
      return v:sum()
    end
    collectgarbage()
    collectgarbage("stop")
    finally(function() collectgarbage("restart") end)
    local start = arena:stats().in_use
    arena:reset_peak()
    ty.scope(function() ty.grad(loss)(weights) end)
    assert.equal(start, arena:stats().in_use)
    -- Each layer's gradient takes the place of its result.
    assert.is_true(arena:stats().peak_in_use - start < (#weights + 8) * weights[1]:nbytes())
  end)
end)
