-- The frequencies of rotary position embeddings, with the scalings that stretch a model's context.
local checks = require "tycho.checks"
local Config = require "tycho.text.config"
local core = require "tycho.core"
local tables = require "tycho.tables"
local ty = require "tycho"

local rope = {}

local TURN = 2 * math.pi

local function ramp(x, low, high)
  return math.max(0, math.min(1, (x - low) / (high - low)))
end

local function slowed(frequency, factor, share)
  return frequency * (1 - share) + frequency / factor * share
end

-- Each scaling gives a function from a pair's frequency and index to its new frequency. It may also give a factor for
-- the lengths of queries and keys.
local SCALINGS = {}

function SCALINGS.default()
  return function(frequency) return frequency end
end

function SCALINGS.linear(settings)
  local factor = settings:positive "factor"
  return function(frequency) return frequency / factor end
end

function SCALINGS.llama3(settings)
  local factor, trained = settings:positive "factor", settings:size "original_max_position_embeddings"
  local low, high = settings:positive "low_freq_factor", settings:positive "high_freq_factor"
  return function(frequency) return slowed(frequency, factor, 1 - ramp(trained * frequency / TURN, low, high)) end
end

function SCALINGS.yarn(settings, head_dim, base)
  local factor, trained = settings:positive "factor", settings:size "original_max_position_embeddings"
  local function index_with(turns) return head_dim * math.log(trained / (turns * TURN), base) / 2 end
  local low, high = index_with(settings:positive("beta_fast", 32)), index_with(settings:positive("beta_slow", 1))
  if settings:get "truncate" ~= false then low, high = math.floor(low), math.ceil(high) end
  low, high = math.max(low, 0), math.min(high, head_dim - 1)
  return function(frequency, index) return slowed(frequency, factor, ramp(index, low, high + 1e-9)) end,
    settings:positive("attention_factor", 1 + 0.1 * math.log(math.max(factor, 1)))
end

-- A GGUF file has Llama 3's scaling as a divisor for each frequency.
function SCALINGS.divisors(settings, head_dim)
  local divisors = Config.new(settings:table "divisors" or {})
  if #divisors.values ~= head_dim // 2 then
    checks.refuse("expected %d divisors for RoPE, got %d", head_dim // 2, #divisors.values)
  end
  return function(frequency, index) return frequency / divisors:positive(index + 1) end
end

local KNOWN = {
  "type", "rope_type", "rope_theta", "factor", "original_max_position_embeddings", "low_freq_factor",
  "high_freq_factor", "beta_fast", "beta_slow", "truncate", "attention_factor", "divisors", "partial_rotary_factor",
  "finetuned",
}

local function check_known(settings)
  local unknown = tables.copy(settings.values)
  for _, name in ipairs(KNOWN) do unknown[name] = nil end
  for name in pairs(unknown) do settings:assume{[name] = false} end
  settings:assume{partial_rotary_factor = 1}
end

---@class tycho.text.Rope
---@field turn fun(x: tycho.Tensor, positions: tycho.Tensor): tycho.Tensor
---@field gain number What the scores are to be multiplied by.
---@field prepare fun(device: tycho.Device): tycho.Tensor Puts the frequencies on a device, ahead of a recording.

---@param parameters table As `rope_parameters` or `rope_scaling` in config.json.
---@param defaults table Its `rope_theta` and `original_max_position_embeddings`, if it has none.
---@param head_dim integer
---@return tycho.text.Rope
function rope.new(parameters, defaults, head_dim)
  local settings = Config.new(parameters, defaults)
  local scaling = Config.choose("rope_type", parameters.rope_type or parameters.type or "default", SCALINGS)
  check_known(settings)
  local base, by_device = settings:positive "rope_theta", {}
  local scaled, length = scaling(settings, head_dim, base)

  -- They are no part of the module, where they would be saved, and cast to a half type.
  local function prepare(device)
    if by_device[device] then return by_device[device] end
    local list = {}
    for index = 0, head_dim // 2 - 1 do list[index + 1] = scaled(base ^ (-2 * index / head_dim), index) end
    local frequencies = ty.tensor(list, {dtype = "float32", device = device})
    if not core.internal.is_recording() then by_device[device] = frequencies:keep() end
    return frequencies
  end

  local function turn(x, positions) return ty.nn.rope(x, positions, {frequencies = prepare(x:device())}) end
  return {turn = turn, gain = (length or 1) ^ 2, prepare = prepare}
end

return rope
