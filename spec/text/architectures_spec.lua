local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local models = require "spec.support.language_models"

local nn = ty.nn

-- ---- The architectures again, a head at a time in float64, with no fused operation ----

local function turned(head, frequency_of)
  local half, angles = head:size(2) // 2, ty.zeros{#head, head:size(2) // 2, dtype = "float64"}
  for i = 1, half do angles[{{}, i}] = ty.range(0, #head - 1):to("float64") * frequency_of((1 - i) / half) end
  local first, second = table.unpack(head:chunk(2, 2))
  return ty.cat({first * angles:cos() - second * angles:sin(), second * angles:cos() + first * angles:sin()}, 2)
end

local function attended(q, k, v, scale, window)
  local is_seen = ty.ones{#q, #q, dtype = "bool"}:tril():triu(1 - (window or #q))
  return is_seen:where(q:matmul(k:t()) * scale, -math.huge):softmax(2):matmul(v)
end

local function gelu(x)
  return 0.5 * x * (1 + ((2 / math.pi) ^ 0.5 * (x + 0.044715 * x ^ 3)):tanh())
end

local function plain_llama(weights, ids, case)
  local function linear(x, name) return x:matmul(weights[name .. ".weight"]:t()) + (weights[name .. ".bias"] or 0) end
  local function norm(x, name)
    local weight = weights[name .. ".weight"]
    return weight and x / ((x * x):mean(2, {keepdim = true}) + 1e-6):sqrt() * (weight + (case.is_gemma and 1 or 0)) or x
  end
  local x = weights["model.embed_tokens.weight"]:index_select(1, ty.tensor(ids) + 1) * (case.is_gemma and 32 ^ 0.5 or 1)
  for layer = 1, 2 do
    local name, heads, window = ("model.layers.%d."):format(layer - 1), {}, (case.windows or {})[layer]
    local input = norm(x, name .. "input_layernorm")
    local function head(part, index)
      local rows = linear(input, ("%sself_attn.%s_proj"):format(name, part)):narrow(2, 8 * index - 7, 8)
      if part == "v" then return rows end
      return turned(norm(rows, ("%sself_attn.%s_norm"):format(name, part)), function(exponent)
        return case.frequency and case.frequency(exponent, window) or 10000 ^ exponent
      end)
    end
    for i = 1, 4 do
      local group = (i + 1) // 2
      heads[i] = attended(head("q", i), head("k", group), head("v", group), case.scale or 8 ^ -0.5, window)
    end
    local mixed = linear(ty.cat(heads, 2), name .. "self_attn.o_proj")
    x = x + (case.is_gemma and norm(mixed, name .. "post_attention_layernorm") or mixed)
    input = norm(x, name .. (case.is_gemma and "pre_feedforward_layernorm" or "post_attention_layernorm"))
    local gate = linear(input, name .. "mlp.gate_proj")
    local inner = (case.is_gemma and gelu(gate) or gate * gate:sigmoid()) * linear(input, name .. "mlp.up_proj")
    x = x + norm(linear(inner, name .. "mlp.down_proj"), name .. "post_feedforward_layernorm")
  end
  return linear(norm(x, "model.norm"), case.is_gemma and "model.embed_tokens" or "lm_head")
end

local function plain_gpt2(weights, ids)
  local function affine(name, combine, x)
    return combine(x, weights[("transformer.%s.weight"):format(name)]) + weights[("transformer.%s.bias"):format(name)]
  end
  local function norm(x, name)
    local centred = x - x:mean(2, {keepdim = true})
    return affine(name, ty.mul, centred / ((centred * centred):mean(2, {keepdim = true}) + 1e-5):sqrt())
  end
  local embeddings = weights["transformer.wte.weight"]
  local x = embeddings:index_select(1, ty.tensor(ids) + 1) + weights["transformer.wpe.weight"]:narrow(1, 1, #ids)
  for _, name in ipairs{"h.0.", "h.1."} do
    local parts, heads = affine(name .. "attn.c_attn", ty.matmul, norm(x, name .. "ln_1")):split(8, 2), {}
    for i = 1, 4 do heads[i] = attended(parts[i], parts[4 + i], parts[8 + i], 8 ^ -0.5) end
    x = x + affine(name .. "attn.c_proj", ty.matmul, ty.cat(heads, 2))
    local inner = gelu(affine(name .. "mlp.c_fc", ty.matmul, norm(x, name .. "ln_2")))
    x = x + affine(name .. "mlp.c_proj", ty.matmul, inner)
  end
  return norm(x, "ln_f"):matmul(embeddings:t())
end

-- The frequencies are 1, 0.1, 0.01 and 0.001, and the divisors are worked out by hand for each.
local function divided_by(divisors)
  return function(exponent) return 10000 ^ exponent / divisors[1 - 4 * exponent] end
end

local CASES = {
  {"Llama", "llama", {attention_bias = true, mlp_bias = true}},
  {"Llama 3", "llama", {rope_scaling = {
    rope_type = "llama3", factor = 8, low_freq_factor = 1, high_freq_factor = 4, original_max_position_embeddings = 100,
  }}, frequency = divided_by{1, 1 / (1 / 8 + 7 / 8 * (5 / math.pi - 1) / 3), 8, 8}},
  {"Mistral", "mistral", {sliding_window = 5, rope_parameters = {rope_type = "default", rope_theta = 300}},
    windows = {5, 5}, frequency = function(exponent) return 300 ^ exponent end},
  {"Qwen 2", "qwen2", {use_sliding_window = true, sliding_window = 4, max_window_layers = 1}, windows = {[2] = 4}},
  {"Qwen 3 with YaRN", "qwen3", {rope_scaling = {type = "yarn", factor = 4, original_max_position_embeddings = 100}},
    frequency = divided_by{1, 1.6, 4, 4}, scale = 8 ^ -0.5 * (1 + math.log(4) / 10) ^ 2},
  {"Gemma 3", "gemma3_text", {
    sliding_window = 5, sliding_window_pattern = 2, query_pre_attn_scalar = 25,
    rope_scaling = {rope_type = "linear", factor = 8},
  }, is_gemma = true, windows = {5}, scale = 0.2,
    frequency = function(exponent, window) return window and 10000 ^ exponent or 1e6 ^ exponent / 8 end},
  {"GPT-2", "gpt2", {}, plain = plain_gpt2},
}

local function distance(got, want)
  return ((got:cpu():to("float64") - want):norm() / want:norm()):item()
end

for _, case in ipairs(CASES) do
  devices.each(case[1], function(device)
    local config, ids = models.config(case[2], case[3]), models.ids(12)

    it("gives the logits of its formulas, in each dtype", function()
      for dtype, tolerance in pairs{float64 = 1e-6, float32 = 1e-5, bfloat16 = 0.1} do
        local model, weights = models.random(config, {device = device, dtype = dtype})
        local wide = ty.tree.map(function(weight) return weight:to("float64") end, weights)
        assert.is_true(distance(model:logits(ids), (case.plain or plain_llama)(wide, ids, case)) < tolerance, dtype)
      end
    end)

    it("generates through its cache what it gives without one", function()
      local model = models.random(config, {device = device})
      assert.are.same(models.greedy(model, ids, 8), model:generate(ids, {max_tokens = 8}):finish().ids)
    end)

    it("stays close when it is quantised", function()
      local model = models.random(config, {device = device, quantize = "q8_0", dtype = "float32"})
      local error = distance(model:logits(ids), models.random(config, {dtype = "float64"}):logits(ids))
      assert.is_true(error > 0 and error < 0.1, error)
      assert.are.equal(3, #model:generate(ids, {max_tokens = 3}):finish().ids)
    end)
  end)
end

devices.each("a language model", function(device)
  local config, ids = models.config("llama"), models.ids(9)

  local function loss(model)
    return nn.cross_entropy(model(ids):narrow(1, 1, #ids - 1), ty.tensor(ids, {device = device})[{{2, -1}}] + 1)
  end

  local function train(model, lr)
    local optimizer, step = ty.optim.adam(model, {lr = lr}), ty.value_and_grad(loss)
    for _ = 1, 25 do optimizer:step((select(2, step(model)))) end
  end

  local function recited(model)
    return {ids[1], table.unpack(model:generate({ids[1]}, {max_tokens = #ids - 1}):finish().ids)}
  end

  local function with_lora(base, scale)
    local outputs, inputs = table.unpack(base.weight:shape())
    local down = ty.randn{8, inputs, device = device, generator = ty.generator(outputs)} / 4
    return nn.Module({base = base, down = down, up = ty.zeros{outputs, 8, device = device}}, function(self, x)
      return self.base(x) + nn.linear(nn.linear(x, self.down), self.up) * scale.value
    end)
  end

  it("takes lists and tensors, and batches of them", function()
    local model, other = models.random(config, {device = device}), models.ids(9, 2)
    local batch = model:logits{ids, other}
    expect.shape(batch, {2, 9, 260})
    ty.assert_close(model:logits(ty.tensor(other, {dtype = "int32"})), batch[2], {atol = 1e-4, rtol = 0})
    ty.assert_close(model(ty.tensor({ids}, {device = device}))[1], batch[1], {atol = 1e-4, rtol = 0})
  end)

  it("refuses ids that it has no place for", function()
    local model = models.random(config, {device = device})
    expect.error(function() model:logits{1, 260} end, "logits: ", "from 0 to 259, got 260")
    expect.error(function() model:logits{-1} end, "from 0 to 259")
    expect.error(function() model:logits{} end, "no tokens")
    expect.error(function() model:logits{{1}, {1, 2}} end, "differ in length")
    expect.error(function() model:logits(ty.ones(2)) end, "integers")
    expect.error(function() model:logits(models.ids(101)) end, "101 tokens", "100 positions")
    expect.error(function() model:generate("text") end, "generate: ", "no tokenizer")
  end)

  for _, model_type in ipairs{"llama", "gpt2"} do
    it("generates what it has since been trained on, as " .. model_type, function()
      local model = models.random(models.config(model_type), {device = device})
      assert.are_not.same(ids, recited(model))
      train(model, 0.01)
      assert.are.same(ids, recited(model))
    end)
  end

  it("learns through LoRA over quantised weights", function()
    local model, scale = models.random(config, {device = device, quantize = "q8_0", dtype = "float32"}), {value = 1}
    local before = recited(model:freeze())
    for _, layer in ipairs(model.model.layers) do
      layer.self_attn.v_proj = with_lora(layer.self_attn.v_proj, scale)
      layer.mlp.down_proj = with_lora(layer.mlp.down_proj, scale)
    end
    train(model, 0.05)
    assert.are.same(ids, recited(model))
    scale.value = 0
    assert.are.same(before, recited(model))
  end)

  it("is watched by a compiled function of the user's", function()
    local model = models.random(config, {device = device})
    local logits, tensor = ty.compile(function(x) return model:logits(x) end), ty.tensor(ids, {device = device})
    logits(tensor)
    model.model.layers[2].mlp.up_proj = function(x) return x:tile(2) end
    ty.assert_close(logits(tensor), model:logits(ids), {atol = 1e-4, rtol = 0})
    assert.is_nil(ty.explain(logits):find("recorded for each call"))
  end)

  it("goes on after a move or a cast", function()
    local model = models.random(models.config("qwen2"), {dtype = "bfloat16"})
    local want = model:logits(ids):to("float64")
    recited(model)
    expect.error(function() model:to("int8") end, "to: expected a float dtype")
    assert.is_true(distance(model:to(device):logits(ids), want) < 0.1)
    assert.is_true(distance(model:to("float64"):logits(ids), want) < 1e-5)
    assert.are.same(models.greedy(model, {ids[1]}, #ids - 1), {table.unpack(recited(model), 2)})
  end)
end)
