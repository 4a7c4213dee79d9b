-- Training in a half type loses nothing to rounding.
local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"

local nn = ty.nn

for _, dtype in ipairs{"bfloat16", "float16"} do
  devices.each("an optimiser of " .. dtype, function(_, tensor)
    local function stepped(optimizer, gradient, count)
      for _ = 1, count do optimizer:step(gradient) end
      return optimizer
    end

    it("follows float32 through updates that are each too small to round", function()
      for name, options in pairs{adam = {}, adamw = {lr = 1e-4}, sgd = {lr = 1e-5, momentum = 0.9}} do
        local half, single = {tensor({1}, dtype), tensor{1.0}, tensor({1, 2}, dtype)}, tensor{1.0}
        local ones = {half[1]:ones_like(), single:ones_like(), half[3]:ones_like()}
        local optimizer = ty.optim[name](half, options)
        local step = ty.compile(function() optimizer:step(ones) end)
        stepped(optimizer, ones, 250)
        for _ = 1, 250 do step() end
        stepped(ty.optim[name](single, options), ones[2], 500)
        local want = single:to(dtype)[1]
        assert.same({want, single[1], want}, {half[1][1], half[2][1], half[3][1]})
        assert.is_true(name ~= "adam" or want == 0.5)
      end
    end)

    it("starts afresh from each element that is written, and goes on with the others", function()
      local w = tensor({1, 1}, dtype)
      local optimizer = stepped(ty.optim.sgd(w, {lr = 2 ^ -14}), w:ones_like(), 1)
      w[1] = 2 ^ -12
      stepped(optimizer, w:ones_like(), 1)
      expect.tensor(w, {3 * 2 ^ -14, 1})
      expect.tensor(optimizer:state().master, {3 * 2 ^ -14, 1 - 2 ^ -13})
    end)

    it("resumes to the same bits, and takes a state with no master copies or for other dtypes", function()
      local w, gradient = {tensor({1}, dtype)}, {tensor({1}, dtype)}
      local optimizer = stepped(ty.optim.adam(w, {lr = 1e-4}), gradient, 7)
      local twin, state = {w[1]:clone()}, optimizer:state()
      local resumed = ty.optim.adam(twin, {lr = 1e-4}):load_state_(state)
      local want = stepped(optimizer, gradient, 9):state()["master.0"]
      assert.is_true(stepped(resumed, gradient, 9):state()["master.0"]:equal(want))
      ty.optim.adam{tensor{1.0}}:load_state_(state)
      state["master.0"] = nil
      local start = twin[1][1]
      assert.near(start - 1e-4, stepped(resumed:load_state_(state), gradient, 1):state()["master.0"][1], 1e-6)
    end)
  end)

  devices.each_real("pooling in " .. dtype, function(device)
    it("sums the gradients of overlapping windows in float32", function()
      local image = ty.ones{1, 1, 59, 59, dtype = dtype, device = device}
      image[{1, 1, 30, 30}] = 2
      for pool, want in pairs{avg_pool2d = 1, max_pool2d = 900} do
        expect.tensor(ty.grad(function(x) return nn[pool](x, 30, {stride = 1}):sum() end)(image):max(), want)
      end
    end)
  end)

  devices.each("layers in " .. dtype, function(device, tensor)
    it("keep running statistics in float32", function()
      for _, values in ipairs{{-300, 0, 300}, {9, 10, 11}} do
        local where = {dtype = dtype, device = device}
        for _, norm in ipairs{nn.BatchNorm(1):to(where), nn.BatchNorm(1, where)} do
          local x = tensor(values, dtype):view(3, 1)
          for _ = 1, 200 do norm(x) end
          expect.values(norm.running_mean, {values[2]}, {dtype = "float32", atol = 1e-4})
          expect.values(norm:eval()(x), {-1, 0, 1}, {dtype = dtype, atol = 1e-4})
        end
      end
    end)

    it("of a script's own keep running statistics in float32 too", function()
      local parts = {running_level = tensor{0.0}, offset = tensor{0.0}}
      setmetatable(parts, {__buffers = {running_level = true, offset = true}})
      local module = nn.Module(parts, print):to(dtype)
      assert.same({"float32", dtype}, {module.running_level:dtype(), module.offset:dtype()})
    end)

    it("sum the gradients of float32 parameters in float32", function()
      local rows = ty.ones{70001, 2, dtype = dtype, device = device}
      local norm = nn.LayerNorm(2, {device = device})
      expect.tensor(ty.grad(function(m) return m(rows):to("float32"):sum() end)(norm).bias, {70001, 70001})
    end)

    it("have gradients where a result has been rounded to 1, or has overflowed", function()
      local first_share = ty.grad(function(x) return x:softmax(1):select(1, 1) end)
      expect.values(first_share(tensor({7, 0}, dtype)), {9.1e-4, -9.1e-4}, {atol = 1e-5})
      expect.values(ty.grad(ty.blas.nrm2)(tensor({60000, 60000}, dtype)), {0.707, 0.707}, {atol = 3e-3})
    end)

    it("take float32 weights, statistics and masks, with gradients", function()
      local generator = ty.generator(1)
      local function draw(...) return ty.randn({...}, {device = device, generator = generator}):to(dtype) end
      local x, weight, bias, mask = draw(8, 16), draw(16), draw(16), draw(8, 8)
      local queries = draw(300, 16)
      local masks = {mask:to("float32") + 1e5, draw(300, 300):to("float32") * 1.001}
      masks[1][{{}, 1}] = -math.huge
      for _, layer in ipairs{
        function(v, w, b) return nn.layer_norm(v, w, b) end,
        function(v, w) return nn.layer_norm(v, w, bias:to(v:dtype())) end,
        function(v, w) return nn.rms_norm(v, w) end,
        function(v, w, b) return nn.batch_norm(v, b:zeros_like(), b:ones_like(), w, b, {training = true}) end,
        function(v, w, b) return nn.batch_norm(v, b:detach(), b:detach():abs() + 1, w:to(v:dtype()), b) end,
        function(v) return nn.attention(v, v, v, {mask = masks[1]}) end,
        function(v) return nn.attention(v:narrow(1, 1, 1), v, v, {mask = masks[1][1]}) end,
        function(v)
          local q = queries:to(v:dtype())
          return nn.attention(q, q, q, {mask = masks[2]})
        end,
      } do
        local function run(v)
          return ty.grad(function(p)
            local y = layer(table.unpack(p))
            return y:to("float32"):sin():sum(), y
          end){v, weight:to("float32"), bias:to("float32")}
        end
        local gradients, y = run(x)
        local want_gradients, want = run(x:to("float32"))
        assert.same({dtype, dtype, "float32"}, {y:dtype(), gradients[1]:dtype(), gradients[2]:dtype()})
        ty.assert_close(y:to("float32"), want, {rtol = 0.02, atol = 0.03})
        for i = 1, 3 do ty.assert_close(gradients[i]:to("float32"), want_gradients[i], {rtol = 0.05, atol = 0.15}) end
      end
    end)
  end)
end

devices.each("batch_norm in float64", function(_, tensor)
  it("is right where the squares are out of range", function()
    for _, size in ipairs{1e160, 1e308, 1e-170} do
      local x = tensor({{-size, 1}, {0, 2}, {size, 3}}, "float64")
      local mean, variance = x[1]:zeros_like(), x[1]:zeros_like()
      local function normalized(v) return nn.batch_norm(v, mean, variance, {training = true, eps = 0, momentum = 1}) end
      local root = math.sqrt(1.5)
      expect.values(normalized(x), {-root, -root, 0, 0, root, root}, {atol = 1e-14})
      expect.values(variance, {size * size, 1}, {ulps = 4})
      local gradient = ty.grad(function(v) return normalized(v):select(1, 2):sum() end)(x)
      expect.values(gradient:select(2, 1) * size / root, {-1 / 3, 2 / 3, -1 / 3}, {atol = 1e-12})
    end
  end)
end)

devices.each_real("a net with layer norms", function(device)
  it("learns in bfloat16 as in float32, at a small rate #large", function()
    local function final_loss(dtype)
      ty.seed(1)
      local x = ty.randn{256, 32, device = device}
      local labels = x:matmul(ty.randn{32, 50, device = device}):argmax(2)
      local model = nn.Sequential{
        nn.Linear(32, 64), nn.LayerNorm(64), ty.gelu, nn.Linear(64, 64), nn.LayerNorm(64), ty.gelu, nn.Linear(64, 50),
      }:to{device = device, dtype = dtype}
      local optimizer, loss = ty.optim.adam(model, {lr = 1e-4}), nil
      local loss_and_gradients = ty.value_and_grad(function(m) return nn.cross_entropy(m(x:to(dtype)), labels) end)
      local step = ty.compile(function()
        local value, gradients = loss_and_gradients(model)
        optimizer:step(gradients)
        return value
      end)
      for _ = 1, 600 do loss = step() end
      return loss:item()
    end
    local want = final_loss("float32")
    assert.is_true(want < 2.5)
    assert.near(want, final_loss("bfloat16"), 0.05 * want)
  end)
end)
