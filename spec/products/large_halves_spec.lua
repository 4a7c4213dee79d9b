-- Products of halves that are large enough for the GPU's fastest paths: odd sizes, and chains as the result is stored.
local ty = require "tycho"
local devices = require "spec.support.devices"

local nn = ty.nn

local function expect_close(got, want)
  assert.equal(want:shape(), got:shape())
  local worst = (got:to("float32") - want):abs():max():item()
  assert(worst <= 0.012 * want:abs():max():item(), "an element is off by " .. worst)
end

devices.gpu("a large product of halves", function(device)
  local function random(dtype, ...) return ty.randn({...}, {device = device, dtype = dtype}) end
  local function wide(tensor) return tensor:to("float32") end

  before_each(function() ty.seed(11) end)

  it("takes any sizes, layouts and offsets", function()
    local m, n, k = 1027, 1029, 1031
    local a, b, bias = random("bfloat16", m, k), random("bfloat16", k, n), random("bfloat16", n) * 20
    local want = wide(a):matmul(wide(b))
    expect_close(a:matmul(b), want)
    expect_close(nn.linear(a:t():contiguous():t(), b:t():contiguous(), bias), want + bias)
    local c = random("bfloat16", m, n) * 20
    expect_close(c:clone():addmm_(a, b, {alpha = -2, beta = 0.5}), wide(c) * 0.5 - 2 * want)
    local shifted = random("float16", 1024, 1032):narrow(2, 2, 1024)
    expect_close(shifted:matmul(shifted:t()), wide(shifted):matmul(wide(shifted):t()))
  end)

  it("trains a head of an odd vocabulary, compiled or not", function()
    local parameters = {x = random("float32", 1024, 256), weight = random("float32", 4099, 256) / 16}
    local labels = ty.range(1, 1024, {device = device}) * 4 + 3
    local function gradients(p, dtype)
      local _ <close> = ty.autocast(dtype)
      return ty.grad(function(own) return nn.cross_entropy(nn.linear(own.x, own.weight), labels) end)(p)
    end
    local want, compiled = gradients(parameters, "float32"), ty.compile(gradients)
    for _, f in ipairs{gradients, compiled, compiled} do
      for name, got in pairs(f(parameters, "bfloat16")) do expect_close(got, want[name]) end
    end
  end)
end)
