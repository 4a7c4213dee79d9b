-- What `generate` and `chat` give: an iterator over the pieces of text that continue some prompts.
local checks = require "tycho.checks"
local errors = require "tycho.errors"
local forward = require "tycho.gradients.forward"
local Sampler = require "tycho.text.sampling"
local Session = require "tycho.text.session"
local stopping = require "tycho.text.stopping"
local ty = require "tycho"

local replies = {}

-- A cache starts with room for at most this many new tokens, and grows if more come.
local EXPECTED_TOKENS = 256

local states = setmetatable({}, {__mode = "k"})

-- ---- Options ----

-- For an option that is one value or a list of them.
local function read_list(options, name, default)
  local value = options[name]
  if value == nil then value = default or {} end
  if type(value) ~= "table" then return {value} end
  checks.argument(value[1] ~= nil or not next(value), "one value or a list", name, value)
  return value
end

local function read_stops(options, about)
  local stops = {}
  for i, text in ipairs(read_list(options, "stop", about.tokenizer and about.defaults.stop_strings)) do
    checks.argument(type(text) == "string" and text ~= "" and utf8.len(text), "UTF-8 that is not empty", "stop", text)
    stops[i] = text
  end
  return stops
end

-- A stop that names a special token would never be seen in the text.
local function read_ends(options, about, stops)
  local ends, tokenizer = {}, about.tokenizer
  for _, id in ipairs(read_list(options, "stop_ids", about.defaults.eos_token_id)) do
    ends[checks.integer(id, options.stop_ids == nil and "eos_token_id" or "stop_ids")] = "end"
  end
  if stops[1] and not tokenizer then checks.refuse("'stop' needs a tokenizer, and the model has none") end
  for _, stop in ipairs(stops) do
    local id = tokenizer:token_to_id(stop)
    if id and tokenizer:decode({id}, {skip_special_tokens = true}) == "" then ends[id] = ends[id] or "stop" end
  end
  return ends
end

local function read_max_tokens(options, defaults)
  local count = options.max_tokens
  if count == nil then count = defaults.max_new_tokens or math.maxinteger end
  checks.argument(math.type(count) and count >= 0 and math.tointeger(count), "an integer from 0", "max_tokens", count)
  return math.tointeger(count)
end

-- ---- One sequence ----

-- Some decoders drop a space at the start of a text, which a continuation needs.
local function new_decoder(tokenizer, skips, continues)
  local decode = tokenizer:decoder{skip_special_tokens = skips}
  for _, id in ipairs(continues and tokenizer:encode("a", {add_special_tokens = false}) or {}) do decode(id) end
  return decode
end

local function queue(state, piece, index)
  if piece ~= "" then table.move({piece, index}, 1, 2, #state.pieces + 1, state.pieces) end
end

-- Without an id, the sequence ends for the reason given.
local function extend(state, index, id, reason)
  local sequence = state.sequences[index]
  local outcome = sequence.outcome
  outcome.ids[#outcome.ids + 1] = id
  if sequence.decode then
    local text = (id and sequence.decode(id) or "") .. (reason and sequence.decode() or "")
    local piece, has_stopped = sequence.filter(text, reason ~= nil)
    outcome.text, reason = outcome.text .. piece, has_stopped and "stop" or reason
    queue(state, piece, index)
  elseif id then
    queue(state, id, index)
  end
  outcome.reason = reason
end

local function accept(state, index, id)
  if id < 0 then
    errors.in_name_of(state.name, checks.refuse, "the logits are not finite: a weight is not, or the dtype overflows")
  end
  if state.ends[id] then return extend(state, index, nil, state.ends[id]) end
  local reason = state.count == state.max_tokens and "max_tokens"
    or #state.prompts[index] + state.count == state.about.context and "context" or nil
  extend(state, index, id, reason)
end

-- ---- The batch ----

-- The length of the longest sequence that goes on, or 0.
local function longest(state)
  local length = 0
  for index, sequence in ipairs(state.sequences) do
    if not sequence.outcome.reason then length = math.max(length, #state.prompts[index] + state.count) end
  end
  return length
end

local function close(state)
  if state.session then state.session:release() end
  state.session = nil
  for _, sequence in ipairs(state.sequences) do sequence.outcome.reason = sequence.outcome.reason or "closed" end
end

local function begin(state)
  local expected = math.min(longest(state) + math.min(state.max_tokens, EXPECTED_TOKENS), state.about.context)
  state.session = Session.take(state.model, state.about, #state.prompts)
  state.sequences[1].outcome.reused = state.session:begin(state.prompts, expected, state.settings, state.seed)
end

local function advance(state)
  -- After an error, the session may be anywhere in a step.
  if state.is_stepping then return close(state) end
  state.is_stepping = true
  if not state.session then begin(state) end
  local length = longest(state)
  state.count = state.count + 1
  local ids = state.session:advance(length, state.count == state.max_tokens or length + 1 == state.about.context)
  for index, sequence in ipairs(state.sequences) do
    if not sequence.outcome.reason then accept(state, index, ids[index][1]) end
  end
  state.is_stepping = false
  if longest(state) == 0 then close(state) end
end

-- This waits until all the text has been given out.
local function check_context(state)
  for index, sequence in ipairs(state.sequences) do
    if sequence.outcome.reason == "context" then
      checks.refuse("the context is full: a prompt of %d tokens and %d more fill its %d positions",
        #state.prompts[index], #sequence.outcome.ids, state.about.context)
    end
  end
end

local methods = {}
local Reply = {__name = "tycho.reply", __index = methods}

function Reply:__call()
  local state = states[self]
  while not state.pieces[1] and longest(state) > 0 do advance(state) end
  if not state.pieces[1] then return errors.in_name_of(state.name, check_context, state) end
  local piece, index = table.remove(state.pieces, 1), table.remove(state.pieces, 1)
  if state.is_batch then return piece, index end
  return piece
end

function Reply:__close()
  states[self].pieces = {}
  close(states[self])
end

function methods:finish()
  errors.in_name_of("finish", checks.argument, states[self], "a reply", "self", self)
  while self() do end
  return self
end

-- Tokens have no gradient, so inside ty.grad nothing is to be saved for one.
local function untracked(model)
  if not forward.is_running() then return model end
  return ty.tree.map(function(weight) return ty.is_tensor(weight) and weight:detach():keep() or weight end, model)
end

---@class tycho.text.Request
---@field name "generate"|"chat"
---@field prompts tycho.Tensor[] Their ids, on the CPU.
---@field is_batch boolean
---@field options table

---Gives the values for a `for` loop, which closes the reply however it ends.
---@param model table
---@param about tycho.text.About
---@param request tycho.text.Request
---@return table, nil, nil, table
function replies.new(model, about, request)
  local options, reply, stops = request.options, setmetatable({}, Reply), read_stops(request.options, about)
  local skips = options.skip_special_tokens
  checks.argument(skips == nil or type(skips) == "boolean", "a boolean", "skip_special_tokens", skips)
  local state = {
    model = untracked(model), about = about, name = request.name, prompts = request.prompts,
    is_batch = request.is_batch,
    settings = Sampler.settings(options, about.defaults), max_tokens = read_max_tokens(options, about.defaults),
    ends = read_ends(options, about, stops), sequences = {}, pieces = {}, count = 0, seed = 0,
  }
  for index, ids in ipairs(request.prompts) do
    if #ids >= about.context then
      checks.refuse("the context is full: a prompt of %d tokens leaves none of its %d positions", #ids, about.context)
    end
    local outcome = request.is_batch and {} or reply
    outcome.text, outcome.ids, outcome.reused = about.tokenizer and "", {}, 0
    outcome.reason = state.max_tokens == 0 and "max_tokens" or nil
    local decode = about.tokenizer and new_decoder(about.tokenizer, skips ~= false, request.name == "generate")
    state.sequences[index] = {outcome = outcome, decode = decode, filter = stopping(stops)}
    reply[index] = request.is_batch and outcome or nil
  end
  -- With draws of its own, a reply does not depend on what else uses the generator meanwhile.
  if state.settings.temperature > 0 then
    state.seed = ty.randint(math.mininteger, math.maxinteger, {1, generator = options.generator}):item()
  end
  states[reply] = state
  return reply, nil, nil, reply
end

return replies
