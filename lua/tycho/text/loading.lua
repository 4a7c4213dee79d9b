-- ty.text.load and ty.text.build.
local architectures = require "tycho.text.architectures"
local checks = require "tycho.checks"
local core = require "tycho.core"
local models = require "tycho.text.model"
local read_defaults = require "tycho.text.defaults"
local templates = require "tycho.text.template"
local tokenizers = require "tycho.text.tokenizer"
local ty = require "tycho"
local weights = require "tycho.text.weights"

local loading = {}

---A model's files, in the terms of transformers whatever their format.
---@class tycho.text.Checkpoint
---@field architecture tycho.text.Architecture
---@field config tycho.text.Config
---@field defaults table As in generation_config.json.
---@field read fun(name: string, device?: tycho.Device): any Gives nil for a weight that it lacks.
---@field path string What to load the tensors from.
---@field claim fun(name: string): string? Gives a weight's name in the file, and counts it as read.
---@field unread table<string, true> The tensors that have not been read, by their names in the file.
---@field metadata? table Of a GGUF file.
---@field dtype? tycho.Dtype For a GPU, if that is not to be the embeddings' own.

local function check_options(options)
  weights.check_options(options)
  local context = options.context
  checks.argument(context == nil or math.type(context) and math.tointeger(context) and context >= 1,
    "a positive integer", "context", context)
end

local function assemble(architecture, config, weight, defaults, options)
  local network = architecture.build(config, weight)
  if options.context and options.context > network.positions and not network.extrapolates then
    checks.refuse("a context of %d is more than the model's %d positions", options.context, network.positions)
  end
  if defaults.eos_token_id == nil then defaults.eos_token_id = config:get "eos_token_id" end
  return {
    network = network, vocabulary = config:size "vocab_size", defaults = defaults,
    context = math.tointeger(options.context or network.positions), is_context_given = options.context ~= nil,
  }
end

---@param values table
---@param weight fun(name: string, shape: integer[]): any
---@param options? tycho.ModelOptions
---@return tycho.LanguageModel
function loading.build(values, weight, options)
  checks.argument(type(values) == "table", "a table", "config", values)
  checks.callable(weight, "weight")
  options = checks.options(options, {"quantize", "device", "dtype", "context"})
  check_options(options)
  local architecture, config = architectures.find(values)
  local place = weights.placer(architecture, config, options)
  local function placed(name, shape, layout)
    return ty.scope(place, (core.internal.call_as_script(weight, name, {table.unpack(shape)})), name, shape, layout)
  end
  return models.new(assemble(architecture, config, placed, {}, options))
end

-- The CPU quantises, so those weights go to their device afterwards.
local function reader(checkpoint, options)
  local place = weights.placer(checkpoint.architecture, checkpoint.config, options)
  local device = options.quantize and "cpu" or options.device
  local function read(name, shape, layout)
    local value = weights.read_in_pieces(checkpoint, options, name, shape) or checkpoint.read(name, device)
    return place(value, name, shape, layout)
  end
  return function(...) return ty.scope(read, ...) end
end

local function check_all_read(checkpoint)
  local first
  for name in pairs(checkpoint.unread) do first = first and first < name and first or name end
  if first then checks.refuse("the weights have %s, for which the config has no place", first) end
end

-- Gives the tokenizer and the chat template, if the source has them.
local function read_text(source, metadata, chat_template)
  local has_tokenizer = metadata and metadata["tokenizer.ggml.tokens"] or source:find "tokenizer.json"
  if not (has_tokenizer or source:find "vocab.json") then return nil end
  return tokenizers.open(source, metadata), templates.open(source, metadata, chat_template)
end

-- The later parts of a split GGUF file must be beside the first before that is read.
local function open_source(name, options)
  local sources = require "tycho.text.source"
  local source = sources.open(name, options)
  local stem, count = (options.file or ""):match("^(.*)%-00001%-of%-(%d%d%d%d%d)%.gguf$")
  for part = 2, tonumber(count) or 0 do
    sources.open(name, {revision = options.revision, file = ("%s-%05d-of-%s.gguf"):format(stem, part, count)})
  end
  return source
end

---@param name string
---@param options tycho.ModelSourceOptions
---@return tycho.LanguageModel
function loading.load(name, options)
  check_options(options)
  local source = open_source(name, options)
  local checkpoint = require(source.gguf and "tycho.text.gguf" or "tycho.text.folder")(source)
  local defaults = read_defaults(checkpoint.defaults, options.generation_config)
  local tokenizer, template = read_text(source, checkpoint.metadata, options.chat_template)
  checkpoint.metadata = nil -- Its lists are large, so they go before the weights come.
  collectgarbage()
  core.internal.trim_heap()
  options.device = ty.empty{0, device = options.device}:device()
  if options.device ~= "cpu" then options.dtype = options.dtype or checkpoint.dtype end
  local about = assemble(checkpoint.architecture, checkpoint.config, reader(checkpoint, options), defaults, options)
  check_all_read(checkpoint)
  about.tokenizer, about.template = tokenizer, template
  collectgarbage()
  core.internal.trim_heap()
  ty.allocator("cpu"):trim()
  return models.new(about)
end

return loading
