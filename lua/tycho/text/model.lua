-- A language model: a module with `logits`, `generate` and `chat`.
local checks = require "tycho.checks"
local core = require "tycho.core"
local errors = require "tycho.errors"
local modules = require "tycho.nn.modules"
local replies = require "tycho.text.reply"
local Session = require "tycho.text.session"
local tables = require "tycho.tables"
local ty = require "tycho"

local models = {}

---What a model knows besides its tensors. It is in the metatable, so that the model stays a tree to train and save.
---@class tycho.text.About
---@field network tycho.text.Network
---@field vocabulary integer
---@field context integer
---@field is_context_given boolean
---@field is_quantized? boolean
---@field defaults table As in generation_config.json.
---@field tokenizer? table
---@field template? table

local methods = {}

---@param model any
---@return tycho.text.About
function models.about(model)
  local metatable = debug.getmetatable(model)
  local about = type(model) == "table" and metatable and rawget(metatable, "__language_model")
  checks.argument(about, "a language model", "self", model)
  return about
end

-- ---- Ids ----

local function read_ids(about, list, name)
  checks.argument(type(list) == "table", "a list of ids", name, list)
  if #list == 0 then checks.refuse("the %s has no tokens", name) end
  local ids = {}
  for i = 1, #list do
    ids[i] = math.type(list[i]) and math.tointeger(list[i])
    if not ids[i] or ids[i] < 0 or ids[i] >= about.vocabulary then
      checks.refuse("expected ids from 0 to %d, got %s", about.vocabulary - 1, core.internal.describe(list[i]))
    end
  end
  return ids
end

local function as_tensor(about, ids)
  if ty.is_tensor(ids) then return ids end
  checks.argument(type(ids) == "table", "a list or a tensor of integers", "ids", ids)
  if type(ids[1]) ~= "table" then return ty.tensor(read_ids(about, ids, "sequence")) end
  local rows = {}
  for i, row in ipairs(ids) do
    rows[i] = read_ids(about, row, "sequence")
    if #row ~= #ids[1] then checks.refuse("the sequences differ in length: pad the shorter ones at their ends") end
  end
  return ty.tensor(rows)
end

local function checked_ids(model, given)
  local about = models.about(model)
  local ids = as_tensor(about, given)
  checks.argument(ids:dtype():find("int") and (ids:dim() == 1 or ids:dim() == 2) and ids:numel() > 0,
    "integers of {tokens} or {batch, tokens}", "ids", ids)
  -- Elsewhere the values are not at hand, and the embedding checks them.
  if ids == given and ids:is_cpu() and not core.internal.is_recording() then
    read_ids(about, {ids:min():item(), ids:max():item()}, "sequence")
  end
  if ids:size(-1) > about.context then
    checks.refuse("the context is full: %d tokens do not fit its %d positions", ids:size(-1), about.context)
  end
  return ids
end

-- ---- Logits ----

-- The binding does not wrap this one, so that autocast reaches the layers.
function methods.logits(model, ids, ...)
  ids = errors.arguments_of("logits", checked_ids, model, ids, ...)
  local network, count = models.about(model).network, ids:size(-1)
  local _, device = network.placement(model)
  local labels = ids:to{device = device, dtype = "int64"}:reshape(-1, count) + 1
  local pass = {batch = #labels, positions = ty.range(1, count, {device = device}):tile(#labels)}
  local logits = network.head(model, network.hidden(model, labels, pass))
  return ids:dim() == 1 and logits:squeeze(1) or logits
end

-- ---- Generating ----

local OPTIONS = {
  "max_tokens", "temperature", "top_k", "top_p", "min_p", "repetition_penalty", "stop", "stop_ids",
  "skip_special_tokens", "generator",
}
local CHAT_OPTIONS = {"tools", "variables", table.unpack(OPTIONS)}

local function tokenizer_of(about)
  if not about.tokenizer then checks.refuse("the model has no tokenizer, so it takes only ids") end
  return about.tokenizer
end

-- A GPU waits for this, so a list is gone through in Lua only to find what is wrong with it.
local function read_prompt(about, prompt)
  if type(prompt) == "string" then prompt = tokenizer_of(about):encode(prompt) end
  if ty.is_tensor(prompt) then prompt = prompt:totable() end
  checks.argument(type(prompt) == "table", "a string or a list of ids", "prompt", prompt)
  local is_made, ids = pcall(ty.tensor, prompt)
  local is_valid = is_made and ids:dtype() == "int64" and ids:dim() == 1 and #ids > 0
    and ids:min():item() >= 0 and ids:max():item() < about.vocabulary
  return (is_valid and ids or ty.tensor(read_ids(about, prompt, "prompt"))):keep()
end

methods.generate = core.internal.define("generate", "self prompt options?", false, function(model, prompt, options)
  local about, prompts = models.about(model), {}
  options = checks.options(options, OPTIONS)
  if ty.is_tensor(prompt) then prompt = prompt:totable() end
  local is_batch = type(prompt) == "table" and prompt[1] ~= nil and type(prompt[1]) ~= "number"
  for i = 1, is_batch and #prompt or 1 do prompts[i] = read_prompt(about, (is_batch and prompt or {prompt})[i]) end
  return replies.new(model, about, {name = "generate", prompts = prompts, is_batch = is_batch, options = options})
end)

methods.chat = core.internal.define("chat", "self messages options?", false, function(model, messages, options)
  local about, prompts = models.about(model), {}
  options = checks.options(options, CHAT_OPTIONS)
  checks.argument(type(messages) == "table" and messages[1], "a list of messages", "messages", messages)
  local tokenizer = tokenizer_of(about)
  if not about.template then checks.refuse("the model has no chat template: use generate, or load it with one") end
  local is_batch = type(messages[1]) == "table" and messages[1][1] ~= nil
  local rendering = {add_generation_prompt = true, tools = options.tools, variables = options.variables}
  for i, conversation in ipairs(is_batch and messages or {messages}) do
    prompts[i] = read_prompt(about, tokenizer:encode_marked(about.template:render(conversation, rendering)))
  end
  return replies.new(model, about, {name = "chat", prompts = prompts, is_batch = is_batch, options = options})
end)

-- ---- The module ----

for _, name in ipairs{"to", "cpu", "cuda"} do
  methods[name] = function(model, ...)
    Session.forget(model)
    return errors.in_name_of(name, modules.methods[name], model, ...)
  end
end

---@param about tycho.text.About
---@return tycho.LanguageModel
function models.new(about)
  local model = ty.nn.Module(about.network.parts, methods.logits)
  local metatable = debug.getmetatable(model)
  local look_up, add_part = metatable.__index, metatable.__newindex
  about.is_quantized = tables.is_quantized(model.lm_head.weight)
  about.network.parts = nil -- It would keep the tensors that `to` replaces.
  about.network.prepare(select(2, about.network.placement(model)))
  metatable.__name, metatable.__language_model = "LanguageModel", about
  function metatable.__index(self, name)
    if name == "tokenizer" or name == "context" then return about[name] end
    return methods[name] or look_up(self, name)
  end
  function metatable.__newindex(self, name, value)
    if name == "tokenizer" or name == "context" then error(("a model's %s cannot be changed"):format(name), 2) end
    return add_part(self, name, value)
  end
  return model --[[@as tycho.LanguageModel]]
end

return models
