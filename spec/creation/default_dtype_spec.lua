local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local models = require "spec.support.language_models"
local samples = require "spec.support.samples"

local function in_float64(f, ...)
  local _ <close> = ty.use_dtype "float64"
  return f(...)
end

local function made() return ty.zeros(1):dtype() end

describe("the default dtype", function()
  after_each(function() ty.set_default_dtype "float32" end)

  it("is set for the program, in every coroutine", function()
    assert.equal("float32", ty.default_dtype())
    assert.equal("float32", ty.set_default_dtype "float64")
    assert.same({"float64", "float64", "float64"}, {ty.default_dtype(), made(), coroutine.wrap(made)()})
    assert.equal("float64", ty.set_default_dtype "float32")
    assert.equal("float32", made())
  end)

  it("is set for a block, which nests and outranks the program's", function()
    do
      local _ <close> = ty.use_dtype "float64"
      do
        local _ <close> = ty.use_dtype "float32"
        ty.set_default_dtype "float64"
        assert.same({"float32", "float32"}, {ty.default_dtype(), made()})
        ty.set_default_dtype "float32"
      end
      assert.equal("float64", made())
    end
    assert.equal("float32", made())
  end)

  it("comes back after an error, which has its usual message", function()
    expect.error(function() in_float64(function() ty.zeros(-1) end) end, "zeros: ", "-1")
    assert.equal("float32", made())
  end)

  it("stays in a coroutine that yields or dies inside the block", function()
    local thread = coroutine.create(function()
      local _ <close> = ty.use_dtype "float64"
      coroutine.yield(made())
      error(made(), 0)
    end)
    assert.same({true, "float64"}, {coroutine.resume(thread)})
    assert.equal("float32", made())
    assert.same({false, "float64"}, {coroutine.resume(thread)})
    assert.equal("float32", made())
    coroutine.close(thread)
  end)

  it("is float32 or float64", function()
    expect.error(function() ty.set_default_dtype "float16" end, "float32", "float64", "float16")
    expect.error(function() ty.use_dtype() end, "float32", "float64")
    expect.error(function() ty.default_dtype "float64" end, "ty.set_default_dtype", "ty.use_dtype")
  end)

  it("does not change how bytes are read", function()
    expect.tensor(in_float64(ty.from_bytes, string.pack("<f", 1.5), {1}), {1.5}, "float32")
  end)

  it("does not change an operation on float32, or its gradients", function()
    local function dtypes_of(run, inputs)
      local dtypes = {}
      for i, result in ipairs{select(2, pcall(run, inputs))} do
        dtypes[i] = ty.is_tensor(result) and result:dtype() or type(result)
      end
      return dtypes
    end
    for _, operation in ipairs(samples.operations()) do
      for _, case in ipairs(samples.cases_of(operation)) do
        if case.shapes[1] and not case.needs_gpu and not case.text:find("ty%.[%w_]+[({][%d{]") then
          local run = samples.compiled(case.text:gsub("invertible", ""), "cpu")
          local function gradient(inputs)
            return table.unpack((ty.grad(function(x) return run(x):sum() end)(inputs)))
          end
          for _, f in ipairs{run, gradient} do
            assert.same(dtypes_of(f, samples.inputs(case.shapes, "cpu", "float32")),
              in_float64(dtypes_of, f, samples.inputs(case.shapes, "cpu", "float32")), case.text)
          end
        end
      end
    end
  end)
end)

devices.each("with float64 for the default", function(device, tensor)
  local here = {device = device}

  it("floats with nothing to follow are float64", function()
    local _ <close> = ty.use_dtype "float64"
    local integers = tensor{1, 2, 4}
    for i, result in ipairs{
      ty.empty(1, here), ty.zeros(1, here), ty.ones(1, here), ty.eye(1, here), ty.rand(1, here), ty.randn(1, here),
      ty.linspace(0, 1, 2, here), ty.gamma(2, here), integers:poisson(), integers:std(), integers:norm(),
      integers:softmax(1), integers:quantile(0.5), integers:logsumexp(), integers:cov(), integers:gt(1):mean(),
      ty.nn.Linear(2, 2, here).bias, ty.nn.Embedding(2, 2, here).weight, ty.nn.BatchNorm(2, here).running_var,
    } do
      assert.equal("float64", result:dtype(), i)
    end
    expect.tensor(tensor{0.1, 1}, {0.1, 1}, "float64")
    expect.tensor(ty.full({1}, 0.1, here), {0.1}, "float64")
    expect.tensor(ty.range(0, 0.2, 0.1, here), {0, 0.1, 0.2}, "float64")
    expect.tensor(integers / 3, {1 / 3, 2 / 3, 4 / 3}, "float64")
    expect.tensor(0.1 * integers, {0.1, 0.2, 0.4}, "float64")
    expect.tensor(integers:gt(1):where(0.1, 0.7), {0.7, 0.1, 0.1}, "float64")
    expect.near(integers:sqrt(), {1, math.sqrt(2), 2}, "float64")
    expect.near(integers:mean(), 7 / 3, "float64")
    assert.equal("complex128", ty.complex(integers, integers):dtype())
  end)

  it("other dtypes stay", function()
    local _ <close> = ty.use_dtype "float64"
    local narrow, integers = tensor({1, 2}, "float32"), tensor{1, 2}
    for i, result in ipairs{narrow * 0.1, 0.1 * narrow, integers / narrow, narrow:zeros_like(), ty.gamma(2, narrow)} do
      assert.equal("float32", result:dtype(), i)
    end
    assert.same({"int64", "int64"}, {integers:dtype(), ty.range(1, 3):dtype()})
    local half = tensor({1, 2}, "bfloat16")
    local optimizer = ty.optim.adam(half)
    optimizer:step(half:clone())
    assert.equal("float32", optimizer:state().exp_avg:dtype())
  end)

  it("a compiled function is recorded again", function()
    local third, integers = ty.compile(function(x) return x / 3 end), tensor{1}
    local in_block = ty.compile(function(x) return in_float64(ty.div, x, 3) end)
    for _ = 1, 3 do
      expect.near(third(integers), {1 / 3}, "float32")
      expect.tensor(in_float64(third, integers), {1 / 3}, "float64")
      expect.tensor(in_block(integers), {1 / 3}, "float64")
    end
  end)

  it("the backward pass sees it, though the block has ended", function()
    local function tenth() return ty.tensor(0.1, here) end
    local checkpointed = ty.checkpoint(function(x) return (x * tenth()):pow(2) end)
    local custom = ty.custom_vjp(function(x) return x * tenth() end, function(g) return g * tenth() end)
    local function gradient_of(f) return ty.grad(function(x) return in_float64(f, x) end)(tensor(1, "float64")) end
    expect.near(gradient_of(checkpointed), 0.02, "float64")
    expect.tensor(gradient_of(custom), 0.1, "float64")
  end)

  it("a language model gives what it always does", function()
    local config = models.config("llama")
    local _, weights = models.random(config)
    local function results()
      local model = ty.text.build(config, function(name) return weights[name]:clone() end, here)
      local options = {max_tokens = 4, temperature = 0.7, top_p = 0.9, top_k = 20, repetition_penalty = 1.1,
        generator = ty.generator(1)}
      return {model:logits{3, 4}:totable(), model:generate({3, 4}, options):finish().ids}
    end
    assert.same(results(), in_float64(results))
  end)
end)
