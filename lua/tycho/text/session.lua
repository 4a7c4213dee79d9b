-- A cache, and the compiled functions that fill it and take a step from it. One reply uses it at a time.
--
-- A prompt is fed in chunks, for which the last block only stores keys and values. Its last token then goes through
-- that block to choose the first new one. Each step takes one token of each sequence, and chooses the next. The tokens
-- and the lengths stay on the device.
local Cache = require "tycho.text.cache"
local compiling = require "tycho.compile"
local layers = require "tycho.text.layers"
local prompts = require "tycho.text.prompts"
local Sampler = require "tycho.text.sampling"
local ty = require "tycho"
local wrapped = require "tycho.wrapped"

---@class tycho.text.Session
---@field private model table
---@field private about tycho.text.About
---@field private batch integer
---@field private setting string What it was made for.
---@field private device tycho.Device
---@field private is_on_gpu boolean
---@field private cache tycho.text.Cache
---@field private sampler tycho.text.Sampler
---@field private labels tycho.Tensor What the next step takes: ids plus 1, as {batch, 1}.
---@field private lengths tycho.Tensor Of what the cache holds.
---@field private residual tycho.Tensor What the last block takes for the last token of each prompt.
---@field private prompt? tycho.Tensor The first sequence's.
---@field private chosen integer[] The ids that have followed it. The cache holds all but the last.
---@field private is_unchanged? fun(): boolean Whether the model is still the one that filled the cache.
---@field private recording? integer Which one the latest step replayed.
---@field private variant? string How that step chose.
---@field private feed function
---@field private conclude function
---@field private step function
---@field private method string
---@field private penalizes boolean
---@field private ahead? tycho.Tensor The result of a step that has been launched, and not yet read.
---@field private mailbox tycho.Tensor Pinned memory that a result is copied to.
---@field private courier tycho.Stream For that copy, so that waiting for it is not waiting for the next step.
local Session = {}
Session.__index = Session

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
  local model, network, lengths, recordings = self.model, self.about.network, self.lengths, 0
  local function feed(chunk)
    local labels, positions, ends = prompts.unpack(chunk)
    local pass = cache:pass(positions, lengths:copy_(ends))
    pass.frees, pass.defers_last = not self.is_on_gpu, true
    self.residual:copy_(network.hidden(model, labels, pass):narrow(2, -1, 1))
  end
  local function choose(hidden, method, penalizes)
    local labels, is_valid = self.sampler:choose(network.head(model, hidden):squeeze(2), method, penalizes)
    self.labels:copy_(labels)
    return is_valid:where(labels - 1, -1)
  end
  local function latest_pass() return cache:pass(lengths:view(-1, 1), lengths) end
  local function conclude(...)
    return choose(layers.last_turn(network.blocks(model), self.residual, latest_pass()), ...)
  end
  -- A sequence that has ended goes on with the rest of its batch, and must stay within its own slots.
  -- The second result is another for each recording.
  local function step(...)
    recordings = recordings + 1
    lengths:copy_((lengths + 1):clamp(nil, cache.slots))
    return choose(network.hidden(model, self.labels, latest_pass()), ...), recordings
  end
  self.feed = self.is_on_gpu and compiled(model, feed) or feed
  self.conclude, self.step = self.is_on_gpu and compiled(model, conclude) or conclude, compiled(model, step)
  self.cache, self.recording, self.variant = cache, nil, nil
end

-- ---- Prompts ----

local function feed_chunk(self, sequences, left, size)
  self.feed(prompts.chunk(sequences, left, size):to(self.device))
end

local function feed_prompts(self, sequences, reused)
  local left = 0
  for _, ids in ipairs(sequences) do left = math.max(left, #ids - reused) end
  while left > 0 do
    local size = prompts.chunk_size(self.about, self.batch, self.is_on_gpu, left)
    ty.scope(feed_chunk, self, sequences, left, size)
    left = left - size
  end
end

-- Each size of chunk may need kernels of its own. With all compiled now, no later prompt waits for that.
local function warm_up(self)
  local sequences = ty.zeros{self.batch, 1, dtype = "int64"}:unbind(1)
  for _, size in ipairs(prompts.gpu_sizes(self.about, self.batch)) do ty.scope(feed_chunk, self, sequences, 1, size) end
end

local function common_start(a, b)
  local count = math.min(#a, #b)
  local differs = a:narrow(1, 1, count):ne(b:narrow(1, 1, count))
  return differs:any() and differs:to("uint8"):argmax():item() - 1 or count
end

-- The last token must be fed for its `residual`, unless that is there from the same prompt.
local function reusable(self, ids)
  if self.batch > 1 or not self.is_unchanged or ids[1] ~= self.prompt[1] then return 0 end
  local held = ty.cat{self.prompt, ty.tensor(self.chosen, {dtype = "int64"})}
  local count = common_start(held:narrow(1, 1, math.max(#held - 1, #self.prompt)), ids)
  if count < math.min(SHORTEST_REUSE, #ids, #self.prompt) or not self.is_unchanged() then return 0 end
  return #ids == #self.prompt and count or math.min(count, #ids - 1)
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
  for _, f in ipairs{self.feed, self.conclude, self.step} do compiling.forget(f) end
  adopt(self, Cache.new(self.about.network, self.model, self.batch, slots_for(self, needed), old, kept))
  if self.is_on_gpu and kept == 0 then warm_up(self) end
end

-- ---- Replies ----

---Gives the model's session if that is idle and fits, and otherwise a new one.
---@param model table
---@param about tycho.text.About
---@param batch integer
---@return tycho.text.Session
function Session.take(model, about, batch)
  local network = about.network
  local blocks, dtype, device = #network.blocks(model), network.placement(model)
  local setting, self = ("%d %d %s %s %s"):format(batch, blocks, dtype, device, ty.autocast_dtype()), idle[model]
  idle[model] = nil
  if self and self.setting == setting and self.cache then return self end
  network.prepare(device)
  local is_on_gpu = device ~= "cpu"
  return setmetatable({
    model = model, about = about, batch = batch, setting = setting, device = device, is_on_gpu = is_on_gpu,
    chosen = {}, sampler = Sampler.new(batch, about.vocabulary, device),
    labels = ty.ones{batch, 1, dtype = "int64", device = device}:keep(),
    lengths = ty.zeros{batch, dtype = "int64", device = device}:keep(),
    residual = ty.zeros{batch, 1, network.width, dtype = dtype, device = device}:keep(),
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
---@param sequences tycho.Tensor[] Their ids, on the CPU.
---@param slots integer How many each sequence is expected to need.
---@param settings tycho.text.Sampling
---@param seed integer
---@return integer
function Session:begin(sequences, slots, settings, seed)
  local reused = reusable(self, sequences[1])
  self.prompt, self.chosen, self.is_unchanged, self.ahead = sequences[1], {}, nil, nil
  make_room(self, slots, reused)
  self.method, self.penalizes = self.sampler:begin(settings, seed, sequences)
  if reused == #self.prompt then self.lengths:fill_(reused) end
  feed_prompts(self, sequences, reused)
  return reused
end

local function variant_of(self)
  return self.method .. tostring(self.penalizes)
end

local function launch(self, length)
  make_room(self, length, length - 1)
  local result, recording = self.step(self.method, self.penalizes)
  -- Another recording means that the model has changed within the reply, even if it is changed back later.
  if self.recording and self.recording ~= recording then self.is_unchanged = nil end
  self.recording, self.variant = recording, variant_of(self)
  return result:keep()
end

-- The step's guards say whether the model changes. If it has no recording for the model as it is, one is made now.
local function watch(self, length)
  self.is_unchanged = self.variant == variant_of(self) and compiling.watch(self.step) or nil
  if self.is_unchanged then return end
  self.ahead = launch(self, length + 1)
  self.is_unchanged = compiling.watch(self.step)
end

---Gives each sequence's next id, as a list of lists of one. It is -1 if the logits are not numbers.
---@param length integer Of the longest sequence that has not ended.
---@param is_last boolean If not, a GPU starts on the next step before the host waits for this one.
---@return integer[][]
function Session:advance(length, is_last)
  local is_first = not self.chosen[1]
  local result <close> = is_first and ty.scope(self.conclude, self.method, self.penalizes)
    or self.ahead or launch(self, length)
  self.ahead = nil
  if self.is_on_gpu then
    local _ <close> = ty.cuda.use(self.courier)
    self.mailbox:copy_(result, {non_blocking = true})
  end
  if is_first then watch(self, length) end
  if self.is_on_gpu and not is_last then self.ahead = self.ahead or launch(self, length + 1) end
  local ids = (self.mailbox or result):totable()
  self.chosen[#self.chosen + 1] = ids[1][1]
  return ids
end

return Session
