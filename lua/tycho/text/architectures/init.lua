-- The architectures, by their `model_type`.
local checks = require "tycho.checks"
local Config = require "tycho.text.config"
local tables = require "tycho.tables"

---What an architecture builds. The functions take the model, since a gradient's function gets a copy of it.
---@class tycho.text.Network
---@field parts table The layers, under the publisher's names.
---@field width integer
---@field kv_heads integer
---@field head_dim integer
---@field positions integer The most that it was trained for.
---@field extrapolates? boolean Whether it can take more.
---@field placement fun(model: table): tycho.Dtype, tycho.Device Of the activations.
---@field prepare fun(device: tycho.Device) Puts its constants on a device, ahead of a recording.
---@field hidden fun(model: table, labels: tycho.Tensor, pass: tycho.text.Pass): tycho.Tensor Labels are ids plus 1.
---@field blocks fun(model: table): tycho.Module[]
---@field head fun(model: table, hidden: tycho.Tensor): tycho.Tensor Gives the logits.

---@class tycho.text.Architecture
---@field defaults table<string, any>
---@field build fun(config: tycho.text.Config, weight: tycho.text.Weight): tycho.text.Network
---@field overflows_float16? boolean

local architectures = {}

---@type table<string, tycho.text.Architecture>
local BY_TYPE = tables.copy(require "tycho.text.architectures.variants")
BY_TYPE.gpt2, BY_TYPE.gemma3 = require "tycho.text.architectures.gpt2", BY_TYPE.gemma3_text

---@param values table As in config.json.
---@return tycho.text.Architecture
---@return tycho.text.Config config Of the text model alone.
function architectures.find(values)
  if not values.model_type then checks.refuse("the config has no model_type") end
  local architecture, whole = Config.choose("model_type", values.model_type, BY_TYPE), Config.new(values)
  whole:assume{quantization_config = false}
  local text = tables.copy(values.model_type == "gemma3" and whole:table "text_config" or values)
  text.eos_token_id = values.eos_token_id or text.eos_token_id
  local config = Config.new(text, architecture.defaults)
  config:assume{is_causal = true}
  return architecture, config
end

return architectures
