local expect = require "spec.support.expect"
local files = require "spec.support.files"
local models = require "spec.support.language_models"

-- Gives what the program wrote and how it ended, and then its messages.
local function run(folder, program, words, input)
  local output = files.shell(
    [[LUA_PATH='%s' LUA_CPATH='%s' lua5.4 examples/%s --device cpu %s <'%s' 2>'%s'; echo status $?]],
    package.path, package.cpath, program, words, folder:write("input", input or ""), folder:path("messages"))
  return output, folder:read("messages")
end

describe("examples/gpt2/main.lua", function()
  local folder, config = files.folder(), models.config("gpt2")

  before_each(function() models.write(folder, config, select(2, models.random(config))) end)

  local function gpt2(words)
    return run(folder, "gpt2/main.lua", ("--folder '%s' %s"):format(folder.root, words))
  end

  local function refuses(words, ...)
    local output, messages = gpt2(words)
    assert.are.equal("status 1\n", output)
    expect.contains(messages, "gpt2: ", ...)
  end

  it("continues the prompt by the seed", function()
    local first, messages = gpt2("--count 12 --seed 1 abc é")
    assert.matches("^abc é.+\nstatus 0\n$", first)
    assert.matches("^12 tokens, %d+ a second, in float32 on cpu\n$", messages)
    assert.is_truthy(utf8.len(first))
    assert.are.equal(first, (gpt2("--count 12 --seed 1 -- 'abc é'")))
    assert.are_not.equal(first, (gpt2("--count 12 --seed 2 abc é")))
    assert.matches("^.+\nstatus 0\n$", (gpt2("--count 3 --seed 1")))
  end)

  it("says what is wrong", function()
    refuses("--count 99 a1", "2 tokens and 99 more", "100 positions")
    refuses("--folder nowhere a", "nowhere")
    refuses("--count 1.5", "--count must be")
    refuses("--temperature -1", "--temperature must be")
    refuses("--dtype int8", "--dtype must be")
    refuses("--top 3", "unknown option --top", "usage")
  end)
end)

describe("examples/chat.lua", function()
  local folder = files.folder()

  local function chat(answer, words, input)
    local path = models.write_scripted(folder, {models.ASSISTANT, answer, models.END})
    return run(folder, "chat.lua", words .. " " .. path, input)
  end

  it("answers each line until the input ends", function()
    local output, messages = chat("Hi é", "", "one\n\n\xff\ntwo\r\n")
    assert.are.equal("\n> Hi é\n\n> \n> \n> Hi é\n\n> \nstatus 0\n", output)
    expect.contains(messages, "not UTF-8")
  end)

  it("lets no control character of the model's reach the terminal", function()
    assert.are.equal("\n> \u{FFFD}[2J\u{FFFD}\u{FFFD}\t\n\n> \nstatus 0\n", (chat("\27[2J\u{9B}\a\r\t", "", "one\n")))
  end)

  it("starts again when the context is full", function()
    local output, messages = chat("Fine", "--context 20", "one\ntwo\nthree\n")
    assert.are.equal("\n> Fine\n\n> Fin\n\n> Fine\n\n> \nstatus 0\n", output)
    expect.contains(messages, "filled the context of 20 tokens")
  end)
end)
