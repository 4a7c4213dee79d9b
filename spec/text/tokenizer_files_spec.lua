-- The forms in which tokenizers are published, and files that are wrong.
local ty = require "tycho"
local expect = require "spec.support.expect"
local files = require "spec.support.files"
local tokenizers = require "spec.support.tokenizers"

local same, equal = assert.are.same, assert.are.equal

local function cut(tokenizer, text) return tokenizers.spell(tokenizer, tokenizer:encode(text)) end

describe("a tokenizer's folder", function()
  local folder = files.folder()

  local function write_older_form()
    folder:write("vocab.json", tokenizers.json(tokenizers.ids_of(tokenizers.words("a b Ġ ab Ġab <|endoftext|>"))))
    folder:write("merges.txt", "\u{FEFF}#version: 0.2\r\na b\r\nĠ ab\r\n")
  end

  it("may have only vocab.json and merges.txt", function()
    write_older_form()
    local tokenizer = ty.text.tokenizer(folder.root)
    same({3, 4, 5}, tokenizer:encode("ab ab<|endoftext|>"))
    equal("ab ab", tokenizer:decode({3, 4, 5}, {skip_special_tokens = true}))
  end)

  it("needs more than those two for any tokenizer but GPT-2's", function()
    expect.error(function() ty.text.tokenizer(folder.root) end, "has no tokenizer.json")
    write_older_form()
    folder:write("tokenizer_config.json", [[{"tokenizer_class": "Qwen2Tokenizer"}]])
    expect.error(function() ty.text.tokenizer(folder.root) end, "needs a tokenizer.json", "Qwen2Tokenizer")
    folder:write("tokenizer_config.json", [[{"add_bos_token": true}]])
    expect.error(function() ty.text.tokenizer(folder.root) end, "needs a tokenizer.json", "'add_bos_token'")
  end)

  it("may have the older files' added and special tokens", function()
    write_older_form()
    folder:write("added_tokens.json", [[{"<pad>": 7, "bab": 6, "<sep>": 8}]])
    folder:write("special_tokens_map.json", [[{"pad_token": "<pad>", "additional_special_tokens": ["<sep>"]}]])
    local tokenizer = ty.text.tokenizer(folder.root)
    same({3, 6, 7, 8, 5}, tokenizer:encode("abbab<pad><sep><|endoftext|>"))
    equal("abbab", tokenizer:decode({3, 6, 7, 8, 5}, {skip_special_tokens = true}))
    same({{3, 4}, {0, 7}}, tokenizer:encode_batch{"ab ab", "a"}:totable())
  end)

  it("may have BERT's vocab.txt, if it says whose that is and whether it has capitals", function()
    local function encode() return ty.text.tokenizer(folder.root):encode("Abs [MASK] ?") end
    folder:write("vocab.txt", "\u{FEFF}[PAD]\r\n[UNK]\r\n[CLS]\r\n[SEP]\r\n[MASK]\r\n\r\nab\r\nAb\r\n##s")
    folder:write("config.json", [[{"model_type": "esm"}]])
    expect.error(encode, "needs a tokenizer.json", "esm")
    folder:write("config.json", [[{"model_type": "distilbert"}]])
    expect.error(encode, "needs a tokenizer.json", "'do_lower_case'")
    folder:write("tokenizer_config.json", [[{"do_lower_case": true}]])
    same({2, 6, 8, 4, 1, 3}, encode())
    folder:write("tokenizer_config.json", [[{"do_lower_case": false}]])
    same({2, 7, 8, 4, 1, 3}, encode())
  end)

  it("may list further added tokens in its configuration", function()
    folder:write("tokenizer_config.json", [[{"added_tokens_decoder": {"266": {"content": "<b>", "special": true},
      "265": {"content": "<a>"}, "264": {"content": "<|endoftext|>"}}}]])
    same({264, 265, 266}, tokenizers.load(folder, tokenizers.gpt2()):encode("<|endoftext|><a><b>"))
  end)

  local function refuses(change, ...)
    local description = tokenizers.gpt2()
    change(description, description.model)
    expect.error(function() tokenizers.load(folder, description) end, folder:path("tokenizer.json"), ...)
  end

  local function splitting(regex) return {type = "Split", pattern = {Regex = regex}} end

  it("is refused by the name of what is not supported", function()
    for _, part in ipairs{"model", "normalizer", "pre_tokenizer", "post_processor", "decoder"} do
      refuses(function(all) all[part] = {type = "Novel"} end, ("the %s 'Novel' is not supported"):format(part))
    end
    refuses(function(_, model) model.dropout = 0.1 end, "'dropout'")
    refuses(function(_, model) model.end_of_word_suffix = "</w>" end, "'end_of_word_suffix'")
    refuses(function(all) all.pre_tokenizer = splitting [[\w+]] end, [['\w' is not supported]])
    refuses(function(all) all.pre_tokenizer = splitting "[a&&b]" end, "&&' is not supported")
  end)

  it("is refused with the cause, if it is malformed", function()
    refuses(function(all) all.model = nil end, "'model' is missing")
    refuses(function(_, model) model.vocab = {} end, "the vocabulary is empty")
    refuses(function(_, model) model.vocab.a = "1" end, "must map tokens to ids")
    refuses(function(_, model) model.vocab.a = 1 end, "two tokens have the id 1")
    refuses(function(_, model) model.vocab.a = 1 << 40 end, "is not from 0 to")
    refuses(function(_, model) model.vocab[("a"):rep(5000)] = 300 end, "the limit is 4096")
    refuses(function(_, model) model.merges[2] = "a z" end, "merge 2 needs the token 'az'")
    refuses(function(_, model) model.merges[2] = {"a"} end, "merge 2 is not a pair")
    refuses(function(_, model) model.unk_token = "?!" end, "lacks the unknown token '?!'")
    refuses(function(all) all.pre_tokenizer = splitting "(" end, "'(' is not valid")
    refuses(function(all) all.normalizer = {type = "Precompiled", precompiled_charsmap = "////AAAA"} end, "cut off")
    refuses(function(all) all.post_processor = {type = "BertProcessing", cls = {"", 999}, sep = {"", 1}} end, "id 999")
    folder:write("tokenizer.json", '{"model": ')
    expect.error(function() ty.text.tokenizer(folder.root) end, "tokenizer.json", "JSON")
  end)

  it("works or gives an error of Tycho's, whichever value is replaced", function()
    local function try(description)
      local succeeded, message = pcall(function()
        local tokenizer = tokenizers.load(folder, description)
        tokenizer:decode(tokenizer:encode("hi, abc é</s>"))
        tokenizer:encode_batch{{"a", "b"}}
      end)
      assert(succeeded or not message:find("%.lua:%d+: .*%.lua:%d+: "), message)
    end
    local function spoil(description, holder)
      local keys = {}
      for key in pairs(holder) do keys[#keys + 1] = key end
      table.sort(keys)
      for _, key in ipairs{table.unpack(keys, 1, math.min(#keys, #keys > 8 and 1 or 8))} do
        local value = holder[key]
        for _, wrong in ipairs{false, -1, 0.5, "", {}, {{}}, {a = 1}} do
          holder[key] = wrong
          try(description)
        end
        holder[key] = value
        if type(value) == "table" then spoil(description, value) end
      end
    end
    for _, description in ipairs{tokenizers.llama(), tokenizers.bert(), tokenizers.t5()} do
      spoil(description, description)
    end
  end)

  it("cannot make encoding take very long, or very much memory", function()
    local description, doubling = tokenizers.gpt2(), {}
    for i = 1, 50 do doubling[i] = {type = "Replace", pattern = {String = "a"}, content = "aa"} end
    description.normalizer = {type = "Sequence", normalizers = doubling}
    expect.error(function() tokenizers.load(folder, description):encode("a") end, "far too long")
    description.normalizer, description.pre_tokenizer = nil, splitting "(a|aa)+$"
    expect.error(function() tokenizers.load(folder, description):encode(("a"):rep(80) .. "b") end, "gave up")
  end)
end)

describe("the tokenizer of a GGUF file", function()
  local function open(settings)
    local metadata = {}
    for name, value in pairs(settings) do metadata["tokenizer.ggml." .. name] = value end
    return require("tycho.text.tokenizer").open({name = "a.gguf", gguf = "a.gguf"}, metadata)
  end

  local function filled(count, value, others)
    for position = 1, count do others[position] = others[position] or value end
    return others
  end

  it("cuts words as its kind of byte-level BPE does", function()
    local merges = {"1 2", "12 3", "123 4", "a B", "' S"}
    local tokens = tokenizers.words("<bos> <tool> <|end|>", tokenizers.byte_level_tokens(merges))
    local settings = {model = "gpt2", tokens = tokens, merges = merges, bos_token_id = 261}
    settings.token_type = filled(#tokens, 1, {[262] = 3, [263] = 4})
    for pre, wanted in pairs{
      ["gpt-2"] = "1234 aB ' S", smollm = "1 2 3 4 aB ' S", ["llama-bpe"] = "<bos> 123 4 aB 'S",
      qwen2 = "1 2 3 4 aB 'S", tekken = "<bos> 1 2 3 4 a B 'S",
    } do
      settings.pre = pre
      equal(wanted, cut(open(settings), "1234aB'S"), pre)
    end
    settings.add_bos_token = false
    local tokenizer, markers = open(settings), "<bos><tool><|end|>"
    equal("<tool>", tokenizer:decode(tokenizer:encode(markers), {skip_special_tokens = true}))
    equal(#markers, #tokenizer:encode_marked(markers, {1, #markers}))
  end)

  it("merges by SentencePiece's scores, the leftmost of equals first", function()
    local tokens = tokenizers.byte_fallback_tokens("▁ a b c ab bc ca ▁a")
    local scores = filled(#tokens, 0, {[264] = -2, [265] = -1, [266] = -1, [267] = -3})
    local settings = {model = "llama", tokens = tokens, scores = scores}
    local tokenizer = open(settings)
    equal("<s> ▁a bc a ▁ ab <0x21> </s>", cut(tokenizer, "abca ab!</s>"))
    equal("abca é", tokenizer:decode(tokenizer:encode("abca é"), {skip_special_tokens = true}))
    settings.add_space_prefix, settings.add_eos_token = false, true
    equal("<s> ab </s>", cut(open(settings), "ab"))
  end)

  it("may be BERT's", function()
    local tokenizer = open{
      model = "bert", tokens = tokenizers.words("[UNK] [CLS] [SEP] ▁un able ▁!"), token_type = {3, 3, 3, 1, 1, 1},
      unknown_token_id = 0, cls_token_id = 1, seperator_token_id = 2,
    }
    equal("[CLS] un ##able ! [UNK] [SEP]", cut(tokenizer, "Unable! able"))
  end)

  it("may be T5's, with a precompiled normaliser", function()
    local tokenizer = open{
      model = "t5", tokens = tokenizers.words("<pad> </s> <unk> ▁ a b ▁ab"), scores = {0, 0, 0, -1, -1, -1, -2},
      token_type = {3, 3, 2, 1, 1, 1, 1}, remove_extra_whitespaces = true,
      precompiled_charsmap = {tokenizers.charsmap("X", "ab"):byte(1, -1)},
    }
    equal("▁ab ▁ b a b <unk> </s>", cut(tokenizer, " X  bXY"))
  end)

  describe("on disk", function()
    local folder = files.folder()

    it("is read from the metadata", function()
      ty.save(folder:path("a.gguf"), {weight = ty.ones{2, dtype = "float32"}}, {metadata = {
        ["tokenizer.ggml.model"] = "llama", ["tokenizer.ggml.tokens"] = tokenizers.words("<unk> <s> </s> ▁ a ▁a"),
        ["tokenizer.ggml.scores"] = {0.0, 0.0, 0.0, -1.0, -2.0, -0.5},
      }})
      same({1, 5, 4, 0}, ty.text.tokenizer(folder:path("a.gguf")):encode("aa!"))
    end)
  end)

  it("is refused by name, if it is of another kind", function()
    assert.error_matches(function() open{model = "rwkv"} end, "a.gguf: the tokenizer.ggml.model 'rwkv' is not")
    assert.error_matches(function() open{model = "gpt2", tokens = {"a"}, pre = "viking"} end, "pre 'viking' is not")
    assert.error_matches(function() open{model = "llama", tokens = {"a", "b"}, scores = {0}} end, "1 has no score")
    assert.error_matches(function() open{} end, "'tokenizer.ggml.model' is missing")
  end)
end)
