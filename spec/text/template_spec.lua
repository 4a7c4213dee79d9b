-- Finding a model's chat template, and what it takes from Lua.
local files = require "spec.support.files"
local jinja = require "spec.support.jinja"
local source = require "tycho.text.source"
local template = require "tycho.text.template"

local equal = assert.are.equal

local HELLO = {{role = "user", content = "Hello"}}
local TOOLS = {{type = "function", ["function"] = {name = "time"}}}

describe("a model's chat template", function()
  local folder = files.folder()

  local function open(text) return template.open(source.open(folder.root), nil, text) end
  local function render(options, text) return (open(text):render(HELLO, options)) end

  it("is nil if there is none", function()
    assert.is_nil(open())
    folder:write("tokenizer_config.json", [[{"chat_template": null}]])
    assert.is_nil(open())
    assert.is_nil(template.open({name = "a.gguf", gguf = "a.gguf"}, {}))
  end)

  it("is taken from the caller, its own file, the settings, or chat_template.json, in that order", function()
    folder:write("chat_template.json", [[{"chat_template": "fourth"}]])
    equal("fourth", render())
    folder:write("tokenizer_config.json", [[{"chat_template": "third", "eos_token": "!"}]])
    equal("third", render())
    folder:write("chat_template.jinja", "\u{FEFF}second\r\n")
    equal("second", render())
    equal("first!", render(nil, "\u{FEFF}first{{ eos_token }}"))
  end)

  it("may be another for tools", function()
    folder:write("tokenizer_config.json",
      [[{"chat_template": [{"name": "tool_use", "template": "tools"}, {"name": "default", "template": "plain"}]}]])
    equal("plain tools", render() .. " " .. render{tools = TOOLS})
    folder:shell("mkdir additional_chat_templates")
    folder:write("chat_template.jinja", "a")
    folder:write("additional_chat_templates/tool_use.jinja", "b")
    equal("a b", render() .. " " .. render{tools = TOOLS})
  end)

  it("gets the special tokens", function()
    local text = "{{ [bos_token, eos_token, pad_token, boi]|select|join(' ') }}"
    folder:write("config.json", [[{"model_type": "gpt2"}]])
    equal("<|endoftext|> <|endoftext|>", render(nil, text))
    local tokens = [["bos_token": {"content": "<s>"}, "eos_token": "</s>", "pad_token": null, "add_bos_token": true,
      "extra_special_tokens": {"boi": "<i>"}]]
    folder:write("tokenizer_config.json", "{" .. tokens .. "}")
    folder:write("special_tokens_map.json", [[{"eos_token": "<old>"}]])
    equal("<s> <old> <i>", render(nil, text))
    folder:write("tokenizer_config.json", "{" .. tokens .. [[, "added_tokens_decoder": {}}]])
    equal("<s> </s> <i>", render(nil, text))
  end)

  it("is found in a GGUF file's metadata", function()
    local opened = template.open({name = "a.gguf", gguf = "a.gguf"}, {
      ["tokenizer.chat_template"] = "{{ bos_token }}{{ messages[0].content }}{{ eos_token }}{{ pad_token }}",
      ["tokenizer.chat_template.tool_use"] = "{{ tools[0].function.name }}",
      ["tokenizer.ggml.tokens"] = {"<s>", "</s>"}, ["tokenizer.ggml.bos_token_id"] = 0,
      ["tokenizer.ggml.eos_token_id"] = 1, ["tokenizer.ggml.padding_token_id"] = -1,
    })
    equal("<s>[Hello]</s>", jinja.marked(opened:render(HELLO)))
    equal("[time]", jinja.marked(opened:render(HELLO, {tools = TOOLS})))
  end)

  it("fails only when it is used, if it is wrong", function()
    folder:write("chat_template.jinja", "{% include 'a' %}")
    local opened = open()
    jinja.fails(function() opened:render(HELLO) end, "the tag 'include'")
  end)

  it("is refused in a form that is not known", function()
    folder:write("tokenizer_config.json", [[{"chat_template": [1]}]])
    jinja.fails(open, "tokenizer_config.json is neither a string nor a list")
    folder:write("tokenizer_config.json", [[{"chat_template": [{"name": "rag", "template": ""}]}]])
    jinja.fails(render, "named 'default'")
  end)
end)

describe("the arguments of a chat template", function()
  local function render(text, messages, options) return (template.new(text):render(messages, options)) end

  it("have the defaults of transformers", function()
    local text = "{{ add_generation_prompt, tools, documents }}"
    equal("(False, None, None)", render(text, HELLO))
    equal("(True, [], 1)", render(text, HELLO, {add_generation_prompt = true, tools = {}, variables = {documents = 1}}))
  end)

  it("have their keys in the order of a tool's usual JSON", function()
    local properties = {b = {enum = {1}, description = "d", type = "integer", default = 1.0}, a = {}, B = {}}
    local tool = {parameters = {required = {}, properties = properties, type = "object"}, description = "d", name = "f"}
    equal('[{"type": "function", "function": {"name": "f", "description": "d", "parameters": {"type": "object", '
      .. '"properties": {"B": {}, "a": {}, "b": {"type": "integer", "description": "d", "enum": [1], "default": 1.0}}, '
      .. '"required": []}}}]',
      render("{{ tools|tojson }}", HELLO, {tools = {{["function"] = tool, type = "function"}}}))
  end)

  it("take an empty table for a list, unless it is a call's arguments or its metatable says otherwise", function()
    local call = {arguments = {}, name = "f", a = {}, b = setmetatable({}, {__jsontype = "object"}),
      c = setmetatable({x = 1, y = 2, name = 3}, {__jsonorder = {"y", "x"}})}
    equal('{"name": "f", "arguments": {}, "a": [], "b": {}, "c": {"y": 2, "x": 1, "name": 3}}',
      render("{{ messages[0].tool_calls[0]|tojson }}", {{role = "assistant", tool_calls = {call}}}))
  end)

  local function refuses(messages, options, ...)
    jinja.fails(function() render("", messages, options) end, ...)
  end

  it("must be a list of messages", function()
    refuses("Hello", nil, "expected a list of messages")
    refuses({}, nil, "there are no messages")
    refuses(HELLO[1], nil, "expected a list such as", "got a dict")
    refuses({"Hello"}, nil, "expected a table such as", "messages[1]")
    refuses({HELLO[1], nil, HELLO[1]}, nil, "messages is a list with a gap at 2")
    refuses({HELLO[1], {content = "a"}}, nil, "messages[2] has no role")
    refuses({{role = 1, content = "a"}}, nil, "expected a string for messages[1].role")
    refuses({{role = "user", text = "a"}}, nil, "messages[1] has no content")
    refuses({{role = "user", content = false}}, nil, "messages[1].content, got a boolean")
    refuses({{role = "user", "Hello"}}, nil, "messages[1] has both positions and names")
  end)

  it("must be plain data", function()
    refuses({{role = "user", content = "ab\xC3"}}, nil, "messages[1].content is not valid UTF-8 at byte 3")
    refuses({{role = "user", content = print}}, nil, "messages[1].content is", "function")
    refuses(HELLO, {variables = {a = {[true] = 1}}}, "a has a key that is")
    local cycle, deep = {}, {}
    cycle.next = cycle
    for _ = 1, 200 do deep = {deep} end
    refuses(HELLO, {variables = {a = cycle}}, "a.next is a table that contains itself")
    refuses(HELLO, {variables = {a = deep}}, "more than 100 tables deep")
    refuses({{role = "user", content = ("a"):rep(1024):rep(64 << 10)}}, nil, "over 64 MiB")
  end)

  it("must be known options", function()
    refuses(HELLO, {tool = TOOLS}, "unknown option 'tool'")
    refuses(HELLO, {tools = TOOLS[1]}, "for 'tools', got a dict")
    refuses(HELLO, {add_generation_prompt = 0}, "expected a boolean")
    refuses(HELLO, {variables = {messages = {}}}, "'messages' cannot be one of the variables")
  end)
end)
