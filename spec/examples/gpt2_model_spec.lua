local ty = require "tycho"
local counted = require "spec.support.counted"
local devices = require "spec.support.devices"
local gpt2 = require "spec.support.gpt2"
local Model = require "examples.gpt2.model"

local TOKENS, VOCABULARY = {3, 17, 40, 1, 17, 9, 22, 5}, 40

-- The network as its paper has it, with no cache and no fused layer: the logits after each token.
local function reference(tokens)
  local tensors = gpt2.tensors(VOCABULARY)
  for name, tensor in pairs(tensors) do tensors[name] = tensor:to("float64") end
  local function affine(name, x, apply) return apply(x, tensors[name .. ".weight"]) + tensors[name .. ".bias"] end
  local function linear(name, x) return affine(name, x, ty.matmul) end
  local function norm(name, x)
    x = x - x:mean(2, {keepdim = true})
    return affine(name, x / ((x * x):mean(2, {keepdim = true}) + 1e-5):sqrt(), ty.mul)
  end
  local count, future = #tokens, ty.full({#tokens, #tokens}, -math.huge):triu(1)
  local x = tensors["wte.weight"][ty.tensor(tokens)] + tensors["wpe.weight"]:narrow(1, 1, count)
  for block = 0, gpt2.config.n_layer - 1 do
    local prefix, heads, outputs = ("h.%d."):format(block), gpt2.config.n_head, {}
    local parts = linear(prefix .. "attn.c_attn", norm(prefix .. "ln_1", x)):chunk(3 * heads, 2)
    for head = 1, heads do
      local q, k, v = parts[head], parts[heads + head], parts[2 * heads + head]
      outputs[head] = (q:matmul(k:t()) / math.sqrt(q:size(2)) + future):softmax(2):matmul(v)
    end
    x = x + linear(prefix .. "attn.c_proj", ty.cat(outputs, 2))
    local h = linear(prefix .. "mlp.c_fc", norm(prefix .. "ln_2", x))
    x = x + linear(prefix .. "mlp.c_proj", h / 2 * (1 + (math.sqrt(2 / math.pi) * (h + 0.044715 * h ^ 3)):tanh()))
  end
  return norm("ln_f", x):matmul(tensors["wte.weight"]:t())
end

local function collect(iterator)
  local tokens = {}
  for token in iterator do tokens[#tokens + 1] = token end
  return tokens
end

devices.each("the model of examples/gpt2", function(device, tensor)
  local function new_model(dtype)
    return Model.new(gpt2.tensors(VOCABULARY), gpt2.config, {device = device, dtype = dtype})
  end

  local function check(got, want, tolerance)
    local difference = (got:cpu():to("float64") - want):norm():item() / want:norm():item()
    assert.is_true(difference <= tolerance, "the logits differ by " .. difference)
  end

  for dtype, tolerance in pairs{float64 = 1e-12, float32 = 1e-4, float16 = 3e-2} do
    it("gives the logits of a whole prompt in " .. dtype, function()
      local model = new_model(dtype)
      local cache = model:new_cache(#TOKENS)
      check(model:forward(tensor(TOKENS), cache.slots, cache), reference(TOKENS)[-1], tolerance)
    end)

    for mode, prepare in pairs{eager = function(step) return step end, compiled = ty.compile} do
      it(("gives the same token by token, %s, in %s"):format(mode, dtype), function()
        local model, want = new_model(dtype), reference(TOKENS)
        local cache = model:new_cache(#TOKENS + 5)
        local step = prepare(function(token, position) return model:forward(token, position, cache) end)
        for position, token in ipairs(TOKENS) do
          check(step(tensor{token}, tensor{position}), want[position], tolerance)
        end
      end)
    end
  end

  it("generates the likeliest tokens, up to its last position", function()
    local want = {table.unpack(TOKENS)}
    while #want < gpt2.POSITIONS do want[#want + 1] = reference(want)[-1]:argmax():item() end
    local model, count = new_model("float64"), gpt2.POSITIONS - #TOKENS
    assert.are.same({table.unpack(want, #TOKENS + 1)}, collect(model:generate(TOKENS, count, 0)))
    assert.are.same({table.unpack(want, #TOKENS + 1)}, collect(model:generate(TOKENS, count, 1e-300)))
  end)

  it("records its step once", function()
    local compile, recordings = ty.compile, nil
    finally(function() ty.compile = compile end)
    function ty.compile(f)
      ty.compile = compile
      f, recordings = counted(f)
      return f
    end
    assert.are.equal(10, #collect(new_model("float32"):generate(TOKENS, 10, 1)))
    assert.are.equal(1, recordings())
  end)

  it("draws by the seed", function()
    local model = new_model("float32")
    local function draw(seed) return collect(model:generate(TOKENS, 12, 2, ty.generator(seed))) end
    assert.are.same(draw(1), draw(1))
    assert.are_not.same(draw(1), draw(2))
  end)
end)
