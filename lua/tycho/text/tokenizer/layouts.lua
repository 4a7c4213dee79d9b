-- Where the special tokens go: the post-processor of a tokenizer.json, as a layout for one text and one for a pair.
local checks = require "tycho.checks"
local fields = require "tycho.text.tokenizer.fields"

local get = fields.get

local layouts = {}

---A list of slots. Each has a `type_id`, and either the `id` of a special token or the number of a `text`.
---@alias tycho.text.Layout {id: integer?, text: integer?, type_id: integer}[]

local MOST_SLOTS = 1024

local function special(id, type_id)
  checks.argument(math.type(id) == "integer", "an integer", "id", id)
  return {id = id, type_id = type_id}
end

local function text(number, type_id) return {text = number, type_id = type_id} end

local function template(part, name, texts)
  local layout = {}
  for _, item in ipairs(fields.list(part, name)) do
    local sequence = fields.optional(item, "Sequence", "table")
    local slot = sequence or get(item, "SpecialToken", "table")
    local key, type_id = get(slot, "id", "string"), get(slot, "type_id", "integer")
    if sequence then
      table.insert(layout, text(fields.choose(texts, key, "sequence"), type_id))
    else
      for _, id in ipairs(fields.list(get(get(part, "special_tokens", "table"), key, "table"), "ids")) do
        table.insert(layout, special(id, type_id))
      end
    end
    if #layout > MOST_SLOTS then checks.refuse("the template '%s' has more than %d tokens", name, MOST_SLOTS) end
  end
  return layout
end

local function set(found, single, pair)
  if found.single then checks.refuse("two post-processors that add tokens are not supported") end
  found.single, found.pair = single, pair
end

local PROCESSORS = {}

-- It changes only offsets.
function PROCESSORS.ByteLevel() end

function PROCESSORS.TemplateProcessing(part, found)
  set(found, template(part, "single", {A = 1}), template(part, "pair", {A = 1, B = 2}))
end

function PROCESSORS.BertProcessing(part, found)
  local first, separator = special(get(part, "cls", "table")[2], 0), special(get(part, "sep", "table")[2], 0)
  set(found, {first, text(1, 0), separator}, {first, text(1, 0), separator, text(2, 1), special(separator.id, 1)})
end

function PROCESSORS.RobertaProcessing(part, found)
  local first, separator = special(get(part, "cls", "table")[2], 0), special(get(part, "sep", "table")[2], 0)
  set(found, {first, text(1, 0), separator}, {first, text(1, 0), separator, separator, text(2, 0), separator})
end

---@param description table A tokenizer.json.
---@param size integer Of the vocabulary.
---@return tycho.text.Layout[] layouts By the number of texts.
function layouts.of(description, size)
  local found = {}
  fields.each_part(PROCESSORS, description.post_processor, "post_processor", "processors", found)
  local both = {found.single or {text(1, 0)}, found.pair or {text(1, 0), text(2, 1)}}
  for _, layout in ipairs(both) do
    for _, slot in ipairs(layout) do
      if slot.id and not math.ult(slot.id, size) then checks.refuse("the vocabulary lacks the id %d", slot.id) end
    end
  end
  return both
end

---@param layout tycho.text.Layout
---@return integer
function layouts.count_special(layout)
  local count = 0
  for _, slot in ipairs(layout) do count = count + (slot.id and 1 or 0) end
  return count
end

---@param layout tycho.text.Layout
---@param texts integer[][] The ids of each.
---@param adds_special boolean
---@param type_ids? integer[] Gets the type of each id.
---@return integer[]
function layouts.fill(layout, texts, adds_special, type_ids)
  local ids = {}
  for _, slot in ipairs(layout) do
    local part, length = texts[slot.text] or {adds_special and slot.id or nil}, #ids
    table.move(part, 1, #part, length + 1, ids)
    for position = length + 1, type_ids and #ids or 0 do type_ids[position] = slot.type_id end
  end
  return ids
end

return layouts
