local json = require "dkjson"
local ty = require "tycho"
local checkpoints = require "spec.support.checkpoints"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local files = require "spec.support.files"
local memory = require "spec.support.memory"
local models = require "spec.support.language_models"

local IDS = models.ids(10)

local function expect_same(got, want)
  ty.assert_close(got:logits(IDS), want:logits(IDS), {atol = 1e-4, rtol = 0})
end

local function renamed(tensors, rename)
  local result = {}
  for name, tensor in pairs(tensors) do result[rename(name)] = tensor end
  return result
end

devices.each("loading safetensors", function(device)
  local folder, config = files.folder(), models.config("llama")
  local model, tensors = models.random(config, {device = device})

  local function load(options) return ty.text.load(folder.root, models.merged({device = device}, options)) end

  it("reads back what ty.save wrote of each architecture", function()
    for _, model_type in ipairs{"llama", "mistral", "qwen2", "qwen3", "gemma3_text", "gpt2"} do
      local saved = models.random(models.config(model_type), {device = device})
      models.write(folder, models.config(model_type), saved)
      expect_same(load(), saved)
    end
    local gpt2 = load()
    assert.is_true(rawequal(gpt2.lm_head.weight, gpt2.transformer.wte.weight))
    expect.shape(gpt2.transformer.h[1].mlp.c_fc.weight, {32, 128})
  end)

  it("reads shards, and needs no tokenizer", function()
    local shards, map = {{}, {}}, {}
    for name, tensor in pairs(tensors) do
      shards[#name % 2 + 1][name], map[name] = tensor, ("%d.safetensors"):format(#name % 2 + 1)
    end
    for i, shard in ipairs(shards) do ty.save(folder:path(i .. ".safetensors"), shard) end
    folder:write("model.safetensors.index.json", json.encode{weight_map = map})
    folder:write("config.json", "\u{FEFF}" .. json.encode(config))
    expect_same(load(), model)
    assert.is_nil(load().tokenizer)
    folder:shell("rm 2.safetensors")
    expect.error(function() load() end, "has no 2.safetensors")
  end)

  it("reads pytorch_model.bin, also in pieces", function()
    folder:write("config.json", json.encode(config))
    folder:write("pytorch_model.bin", checkpoints.legacy(checkpoints.of(tensors)))
    expect_same(load(), model)
    local embeddings = ty.text.load(folder.root, {quantize = "q8_0"}).model.embed_tokens.weight
    local whole = ty.quantize(tensors["model.embed_tokens.weight"]:to("cpu"), "q8_0")
    assert.is_true(embeddings:dequantize("float32"):equal(whole:dequantize("float32")))
  end)

  it("finds the text model in a multimodal checkpoint", function()
    local gemma, weights = models.random(models.config("gemma3_text"), {device = device})
    for _, prefix in ipairs{"language_model.model", "model.language_model"} do
      local stored = renamed(weights, function(name) return (name:gsub("^model", prefix)) end)
      stored["vision_tower.weight"] = ty.ones(1)
      models.write(folder, {model_type = "gemma3", text_config = models.config("gemma3_text")}, stored)
      expect_same(load(), gemma)
    end
  end)

  it("unties a head that differs from the embeddings", function()
    models.write(folder, models.config("llama", {tie_word_embeddings = true}), tensors)
    expect_same(load(), model)
  end)

  it("ties a head only if its last row too is that of the embeddings", function()
    local stored = models.merged(tensors, {["lm_head.weight"] = tensors["model.embed_tokens.weight"]:clone()})
    for _, is_tied in ipairs{true, false} do
      models.write(folder, models.config("llama", {tie_word_embeddings = true}), stored)
      local loaded = load()
      assert.are.equal(is_tied, rawequal(loaded.lm_head.weight, loaded.model.embed_tokens.weight))
      stored["lm_head.weight"][-1]:add_(1)
    end
  end)

  it("quantises the embeddings and the head as it would whole ones, and never holds them whole", function()
    local large = models.config("llama", {vocab_size = 30001, hidden_size = 64})
    local whole, stored = models.random(large, {quantize = "q4_0"})
    models.write(folder, large, stored)
    local arena, before = memory.settle("cpu")
    arena:reset_peak()
    local loaded = load{quantize = "q4_0"}
    assert.is_true(arena:stats().peak_in_use - before < stored["lm_head.weight"]:nbytes() / 2)
    for name, matrix in pairs(ty.tree.flatten(loaded)) do
      if name:find("embed") or name:find("head") then
        assert.is_true(matrix:cpu():dequantize():equal(ty.tree.flatten(whole)[name]:dequantize()), name)
      end
    end
  end)

  it("says that the embeddings are missing", function()
    local stored = models.merged(tensors)
    stored["model.embed_tokens.weight"] = nil
    models.write(folder, config, stored)
    for _, options in ipairs{{}, {quantize = "q4_0"}} do
      expect.error(function() load(options) end, "the weights lack model.embed_tokens.weight")
    end
  end)

  it("names embeddings that it cannot quantise", function()
    for _, case in ipairs{
      {ty.ones(261, 32), "{260,32}", "{261,32}"}, {ty.ones(260), "{260}"}, {ty.tensor(1.0), "no rows"},
      {ty.ones{260, 32, dtype = "int8"}, "a float tensor"},
    } do
      models.write(folder, config, models.merged(tensors, {["model.embed_tokens.weight"] = case[1]}))
      expect.error(function() load{quantize = "q4_0"} end, "embed_tokens", table.unpack(case, 2))
    end
  end)

  it("gives the place in the whole matrix of a value that it cannot quantise", function()
    local embeddings = tensors["model.embed_tokens.weight"]:clone()
    embeddings[200][3] = 0 / 0
    models.write(folder, config, models.merged(tensors, {["model.embed_tokens.weight"] = embeddings}))
    expect.error(function() load{quantize = "q4_0"} end, "nan at {200,3}")
  end)

  it("keeps the file's dtype, and on the CPU computes in float32", function()
    models.write(folder, config, ty.tree.map(function(tensor) return tensor:to("float16") end, tensors))
    assert.are.equal("float16", load().lm_head.weight:dtype())
    assert.are.equal(device == "cpu" and "float32" or "float16", load():logits(IDS):dtype())
    assert.are.equal(device == "cpu" and "float32" or "bfloat16", load{quantize = "q4_0"}:logits(IDS):dtype())
    assert.are.equal("float32", load{dtype = "float32"}.lm_head.weight:dtype())
  end)

  it("takes the nearest format that a matrix's width suits", function()
    local function formats(changes, quantize)
      local weights = ty.tree.flatten((models.random(models.config("llama", changes), {quantize = quantize})))
      local found = {}
      for i, name in ipairs{"embed_tokens", "layers.0.self_attn.v_proj", "layers.1.self_attn.v_proj",
        "layers.0.mlp.down_proj", "layers.1.mlp.down_proj"} do
        local weight = weights[("model.%s.weight"):format(name)]
        found[i] = ty.is_tensor(weight) and "dense" or weight:format()
      end
      return table.concat(found, " ")
    end
    assert.are.equal("q4_k q4_k q4_k q5_0 q5_0", formats({hidden_size = 256}, "q4_k"))
    assert.are.equal("q6_k q4_k q6_k q5_0 q8_0", formats({hidden_size = 256, tie_word_embeddings = true}, "q4_k_m"))
    assert.are.equal("q8_0 q8_0 q8_0 dense dense", formats({intermediate_size = 40}, "q6_k"))
  end)

  it("refuses by name what it would compute wrongly", function()
    for _, case in ipairs{
      {{model_type = "mamba"}, "model_type 'mamba' is not supported", "qwen3"},
      {{hidden_act = "swiglu"}, "hidden_act 'swiglu'"},
      {{rope_scaling = {rope_type = "longrope"}}, "rope_type 'longrope'"},
      {{rope_scaling = {rope_type = "yarn", factor = 2, mscale = 1}}, "mscale = 1"},
      {{rope_scaling = {rope_type = "linear"}}, "'factor'"},
      {{partial_rotary_factor = 0.5}, "partial_rotary_factor = 0.5"},
      {{is_causal = false}, "is_causal = false"},
      {{model_type = "gemma3_text", rope_parameters = {rope_type = "linear", factor = 8}}, "rope_type = linear"},
      {{quantization_config = {bits = 4}}, "quantization_config"},
      {{model_type = "gemma3_text", attn_logit_softcapping = 50}, "attn_logit_softcapping"},
      {{model_type = "qwen2", layer_types = {"chunked_attention"}}, "layer_types 'chunked_attention'"},
      {{num_key_value_heads = 3}, "num_key_value_heads"},
      {{hidden_size = "32"}, "hidden_size"},
      {{num_hidden_layers = 1 << 30}, "the weights lack model.layers.2.input_layernorm.weight"},
      {{num_hidden_layers = 1}, "the weights have model.layers.1.input_layernorm.weight"},
      {{intermediate_size = 65}, "{65,32} for model.layers.0.mlp.gate_proj.weight", "{64,32}"},
    } do
      models.write(folder, models.config("llama", case[1]), tensors)
      expect.error(function() load() end, "load: ", table.unpack(case, 2))
    end
  end)

  it("refuses wrong options, and folders without a model", function()
    expect.error(function() load() end, "has no config.json")
    models.write(folder, models.config("gpt2"), select(2, models.random(models.config("gpt2"))))
    expect.error(function() load{context = 101} end, "101", "100 positions")
    expect.error(function() load{context = 0} end, "context")
    expect.error(function() load{quantize = "q3_k"} end, "quantize 'q3_k'", "q4_k_m")
    expect.error(function() load{dtype = "int8"} end, "a float dtype")
    expect.error(function() ty.text.load(folder:path("model.safetensors")) end, "neither a folder nor a .gguf file")
    assert.are.equal(7, load{context = 7}.context)
  end)
end)

devices.each("loading GGUF", function(device)
  local folder = files.folder()
  local NAMES = {
    {"^model.layers", "blk"}, {"model.embed_tokens", "token_embd"}, {"model.norm", "output_norm"},
    {"input_layernorm", "attn_norm"}, {"pre_feedforward_layernorm", "ffn_norm"}, {"self_attn.o_proj", "attn_output"},
    {"post_feedforward_layernorm", "post_ffw_norm"}, {"self_attn.(.)_proj", "attn_%1"}, {"self_attn.", "attn_"},
    {"mlp.(%l+)_proj", "ffn_%1"}, {"lm_head", "output"},
  }
  local SETTINGS = {
    embedding_length = 32, feed_forward_length = 64, block_count = 2, context_length = 100,
    ["attention.head_count"] = 4, ["attention.head_count_kv"] = 2, ["attention.layer_norm_rms_epsilon"] = 1e-6,
  }

  local function load(kind, weights, convert, settings)
    local stored, metadata = {}, {["general.architecture"] = kind}
    for name, weight in pairs(weights) do
      name = name:gsub("post_attention_layernorm", kind == "gemma3" and "post_attention_norm" or "ffn_norm")
      for _, pair in ipairs(NAMES) do name = name:gsub(pair[1], pair[2]) end
      stored[name] = convert(name, weight)
    end
    for name, value in pairs(models.merged(SETTINGS, settings)) do metadata[kind .. "." .. name] = value end
    ty.save(folder:path("a.gguf"), stored, {metadata = metadata})
    return ty.text.load(folder:path("a.gguf"), {device = device, dtype = "float32"})
  end

  local function paired(name, weight)
    return name:find("attn_[qk]") and weight:view(-1, 2, 4, 32):transpose(2, 3):reshape(-1, 32) or weight
  end

  it("undoes the order of Llama's rows, and takes its divisors of the frequencies", function()
    local config = models.config("llama", {rope_theta = 500, rope_scaling = {type = "linear", factor = 4}})
    local model, weights = models.random(config, {device = device})
    expect_same(load("llama", weights, paired, {["rope.freq_base"] = 500.0, ["rope.scaling.factor"] = 4.0}), model)
    weights["rope_freqs.weight"] = ty.full({4}, 4.0)
    expect_same(load("llama", weights, paired, {["rope.freq_base"] = 500.0}), model)
  end)

  it("leaves quantised matrices packed", function()
    local options = {device = device, quantize = "q4_0", dtype = "float32"}
    local model, weights = models.random(models.config("llama"), options)
    local loaded = load("llama", weights, function(name, weight)
      return weight:dim() == 2 and ty.quantize(paired(name, weight), "q4_0") or weight
    end)
    assert.are.equal("q4_0", loaded.model.layers[1].self_attn.q_proj.weight:format())
    expect_same(loaded, model)
  end)

  it("gives packed embeddings another format, or leaves them in their own", function()
    local _, weights = models.random(models.config("llama"))
    local packed = load("llama", weights, function(name, weight)
      return weight:dim() == 2 and ty.quantize(paired(name, weight), "q8_0") or weight
    end).model.embed_tokens.weight:cpu():dequantize()
    for format, want in pairs{q8_0 = packed, q4_0 = ty.quantize(packed, "q4_0"):dequantize()} do
      local got = ty.text.load(folder:path("a.gguf"), {device = device, quantize = format}).model.embed_tokens.weight
      assert.are.equal(format, got:format())
      assert.is_true(got:cpu():dequantize():equal(want))
    end
  end)

  it("finds all the parts of a split file", function()
    local whole = load("llama", select(2, models.random(models.config("llama"))), paired)
    local stored, metadata = ty.load(folder:path("a.gguf"))
    local parts = {stored, {["output.weight"] = stored["output.weight"]}}
    stored["output.weight"] = nil
    for i, part in ipairs(parts) do -- ty.save refuses the real keys.
      local name = ("a-%05d-of-00002.gguf"):format(i)
      ty.save(folder:path(name), part, {metadata = models.merged(metadata, {split_no = i - 1, split_count = 2})})
      folder:write(name, (folder:read(name):gsub("split_", "split.")))
    end
    local options = {device = device, file = "a-00001-of-00002.gguf"}
    expect_same(ty.text.load(folder.root, options), whole)
    folder:shell("rm a-00002-of-00002.gguf")
    expect.error(function() ty.text.load(folder.root, options) end, "has no file 'a-00002-of-00002.gguf'")
  end)

  it("takes 1 from Gemma's norms", function()
    local config = models.config("gemma3_text", {sliding_window = 3, query_pre_attn_scalar = 8})
    local model, weights = models.random(config, {device = device})
    local function shifted(name, weight) return name:find("norm") and weight + 1 or weight end
    expect_same(load("gemma3", weights, shifted, {["attention.sliding_window"] = 3}), model)
  end)

  it("refuses by name what it would compute wrongly", function()
    local _, weights = models.random(models.config("llama"))
    expect.error(function() load("rwkv7", weights, paired) end, "general.architecture 'rwkv7'")
    expect.error(function() load("llama", weights, paired, {expert_count = 8}) end, "llama.expert_count = 8")
    expect.error(function() load("llama", weights, paired, {["rope.dimension_count"] = 4}) end, "rope.dimension_count")
    expect.error(function() load("llama", weights, paired, {["attention.causal"] = false}) end, "causal = false")
    expect.error(function() load("llama", weights, paired, {block_count = 1}) end, "the weights have blk.1.")
  end)
end)
