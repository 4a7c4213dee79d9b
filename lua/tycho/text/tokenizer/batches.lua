-- Padded batches of texts, or of pairs of them.
local checks = require "tycho.checks"
local core = require "tycho.core"
local fields = require "tycho.text.tokenizer.fields"
local layouts = require "tycho.text.tokenizer.layouts"

local batches = {}

local OPTIONS = {"add_special_tokens", "max_length", "length", "padding_side", "truncation_side", "pad_id", "device"}

local function is_left(options, name)
  local side = options[name]
  checks.argument(side == nil or side == "left" or side == "right", "'left' or 'right'", name, side)
  return side == "left"
end

local function count_option(options, name)
  if options[name] == nil then return nil end
  local count = checks.integer(options[name], name)
  checks.argument(count >= 0, "an integer from 0", name, count)
  return count
end

local function encode_entry(encoder, entry, position)
  local texts = type(entry) == "table" and #entry == 2 and {entry[1], entry[2]} or {entry}
  for number, text in ipairs(texts) do
    if type(text) ~= "string" then break end
    local succeeded, ids = pcall(core.internal.encode, encoder, text)
    texts[number] = succeeded and ids or checks.refuse("entry %d: %s", position, ids)
    if number == #texts then return texts end
  end
  checks.refuse("expected a string or a pair of them for entry %d, got %s", position, core.internal.describe(entry))
end

-- Of a pair, the longer text loses its tokens first.
local function truncate(texts, room, cuts_left)
  local longer = texts[2] and #texts[2] >= #texts[1] and 2 or 1
  local shorter_length = math.min(#(texts[3 - longer] or {}), room // 2)
  for number, ids in ipairs(texts) do
    local length = math.min(#ids, number == longer and room - shorter_length or shorter_length)
    local first = cuts_left and #ids - length + 1 or 1
    texts[number] = table.move(ids, first, first + length - 1, 1, {})
  end
end

local function padded(rows, width, pads_left, padding, device)
  local values = {}
  for number, row in ipairs(rows) do
    local start = (number - 1) * width
    for position = start + 1, start + width do values[position] = padding end
    table.move(row, 1, #row, start + 1 + (pads_left and width - #row or 0), values)
  end
  return core.functions.tensor(values, {dtype = "int64", device = device}):reshape(#rows, width)
end

local function ones(count)
  local list = {}
  for position = 1, count do list[position] = 1 end
  return list
end

---@param parts tycho.text.TokenizerParts
---@param entries (string|string[])[]
---@param options? table
---@return tycho.Tensor ids
---@return tycho.Tensor mask
---@return tycho.Tensor type_ids
function batches.encode(parts, entries, options)
  checks.argument(type(entries) == "table" and (#entries > 0 or not next(entries)), "a list", "texts", entries)
  options = checks.options(options, OPTIONS)
  local adds_special = fields.get(options, "add_special_tokens", "boolean", true)
  local pads_left, cuts_left = is_left(options, "padding_side"), is_left(options, "truncation_side")
  local max_length, length = count_option(options, "max_length"), count_option(options, "length")
  local pad_id = count_option(options, "pad_id") or parts.pad_id
  local rows, masks, types, width = {}, {}, {}, length or 0
  for position = 1, #entries do
    local texts = encode_entry(parts.encoder, entries[position], position)
    local layout = parts.layouts[#texts]
    if max_length then
      local special = adds_special and layouts.count_special(layout) or 0
      if special > max_length then checks.refuse("'max_length' must leave room for %d special tokens", special) end
      truncate(texts, max_length - special, cuts_left)
    end
    types[position] = {}
    rows[position] = layouts.fill(layout, texts, adds_special, types[position])
    masks[position], width = ones(#rows[position]), math.max(width, #rows[position])
    if length and width > length then
      checks.refuse("entry %d has %d tokens, and 'length' is %d; 'max_length' would cut it", position, width, length)
    end
  end
  local function tensor_of(lists, padding) return padded(lists, width, pads_left, padding, options.device) end
  return tensor_of(rows, pad_id), tensor_of(masks, 0), tensor_of(types, 0)
end

return batches
