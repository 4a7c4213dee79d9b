-- A cache, and the compiled functions that fill it and take a step from it. One reply uses it at a time.
--
-- A prompt is fed without its last token, and gives no logits. Each step then takes one token of each sequence and
-- chooses the next. The tokens and the lengths stay on the device.
local Cache = require "tycho.text.cache"
local compiling = require "tycho.compile"
local Sampler = require "tycho.text.sampling"
local tables = require "tycho.tables"
local ty = require "tycho"
local wrapped = require "tycho.wrapped"

---@class tycho.text.Session
---@field private model table
---@field private about tycho.text.About
---@field private batch integer
---@field private setting string What it was made for.
---@field private dtype tycho.Dtype
---@field private device tycho.Device
---@field private is_on_gpu boolean
---@field private cache tycho.text.Cache
---@field private sampler tycho.text.Sampler
---@field private labels tycho.Tensor What the next step takes: ids plus 1, as {batch, 1}.
---@field private lengths tycho.Tensor Of what the cache holds.
---@field private held integer[] The same as ids, for a batch of one.
---@field private latest integer The id that comes after those.
---@field private prompt_length integer
---@field private is_first boolean Whether the reply has yet to take a step.
---@field private recording? integer Which one the last step replayed.
---@field private is_unchanged? fun(): boolean Whether the model is still the one that filled the cache.
---@field private feed function
---@field private step function
---@field private method string
---@field private penalizes boolean
---@field private ahead? tycho.Tensor The result of a step that has been launched, and not yet read.
---@field private mailbox tycho.Tensor Pinned memory that a result is copied to.
---@field private courier tycho.Stream For that copy, so that waiting for it is not waiting for the next step.
local Session = {}
Session.__index = Session

-- On a GPU, prompts are padded to these numbers of tokens. The CPU takes any number up to its own, which is less for
-- quantised weights: they need no repacking for each chunk, and the activations would be large beside them.
local GPU_CHUNKS, CPU_CHUNK, QUANTIZED_CPU_CHUNK = {128, 512, 2048}, 256, 128
-- A larger cache needs new recordings. A GPU feels those, so its cache doubles. The CPU's stays close to what is used.
local FEWEST_GPU_SLOTS, SLOTS_AT_A_TIME, CPU_GROWTH = 4096, 256, 1.125
-- Feeding a prompt in other chunks rounds otherwise. A common start that is shorter than this is not worth that.
local SHORTEST_REUSE = 64

local idle = setmetatable({}, {__mode = "k"})

-- ---- Recordings ----

-- Guards do not look at the upvalues of Tycho's own functions, so they must be told of the model.
local function compiled(model, f)
  wrapped[f] = {model}
  return ty.compile(f)
end

local function adopt(self, cache)
  local model, network, labels, lengths = self.model, self.about.network, self.labels, self.lengths
  -- A chunk has a row for each sequence: the labels, their positions, and then the sequence's length.
  local function feed(chunk)
    local count = chunk:size(2) // 2
    local pass = cache:pass(chunk:narrow(2, count + 1, count), chunk:select(2, -1):contiguous())
    pass.frees = not self.is_on_gpu
    network.hidden(model, chunk:narrow(2, 1, count), pass)
  end
  -- A sequence that has ended goes on with the rest of its batch, and must stay within its own slots.
  -- The second result is another for each recording.
  local recordings = 0
  local function step(method, penalizes)
    recordings = recordings + 1
    lengths:copy_((lengths + 1):clamp(nil, cache.slots))
    local hidden = network.hidden(model, labels, cache:pass(lengths:view(-1, 1), lengths))
    local chosen, is_valid = self.sampler:choose(network.head(model, hidden):squeeze(2), method, penalizes)
    labels:copy_(chosen)
    return is_valid:where(chosen - 1, -1), recordings
  end
  self.feed, self.step = self.is_on_gpu and compiled(model, feed) or feed, compiled(model, step)
  self.cache, self.recording = cache, nil
end

-- ---- Prompts ----

local function chunk_sizes(self)
  local sizes = {}
  for _, size in ipairs(GPU_CHUNKS) do
    sizes[#sizes + 1] = math.max(size // self.batch, 1)
    if sizes[#sizes] >= self.about.context then break end
  end
  return sizes
end

-- A chunk may be a quarter padding, unless it is the smallest.
local function chunk_size(self, wanted)
  local most = tables.is_quantized(self.model.lm_head.weight) and QUANTIZED_CPU_CHUNK or CPU_CHUNK
  if not self.is_on_gpu then return math.min(wanted, math.max(most // self.batch, 1)) end
  local sizes = chunk_sizes(self)
  while sizes[2] and wanted < 0.75 * sizes[#sizes] do sizes[#sizes] = nil end
  return sizes[#sizes]
end

-- Padding goes on the left, where attention leaves it out of the real tokens' sight. It takes the position of the first
-- of those, which then overwrites it.
local function chunk_row(ids, first, last, size)
  local row = {}
  for column = 1, size do
    local position = math.max(last - size + column, first)
    row[column] = ids[position] + 1
  end
  for column = 1, size do row[size + column] = math.max(last - size + column, first) end
  row[2 * size + 1] = last
  return row
end

local function feed_rows(self, rows)
  ty.scope(function() self.feed(ty.tensor(rows, {device = self.device})) end)
end

-- The sequences end together, so a shorter one starts in a later chunk.
local function feed_prompts(self, prompts, reused)
  local left = 0
  for _, ids in ipairs(prompts) do left = math.max(left, #ids - 1 - reused) end
  while left > 0 do
    local size, rows = chunk_size(self, left), {}
    local after = math.max(left - size, 0)
    for i, ids in ipairs(prompts) do
      rows[i] = chunk_row(ids, math.max(#ids - left, 1), math.max(#ids - 1 - after, 0), size)
    end
    feed_rows(self, rows)
    left = after
  end
end

-- Each size of chunk may need kernels of its own. With all compiled now, no later prompt waits for that.
local function warm_up(self)
  for _, size in ipairs(chunk_sizes(self)) do
    local rows = {}
    for i = 1, self.batch do rows[i] = chunk_row({0}, 1, 1, size) end
    feed_rows(self, rows)
  end
end

local function reusable(self, ids)
  local held, count = self.held, 0
  while count < #ids - 1 and held[count + 1] == ids[count + 1] do count = count + 1 end
  local is_worthwhile = count >= math.min(SHORTEST_REUSE, #ids - 1, self.prompt_length - 1)
  return is_worthwhile and self.is_unchanged and self.is_unchanged() and count or 0
end

-- ---- Room ----

local function slots_for(self, needed)
  local about = self.about
  if self.is_on_gpu and about.is_context_given and self.batch == 1 then return about.context end
  local slots = math.max(self.is_on_gpu and FEWEST_GPU_SLOTS // self.batch or 0, SLOTS_AT_A_TIME)
  while slots < needed do
    slots = math.ceil(slots * (self.is_on_gpu and 2 or CPU_GROWTH) / SLOTS_AT_A_TIME) * SLOTS_AT_A_TIME
  end
  return math.min(slots, about.context)
end

-- The first `kept` slots of each sequence keep their contents.
local function make_room(self, needed, kept)
  local old = self.cache
  if old and old.slots >= needed then return end
  self.cache = nil -- An error must not leave half of one.
  compiling.forget(self.feed)
  compiling.forget(self.step)
  adopt(self, Cache.new(self.about.network, self.batch, slots_for(self, needed), self.dtype, self.device, old, kept))
  if self.is_on_gpu and kept == 0 then warm_up(self) end
end

-- ---- Replies ----

---Gives the model's session if that is idle and fits, and otherwise a new one.
---@param model table
---@param about tycho.text.About
---@param batch integer
---@return tycho.text.Session
function Session.take(model, about, batch)
  local dtype, device = about.network.placement(model)
  local setting, self = ("%d %s %s %s"):format(batch, dtype, device, ty.autocast_dtype()), idle[model]
  idle[model] = nil
  if self and self.setting == setting and self.cache then return self end
  about.network.prepare(device)
  local is_on_gpu = device ~= "cpu"
  return setmetatable({
    model = model, about = about, batch = batch, setting = setting, dtype = dtype, device = device,
    is_on_gpu = is_on_gpu, held = {}, prompt_length = 0, sampler = Sampler.new(batch, about.vocabulary, device),
    labels = ty.ones{batch, 1, dtype = "int64", device = device}:keep(),
    lengths = ty.zeros{batch, dtype = "int64", device = device}:keep(),
    mailbox = is_on_gpu and ty.zeros{batch, 1, dtype = "int64", pinned = true}:keep() or nil,
    courier = is_on_gpu and ty.cuda.stream(tonumber(device:match("%d+"))) or nil,
  }, Session)
end

---Leaves it for the model's next reply.
function Session:release()
  idle[self.model] = self
end

---Drops a model's idle session, whose recordings keep the weights that they used.
---@param model table
function Session.forget(model)
  idle[model] = nil
end

---Feeds the prompts, and gives the number of tokens that the cache already had.
---@param prompts integer[][]
---@param slots integer How many each sequence is expected to need.
---@param settings tycho.text.Sampling
---@param seed integer
---@return integer
function Session:begin(prompts, slots, settings, seed)
  local reused, labels, lengths = self.batch == 1 and reusable(self, prompts[1]) or 0, {}, {}
  self.held, self.is_unchanged, self.ahead = {}, nil, nil
  make_room(self, slots, reused)
  feed_prompts(self, prompts, reused)
  for i, ids in ipairs(prompts) do labels[i], lengths[i] = {ids[#ids] + 1}, #ids - 1 end
  self.labels:copy_(ty.tensor(labels))
  self.lengths:copy_(ty.tensor(lengths))
  self.method, self.penalizes = self.sampler:begin(settings, seed, prompts)
  self.held, self.prompt_length = table.move(prompts[1], 1, #prompts[1] - 1, 1, {}), #prompts[1]
  self.latest, self.is_first = prompts[1][#prompts[1]], true
  return reused
end

local function launch(self, length)
  make_room(self, length, length - 1)
  local result, recording = self.step(self.method, self.penalizes)
  if self.is_first then self.is_unchanged = compiling.watch(self.step) end
  -- Another recording means that the model has changed within the reply, even if it is changed back later.
  if self.recording and self.recording ~= recording and not self.is_first then self.is_unchanged = nil end
  self.recording, self.is_first = recording, false
  return result:keep()
end

---Gives each sequence's next id, as a list of lists of one. It is -1 if the logits are not numbers.
---@param length integer Of the longest sequence that has not ended.
---@param is_last boolean If not, a GPU starts on the next step before the host waits for this one.
---@return integer[][]
function Session:advance(length, is_last)
  local result <close> = self.ahead or launch(self, length)
  self.ahead = nil
  if self.is_on_gpu then
    do
      local _ <close> = ty.cuda.use(self.courier)
      self.mailbox:copy_(result, {non_blocking = true})
    end
    if not is_last then self.ahead = launch(self, length + 1) end
  end
  local ids = (self.mailbox or result):totable()
  self.held[#self.held + 1], self.latest = self.latest, ids[1][1]
  return ids
end

return Session
