local ty = require "tycho"
local expect = require "spec.support.expect"
local files = require "spec.support.files"
local tokenizers = require "spec.support.tokenizers"

local same, equal = assert.are.same, assert.are.equal

describe("a tokenizer", function()
  local folder = files.folder()

  local function load(description) return tokenizers.load(folder, description) end

  local function cut(tokenizer, text) return tokenizers.spell(tokenizer, tokenizer:encode(text)) end

  describe("with byte-level BPE", function()
    it("merges within words, by rank", function()
      local tokenizer = load(tokenizers.gpt2())
      equal("hello Ġw hell 's ĠĠ Ġ 12 3 Ã © <|endoftext|>", cut(tokenizer, "hello whell's   123é<|endoftext|>"))
      same({}, tokenizer:encode(""))
      same({0, 127}, tokenizer:encode("\0\x7f"))
      same({265, 264, 259}, {tokenizer:size(), tokenizer:token_to_id("<|endoftext|>"), tokenizer:token_to_id("hello")})
      same({}, {tokenizer:token_to_id("none"), (tokenizer:id_to_token(265)), (tokenizer:id_to_token(-1))})
    end)

    it("reads merges as pairs, and can take a known word whole", function()
      local description = tokenizers.gpt2{"b c", "a b", "ab c"}
      description.model.merges = {{"b", "c"}, {"a", "b"}, {"ab", "c"}}
      equal("a bc", cut(load(description), "abc"))
      description.model.ignore_merges = true
      equal("abc Ġ a bc", cut(load(description), "abc abc"))
    end)

    local function merged_plainly(word, merges)
      local ranks, parts = tokenizers.ids_of(merges), tokenizers.words((word:gsub(".", "%0 ")))
      while true do
        local best, lowest = nil, math.huge
        for i = 1, #parts - 1 do
          local rank = ranks[parts[i] .. " " .. parts[i + 1]]
          if rank and rank < lowest then best, lowest = i, rank end
        end
        if not best then return table.concat(parts, " ") end
        parts[best] = parts[best] .. table.remove(parts, best + 1)
      end
    end

    it("merges a long word as the plain algorithm does, with merges in any order", function()
      for seed = 1, 8 do
        math.randomseed(seed)
        local tokens, known, merges = {"a", "b"}, {}, {}
        while #merges < 30 do
          local left, right = tokens[math.random(#tokens)], tokens[math.random(#tokens)]
          if #left + #right <= 6 and not known[left .. right] then
            tokens[#tokens + 1], known[left .. right] = left .. right, true
            table.insert(merges, math.random(#merges + 1), left .. " " .. right)
          end
        end
        local word = ("."):rep(700):gsub(".", function() return tokens[math.random(2)] end)
        equal(merged_plainly(word, merges), cut(load(tokenizers.gpt2(merges)), word))
      end
    end)

    it("lets the end of a long word decide how its start is merged", function()
      local tokens, merges, word = {}, {}, ""
      for i = 1, 1500 do tokens[i], word = utf8.char(0x4e00 + i), word .. utf8.char(0x4e00 + i) end
      for i = 1499, 1, -1 do
        merges[#merges + 1], tokens[#tokens + 1] = {tokens[i], tokens[i + 1]}, tokens[i] .. tokens[i + 1]
      end
      local tokenizer = load{model = {vocab = tokenizers.ids_of(tokens), merges = merges}}
      local even, odd = tokenizer:encode(word), tokenizer:encode(word:sub(1, -4))
      same({750, tokens[1] .. tokens[2]}, {#even, tokenizer:id_to_token(even[1])})
      same({750, tokens[1]}, {#odd, tokenizer:id_to_token(odd[1])})
    end)

    it("takes a megabyte of one letter, of spaces or of marks", function()
      local description = tokenizers.gpt2()
      description.normalizer = {type = "NFC"}
      local tokenizer, half = load(description), 1 << 19
      equal(half, #tokenizer:encode(("ll"):rep(half)))
      equal(half, #tokenizer:encode(("  "):rep(half)))
      equal(2 * half, #tokenizer:encode(("\u{301}\u{316}"):rep(half // 2)))
    end)
  end)

  it("falls back to bytes, or else to the unknown token", function()
    local description = tokenizers.llama()
    local tokenizer = load(description)
    equal("<s> ▁hi ▁ <0xC3> <0xA9> </s> ▁hi", cut(tokenizer, "hi é</s>hi"))
    same({266}, tokenizer:encode("hi", {add_special_tokens = false}))
    description.model.byte_fallback = false
    equal("<s> ▁ <unk> h <unk>", cut(load(description), "xyhz"))
    description.model.fuse_unk = false
    equal("<s> ▁ <unk> <unk>", cut(load(description), "xy"))
  end)

  it("takes the longest pieces with WordPiece", function()
    local tokenizer = load(tokenizers.bert())
    equal("[CLS] un ##aff ##able , cafe 東 京 ! [SEP]", cut(tokenizer, "UNaff\u{200B}able,\u{A0}Café東京!"))
    equal("[CLS] [UNK] a ##a [UNK] [SEP]", cut(tokenizer, "unaffx aa aaaaaaaaaaa"))
  end)

  it("finds the best sum of scores with Unigram", function()
    equal("▁a bc ▁a <unk> c </s> ▁ b", cut(load(tokenizers.t5()), " abc \t axyc</s>b"))
  end)

  it("breaks ties between sums as the tokenizers package does", function()
    folder:write("tokenizer.json", [=[{"model": {"type": "Unigram", "vocab":
      [["▁", -2.0122928619384766], ["-", -5.129043102264404], ["---", -12.130167007446289]]}}]=])
    equal("▁ --- --- -", cut(ty.text.tokenizer(folder.root), "▁-------"))
  end)

  describe("decodes", function()
    it("what it encoded", function()
      local text = " hello  wörld\0 🙂\n"
      for _, description in ipairs{tokenizers.gpt2(), tokenizers.llama()} do
        local tokenizer = load(description)
        equal(text, tokenizer:decode(tokenizer:encode(text), {skip_special_tokens = true}))
      end
      local bert, t5 = load(tokenizers.bert()), load(tokenizers.t5())
      equal("[CLS] unaffable, a! [SEP]", bert:decode(ty.tensor(bert:encode("unaffable , A !"), {dtype = "int64"})))
      equal("abc b</s>", t5:decode(t5:encode("abc  b</s>")))
    end)

    local function pieces(tokenizer, bytes, first_id)
      local decode, all = tokenizer:decoder(), {}
      for position = 1, #bytes do all[position] = decode(bytes:byte(position) + first_id) end
      all[#all + 1] = decode()
      return all
    end

    it("a stream into whole characters", function()
      local gpt2, llama, BAD = load(tokenizers.gpt2()), load(tokenizers.llama()), "\u{FFFD}"
      same({"a", "", "", "", "🙂", ""}, pieces(gpt2, "a🙂", 0))
      same({"a", "", "", "", "🙂", ""}, pieces(llama, "a🙂", 3))
      same({BAD, "", "", BAD .. "a", "", BAD .. BAD, "", BAD}, pieces(gpt2, "\xff\xe2\x82a\xed\xa0\xc3", 0))
      same({"", "", BAD .. BAD}, pieces(llama, "\xe2\x82", 3))
      equal(BAD .. " hi", llama:decode{0xe2 + 3, 266})
    end)

    it("nothing for a row of the model that has no token", function()
      equal("ab", load(tokenizers.gpt2()):decode{97, 5000, 98})
    end)
  end)

  describe("gives batches", function()
    local function batch(texts, options)
      local ids, mask, type_ids = load(tokenizers.bert()):encode_batch(texts, options)
      same({"int64", "int64", "int64"}, {ids:dtype(), mask:dtype(), type_ids:dtype()})
      return {ids:totable(), mask:totable(), type_ids:totable()}
    end

    it("with padding, a mask and type ids", function()
      same({{{1, 4, 2, 3, 3}, {1, 5, 2, 6, 2}}, {{1, 1, 1, 0, 0}, {1, 1, 1, 1, 1}}, {{0, 0, 0, 0, 0}, {0, 0, 0, 1, 1}}},
        batch{"a", {"b", "c"}})
      same({{{9, 9, 4}}, {{0, 0, 1}}, {{0, 0, 0}}},
        batch({"a"}, {add_special_tokens = false, length = 3, padding_side = "left", pad_id = 9}))
      same({{}, {}, {}}, batch{})
    end)

    it("that are cut only on request, and keep their special tokens", function()
      same({{1, 4, 5, 2}}, batch({"a b c"}, {max_length = 4})[1])
      same({{1, 5, 6, 2}}, batch({"a b c"}, {max_length = 4, truncation_side = "left"})[1])
      same({{1, 4, 4, 4, 2, 5, 2}, {1, 4, 4, 2, 5, 5, 2}},
        batch({{"a a a a a", "b"}, {"a a a", "b b b"}}, {max_length = 7})[1])
      expect.error(function() batch({"a b c"}, {length = 4}) end, "entry 1 has 5 tokens", "max_length")
      expect.error(function() batch({"a"}, {max_length = 1}) end, "room for 2 special tokens")
    end)

    it("padded with the token that the configuration names", function()
      folder:write("tokenizer_config.json", [[{"pad_token": {"content": "[SEP]"}}]])
      same({{1, 2, 2}}, batch({""}, {length = 3})[1])
    end)
  end)

  it("refuses text that is not UTF-8", function()
    local tokenizer = load(tokenizers.gpt2())
    for _, bad in ipairs{"\x80", "\xc0\x80", "\xe2\x82", "\xe0\x80\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xc3a"} do
      expect.error(function() tokenizer:encode("é" .. bad) end, "encode: the text is not UTF-8: byte 3 is 0x")
    end
    expect.error(function() tokenizer:encode_batch{"a", "\xff"} end, "entry 2: the text is not UTF-8: byte 1 is 0xFF")
  end)

  it("refuses wrong arguments", function()
    local tokenizer = load(tokenizers.gpt2())
    expect.error(function() tokenizer.encode("a", "b") end, "expected a tokenizer")
    expect.error(function() tokenizer:encode{"a"} end, "expected a string for 'text'")
    expect.error(function() tokenizer:encode("a", {special = false}) end, "unknown option 'special'")
    expect.error(function() tokenizer:decode("a") end, "a list or a vector")
    expect.error(function() tokenizer:decode{1, nil, 2} end, "a gap at 2")
    expect.error(function() tokenizer:decode{1.5} end, "an integer from 0")
    expect.error(function() tokenizer:decoder()(-1) end, "an integer from 0")
    expect.error(function() tokenizer:encode_batch{{"a"}} end, "a string or a pair of them for entry 1")
    expect.error(function() tokenizer:encode_batch({"a"}, {padding_side = "up"}) end, "'left' or 'right'")
    for _, ranges in ipairs{{0, 1}, {1, 4}, {2, 3, 1, 1}, {3, 1}} do
      expect.error(function() tokenizer:encode_marked("abc", ranges) end, "out of order, or outside the text")
    end
  end)
end)
