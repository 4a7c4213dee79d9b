local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"

devices.each("ty.vjp", function(_, tensor)
  it("gives the result, its pullback and the further results", function()
    local result, pullback, extra = ty.vjp(function(x, factor) return x * x * factor, "extra" end, tensor{1.0, 2.0}, 3)
    expect.tensor(result, {3, 12})
    expect.tensor(pullback(tensor{1.0, 10.0}), {6, 120})
    assert.equal("extra", extra)
  end)

  it("can be pulled back again and again, whatever the function did", function()
    local function f(p)
      local y = p.x:tanh() * p.w
      y[1] = (y[2] + p.w[1]):to("float16"):to("float64")
      local half = p.x:to("bfloat16")
      return (y + y + half + half * 2 + half):sort() + ty.linalg.solve(p.w + ty.eye(2, {device = y:device()}), y)
    end
    local p = {x = tensor({{0.5, -1}, {0.25, 2}}, "float64"), w = tensor({{2, 0.5}, {-1, 3}}, "float64")}
    local _, pullback = ty.vjp(f, p)
    for seed = 1, 3 do
      local g = ty.randn{2, 2, dtype = "float64", device = p.x:device(), generator = ty.generator(seed)}
      local got, want = pullback(g), ty.grad(function(q) return (f(q) * g):sum() end)(p)
      assert.is_true(got.x:equal(want.x) and got.w:equal(want.w))
    end
  end)

  it("takes a table of gradients for a table of results", function()
    local _, pullback = ty.vjp(function(x) return {twice = x * 2, {x, x:argmax()}, fixed = tensor(1.0)} end,
      tensor{1.0})
    expect.tensor(pullback{twice = tensor{1.0}, {tensor{10.0}}, fixed = tensor(5.0)}, {12})
    expect.error(function() pullback{twice = tensor{1.0}, fixed = tensor(5.0)} end, "pullback", "g[1][1]", "nil")
  end)

  it("takes what ty.grad gives for a result with ties", function()
    local result, pullback = ty.vjp(function(x) local y = x * 2; return {a = y, b = y} end, tensor{1.0})
    expect.tensor(pullback(ty.grad(function(r) return (r.a + 3 * r.b):sum() end)(result)), {8})
  end)

  it("cannot be called from its own backward pass", function()
    local pullback
    local calling = ty.custom_vjp(ty.clone, function(g) return pullback(g) end)
    pullback = select(2, ty.vjp(calling, tensor{1.0}))
    expect.error(function() pullback(tensor{1.0}) end, "its own backward pass")
  end)

  it("can be returned by a compiled function", function()
    local _, pullback = ty.compile(function(x) return ty.vjp(ty.exp, x) end)(tensor{0.0, 1.0})
    expect.near(pullback(tensor{1.0, 1.0}), {1, math.exp(1)})
  end)

  it("outlives its scope, and leaves the gradient that it is given alone", function()
    local pullback = ty.scope(function() return (select(2, ty.vjp(function(x) return x:exp() end, tensor{0.0}))) end)
    expect.tensor(pullback(tensor{3.0}), {3})
    local g = tensor{3.0}
    select(2, ty.vjp(function(x) return x end, tensor{0.0}))(g):mul_(2)
    expect.tensor(g, {3})
  end)

  it("is differentiated, and compiled", function()
    local function slope(x)
      local y, pullback = ty.vjp(function(v) return v ^ 3 end, x)
      return pullback(y:ones_like()):sum()
    end
    expect.near(ty.grad(slope)(tensor{2.0}), {12})
    local compiled = ty.compile(slope)
    for call = 1, 3 do expect.near(compiled(tensor{call + 0.0}), 3 * call ^ 2) end
    assert.equal(1, require("tycho.compile").count_recordings(compiled))
  end)

  it("refuses what does not fit, and what has changed", function()
    local x = tensor{1.0, 2.0}
    local _, pullback = ty.vjp(ty.sin, x)
    expect.error(function() pullback(tensor{1.0}) end, "pullback", "shape {2}", "{1}")
    x:add_(1)
    expect.error(function() pullback(tensor{1.0, 1.0}) end, "changed in place")
    expect.error(function() ty.vjp(ty.argmax, x) end, "vjp", "float", "int64")
    expect.error(function() ty.vjp(1, x) end, "vjp", "'f'")
    expect.error(function() ty.vjp(ty.sin, 1) end, "vjp", "float tensor")
  end)
end)

devices.each("ty.jacobian and ty.hessian", function(device, tensor)
  it("have the result's shape, and then the argument's", function()
    local a = tensor{{1.0, 2.0, 3.0}, {4.0, 5.0, 6.0}}
    local jacobian, extra = ty.jacobian(function(x, m) return m:matmul(x), 7 end)(tensor{1.0, 1.0, 1.0}, a)
    expect.tensor(jacobian, a:totable())
    assert.equal(7, extra)
    ty.assert_close(ty.jacobian(ty.t)(a), ty.eye(6):view(2, 3, 2, 3):transpose(1, 2))
    expect.shape(ty.jacobian(function(x) return x:narrow(1, 1, 0) end)(a), {0, 3, 2, 3})
    expect.tensor(ty.jacobian(function() return tensor{1.0} end)(tensor{1.0, 2.0}), {{0, 0}})
  end)

  it("give second derivatives", function()
    local function f(x) return x:select(1, 1) ^ 2 * x:select(1, 2) + x:select(1, 2) ^ 3 end
    expect.near(ty.hessian(f)(tensor{3.0, 2.0}), {{4, 6}, {6, 12}})
    expect.near(ty.jacobian(ty.jacobian(f))(tensor{3.0, 2.0}), {{4, 6}, {6, 12}})
    expect.near(ty.grad(function(x) return ty.hessian(f)(x):trace() end)(tensor{3.0, 2.0}), {0, 8})
  end)

  it("give a table of tables for tables", function()
    local blocks = ty.hessian(function(p) return (p.a * p.a * p.b):sum() end){a = tensor{1.0, 2.0}, b = tensor(3.0)}
    expect.tensor(blocks.a.a, {{6, 0}, {0, 6}})
    expect.tensor(blocks.a.b, {2, 4})
    expect.tensor(blocks.b.a, {2, 4})
    expect.tensor(blocks.b.b, 0)
  end)

  it("compile", function()
    local jacobian = ty.compile(ty.jacobian(function(x) return x * x end))
    for call = 1, 3 do expect.tensor(jacobian(tensor{call, 0.5}), {{2 * call, 0}, {0, 1}}) end
    assert.equal(device, jacobian(tensor{1.0, 0.5}):device())
  end)

  it("name themselves in errors", function()
    expect.error(function() ty.hessian(ty.sin)(tensor{1.0, 2.0}) end, "hessian: ", "one float")
    expect.error(function() ty.jacobian(function() return 1 end)(tensor(1.0)) end, "jacobian", "got 1")
    expect.error(function() ty.hessian(ty.sin)(2) end, "hessian", "got 2")
    expect.error(function() ty.hessian(3) end, "hessian", "'f'")
  end)
end)
