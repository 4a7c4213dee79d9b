-- The tokenizer of a folder or a repository: its tokenizer.json, or else its older files in that form.
local fields = require "tycho.text.tokenizer.fields"

local folder = {}

-- tokenizer_config.json may list added tokens that the other files lack.
local function add_listed_tokens(description, listed)
  local ids, tokens = {}, description.added_tokens or {}
  if type(listed) ~= "table" or type(tokens) ~= "table" then return end
  for id in pairs(listed) do ids[#ids + 1] = tonumber(id) and id or nil end
  table.sort(ids, function(a, b) return tonumber(a) < tonumber(b) end)
  for _, id in ipairs(ids) do tokens[#tokens + 1] = listed[id] end
  description.added_tokens = tokens
end

---@param source tycho.text.Source
---@return table description A tokenizer.json, with the `pad_token` of the configuration.
---@return string origin For errors.
function folder.describe(source)
  local description, origin = fields.read(source, "tokenizer.json")
  local config = fields.read(source, "tokenizer_config.json") or {}
  if not description then description, origin = require("tycho.text.tokenizer.older").describe(source, config) end
  add_listed_tokens(description, config.added_tokens_decoder)
  local pad = config.pad_token or config.eos_token
  description.pad_token = type(pad) == "table" and fields.get(pad, "content", "string") or pad
  return description, origin --[[@as string]]
end

return folder
