local ty = require "tycho"
local devices = require "spec.support.devices"
local expect = require "spec.support.expect"
local files = require "spec.support.files"
local models = require "spec.support.language_models"

local function ids_of(model, prompt, options)
  return model:generate(prompt, options):finish().ids
end

local function pieces_of(reply)
  local pieces = {}
  for piece in reply do pieces[#pieces + 1] = piece end
  return pieces
end

-- Gives how often a function was recorded while `action` ran.
local function count_recordings(action)
  local recorder = require "tycho.compile.recording"
  local record, count = recorder.record, 0
  function recorder.record(...)
    count = count + 1
    return record(...)
  end
  action()
  recorder.record = record
  return count
end

devices.each("generation", function(device)
  local function new_model(changes) return models.random(models.config("llama", changes), {device = device}) end
  local model, FIVE = new_model(), {max_tokens = 5}

  it("gives ids if the model has no tokenizer", function()
    assert.are.same(models.greedy(model, {7}, 5), pieces_of(model:generate({7}, FIVE)))
    assert.are.same(models.greedy(model, {7, 8}, 5), ids_of(model, ty.tensor{7, 8}, FIVE))
    assert.are.same({}, ids_of(model, {7}, {max_tokens = 0}))
  end)

  it("gives each prompt of a batch its lone result", function()
    local prompts, streamed = {models.ids(70), {3}, models.ids(2), models.ids(33)}, {{}, {}, {}, {}}
    local ending = models.greedy(model, prompts[1], 3)[3]
    local options = {max_tokens = 45, stop_ids = ending}
    local reply = model:generate(prompts, options)
    for id, index in reply do table.insert(streamed[index], id) end
    for i, prompt in ipairs(prompts) do
      assert.are.same(ids_of(model, prompt, options), reply[i].ids)
      assert.are.same(reply[i].ids, streamed[i])
    end
    assert.are.same({"end", "max_tokens"}, {reply[1].reason, reply[2].reason})
  end)

  it("feeds a long prompt in chunks, and grows its cache", function()
    local long = new_model{max_position_embeddings = 1 << 30, num_hidden_layers = 1}
    local prompts = {models.ids(250), models.ids(20)}
    for i = 3, device == "cpu" and 2 or 16 do prompts[i] = {i} end
    local reply = long:generate(prompts, {max_tokens = 270}):finish()
    for i = 1, 2 do
      local all = table.move(reply[i].ids, 1, 269, #prompts[i] + 1, prompts[i])
      assert.are.same((long:logits(all):narrow(1, -270, 270):argmax(2) - 1):totable(), reply[i].ids)
    end
  end)

  it("says when the context is full, after all that fits", function()
    local prompt = models.ids(97)
    local reply = model:generate(prompt)
    expect.error(function() pieces_of(reply) end, "generate: the context is full", "97 tokens and 3 more", "100")
    assert.are.same({"context", models.greedy(model, prompt, 3)}, {reply.reason, reply.ids})
    assert.are.equal("max_tokens", model:generate(prompt, {max_tokens = 3}):finish().reason)
    expect.error(function() model:generate(models.ids(100)) end, "the context is full", "100 tokens")
  end)

  it("keeps apart replies that are read in turn, or abandoned", function()
    local first, second, turns = model:generate({1, 2}, FIVE), model:generate({3}, FIVE), {{}, {}}
    for i = 1, 5 do
      turns[1][i], turns[2][i] = first(), second()
      if i == 2 then model:generate({4, 5, 6}, FIVE)() end
      for _ in model:generate({9}, FIVE) do break end -- luacheck: ignore
    end
    assert.are.same({models.greedy(model, {1, 2}, 5), models.greedy(model, {3}, 5)}, turns)
    assert.is_nil(first())
  end)

  it("outlives scopes and collections", function()
    local fresh, ids = new_model(), {}
    local options = {max_tokens = 5, temperature = 1, repetition_penalty = 2, generator = ty.generator(1)}
    local reply = ty.scope(function() return (fresh:generate({1, 2}, options)) end)
    for i = 1, 5 do
      ids[i] = ty.scope(function() return reply() end)
      collectgarbage()
    end
    assert.are.same(ids, ids_of(fresh, {1, 2}, models.merged(options, {generator = ty.generator(1)})))
  end)

  it("records nothing for a new length of prompt, or new numbers", function()
    local fresh = new_model{max_position_embeddings = 200}
    local function sample(length, number)
      ids_of(fresh, models.ids(length), {
        max_tokens = 3, temperature = number, top_k = length % 50, top_p = number, min_p = number / 9,
        repetition_penalty = 1 + number, generator = ty.generator(length),
      })
    end
    assert.is_true(count_recordings(function() sample(3, 0.9) end) > 0)
    assert.are.equal(0, count_recordings(function()
      for _, length in ipairs{1, 2, 17, 130, 190} do sample(length, 1 / length) end
    end))
  end)

  it("follows blocks that are replaced, moved, repeated or removed", function()
    local fresh, prompt = new_model(), models.ids(70)
    local blocks = fresh.model.layers
    local first, last = blocks[1], blocks[2]
    for _, changed in ipairs{
      {first, last}, {first, function(x, pass) return -last(x, pass) end}, {last, first}, {first, last, last}, {last},
    } do
      table.move(changed, 1, 3, 1, blocks)
      assert.are.same(models.greedy(fresh, prompt, 5), ids_of(fresh, prompt, FIVE))
    end
  end)

  it("lets the embeddings and the last norm be replaced", function()
    local fresh = new_model()
    for _, name in ipairs{"norm", "embed_tokens"} do
      fresh.model[name] = ty.nn.Module({base = fresh.model[name]}, function(self, x) return self.base(x) end)
      assert.are.same(models.greedy(model, {1, 2}, 5), ids_of(fresh, {1, 2}, FIVE))
    end
  end)

  it("recovers from an error in a layer", function()
    local fresh = new_model()
    local layer = fresh.model.layers[2]
    local mlp = layer.mlp
    layer.mlp = function() error("broken") end
    assert.error_matches(function() ids_of(fresh, {1, 2}, FIVE) end, "broken")
    layer.mlp = mlp
    assert.are.same(models.greedy(model, {1, 2}, 5), ids_of(fresh, {1, 2}, FIVE))
  end)

  it("generates inside ty.grad, and saves nothing for the gradient", function()
    local fresh = models.random(models.config("llama"), {device = device, quantize = "q8_0", dtype = "float32"})
    local want = ids_of(fresh, {1, 2}, FIVE)
    ty.grad(function(tracked)
      assert.are.same({want, want}, {ids_of(tracked, {1, 2}, FIVE), ids_of(fresh, {1, 2}, FIVE)})
      assert.are.equal(0, #require("tycho.gradients.forward").open[1])
      return tracked:logits(want):sum()
    end)(fresh)
  end)

  it("refuses logits that are not numbers", function()
    local fresh = new_model()
    fresh.lm_head.weight:set_(9, 1, 0 / 0)
    for _, options in ipairs{{}, {temperature = 1}, {top_k = 5}, {top_p = 0.5}} do
      expect.error(function() ids_of(fresh, {1}, options) end, "generate: the logits are not finite")
    end
  end)

  it("frees its cache with the model", function()
    local function in_use()
      for _ = 1, 4 do collectgarbage() end
      return ty.allocator(device):stats().in_use
    end
    local before = in_use()
    ids_of(new_model(), {1, 2}, FIVE)
    assert.is_true(in_use() <= before)
  end)

  it("refuses wrong options", function()
    for name, value in pairs{
      max_tokens = -1, temperature = 0 / 0, top_k = 1.5, top_p = 2, min_p = "1", repetition_penalty = 0, stop = {""},
      stop_ids = {"a"}, skip_special_tokens = 1, generator = 1, beams = 2,
    } do
      expect.error(function() model:generate({1}, {[name] = value}) end, "generate: ", name)
    end
    for _, prompt in ipairs{{1, 260}, {-1}, {1.5}, {1, "a"}, {{1}, {true}}, {1, {2}}} do
      expect.error(function() model:generate(prompt) end, "generate: expected ids from 0 to 259")
    end
    expect.error(function() model:generate{} end, "the prompt has no tokens")
    expect.error(function() model:generate({1}, {stop_ids = {[5] = true}}) end, "a list", "stop_ids")
    expect.error(function() model:generate{1}.finish() end, "finish: ", "a reply")
    expect.error(function() model:logits(ty.tensor{1, -1}) end, "logits: expected ids from 0 to 259, got -1")
  end)
end)

devices.each("sampling", function(device)
  local DRAWS, SHARES = 2000, {0.1, 0.4, 0.05, 0.25, 0.2}
  local model = models.random(models.config("llama", {num_hidden_layers = 1, max_position_embeddings = 101}),
    {device = device})
  local logits = ty.full({260}, -math.huge, {device = device})
  logits[{{1, 5}}] = ty.tensor(SHARES, {device = device}):log() + math.log(5)
  function model.lm_head(x) return logits:expand(#x, 1, -1) end

  local function expect_shares(options, weights)
    local prompts, counts, total = {}, ty.zeros(260), 0
    for i = 1, DRAWS // 100 do prompts[i] = {0} end
    options = models.merged({max_tokens = 100, generator = ty.generator(1)}, options)
    for id in model:generate(prompts, options) do counts[id + 1] = counts[id + 1] + 1 end
    for _, weight in ipairs(weights) do total = total + weight end
    for i = 1, 260 do
      local share = (weights[i] or 0) / total
      assert.is_true(math.abs(counts[i] / DRAWS - share) <= 4 * (share * (1 - share) / DRAWS) ^ 0.5, i)
    end
  end

  it("follows the probabilities, at any temperature", function()
    expect_shares({}, SHARES)
    expect_shares({temperature = 0.5}, {0.01, 0.16, 0.0025, 0.0625, 0.04})
    expect_shares({temperature = 1e-300}, {0, 1})
    expect_shares({temperature = math.huge}, {1, 1, 1, 1, 1})
  end)

  it("keeps the top_k, then the top_p of those, then what has min_p", function()
    expect_shares({top_k = 3}, {0, 0.4, 0, 0.25, 0.2})
    expect_shares({top_k = 200}, SHARES)
    expect_shares({top_p = 0.7}, {0, 0.4, 0, 0.25, 0.2})
    expect_shares({top_p = 0}, {0, 1})
    expect_shares({top_k = 3, top_p = 0.7}, {0, 0.4, 0, 0.25})
    expect_shares({min_p = 0.2}, {0.1, 0.4, 0, 0.25, 0.2})
  end)

  it("penalises the tokens of the prompt and of the reply, whatever the sign of their logits", function()
    local raised = logits:clone()
    logits:add_(-0.1) -- 0.59, 0.12, -0.1, -0.79 and -1.49 for the ids 1, 3, 4, 0 and 2
    assert.are.same({3, 1, 1}, ids_of(model, {1}, {max_tokens = 3, repetition_penalty = 6}))
    logits:add_(-1)
    assert.are.same({1, 4, 0, 1}, ids_of(model, {3}, {max_tokens = 4, repetition_penalty = 6}))
    logits:copy_(raised)
  end)

  it("gives the same for the same seed, and draws once from the generator", function()
    local function drawn(generator, count) return ids_of(model, {0}, {max_tokens = count, generator = generator}) end
    local first, second = ty.generator(5), ty.generator(5)
    local ids = drawn(first, 30)
    assert.are.same({table.unpack(ids, 1, 9)}, drawn(second, 9))
    local later = drawn(first, 30)
    assert.are_not.same(ids, later)
    assert.are.same(later, drawn(second, 30))
  end)
end)

devices.each("a reply's text", function(device)
  local folder = files.folder()
  local model

  before_each(function()
    model = ty.text.load(models.write_scripted(folder, {"abcé東", models.USER, "xyz", models.END}), {device = device})
  end)

  it("comes in whole characters, until the end token", function()
    local reply = model:generate("a")
    assert.are.same({"b", "c", "é", "東", "x", "y", "z"}, pieces_of(reply))
    assert.are.same({"bcé東xyz", "end", 11}, {reply.text, reply.reason, #reply.ids})
    assert.are.equal("bcé\u{FFFD}", model:generate("a", {max_tokens = 5}):finish().text)
    assert.are.equal("<|user|>xyz", model:generate("東", {skip_special_tokens = false}):finish().text)
  end)

  it("ends before the first stop, and holds back what may start one", function()
    local reply = model:generate("a", {stop = {"y", "é東x", "cd"}})
    assert.are.same({"b", "c"}, pieces_of(reply))
    assert.are.equal("stop", reply.reason)
    assert.are.same({"b", "cé東x", "yz"}, pieces_of(model:generate("a", {stop = {"cé東!", "yz!"}})))
    assert.are.equal("bcé東", model:generate("a", {stop = "<|user|>"}):finish().text)
  end)

  it("is given with its index in a batch", function()
    local texts = {"", ""}
    for piece, index in model:generate{"x", "é"} do texts[index] = texts[index] .. piece end
    assert.are.same({"yz", "東xyz"}, texts)
  end)

  it("ends when its loop does", function()
    local reply <close> = model:generate("a")
    for _ in reply, nil, nil, reply do break end -- luacheck: ignore
    assert.are.same({"closed", "b"}, {reply.reason, reply.text})
    assert.is_nil(reply())
  end)

  it("keeps the space that starts a continuation, but not one that starts an answer", function()
    models.write_scripted(folder, {2, 3, 1, models.END})
    folder:write("tokenizer.json", [=[{
      "model": {"type": "Unigram", "unk_id": 0, "vocab": [["?", 0], ["▁a", -1], ["▁b", -1], ["▁c", -1]]},
      "pre_tokenizer": {"type": "Metaspace", "replacement": "▁"}, "decoder": {"type": "Metaspace", "replacement": "▁"}
    }]=])
    model = ty.text.load(folder.root, {device = device, chat_template = "{{ messages[0].content }}"})
    assert.are.equal(" c a", model:generate("b"):finish().text)
    assert.are.equal("c a", model:chat{{role = "user", content = "b"}}:finish().text)
  end)

  it("follows generation_config.json", function()
    folder:write("generation_config.json", '{"eos_token_id": [256, 121], "do_sample": true, "temperature": 1e6}')
    model = ty.text.load(folder.root, {device = device})
    assert.are.equal("bcé東x", model:generate("a", {temperature = 0}):finish().text)
    assert.are_not.equal("bc", model:generate("a", {max_tokens = 2, generator = ty.generator(1)}):finish().text)
    folder:write("generation_config.json", '{"stop_strings": ["é"]}')
    assert.are.equal("bc", ty.text.load(folder.root, {device = device}):generate("a"):finish().text)
  end)

  it("follows config.json if there is no generation_config.json", function()
    models.write_scripted(folder, {"abc", models.END}, {max_new_tokens = 1})
    assert.are.equal("b", ty.text.load(folder.root, {device = device}):generate("a"):finish().text)
  end)

  it("refuses the publisher's settings that it cannot follow, until they are removed", function()
    local function load(changes) return ty.text.load(folder.root, {device = device, generation_config = changes}) end
    folder:write("generation_config.json", [=[{
      "num_beams": 4, "suppress_tokens": [0], "typical_p": 1.0, "bad_words_ids": [], "min_new_tokens": null,
      "max_length": 4096, "cache_implementation": "hybrid", "pad_token_id": 0, "transformers_version": "4.50.0"
    }]=])
    expect.error(function() load() end, "load: ", "generation_config = {num_beams = false, suppress_tokens = false}")
    expect.error(function() load{beams = 1} end, "'beams'")
    model = load{num_beams = false, suppress_tokens = false, max_new_tokens = 2}
    assert.are.equal("bc", model:generate("a"):finish().text)
  end)
end)

devices.each("a chat", function(device)
  local folder, config = files.folder(), models.config("llama")
  local FIRST = {role = "user", content = "Hello <|end|>"}
  local LATER = {FIRST, {role = "assistant", content = "Hi"}, {role = "user", content = "And?"}}
  local model

  before_each(function()
    model = ty.text.load(models.write(folder, config, select(2, models.random(config))), {device = device})
  end)

  local function answer(messages)
    return model:chat(messages, {max_tokens = 4, stop_ids = {}}):finish()
  end

  local function ids_for(messages)
    local ids = {}
    for _, message in ipairs(messages) do
      local turn = {message.role == "user" and models.USER or models.ASSISTANT, message.content:byte(1, -1)}
      table.move(turn, 1, #turn, #ids + 1, ids)[#ids + 1] = models.END
    end
    ids[#ids + 1] = models.ASSISTANT
    return ids
  end

  local function expect_answer(messages, reused)
    local reply = answer(messages)
    assert.are.same({models.greedy(model, ids_for(messages), 4), reused}, {reply.ids, reply.reused})
  end

  it("continues the template, where a user's control token stays text", function()
    expect_answer({FIRST}, 0)
    local both = answer{{FIRST}, LATER}
    assert.are.same({answer{FIRST}.ids, answer(LATER).ids}, {both[1].ids, both[2].ids})
  end)

  it("reuses the cache of its earlier turns", function()
    expect_answer({FIRST}, 0)
    expect_answer(LATER, 16)
    expect_answer(LATER, #ids_for(LATER))
    expect_answer({FIRST}, 15)
    expect_answer({{role = "user", content = "Help"}}, 0)
  end)

  it("reuses a prompt that had a reply of one token, and when its cache grows", function()
    local long, prompt = ty.text.load(folder.root, {device = device, context = 900}), models.ids(600)
    for _, lengths in ipairs{{200, 0}, {600, 200}, {600, 600}, {599, 598}} do
      local start = {table.unpack(prompt, 1, lengths[1])}
      local reply = long:generate(start, {max_tokens = 1, stop_ids = {}}):finish()
      assert.are.same({models.greedy(long, start, 1), lengths[2]}, {reply.ids, reply.reused})
    end
  end)

  it("reuses its own answer too", function()
    local prompt = models.ids(5)
    local all = table.move(ids_of(model, prompt, {max_tokens = 6, stop_ids = {}}), 1, 6, 6, prompt)
    all[12] = 1
    local reply = model:generate(all, {max_tokens = 3, stop_ids = {}}):finish()
    assert.are.same({models.greedy(model, all, 3), 10}, {reply.ids, reply.reused})
  end)

  it("reuses nothing once the model has changed", function()
    local attention, scale, shift = model.model.layers[1].self_attn, 1, ty.zeros{1, device = device}
    local projection = attention.v_proj
    for _, change in ipairs{
      function() attention.k_proj.weight:mul_(-1) end,
      function() attention.k_proj.weight = -attention.k_proj.weight end,
      function() attention.v_proj = function(x) return projection(x) * scale + shift end end,
      function() scale = -1 end,
      function() scale = 1 end,
      function() shift:add_(1) end,
      function()
        for _ in model:chat({FIRST}, {max_tokens = 9, stop_ids = {}}) do scale = 2 end
        scale = 1
      end,
    } do
      answer{FIRST}
      change()
      expect_answer(LATER, 0)
    end
  end)

  it("says what it lacks", function()
    expect.error(function() model:chat("Hello") end, "chat: ", "a list of messages")
    expect.error(function() model:chat{{content = "Hello"}} end, "chat: ", "role")
    folder:shell("rm tokenizer_config.json")
    expect.error(function() ty.text.load(folder.root):chat{FIRST} end, "no chat template")
    local templated = ty.text.load(folder.root, {chat_template = "{{messages[0].content}}{{tail}}", device = device})
    assert.are.same(ids_of(model, "ab", {max_tokens = 3}),
      templated:chat({{role = "user", content = "a"}}, {max_tokens = 3, variables = {tail = "b"}}):finish().ids)
  end)
end)
