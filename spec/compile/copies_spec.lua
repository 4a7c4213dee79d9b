-- What compiling does to copies and to memory: steps that take any layout need none, and results replace their inputs.
local ty = require "tycho"
local devices = require "spec.support.devices"

local nn = ty.nn

devices.each("compiling", function(device)
  local function random(...) return ty.randn({...}, {device = device}) end

  -- Checks three calls against the uncompiled function, and gives the number of steps and their list.
  local function steps_of(f, ...)
    local compiled, want = ty.compile(f), ty.tree.flatten{f(...)}
    for _ = 1, 3 do
      for name, got in pairs(ty.tree.flatten{compiled(...)}) do
        ty.assert_close(got, want[name], {rtol = 1e-4, atol = 1e-4})
      end
    end
    local text = ty.explain(compiled)
    return tonumber(text:match("^%d+")), text
  end

  local function heads(x) return x:view(2, 9, 3, 8):transpose(2, 3) end
  local function merged(x) return x:transpose(2, 3):reshape(2, 9, 24) end

  local function attend(qkv)
    local parts = qkv:split(24, 3)
    return nn.attention(heads(parts[1]), heads(parts[2]), heads(parts[3]), {causal = true})
  end

  it("has attention write its heads side by side, and its gradients into one array", function()
    assert.equal(2, steps_of(function(qkv, g)
      local result, pullback = ty.vjp(function(own) return merged(attend(own)) end, qkv)
      return result, pullback(g)
    end, random(2, 9, 72), random(2, 9, 24)))
  end)

  it("has attention read what a copy would have read", function()
    assert.equal(2, steps_of(function(x)
      local copy = heads(x:cumsum(3)):contiguous()
      return nn.attention(copy, copy, copy)
    end, random(2, 9, 24)))
  end)

  it("keeps a copy whose two sides come to differ", function()
    for _, f in ipairs{
      function(qkv) -- The copy is written, and the gradient then needs the original.
        return ty.grad(function(own) return merged(attend(own)):mul_(3):sum() end)(qkv)
      end,
      function(qkv) -- The source is written before attention reads the copy.
        local x = qkv:narrow(3, 1, 24):cumsum(3)
        local copy = heads(x):contiguous()
        return x:mul_(2), nn.attention(copy, copy, copy)
      end,
      function(qkv) -- The target is read between attention and the copy.
        local target = qkv:narrow(3, 1, 24):cumsum(3)
        local result = attend(qkv)
        local before = target:cumsum(2)
        heads(target):copy_(result)
        return before, target
      end,
      function(qkv) -- The target is what attention reads.
        local x = qkv:cumsum(3)
        heads(x:narrow(3, 25, 24)):copy_(attend(x))
        return x
      end,
      function(qkv) -- Two gradients go to places that overlap.
        local parts, target = qkv:split(24, 3), qkv:cumsum(3)
        local gradients = ty.grad(function(p) return nn.attention(p[1], p[2], p[3]):sum() end){
          heads(parts[1]):clone(), heads(parts[2]):clone(), heads(parts[3]):clone(),
        }
        heads(target:narrow(3, 9, 24)):copy_(gradients[3])
        heads(target:narrow(3, 1, 24)):copy_(gradients[1])
        return target
      end,
      function(qkv) return attend(qkv):transpose(3, 4):contiguous() end,
      function(qkv) return ty.cat({qkv:narrow(3, 1, 1), merged(attend(qkv))}, 3) end,
    } do
      steps_of(f, random(2, 9, 72))
    end
  end)

  it("computes an activation again for the backward pass, unless its input has changed #large", function()
    local x, weights = random(1280, 16), {}
    for i = 1, 12 do weights[i] = {up = random(1024, 16) / 4, down = random(16, 1024) / 99} end
    local function activations_held(activate)
      local _, text = steps_of(ty.grad(function(layers)
        local y = x
        for _, layer in ipairs(layers) do y = y + nn.linear(activate(y, layer), layer.down) end
        return y:mean()
      end), weights)
      return text:match("with ([%d.]+) MiB") // 5
    end
    assert.is_true(activations_held(function(y, layer) return nn.linear(y, layer.up):gelu() * 0.5 end) <= 19)
    assert.is_true(activations_held(function(y, layer) return nn.linear(y, layer.up):gelu() end) <= 19)
    steps_of(function(y)
      local input = y:cumsum(1)
      local output, other = input:sin(), y[1]
      input:cumsum(2, {out = input})
      for _ = 1, 30 do other = other:cumsum(1) / 1024 end
      return input:cos():max(1), output:cumsum(1):max(1), other
    end, random(1024, 1024) / 32)
  end)

  it("computes each of two results again before the chain that needs it", function()
    steps_of(function(a, b, w, s)
      local x, y = a:exp(), b:exp()
      local means = x:mean() + y:mean()
      for _ = 1, 70 do s = s:matmul(s):t() end
      return x:matmul(w), a * y, b * x, means, s
    end, random(1024, 1024), random(1024, 1024), random(1024, 2) / 32, ty.eye(2, {device = device}))
  end)

  it("puts a large result in the place of an input that nothing else needs", function()
    local x = random(1024, 2048)
    local function mebibytes(f) return select(2, steps_of(f, x)):match("with ([%d.]+) MiB") // 1 end
    assert.equal(8, mebibytes(function(y) return (y:cumsum(1):sin() * 2):topk(1, 2) end))
    assert.equal(16, mebibytes(function(y)
      local sums = y:cumsum(1)
      return (sums:view(2048, 1024):t() + sums):topk(1, 2)
    end))
  end)
end)
