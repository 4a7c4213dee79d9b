local json = require "dkjson"
local ty = require "tycho"
local expect = require "spec.support.expect"
local files = require "spec.support.files"
local gpt2 = require "spec.support.gpt2"
local Tokenizer = require "examples.gpt2.tokenizer"

-- Ġ is a space, Â and ł are the bytes of U+00A0, Ã and © those of é, and Ù and £ those of the digit ٣.
local MERGES = {"b c", "a b", "Ġ a", "Ġa bc", "Ġ Ġ", "a a", "' s", "Ã ©", "a Ã©", "Ù £", "1 Ù£", "a 1", "Â ł", "Âł !"}
local MERGES_FILE = "#version: 0.2\n" .. table.concat(MERGES, "\n") .. "\n"

local vocabulary, spellings = {}, {"<|endoftext|>"}
for _, range in ipairs{{0x21, 0x7e}, {0xa1, 0xac}, {0xae, 0x143}} do
  for code = range[1], range[2] do spellings[#spellings + 1] = utf8.char(code) end
end
for _, pair in ipairs(MERGES) do spellings[#spellings + 1] = pair:gsub(" ", "") end
for token, spelling in ipairs(spellings) do vocabulary[spelling] = token - 1 end

describe("the tokenizer of examples/gpt2", function()
  local tokenizer = Tokenizer.new(vocabulary, MERGES_FILE)

  local function spelled(text)
    local tokens = tokenizer:encode(text)
    for i, token in ipairs(tokens) do tokens[i] = spellings[token] end
    return table.concat(tokens, " ")
  end

  local function streamed(tokens)
    local decode, pieces = tokenizer:decoder(), {}
    for i, token in ipairs(tokens) do pieces[i] = decode(vocabulary[token] and vocabulary[token] + 1 or token) end
    pieces[#pieces + 1] = decode()
    return pieces
  end

  it("merges by rank, and then from the left", function()
    assert.are.equal("a bc Ġabc Ġ ab", spelled("abc abc ab"))
    assert.are.equal("aa aa a", spelled("aaaaa"))
    assert.are.equal("", spelled(""))
  end)

  it("never merges across words", function()
    assert.are.equal("a 1", spelled("a1"))
    assert.are.equal("a 's a", spelled("a'sa"))
    assert.are.equal("ĠĠ Ġa ĠĠ", spelled("   a  "))
    assert.are.equal("a <|endoftext|> a", spelled("a<|endoftext|>a"))
  end)

  it("knows the letters, numbers and spaces beyond ASCII", function()
    assert.are.equal("aÃ©", spelled("aé"))
    assert.are.equal("1Ù£", spelled("1٣"))
    assert.are.equal("Âł !", spelled("\u{A0}!"))
  end)

  it("gives back any text, in whole characters", function()
    local text = "\0 naïve\t東京 🙂\u{7FF}\u{800}\u{D7FF}\u{10000}\u{10FFFF}\r\n<|endoftext|>"
    local pieces = streamed(tokenizer:encode(text))
    assert.are.equal(text, table.concat(pieces))
    for _, piece in ipairs(pieces) do assert.is_truthy(utf8.len(piece)) end
  end)

  it("replaces bytes that make no character", function()
    assert.are.same({"\u{FFFD}", "", "\u{FFFD}a", "", "", "\u{FFFD}"}, streamed{"©", "Ã", "a", "æ", "©"})
  end)

  it("refuses text that is not UTF-8", function()
    assert.error_matches(function() tokenizer:encode("ab\xe9") end, "not UTF-8, at byte 3", 1, true)
  end)
end)

describe("examples/gpt2/main.lua", function()
  local folder = files.folder()
  local PUBLISHED = "hub/openai-community/gpt2/resolve/main"

  before_each(function()
    folder:shell("mkdir -p " .. PUBLISHED)
    folder:write(PUBLISHED .. "/config.json", json.encode(gpt2.config))
    folder:write(PUBLISHED .. "/vocab.json", json.encode(vocabulary))
    folder:write(PUBLISHED .. "/merges.txt", MERGES_FILE)
    ty.save(folder:path(PUBLISHED .. "/model.safetensors"), gpt2.tensors(#spellings))
  end)

  -- Gives what it wrote and how it ended, and then its messages. The hub is a folder.
  local function run(words)
    local output = files.shell(
      [[HF_ENDPOINT='file://%s' XDG_CACHE_HOME="%s" LUA_PATH='%s' LUA_CPATH='%s' lua5.4 %s %s 2>'%s'; echo status $?]],
      folder:path("hub/"), folder:path("it's a cache"), package.path, package.cpath,
      "examples/gpt2/main.lua --device cpu", words, folder:path("messages"))
    return output, folder:read("messages")
  end

  local function refuses(words, ...)
    local output, messages = run(words)
    assert.are.equal("status 1\n", output)
    expect.contains(messages, "gpt2: ", ...)
  end

  it("fetches the model once, and continues the prompt by the seed", function()
    local first = run("--count 12 --seed 1 abc é")
    assert.matches("^abc é.+\nstatus 0\n$", first)
    assert.is_truthy(utf8.len(first))
    assert.are.equal(first, (run(("--folder '%s' --count 12 --seed 1 -- 'abc é'"):format(folder:path(PUBLISHED)))))
    folder:shell("rm -r hub")
    assert.are_not.equal(first, (run("--count 12 --seed 2 abc é")))
    assert.matches("^.+\nstatus 0\n$", (run("--count 3 --seed 1")))
  end)

  it("keeps no part of a file that it could not fetch", function()
    folder:shell("rm " .. PUBLISHED .. "/model.safetensors")
    refuses("a", "could not fetch", "model.safetensors")
    assert.are.equal("config.json\nmerges.txt\nvocab.json", folder:shell("ls it*/tycho/gpt2"))
  end)

  it("says what is wrong", function()
    refuses("--count 23 a1", "2 tokens and 23 more", "24 positions")
    refuses("--folder nowhere a", "nowhere/config.json", "No such file")
    refuses("--count 1.5", "--count must be")
    refuses("--temperature -1", "--temperature must be")
    refuses("--dtype int8", "--dtype must be")
    refuses("--top 3", "unknown option --top", "usage")
    folder:write(PUBLISHED .. "/config.json", '{"n_layer": 2, "n_head": 3, "activation_function": "relu"}')
    refuses("--folder " .. folder:path(PUBLISHED), "activation_function must be gelu_new")
    folder:write(PUBLISHED .. "/config.json", '{"n_layer": 3, "n_head": 3}')
    refuses("--folder " .. folder:path(PUBLISHED), "the weights lack h.2.")
  end)
end)
