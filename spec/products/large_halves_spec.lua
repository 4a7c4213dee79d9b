-- Products of halves that are large enough for the GPU's fastest paths: odd sizes, and chains as the result is stored.
local ty = require "tycho"
local devices = require "spec.support.devices"

local nn = ty.nn

local function wide(tensor) return tensor:to("float32") end

local function expect_close(got, want)
  assert.equal(want:shape(), got:shape())
  local worst = (wide(got) - want):abs():max():item()
  assert(worst <= 0.012 * want:abs():max():item(), "an element is off by " .. worst)
end

devices.gpu("a large product of halves", function(device)
  local function random(dtype, ...) return ty.randn({...}, {device = device, dtype = dtype}) end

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

devices.card("a large product of halves, compiled,", function(device)
  local function random(dtype, ...) return ty.randn({...}, {device = device, dtype = dtype}) end

  local CHAINS = {
    ["an activation, keeping its input"] = function(y) return y, y:gelu() end,
    ["a residual of float32 and a mask"] = function(y, residual) return residual + y, y:gt(0) end,
    ["a write in place"] = function(y, residual) return residual:add_((y * 0.25):relu()) end,
    ["a row, a column and a slice"] = function(y, _, wider)
      local rows = wider:narrow(2, 2, y:size(2))
      return y * rows[1] + rows:narrow(2, 1, 1) - rows
    end,
  }

  for name, chain in pairs(CHAINS) do
    it("takes in " .. name, function()
      for _, case in ipairs{{"bfloat16", 5001, 1000, 200}, {"float16", 4096, 2304, 136, is_plain = true}} do
        local dtype, m, n, k = table.unpack(case)
        local x, weight, bias = random(dtype, m, k), random(dtype, n, k), random(dtype, n)
        if case.is_plain then weight, bias = weight:t():contiguous():t(), nil end
        local wider, residual = random(dtype, m, n + 3), random("float32", m, n)
        local function f(own) return chain(nn.linear(x, weight, bias), own, wider) end
        local compiled, want = ty.compile(f), {f(residual:clone())}
        for _ = 1, 3 do
          for i, got in ipairs{compiled(residual:clone())} do
            assert.is_true((wide(got) - wide(want[i])):norm():item() <= 2e-3 * wide(want[i]):norm():item())
          end
        end
        if ty.cuda.properties(0).major == 9 then assert.truthy(ty.explain(compiled):find(", then")) end
      end
    end)
  end
end)
