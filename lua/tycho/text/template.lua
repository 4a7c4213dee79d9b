-- A model's chat template, which turns messages into a prompt as apply_chat_template does in transformers.
local checks = require "tycho.checks"
local core = require "tycho.core"
local fields = require "tycho.text.tokenizer.fields"
local inputs = require "tycho.text.jinja.inputs"
local jinja = require "tycho.text.jinja"
local strings = require "tycho.text.jinja.strings"
local values = require "tycho.text.jinja.values"

local template = {}

-- Some templates build a control token from the role, as in '<|' + role + '|>'. These roles count as the template's own
-- text. Any other is users' text, or the role "end" would give the token that ends a turn.
local USUAL_ROLES = {
  system = true, developer = true, user = true, assistant = true, model = true, tool = true, ["function"] = true,
  ipython = true, observation = true,
}
local REASONING_FIELDS = {"reasoning_content", "thinking", "reasoning"}
local GGUF_TOKENS = {
  bos_token = "bos", eos_token = "eos", unk_token = "unknown", pad_token = "padding", sep_token = "seperator",
  mask_token = "mask",
}
-- What transformers takes for a tokenizer whose files name no special token, as GPT-2's do not.
local DEFAULT_TOKENS = {
  gpt2 = {bos_token = "<|endoftext|>", eos_token = "<|endoftext|>", unk_token = "<|endoftext|>"},
  llama = {bos_token = "<s>", eos_token = "</s>", unk_token = "<unk>"},
  qwen2 = {eos_token = "<|endoftext|>", pad_token = "<|endoftext|>", unk_token = "<|endoftext|>"},
  gemma = {bos_token = "<bos>", eos_token = "<eos>", pad_token = "<pad>", unk_token = "<unk>"},
}

-- ---- Rendering ----

---@class tycho.text.Template
---@field package texts table<string, string> By name. Most models have only "default".
---@field package parsed table<string, table[]>
---@field package tokens table<string, string>
local Template = {}
Template.__index = Template

-- Templates read a message's reasoning under two names, and transformers fills in both.
local function alias_reasoning(message)
  for _, field in ipairs(REASONING_FIELDS) do
    local reasoning = values.get(message, field)
    if reasoning ~= nil then
      if values.get(message, "thinking") == nil then values.put(message, "thinking", reasoning) end
      return values.put(message, "reasoning_content", reasoning)
    end
  end
end

local function check_dicts(list, name, example)
  if values.kind(list) ~= "list" then
    checks.refuse("expected a list such as {%s} for '%s', got %s", example, name, values.noun(list))
  end
  for i, item in ipairs(list) do
    if values.kind(item) ~= "dict" then checks.refuse("expected a table such as %s for %s[%d]", example, name, i) end
  end
end

local function prepare_messages(messages)
  check_dicts(messages, "messages", '{role = "user", content = "Hello"}')
  if #messages == 0 then checks.refuse("there are no messages") end
  for i, message in ipairs(messages) do
    local role, content = values.get(message, "role"), values.get(message, "content")
    if role == nil then checks.refuse("messages[%d] has no role", i) end
    values.expect(role, "string", ("messages[%d].role"):format(i))
    if USUAL_ROLES[strings.bytes(role)] then values.put(message, "role", strings.bytes(role)) end
    alias_reasoning(message)
    -- Many templates would print a missing content as nothing, which hides a misspelt key.
    if content == nil and not (values.get(message, "tool_calls") or values.get(message, "thinking")) then
      checks.refuse("messages[%d] has no content", i)
    end
    if values.number(content) then
      checks.refuse("expected a string or a table for messages[%d].content, got %s", i, values.noun(content))
    end
  end
end

local function variables_of(messages, options)
  checks.argument(type(messages) == "table", "a list of messages", "messages", messages)
  local wants_prompt, extra = options.add_generation_prompt, options.variables
  checks.argument(wants_prompt == nil or type(wants_prompt) == "boolean", "a boolean", "add_generation_prompt",
    wants_prompt)
  checks.argument(extra == nil or type(extra) == "table", "a table", "variables", extra)
  local given = {messages = messages, tools = options.tools, add_generation_prompt = wants_prompt or false}
  for name, value in pairs(extra or {}) do
    checks.argument(type(name) == "string" and utf8.len(name), "names as keys", "variables", name)
    if name == "tools" or given[name] ~= nil then checks.refuse("'%s' cannot be one of the variables", name) end
    given[name] = value
  end
  local variables, size = inputs.convert(given)
  prepare_messages(variables.messages)
  if variables.tools ~= nil then check_dicts(variables.tools, "tools", '{type = "function", ["function"] = {...}}') end
  return variables, size
end

---Gives the prompt, and the first and last byte of each range of it that came from the arguments, in one flat list.
---@param messages table[]
---@param options? {add_generation_prompt: boolean?, tools: table[]?, variables: table<string, any>?}
---@return string text
---@return integer[] plain
function Template:render(messages, options)
  options = checks.options(options, {"add_generation_prompt", "tools", "variables"})
  local variables, size = variables_of(messages, options)
  local name = options.tools and self.texts.tool_use and "tool_use" or "default"
  if not self.texts[name] then checks.refuse("none of the model's chat templates is named 'default'") end
  -- Parsed only now, so that a model with a template that is refused can still continue a text.
  self.parsed[name] = self.parsed[name] or jinja.parse(self.texts[name])
  for _, defaults in ipairs{self.tokens, {tools = values.NONE, documents = values.NONE}} do
    for key, value in pairs(defaults) do
      if variables[key] == nil then variables[key] = value end
    end
  end
  return jinja.render(self.parsed[name], variables, size)
end

local function with_texts(texts, tokens)
  for name, token in pairs(tokens) do
    if not utf8.len(token) then checks.refuse("the model's %s is not valid UTF-8", name) end
  end
  return setmetatable({texts = texts, parsed = {}, tokens = tokens}, Template)
end

---A template from its text, which is checked at once.
---@param text string
---@param tokens? table<string, string> Such as {bos_token = "<s>"}.
---@return tycho.text.Template
function template.new(text, tokens)
  checks.argument(type(text) == "string", "a string", "chat_template", text)
  local self = with_texts({default = text}, tokens or {})
  self.parsed.default = jinja.parse(text)
  return self
end

-- ---- Finding a model's ----

local function read_settings(source, file) return fields.read(source, file) or {} end

local function read_text(source, file)
  local path = source:find(file)
  if not path then return nil end
  local opened <close>, reason = io.open(path, "rb")
  if not opened then return checks.refuse("%s", reason) end
  local text, failure = opened:read(jinja.MOST_BYTES + 4)
  if failure then checks.refuse("%s: %s", path, failure) end
  return text or ""
end

-- `stored` is a text, a list of {name =, template =}, or texts by name.
local function texts_of(stored, where)
  local texts = {}
  for key, entry in pairs(type(stored) == "table" and stored or {default = stored}) do
    if type(entry) == "table" then key, entry = entry.name, entry.template end
    if type(key) ~= "string" or type(entry) ~= "string" then
      checks.refuse("the chat template in %s is neither a string nor a list of named ones", where)
    end
    texts[key] = entry
  end
  return next(texts) and texts or nil
end

local function texts_in_files(source, settings)
  local default = read_text(source, "chat_template.jinja")
  if default then
    return {default = default, tool_use = read_text(source, "additional_chat_templates/tool_use.jinja")}
  end
  return texts_of(settings.chat_template, "tokenizer_config.json")
    or texts_of(read_settings(source, "chat_template.json").chat_template, "chat_template.json")
end

local function default_tokens(source, settings)
  local class = settings.tokenizer_class or read_settings(source, "config.json").model_type
  return DEFAULT_TOKENS[tostring(class):lower():gsub("tokenizer.*", "")] or {}
end

local function tokens_in_files(source, settings)
  local tokens = {}
  local function take(entries, takes_all)
    for name, token in pairs(type(entries) == "table" and entries or {}) do
      if type(token) == "table" then token = token.content end
      if type(name) == "string" and type(token) == "string" and (takes_all or name:find("_token$")) then
        tokens[name] = token
      end
    end
  end
  -- transformers reads the second file only for settings from before it listed the added tokens.
  local older = settings.added_tokens_decoder and {} or read_settings(source, "special_tokens_map.json")
  for _, file in ipairs{settings, older} do
    take(file, false)
    take(file.extra_special_tokens, true)
  end
  return next(tokens) and tokens or default_tokens(source, settings)
end

local function tokens_in_gguf(metadata)
  local tokens, vocabulary = {}, metadata["tokenizer.ggml.tokens"]
  for name, key in pairs(GGUF_TOKENS) do
    local id = metadata[("tokenizer.ggml.%s_token_id"):format(key)]
    local token = type(vocabulary) == "table" and math.type(id) == "integer" and vocabulary[id + 1]
    tokens[name] = type(token) == "string" and token or nil
  end
  return tokens
end

---The template of a model, or nil if it has none. `text` takes its place, and gets the model's special tokens.
---@param source tycho.text.Source
---@param metadata? table That of a GGUF file, if it has been read.
---@param text? string
---@return tycho.text.Template?
function template.open(source, metadata, text)
  if source.gguf or metadata then
    metadata = metadata or select(2, core.functions.load(source.gguf, {keys = {}}))
    if text ~= nil then return template.new(text, tokens_in_gguf(metadata)) end
    local key = "tokenizer.chat_template"
    local texts = texts_of({default = metadata[key], tool_use = metadata[key .. ".tool_use"]}, source.name)
    return texts and with_texts(texts, tokens_in_gguf(metadata))
  end
  local settings = read_settings(source, "tokenizer_config.json")
  if text ~= nil then return template.new(text, tokens_in_files(source, settings)) end
  local texts = texts_in_files(source, settings)
  return texts and with_texts(texts, tokens_in_files(source, settings))
end

return template
