-- Checks each weight of a model as it arrives, and gives it its dtype, format and device.
local checks = require "tycho.checks"
local Config = require "tycho.text.config"
local core = require "tycho.core"
local pieces = require "tycho.text.pieces"
local tables = require "tycho.tables"
local ty = require "tycho"

local weights = {}

local VOCABULARY_MATRICES = {
  ["model.embed_tokens.weight"] = true, ["transformer.wte.weight"] = true, ["lm_head.weight"] = true,
}

-- ---- Formats ----

-- A row must be whole blocks. Where it is not, the `narrower` format has about as many bits.
local FORMATS = {
  q4_0 = {block = 32}, q5_0 = {block = 32}, q8_0 = {block = 32},
  q4_k = {block = 256, narrower = "q5_0"}, q5_k = {block = 256, narrower = "q8_0"},
  q6_k = {block = 256, narrower = "q8_0"}, q4_k_m = {mostly = "q4_k"}, q5_k_m = {mostly = "q5_k"},
}

-- llama.cpp's mixes keep six bits for the logits, and for the values and the MLP's output in half of the layers.
local function needs_more_bits(name, config)
  local layer = tonumber(name:match("%.(%d+)%."))
  if not layer then return name == "lm_head.weight" or config:flag "tie_word_embeddings" end
  local layers = config:size("num_hidden_layers", config:get "n_layer")
  return (name:find("v_proj") or name:find("c_attn") or name:find("down_proj") or name:find("mlp.c_proj"))
    and (layer < layers // 8 or layer >= 7 * layers // 8 or (layer - layers // 8) % 3 == 2)
end

local function format_for(format, name, width, config)
  if FORMATS[format].mostly then format = needs_more_bits(name, config) and "q6_k" or FORMATS[format].mostly end
  while format and width % FORMATS[format].block ~= 0 do format = FORMATS[format].narrower end
  return format
end

local function quantized(matrix, format)
  if ty.is_tensor(matrix) then return ty.quantize(matrix, format) end
  return matrix:format() == format and matrix or ty.quantize(matrix:dequantize("float32"), format)
end

-- ---- Placing ----

-- `found` is the shape of the weight, if `value` is only a part of it.
local function check(value, name, shape, layout, found)
  if value == nil then checks.refuse("the weights lack %s", name) end
  local is_dense = ty.is_tensor(value)
  checks.argument(is_dense and core.dtypes[value:dtype()].is_float or tables.is_quantized(value),
    "a float tensor or a quantised matrix", name, value)
  if not is_dense and layout == "transposed" then shape = {shape[2], shape[1]} end
  found = found or value:shape()
  if found ~= shape then
    checks.refuse("the config implies %s for %s, but the weights have %s", ty.shape(shape), name, found)
  end
end

---Reads the embeddings or the head in pieces, if that is to be quantised. Gives nil for any other weight.
---@param checkpoint tycho.text.Checkpoint
---@param options tycho.ModelOptions
---@param name string
---@param shape integer[]
---@return tycho.Quantized?
function weights.read_in_pieces(checkpoint, options, name, shape)
  if not (options.quantize and VOCABULARY_MATRICES[name]) then return nil end
  local format, key = format_for(options.quantize, name, shape[2], checkpoint.config), checkpoint.claim(name)
  if not (format and key) then return nil end
  local found, none = pieces.describe(checkpoint.path, key)
  check(none, name, shape, nil, found)
  return pieces.quantize(checkpoint.path, key, shape[1], function(piece) return quantized(piece, format) end)
end

---@param options tycho.ModelOptions
function weights.check_options(options)
  if options.quantize ~= nil then Config.choose("quantize", options.quantize, FORMATS) end
  local sample = ty.empty{0, dtype = options.dtype, device = options.device}
  checks.argument(core.dtypes[sample:dtype()].is_float, "a float dtype", "dtype", options.dtype)
end

---Gives a function from a weight as it was read, and the arguments that asked for it, to the weight as it is kept.
---@param architecture tycho.text.Architecture
---@param config tycho.text.Config
---@param options tycho.ModelOptions
---@return fun(value: any, name: string, shape: integer[], layout?: string): any
function weights.placer(architecture, config, options)
  local dtype, device = options.dtype, nil

  -- The first weight, which is the embeddings, decides what the options leave open.
  local function settle(first)
    device = ty.empty{0, device = options.device or first:device()}:device()
    if dtype then return end
    dtype = ty.is_tensor(first) and not options.quantize and first:dtype() or "bfloat16"
    if dtype == "float16" and architecture.overflows_float16 and device ~= "cpu" then dtype = "bfloat16" end
  end

  local function dtype_for(tensor)
    if device ~= "cpu" or dtype == "float64" then return dtype end
    return tensor:dim() == 1 and "float32" or options.dtype or tensor:dtype() == "float64" and dtype or tensor:dtype()
  end

  return function(value, name, shape, layout)
    check(value, name, shape, layout)
    if not device then settle(value) end
    local is_transposed = layout == "transposed" and ty.is_tensor(value)
    if is_transposed then value = value:t() end -- Products read a row for each output fastest.
    local format = options.quantize and #shape == 2 and layout ~= "dense"
      and format_for(options.quantize, name, value:shape()[2], config)
    if format then value = quantized(value, format) end
    if not ty.is_tensor(value) then return value:to(device --[[@as string]]) end
    local tensor = ty.to(value --[[@as any]], {device = device, dtype = dtype_for(value)}):contiguous()
    return is_transposed and tensor:t() or tensor
  end
end

return weights
