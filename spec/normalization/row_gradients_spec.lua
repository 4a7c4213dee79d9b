-- The fused gradients of softmax and the norms, against their definitions in float64, alone and joined to chains.
local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"

local nn = ty.nn

local ROW = {-1, keepdim = true}
local TOLERANCES = {float64 = 1e-12, float32 = 2e-5, float16 = 2e-3, bfloat16 = 2e-2}

local function rms_of(x, eps) return x / ((x * x):mean(ROW) + eps):sqrt() end

-- Each has the operation, and then its definition.
local FUNCTIONS = {
  softmax = {function(p) return p.x:softmax(-1) end, function(p) return p.x:exp() / p.x:exp():sum(ROW) end},
  log_softmax = {function(p) return p.x:log_softmax(-1) end, function(p) return p.x - p.x:exp():sum(ROW):log() end},
  layer_norm = {
    function(p) return nn.layer_norm(p.x, p.weight, p.bias) end,
    function(p) return rms_of(p.x - p.x:mean(ROW), 1e-5) * p.weight + p.bias end,
  },
  rms_norm = {
    function(p) return nn.rms_norm(p.x, p.weight, {eps = 1e-3}) end,
    function(p) return rms_of(p.x, 1e-3) * p.weight end,
  },
}

local function exact(tensor) return tensor:to{device = "cpu", dtype = "float64"} end

local function gradients_of(f, parameters, g)
  local _, pullback = ty.vjp(f, parameters)
  return pullback(g)
end

local function expect_close(got, want, tolerance, label)
  local miss, size = (exact(got) - exact(want)):norm():item(), exact(want):norm():item()
  assert(miss <= tolerance * size, ("%s is off by %g, of %g"):format(label, miss, size))
end

devices.each("the gradient of rows", function(device)
  local function random(dtype, ...) return ty.randn({...}, {device = device, dtype = dtype}) end

  local function check(name, parameters, g)
    local got = gradients_of(FUNCTIONS[name][1], parameters, g)
    local want = gradients_of(FUNCTIONS[name][2], ty.tree.map(exact, parameters), exact(g))
    for key, gradient in pairs(got) do
      assert.equal(parameters[key]:dtype(), gradient:dtype())
      expect_close(gradient, want[key], TOLERANCES[gradient:dtype()], key)
    end
  end

  local function parameters_for(x, dtype)
    return {x = x, weight = random(dtype or x:dtype(), x:size(-1)), bias = random(dtype or x:dtype(), x:size(-1))}
  end

  for name in pairs(FUNCTIONS) do
    for _, case in ipairs{
      {"float32", 1, 3}, {"float32", 2500, 768}, {"bfloat16", 37, 1000}, {"float16", 70000, 8}, {"float64", 5, 4099},
      {"float32", 150, 8200}, {"bfloat16", 3, 50257}, {"float32", 77, 32}, {"float64", 203, 17}, {"float32", 70, 33},
    } do
      local dtype, rows, length = table.unpack(case)
      it(("is right for %s of %s {%d,%d}"):format(name, dtype, rows, length), function()
        check(name, parameters_for(random(dtype, rows, length)), random(dtype, rows, length))
      end)
    end

    it("is right for " .. name .. " of views", function()
      local x = random("float32", 64 * 9 + 1):narrow(1, 2, 64 * 9):view(9, 64)
      check(name, parameters_for(x), random("float32", 64, 9):t())
    end)
  end

  it("keeps float32 for the parameters beside a half type", function()
    check("layer_norm", parameters_for(random("bfloat16", 300, 64), "float32"), random("bfloat16", 300, 64))
    local g = random("bfloat16", 300, 64)
    local got = gradients_of(function(p) return nn.layer_norm(g, nil, p) end, random("float32", 64), g)
    expect_close(got, exact(g):sum(1), 1e-5, "the bias")
  end)

  it("is right for each row where some are huge, tiny, offset or constant", function()
    for _, length in ipairs{12, 48, 768, 9000} do
      local x = random("float32", 6, length)
      x[1], x[2], x[3], x[4], x[5] = x[1] * 1e30, x[2] * 1e-30, x[3] + 1e4, 1.1e30, 0
      local g, parameters = random("float32", 6, length), parameters_for(x)
      for _, name in ipairs{"layer_norm", "rms_norm"} do
        local got = gradients_of(FUNCTIONS[name][1], parameters, g)
        local want = gradients_of(FUNCTIONS[name][2], ty.tree.map(exact, parameters), exact(g))
        for row = 1, 6 do expect_close(got.x[row], want.x[row], 1e-4, name .. " of row " .. row) end
        expect_close(got.weight, want.weight, 1e-4, "the weight")
      end
    end
  end)

  it("keeps a NaN to its own row", function()
    local x = random("float32", 40, 16)
    x[7][3] = 0 / 0
    for _, pair in pairs(FUNCTIONS) do
      local spoilt = gradients_of(pair[1], parameters_for(x), random("float32", 40, 16)).x:isnan():sum(2)
      assert.equal(16, spoilt:sum():item())
      assert.equal(16, spoilt:get(7))
    end
  end)

  it("is zero for the parameters of no rows", function()
    local x = random("float32", 0, 4)
    expect.values(gradients_of(FUNCTIONS.layer_norm[1], parameters_for(x), x).weight, {0, 0, 0, 0})
  end)

  it("has the same bits on every run", function()
    local parameters, g = parameters_for(random("float32", 5000, 96)), random("float32", 5000, 96)
    expect.repeatable(function() return gradients_of(FUNCTIONS.layer_norm[1], parameters, g).weight end)
  end)

  for name, pair in pairs(FUNCTIONS) do
    it("takes in the casts and the residual around " .. name .. " when it is compiled", function()
      local function block(p)
        local x = p.x + p.branch
        return {x, pair[1]{x = x, weight = p.weight, bias = p.bias}:to("bfloat16")}
      end
      local function both_ways(p, g)
        local results, pullback = ty.vjp(block, p)
        return {results, pullback(g)}
      end
      local compiled = ty.compile(both_ways)
      for _, offset in ipairs{0, 1} do
        local parameters = parameters_for(random("float32", 50 * 768 + 1):narrow(1, 1 + offset, 50 * 768):view(50, 768))
        parameters.branch = random("bfloat16", 50, 768)
        if name:find("norm") then parameters.x[3]:mul_(1e25) end
        local g = {random("float32", 50, 768), random("bfloat16", 50, 768)}
        local want = ty.tree.flatten(both_ways(parameters, g))
        for _ = 1, 3 do
          for key, got in pairs(ty.tree.flatten(compiled(parameters, g))) do
            expect_close(got, want[key], got:dtype() == "bfloat16" and 1e-3 or 1e-5, key)
          end
        end
      end
      if device == "cpu" then return end
      expect.contains(ty.explain(compiled), "add, then " .. name .. ", then", "_gradient, then")
    end)
  end
end)
