local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"

local TIGHT = {max_iter = 200, tolerance_grad = 1e-9, tolerance_change = 0}

local rosenbrock = ty.value_and_grad(function(x)
  local first, rest = x:narrow(1, 1, #x - 1), x:narrow(1, 2, #x - 1)
  return (100 * (rest - first ^ 2) ^ 2 + (1 - first) ^ 2):sum()
end)

local function expect_near(got, want, atol)
  ty.assert_close(got, want, {rtol = 0, atol = atol or 1e-7})
end

devices.each("L-BFGS", function(device, tensor)
  local function wide(values) return tensor(values, "float64") end

  it("finds the minimum of Rosenbrock's function, and says so", function()
    local x, calls = wide{-1.2, 1}, 0
    local loss, report = ty.optim.lbfgs(x, TIGHT):step(function(params)
      calls = calls + 1
      return rosenbrock(params)
    end)
    expect_near(x, {1, 1})
    expect.tensor(loss, rosenbrock(x):item(), "float64")
    assert.same({"tolerance_grad", true, calls}, {report.reason, report.converged, report.evaluations})
    assert.is_true(calls < 60 and report.max_gradient <= 1e-9)
  end)

  it("takes the directions of the two loops, also once the history has wrapped around", function()
    local scales = wide{1, 2, 3, 5, 8, 13}
    local function evaluate(x) return (scales * x ^ 2):sum() / 2, scales * x end
    local want, pairs_kept = ty.ones_like(scales), {}
    for _ = 1, 7 do
      local q, alphas = scales * want, {}
      for i = #pairs_kept, 1, -1 do
        local s, y = table.unpack(pairs_kept[i])
        alphas[i] = s:dot(q) / s:dot(y)
        q = q - alphas[i] * y
      end
      local newest = pairs_kept[#pairs_kept]
      q = newest and q * newest[1]:dot(newest[2]) / newest[2]:dot(newest[2]) or q / q:abs():sum()
      for i, pair in ipairs(pairs_kept) do q = q + (alphas[i] - pair[2]:dot(q) / pair[1]:dot(pair[2])) * pair[1] end
      want, pairs_kept[#pairs_kept + 1] = want - 0.5 * q, {-0.5 * q, -0.5 * q * scales}
      if #pairs_kept > 3 then table.remove(pairs_kept, 1) end
    end
    local x = ty.ones_like(scales)
    ty.optim.lbfgs(x, {lr = 0.5, max_iter = 7, history_size = 3, line_search_fn = false}):step(evaluate)
    expect_near(x, want, 1e-13)
  end)

  it("fits a module in float32, with arguments and a compiled function", function()
    local model = ty.nn.Linear(3, 1, {device = device})
    local x = ty.randn{50, 3, device = device}
    local evaluate = ty.compile(ty.value_and_grad(function(m, inputs, y) return ty.nn.mse_loss(m(inputs), y) end))
    local _, report = ty.optim.lbfgs(model, {max_iter = 50}):step(evaluate, x, x:matmul(tensor{{1.0}, {-2}, {3}}) + 4)
    assert.is_true(report.converged)
    expect_near(model.weight, {{1, -2, 3}}, 1e-3)
    expect_near(model.bias, {4}, 1e-3)
  end)

  it("takes trees with tied, strided, 0-d, complex and frozen tensors", function()
    local tied, part = wide{0, 0}, ty.nn.Module({w = wide{5}}, ty.add):freeze()
    local params = {tied, {tied}, turned = tensor{{0.0, 0}, {0, 0}}:t(), lone = wide(0), part = part,
      z = ty.complex(wide{0}, wide{0})}
    local evaluate = ty.value_and_grad(function(p)
      return ((p[1] + p[2][1] - 2) ^ 2):sum() + ((p.turned - tensor{{1, 2}, {3, 4}}) ^ 2):sum() + (p.lone + 1) ^ 2
        + (p.part.w ^ 2):sum() + ((p.z:real() - 2) ^ 2 + (p.z:imag() + 3) ^ 2):sum()
    end)
    local optimizer = ty.optim.lbfgs(params)
    optimizer:step(evaluate)
    expect_near(ty.cat{tied, params.lone:view(1), params.z:real(), params.z:imag()}, {1, 1, -1, 2, -3}, 1e-4)
    expect_near(params.turned, {{1, 2}, {3, 4}}, 1e-4)
    expect.tensor(part.w, {5})
    part:unfreeze()
    optimizer:step(evaluate)
    expect_near(part.w, {0}, 1e-4)
  end)

  it("backs off from where the loss or a gradient is not finite", function()
    local barrier = ty.value_and_grad(function(x) return (1000 * x - x:log()):sum() end)
    local x = wide{0.5, 0.01}
    assert.is_true(select(2, ty.optim.lbfgs(x, {max_iter = 100}):step(barrier)).converged)
    expect_near(x, {1e-3, 1e-3})
    x = wide{0.5}
    ty.optim.lbfgs(x, {max_iter = 1, line_search_fn = false}):step(barrier)
    expect.tensor(x, {0.25})
    ty.optim.lbfgs(x, {max_iter = 1}):step(function(p) return p:sum(), p:gt(0):where(p:ones_like(), 0 / 0) end)
    assert.is_true(x:item() > 0 and x:item() < 0.25)
    expect.error(function() ty.optim.lbfgs(wide{-1}):step(barrier) end, "must be finite at the start")
  end)

  it("does not overflow on a huge loss in float32", function()
    local x = tensor{3.0, -2}
    ty.optim.lbfgs(x):step(ty.value_and_grad(function(p) return (tensor{1e30, 5e30} * (p - 1) ^ 2):sum() end))
    expect_near(x, {1, 1}, 1e-5)
  end)

  it("names each reason to stop", function()
    local function reason(options, evaluate, start)
      return select(2, ty.optim.lbfgs(wide(start or {-1.2, 1}), options):step(evaluate or rosenbrock)).reason
    end
    assert.equal("max_iter", reason{max_iter = 3, max_eval = 100})
    assert.equal("max_eval", reason{max_eval = 3})
    assert.equal("tolerance_change", reason{tolerance_change = 0.5})
    assert.equal("tolerance_grad", reason({}, nil, {1, 1}))
    assert.equal("line_search", reason({}, function(x) return x:sum(), -x:ones_like() end))
  end)

  it("leaves the last accepted point after an error", function()
    local x, calls = wide{-1.2, 1}, 0
    local optimizer = ty.optim.lbfgs(x)
    expect.error(function()
      optimizer:step(function(params)
        calls = calls + 1
        assert(calls < 2, "no more data")
        return rosenbrock(params)
      end)
    end, "no more data")
    expect.tensor(x, {-1.2, 1})
  end)

  it("goes on from a saved state as if it had not stopped, and outlives scopes", function()
    local path, options = os.tmpname(), {max_iter = 6, history_size = 4}
    finally(function() os.remove(path); os.remove(path .. ".safetensors") end)
    local function evaluate(p)
      local loss, gradient = rosenbrock(p.x)
      return loss, {x = gradient}
    end
    local params = {x = wide{-1.2, 1, 0.5}}
    local optimizer = ty.scope(ty.optim.lbfgs, params, options)
    optimizer:load_state_(optimizer:state())
    ty.scope(optimizer.step, optimizer, evaluate)
    ty.save(path .. ".safetensors", optimizer:state())
    expect.shape(optimizer:state()["s.x"], {4, 3})
    local copy = {x = params.x:clone()}
    ty.optim.lbfgs(copy, options):load_state_(ty.load(path .. ".safetensors")):step(evaluate)
    optimizer:step(evaluate)
    assert.is_true(copy.x:equal(params.x))
    expect.error(function() ty.optim.lbfgs{x = wide{1, 2}}:load_state_(optimizer:state()) end, "expected", "{4,")
  end)

  it("refuses what it cannot use", function()
    local x = wide{1, 2}
    local optimizer = ty.optim.lbfgs(x)
    expect.error(function() optimizer:step(x) end, "a function that gives the loss and its gradients")
    expect.error(function() optimizer:step(ty.sum) end, "wrap it in ty.value_and_grad")
    expect.error(function() optimizer:step(function(p) return p, p end) end, "one float")
    expect.error(function() optimizer:step(function() return 1, wide{1} end) end, "{2}", "{1}")
    expect.error(function() ty.compile(function() optimizer:step(rosenbrock) end)() end, "cannot be compiled")
    expect.error(function() optimizer:set_lr(0) end, "above 0")
    expect.error(function() ty.optim.lbfgs(x, {momentum = 1}) end, "unknown option 'momentum'")
    expect.error(function() ty.optim.lbfgs(x, {history_size = 0}) end, "history_size")
    expect.error(function() ty.optim.lbfgs(x, {line_search_fn = "armijo"}) end, "strong_wolfe")
  end)
end)

devices.each("L-BFGS, whose first step is far too short", function(_, tensor)
  it("lengthens it, though the loss does not change", function()
    local x = tensor{3e9, 1e8}
    ty.optim.lbfgs(x):step(ty.value_and_grad(function(p) return (p - 1e9):pow(2):sum() end))
    expect.near(x, {1e9, 1e9})
  end)

  it("does not take a small loss for a converged one", function()
    local x = tensor({0, 1}, "float64")
    ty.optim.lbfgs(x):step(ty.value_and_grad(function(p) return (p - 3):pow(2):sum() * 1e-6 end))
    expect.near(x, {3, 3})
  end)
end)
