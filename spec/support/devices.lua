-- Declares groups of specs for the devices that are present. A group that cannot run here is pending, never absent,
-- and TYCHO_REQUIRE_CUDA=1 turns a missing GPU into a failure. Each body gets a device and a tensor maker for it.
local busted = require "busted"
local ty = require "tycho"

local devices = {}

local has_gpu, no_gpu_reason = ty.cuda.is_available()
local gpu_count = has_gpu and ty.cuda.device_count() or 0
local is_mock = has_gpu and ty.cuda.properties(0).name == "Tycho mock GPU"

devices.has_card = has_gpu and not is_mock

local function declare(title, device, body)
  busted.describe(title, function()
    body(device, function(values, dtype)
      return ty.tensor(values, {dtype = dtype, device = device})
    end)
  end)
end

local function declare_on_gpu(title, unmet_need, body)
  if not has_gpu and os.getenv("TYCHO_REQUIRE_CUDA") == "1" then
    busted.it(title, function() error("TYCHO_REQUIRE_CUDA=1, but there is no GPU: " .. no_gpu_reason) end)
  elseif not has_gpu or unmet_need then
    busted.pending(("%s (needs %s)"):format(title, unmet_need or "a GPU"))
  else
    declare(title, "cuda:0", body)
  end
end

function devices.gpu(title, body)
  declare_on_gpu(title .. " on cuda:0 #cuda", nil, body)
end

function devices.card(title, body)
  declare_on_gpu(title .. " #cuda #card", is_mock and "a real card", body)
end

function devices.two_gpus(title, body)
  declare_on_gpu(title .. " #cuda", gpu_count < 2 and "two GPUs", body)
end

function devices.each(title, body)
  declare(title .. " on cpu", "cpu", body)
  devices.gpu(title, body)
end

-- For what needs more memory than the mock has.
function devices.each_real(title, body)
  declare(title .. " on cpu", "cpu", body)
  devices.card(title .. " on cuda:0", body)
end

-- The body gets the reason that `is_available` gave.
function devices.without_gpu(title, body)
  if has_gpu then
    busted.pending(title .. " (needs a machine without a GPU)")
  else
    busted.describe(title, function() body(no_gpu_reason) end)
  end
end

return devices
