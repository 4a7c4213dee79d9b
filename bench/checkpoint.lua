-- The peak memory and the time of the gradient of a transformer of 12 blocks, with and without ty.checkpoint.
local ty = require "tycho"
local transformer = require "spec.support.transformer"

local device, rounds = require "bench.options" ("checkpoint", 3)

-- GPT-2's blocks on a GPU, and narrower ones on the CPU.
local width, heads, batch, length = table.unpack(device == "cpu" and {256, 4, 8, 256} or {768, 12, 8, 1024})

local blocks, x = transformer.blocks(12, width, heads, device), ty.randn{batch, length, width, device = device}
print(("12 blocks of width %d, %d sequences of %d, float32, on %s"):format(width, batch, length, device))

for _, mode in ipairs{"eager", "compiled"} do
  for _, is_checkpointed in ipairs{false, true} do
    local gradient = transformer.gradient(is_checkpointed)
    if mode == "compiled" then gradient = ty.compile(gradient) end
    local function step() ty.scope(function() gradient(blocks, x) end) end
    local peak, seconds = transformer.peak_of(device, step), math.huge
    step()
    for _ = 1, rounds do
      if device ~= "cpu" then ty.cuda.synchronize() end
      local start = ty.clock()
      step()
      if device ~= "cpu" then ty.cuda.synchronize() end
      seconds = math.min(seconds, ty.clock() - start)
    end
    print(("%-8s %-12s %7.0f MiB at the peak, weights included  %8.1f ms")
      :format(mode, is_checkpointed and "checkpointed" or "plain", peak / 2 ^ 20, seconds * 1000))
  end
end
