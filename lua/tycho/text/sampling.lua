-- Chooses each sequence's next token from its logits, on their device. The steps and their order are transformers'.
local checks = require "tycho.checks"
local ty = require "tycho"

---@class tycho.text.Sampling
---@field temperature number
---@field top_k integer
---@field top_p number
---@field min_p number
---@field repetition_penalty number

---The numbers of the settings are in a tensor, so that one recording serves them all.
---@class tycho.text.Sampler
---@field private numbers tycho.Tensor
---@field private seen tycho.Tensor Whether each sequence has had each token.
---@field private generator tycho.Generator
local Sampler = {}
Sampler.__index = Sampler

-- A `top_k` up to this selects so many logits, which is much quicker than sorting them all.
local FEW_CANDIDATES = 128
-- Beyond these, the arithmetic would leave the range of float32.
local COLDEST, HOTTEST = 1e-30, 1e30

local function is_fraction(value) return value >= 0 and value <= 1 end

local SETTINGS = {
  {"temperature", 1, "a number from 0", function(value) return value >= 0 end},
  {"top_k", 0, "an integer from 0", function(value) return value >= 0 and math.tointeger(value) end},
  {"top_p", 1, "a number from 0 to 1", is_fraction},
  {"min_p", 0, "a number from 0 to 1", is_fraction},
  {"repetition_penalty", 1, "a positive number", function(value) return value > 0 and value < math.huge end},
}

---Tokens are drawn if the publisher's defaults say so, or if an option only makes sense that way.
---@param options table
---@param defaults table As in generation_config.json.
---@return tycho.text.Sampling
function Sampler.settings(options, defaults)
  local settings = {}
  for _, row in ipairs(SETTINGS) do
    local name, neutral, expected, is_valid = table.unpack(row)
    local value = options[name]
    if value == nil then value = defaults[name] or neutral end
    checks.argument(math.type(value) and is_valid(value), expected, name, value)
    settings[name] = value
  end
  local draws = defaults.do_sample or options.temperature or options.top_k or options.top_p or options.min_p
  if not (draws or options.generator) then settings.temperature = 0 end
  return settings
end

---@param batch integer
---@param vocabulary integer
---@param device tycho.Device
---@return tycho.text.Sampler
function Sampler.new(batch, vocabulary, device)
  return setmetatable({
    numbers = ty.zeros{#SETTINGS, dtype = "float32", device = device}:keep(), generator = ty.generator(0),
    seen = ty.zeros{batch, vocabulary, dtype = "bool", device = device}:keep(),
  }, Sampler)
end

---Gives the last two arguments of `choose`, which are all that a recording depends on.
---@param settings tycho.text.Sampling
---@param seed integer
---@param prompts tycho.Tensor[]
---@return "greedy"|"few"|"sorted"|"all" method
---@return boolean penalizes
function Sampler:begin(settings, seed, prompts)
  local vocabulary, penalizes = self.seen:size(2), settings.repetition_penalty ~= 1
  if settings.temperature == 0 and not penalizes then return "greedy", false end
  local top_k = settings.top_k == 0 and vocabulary or math.min(settings.top_k, vocabulary)
  local temperature = math.max(COLDEST, math.min(settings.temperature, HOTTEST))
  self.numbers:copy_(ty.tensor{temperature + 0.0, top_k, settings.top_p, settings.min_p, settings.repetition_penalty})
  self.generator:load_state_(ty.generator(seed):state())
  for row, ids in ipairs(penalizes and prompts or {}) do
    self.seen[row]:fill_(false)[ids:to(self.seen:device()) + 1] = true
  end
  if settings.temperature == 0 then return "greedy", penalizes end
  if top_k <= FEW_CANDIDATES then return "few", penalizes end
  return (top_k < vocabulary or settings.top_p < 1) and "sorted" or "all", penalizes
end

-- Sums are in float64, as a vocabulary's many small weights would vanish beside a large one.
local function running_totals(weights)
  local totals = weights:to("float64"):cumsum(2)
  return totals, totals:narrow(2, -1, 1)
end

-- For weights in falling order. The first always stays.
local function within_top(weights, top_k, top_p)
  local ranks = ty.range(1, weights:size(2), {device = weights:device()})
  weights = weights:masked_fill(ranks:gt(top_k), 0)
  local totals, total = running_totals(weights)
  return weights:masked_fill((totals - weights):ge(total * top_p) & ranks:gt(1), 0)
end

-- Unlike `multinomial`, this checks nothing, so it need not wait for a GPU.
local function draw(weights, generator)
  local totals, total = running_totals(weights)
  local share = 1 - ty.rand{#weights, 1, dtype = "float64", device = weights:device(), generator = generator}
  return totals:lt(total * share):sum(2, {keepdim = true}) + 1
end

local function pick(self, logits, method)
  if method == "greedy" then
    local likeliest = logits:argmax(2, {keepdim = true})
    return likeliest, logits:gather(2, likeliest)
  end
  local temperature, top_k, top_p, min_p = table.unpack(self.numbers:split(1))
  local labels
  if method ~= "all" then
    logits, labels = logits:topk(math.min(logits:size(2), method == "few" and FEW_CANDIDATES or math.maxinteger))
  end
  logits = logits:to("float32")
  local largest = labels and logits:narrow(2, 1, 1) or logits:max(2, {keepdim = true})
  local weights = ((logits - largest) / temperature):exp()
  if labels then weights = within_top(weights, top_k, top_p) end
  local chosen = draw(weights:masked_fill(weights:lt(min_p), 0), self.generator)
  return labels and labels:gather(2, chosen) or chosen, largest
end

---@param logits tycho.Tensor As {batch, vocabulary}.
---@param method string
---@param penalizes boolean
---@return tycho.Tensor labels The ids plus 1, as {batch, 1}.
---@return tycho.Tensor is_valid False where a logit is NaN, or the largest is infinite.
function Sampler:choose(logits, method, penalizes)
  if penalizes then
    local penalty, wide = self.numbers:narrow(1, -1, 1), logits:to("float32")
    logits = self.seen:where(wide:lt(0):where(wide * penalty, wide / penalty), wide)
  end
  local labels, largest = pick(self, logits, method)
  if penalizes then self.seen:logical_or_(ty.range(1, logits:size(2), {device = logits:device()}):eq(labels)) end
  return labels, largest:isfinite()
end

return Sampler
