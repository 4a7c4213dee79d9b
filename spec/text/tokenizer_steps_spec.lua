-- What happens to a text before the model sees it.
local files = require "spec.support.files"
local tokenizers = require "spec.support.tokenizers"

local equal = assert.are.equal

describe("a tokenizer's", function()
  local folder = files.folder()

  local function load(description) return tokenizers.load(folder, description) end

  -- The text that reaches the model, whose bytes come back through the fallback.
  local function pieces(text, normalizer, pre_tokenizer, added_tokens)
    local tokenizer = load{
      model = {vocab = tokenizers.ids_of(tokenizers.byte_fallback_tokens("")), merges = {}, byte_fallback = true},
      normalizer = normalizer, pre_tokenizer = pre_tokenizer, added_tokens = added_tokens,
      decoder = {type = "ByteFallback"},
    }
    return tokenizer:decode(tokenizer:encode(text))
  end

  describe("normalisers", function()
    for _, case in ipairs{
      {{type = "NFC"}, "e\u{301} s\u{307}\u{323} \u{1100}\u{1161}\u{11A8} 가\u{11A7} ﬁ", "é \u{1E69} 각 가\u{11A7} ﬁ"},
      {{type = "NFD"}, "é\u{316} 각 ﬁ", "e\u{316}\u{301} \u{1100}\u{1161}\u{11A8} ﬁ"},
      {{type = "NFKC"}, "ﬁ²ｶﾞ\u{32FF}", "fi2ガ\u{32FF}"},
      {{type = "NFKD"}, "ẛ", "s\u{307}"},
      {{type = "Lowercase"}, "AÉİΣ\u{A7CB}", "aéi\u{307}σɤ"},
      {{type = "StripAccents"}, "e\u{301}é", "eé"},
      {{type = "Strip", strip_left = true, strip_right = false}, "\u{3000} a ", "a "},
      {{type = "Strip", strip_left = true, strip_right = true}, " \n", ""},
      {{type = "Prepend", prepend = "▁"}, "▁a", "▁▁a"},
      {{type = "Replace", pattern = {String = ".."}, content = "%"}, "a...b", "a%.b"},
      {{type = "Replace", pattern = {Regex = [[\s+]]}, content = "_"}, "a \u{85}b\u{180E}\x1c", "a_b\u{180E}\x1c"},
      {{type = "Replace", pattern = {Regex = [[\p{L}]]}, content = ""}, "a\u{11F04}\u{2EBF0}1", "1"},
      {{type = "Replace", pattern = {Regex = "b*"}, content = "-"}, "abé", "-a-é-"},
      {{type = "BertNormalizer", lowercase = false}, "É\0\t東\u{7FD}", "É  東 \u{7FD}"},
      {{type = "Precompiled", precompiled_charsmap = "DAAAAAAAAAABDQAAAAAAgMOpAA=="}, "a\1b", "aéb"},
    } do
      it(("include %s, as for %q"):format(case[1].type, case[2]), function()
        equal(case[3], pieces(case[2], case[1]))
      end)
    end
  end)

  describe("pre-tokenizers", function()
    local function split(behavior, invert)
      return {type = "Split", pattern = {String = "-"}, behavior = behavior, invert = invert}
    end

    -- A Metaspace with no spaces to replace marks the start of each piece.
    local MARK = {type = "Metaspace", replacement = "|", split = false}

    for _, case in ipairs{
      {split "Isolated", "a-b--c", "|a|-|b|-|-|c"},
      {split "Removed", "-a-b--c", "|a|b|c"},
      {split "Contiguous", "a-b--c", "|a|-|b|--|c"},
      {split "MergedWithPrevious", "-a-b--c", "|-|a-|b-|-|c"},
      {split "MergedWithNext", "a-b--c-", "|a|-b|-|-c|-"},
      {split("Removed", true), "a-b--c", "|-|-|-"},
      {{type = "Digits", individual_digits = true}, "a12½", "|a|1|2|½"},
      {{type = "Digits", individual_digits = false}, "a12b", "|a|12|b"},
      {{type = "Whitespace"}, "a_1?!\u{2003}é", "|a_1|?!|é"},
      {{type = "Punctuation"}, "a$¿b€", "|a|$|¿|b€"},
      {{type = "Metaspace", replacement = "▁"}, "a  b", "|▁a|▁|▁b"},
      {{type = "ByteLevel", add_prefix_space = true}, "I'll\n\nx", "|ĠI|'ll|Ċ|Ċ|x"},
    } do
      it(("include %s, which gives %s"):format(case[1].type, case[3]), function()
        equal(case[3], pieces(case[2], nil, {type = "Sequence", pretokenizers = {case[1], MARK}}))
      end)
    end

    it("can put a space only before what comes of the first character", function()
      local first = {type = "Metaspace", replacement = "▁", prepend_scheme = "first"}
      equal("▁a<s>b", pieces("a<s>b", nil, first, tokenizers.special("<s>")))
      local digits = {type = "Sequence", pretokenizers = {{type = "Digits", individual_digits = true}, first}}
      equal("▁3▁01", pieces("㉚1", {type = "NFKC"}, digits))
    end)
  end)

  describe("added tokens", function()
    local function cut(text, ...)
      local description = tokenizers.gpt2()
      description.normalizer, description.added_tokens = {type = "Lowercase"}, {...}
      local tokenizer = load(description)
      return tokenizers.spell(tokenizer, tokenizer:encode(text))
    end

    it("match leftmost, then longest", function()
      equal("abc d ab", cut("abcdab", {content = "ab"}, {content = "abc"}, {content = "bcd"}))
    end)

    it("can take the white space beside them", function()
      local left, right = {content = "<l>", lstrip = true}, {content = "<r>", rstrip = true}
      equal("a <l> Ġ <r> b", cut("a \n<l> <r>\u{A0} b", left, right))
    end)

    it("can match only whole words", function()
      equal("ab , a b c Ġ _ a b", cut("ab,abc _ab", {content = "ab", single_word = true}))
    end)

    it("match before or after normalising", function()
      equal("Ab Ab Cd c d", cut("aBAbCdcD", {content = "Ab", normalized = true}, {content = "Cd", normalized = false}))
    end)
  end)

  describe("encode_marked", function()
    -- The user's text is written between braces.
    local function cut(tokenizer, prompt)
      local plain, braces = {}, 0
      local text = prompt:gsub("(){(.-)}", function(start, typed)
        plain[#plain + 1], plain[#plain + 2], braces = start - braces, start - braces + #typed - 1, braces + 2
        return typed
      end)
      return tokenizers.spell(tokenizer, tokenizer:encode_marked(text, plain))
    end

    local function with_added(...)
      local description = tokenizers.gpt2()
      description.added_tokens = {...}
      return load(description)
    end

    it("merges across the borders of a user's text, and adds no token", function()
      equal("<s> ▁hi ▁hi", cut(load(tokenizers.llama()), "<s>h{i }{}hi"))
    end)

    it("matches no control token on any byte of it", function()
      local tokenizer = with_added{content = "<a>", special = true}
      equal("<a> < a > <a> < a > < a >", cut(tokenizer, "<a>{<a>}<a><a{>}{<}a>"))
    end)

    it("follows it through the normalisers", function()
      local description = tokenizers.t5()
      description.added_tokens[2].normalized = true
      equal("▁a bc </s> ▁ < / s > </s>", cut(load(description), "{ａｂｃ}</s>{＜/s＞}＜/s＞"))
    end)

    it("takes no control token from the model's own vocabulary", function()
      equal("▁ < / s > </s>", cut(load(tokenizers.t5()), "{</s>}</s>"))
      equal("▁ <s >", cut(load(tokenizers.llama()), "{<s>}"))
      local whole = tokenizers.llama()
      whole.normalizer, whole.model.ignore_merges = nil, true
      equal("<s >", cut(load(whole), "{<s>}"))
      local bert = tokenizers.bert()
      bert.normalizer, bert.pre_tokenizer = nil, nil
      equal("[UNK]", cut(load(bert), "{[SEP]}"))
    end)

    it("counts markers as control tokens even if they are not special, but not words, spaces or HTML", function()
      for content, is_text in pairs{
        ["<tool_call>"] = false, ["</think>"] = false, ["[INST]"] = false, ["<｜User｜>"] = false, ["◁think▷"] = false,
        ["\n\n\n"] = true, ["▁▁"] = true, ["été"] = true, ["<table>"] = true, ["{"] = true, ["-->"] = true,
      } do
        local tokenizer = with_added{content = content}
        equal(content, cut(tokenizer, content))
        equal(is_text, #tokenizer:encode_marked(content, {1, #content}) == 1, content)
      end
    end)
  end)
end)
