-- Small tokenizers, written as their publishers' files are.
local ty = require "tycho"

local tokenizers = {}

function tokenizers.json(value)
  if type(value) == "string" then
    return '"' .. value:gsub('[\0-\31"\\]', function(byte) return ("\\u%04x"):format(byte:byte()) end) .. '"'
  end
  if type(value) ~= "table" then return tostring(value) end
  local items, is_list = {}, #value > 0 or not next(value)
  for key, item in pairs(value) do
    items[#items + 1] = (is_list and "" or tokenizers.json(key) .. ":") .. tokenizers.json(item)
  end
  return (is_list and "[%s]" or "{%s}"):format(table.concat(items, ","))
end

function tokenizers.load(folder, description)
  folder:write("tokenizer.json", tokenizers.json(description))
  return ty.text.tokenizer(folder.root)
end

-- Adds the words of the text to a list.
function tokenizers.words(text, list)
  list = list or {}
  for word in text:gmatch("[^ \n]+") do list[#list + 1] = word end
  return list
end

function tokenizers.ids_of(tokens)
  local ids = {}
  for position, token in ipairs(tokens) do ids[token] = position - 1 end
  return ids
end

-- The tokens, with spaces between them.
function tokenizers.spell(tokenizer, ids)
  local tokens = {}
  for position, id in ipairs(ids) do tokens[position] = tokenizer:id_to_token(id) end
  return table.concat(tokens, " ")
end

function tokenizers.special(...)
  local added = {}
  for position, content in ipairs{...} do added[position] = {content = content, special = true} end
  return added
end

local function with_merged(tokens, merges)
  for _, merge in ipairs(merges) do tokens[#tokens + 1] = merge:gsub(" ", "") end
  return tokens
end

-- The id of each byte is its value.
function tokenizers.byte_level_tokens(merges)
  local tokens, spare = {}, 0x100
  for byte = 0, 255 do
    local is_visible = byte > 0x20 and byte < 0x7f or byte > 0xa0 and byte ~= 0xad
    tokens[byte + 1], spare = utf8.char(is_visible and byte or spare), is_visible and spare or spare + 1
  end
  return with_merged(tokens, merges)
end

function tokenizers.byte_fallback_tokens(words)
  local tokens = {"<unk>", "<s>", "</s>"}
  for byte = 0, 255 do tokens[#tokens + 1] = ("<0x%02X>"):format(byte) end
  return tokenizers.words(words, tokens)
end

function tokenizers.gpt2(merges)
  merges = merges or {"l l", "h e", "he ll", "hell o", "Ġ w", "Ġ Ġ", "1 2", "' s"}
  return {
    model = {type = "BPE", vocab = tokenizers.ids_of(tokenizers.byte_level_tokens(merges)), merges = merges},
    added_tokens = {{content = "<|endoftext|>", special = true, normalized = true}},
    pre_tokenizer = {type = "ByteLevel", add_prefix_space = false},
    decoder = {type = "ByteLevel"},
  }
end

local function replacing(old, new) return {type = "Replace", pattern = {String = old}, content = new} end

local function token(name) return {SpecialToken = {id = name, type_id = 0}} end

local function sequence(name) return {Sequence = {id = name, type_id = 0}} end

function tokenizers.llama()
  local merges = {"h i", "▁ hi", "< s", "<s >"}
  local vocab = tokenizers.ids_of(tokenizers.byte_fallback_tokens("▁ h i < s > hi ▁hi <s"))
  return {
    model = {type = "BPE", vocab = vocab, merges = merges, unk_token = "<unk>", fuse_unk = true, byte_fallback = true},
    added_tokens = tokenizers.special("<unk>", "<s>", "</s>"),
    normalizer = {type = "Sequence", normalizers = {{type = "Prepend", prepend = "▁"}, replacing(" ", "▁")}},
    post_processor = {
      type = "TemplateProcessing", single = {token "<s>", sequence "A"},
      pair = {token "<s>", sequence "A", token "<s>", sequence "B"}, special_tokens = {["<s>"] = {ids = {1}}},
    },
    decoder = {type = "Sequence", decoders = {
      replacing("▁", " "), {type = "ByteFallback"}, {type = "Fuse"},
      {type = "Strip", content = " ", start = 1, stop = 0},
    }},
  }
end

function tokenizers.bert()
  local tokens = tokenizers.words("[UNK] [CLS] [SEP] [PAD] a b c un ##a ##aff ##able cafe , ! 東 京")
  return {
    model = {unk_token = "[UNK]", max_input_chars_per_word = 10, vocab = tokenizers.ids_of(tokens)},
    added_tokens = tokenizers.special("[UNK]", "[CLS]", "[SEP]", "[PAD]"),
    normalizer = {type = "BertNormalizer"},
    pre_tokenizer = {type = "BertPreTokenizer"},
    post_processor = {type = "BertProcessing", cls = {"[CLS]", 1}, sep = {"[SEP]", 2}},
    decoder = {type = "WordPiece"},
  }
end

function tokenizers.t5()
  local metaspace = {type = "Metaspace", replacement = "▁", add_prefix_space = true}
  return {
    model = {type = "Unigram", unk_id = 0, vocab = {
      {"<unk>", 0}, {"</s>", 0}, {"▁", -2}, {"a", -3}, {"b", -3}, {"c", -3}, {"▁a", -2.5}, {"▁ab", -6}, {"bc", -3},
      {"<", -5}, {"/", -5}, {"s", -5}, {">", -5},
    }},
    added_tokens = tokenizers.special("<unk>", "</s>"),
    normalizer = {type = "NFKC"},
    pre_tokenizer = {type = "Sequence", pretokenizers = {{type = "WhitespaceSplit"}, metaspace}},
    decoder = metaspace,
  }
end

-- SentencePiece's table for one key of one byte: a root, that byte's unit and its leaf, then the replacement.
function tokenizers.charsmap(key, replacement)
  local units = {[0] = 0, [key:byte()] = key:byte() | 0x100 | (key:byte() ~ 128) << 10, [128] = 1 << 31}
  local trie = ""
  for index = 0, 128 do trie = trie .. ("<I4"):pack(units[index] or 0) end
  return ("<s4z"):pack(trie, replacement)
end

return tokenizers
