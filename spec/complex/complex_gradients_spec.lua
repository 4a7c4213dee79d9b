-- The tape and the optimisers with complex numbers. spec/sweeps/complex_spec.lua has each operation's derivative.
local ty = require "tycho"
local complex = require "spec.support.complex"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local samples = require "spec.support.samples"

local I = ty.complex(0, 1)

devices.each("gradients of complex numbers", function(device)
  local function of(pairs, dtype) return complex.tensor(pairs, dtype or "complex128", device) end

  -- `a` and `b` are complex, and `c` is real.
  for _, text in ipairs{
    "a:real() * b:imag(), a:t():view_as_real()[2], a:imag():expand(2, 3, 2)",
    "a:view_as_real():view(-1):unfold(1, 11, 1), a:view(-1):imag():unfold(1, 2, 1)",
    "c:view_as_complex() * b[1], c:view(-1):narrow(1, 2, 4):view(2, 2):view_as_complex():exp()",
    "local z = a * 1; z:real():add_(c:exp()):mul_(3); z:imag()[1] = c[2]; return z",
    "local z = a:zeros_like(); z:imag():copy_(c); z[1]:add_(b); return z",
    "local x = c * 1; x:view_as_complex():mul_(b[2]:detach() * 0 + 2):conj_(); return x",
    "local z = a * 1; local sines = z:real():sin(); z:imag():neg_(); return z, sines",
    "local z = a * 1; z[{1, 2}] = z[{2, 1}] * b[1]; return z:set_(3, 1, 0.5, 2)",
    "c * ty.complex(0, 1), (c - 2) ^ b, (-2) ^ b, c / b, a:lerp(b, c), c:exp{out = a:zeros_like()}",
    "c:prod(1, {dtype = 'complex128'}), c:cumsum(1, {dtype = 'complex128'}), ty.cat{a, c}",
    "ty.checkpoint(function(z, w) return (z * w):tanh() end)(a, b)",
  } do
    it("follow " .. text, function()
      local parts = samples.inputs({{3, 2}, {3, 2}, {2}, {2}, {3, 2}}, device)
      local inputs = {ty.complex(parts[1], parts[2]), ty.complex(parts[3], parts[4]), parts[5]}
      ty.scope(complex.check_derivatives, samples.compiled(text, device), inputs, not devices.has_card)
    end)
  end

  it("are those by the real part plus i times those by the imaginary one", function()
    local function loss(z) return (z:real() * 2 + z:imag() * 3):sum() end
    complex.expect(ty.grad(loss)(of({{1, 1}, {0, 0}}, "complex64")), {{2, 3}, {2, 3}})
    complex.expect(ty.grad(loss)(of{{1, 1}, {0, 0}, {5, 5}}[{{1, 3, 2}}]), {{2, 3}, {2, 3}})
  end)

  it("are 0 at the kinks", function()
    local function loss(z) return (z:abs() + z:angle() + z:sign():real() + z:norm()):sum() end
    complex.expect(ty.grad(loss)(of{{0, 0}}), {{0, 0}})
  end)

  it("of tanh keep their digits beside a pole, and are 0 where it is flat", function()
    local z = of({{0, 1.5707}, {30, 1}, {-200, 1}}, "complex64")
    local slopes = ty.grad(function(w) return w:tanh():real():sum() end)(z)
    ty.assert_close(slopes, (z:to("complex128"):cosh() ^ -2):conj():to("complex64"), {rtol = 1e-5, atol = 0})
  end)

  it("need a real loss, and are never dropped", function()
    expect.error(function() ty.grad(ty.sum)(of{{1, 2}}) end, "real loss")
    expect.error(function() ty.grad(function(z) return ty.tensor{z[1]}:abs() end)(of{{1, 2}}) end, "parameters")
    expect.error(function() ty.grad(function(z) return z:full_like(z[1]):abs() end)(of{{1, 2}}) end, "parameters")
  end)

  it("pull back by the conjugate of the derivative", function()
    local square = ty.custom_vjp(function(z) return z * z end, function(g, _, z) return g * (2 * z):conj() end)
    for _, f in ipairs{square, function(z) return z ^ 2 end} do
      complex.expect(select(2, ty.vjp(f, of{1, 2}))(of{0, 1}), {4, 2})
    end
  end)

  it("give a Jacobian if one side is real", function()
    local x = ty.tensor({3.0}, {device = device})
    complex.expect(ty.jacobian(function(v) return v * v * I + v end)(x), {{{1, 6}}})
    complex.expect(ty.jacobian(ty.abs)(of{{3, 4}}), {{{0.6, 0.8}}})
    expect.error(function() ty.jacobian(ty.exp)(of{{3, 4}}) end, "view_as_real")
  end)

  it("train parameters as their two parts would be", function()
    for _, name in ipairs{"sgd", "adam"} do
      local z = of({{1, 2}, {-3, 4}}, "complex64")
      local parts = z:view_as_real():clone()
      for params, loss in pairs{
        [{z}] = function(p) return (p[1] ^ 3):abs():sum() end,
        [{parts}] = function(p) return (p[1]:view_as_complex() ^ 3):abs():sum() end,
      } do
        local optimizer = ty.optim[name](params, {lr = 0.1, weight_decay = 0.1})
        for _ = 1, 3 do optimizer:step((ty.optim.clip_grad_norm(ty.grad(loss)(params), 2))) end
        optimizer:load_state_(optimizer:state())
      end
      assert.is_true(z:abs():sum():item() < 7)
      ty.assert_close(z:view_as_real(), parts)
    end
  end)

  it("start a linear layer around 0 in both parts", function()
    local weight = ty.nn.Linear(100, 20, {dtype = "complex64", device = device}).weight
    assert.near(0, weight:mean():abs():item(), 0.01)
  end)

  it("keep their dtype under autocast, and stay complex in a module", function()
    local module = ty.nn.Module({w = of({{1, 2}}, "complex64"), scale = ty.ones(1)}, function(self) return self.w end)
    complex.expect(module:to("float64").w, {{1, 2}})
    assert.same({"complex128", "float64"}, {module.w:dtype(), module.scale:dtype()})
    local _ <close> = ty.autocast("bfloat16")
    assert.equal("complex64", of({{1, 2}}, "complex64"):sum():dtype())
  end)
end)
