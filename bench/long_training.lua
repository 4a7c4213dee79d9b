-- Trains the MLP with no call of collectgarbage, prints the peaks of memory in each tenth of the run, and fails if
-- those of the second half are over a tenth above those of the first. A warm-up lets the garbage of setting up go.
--
--   lua5.4 bench/long_training.lua [--device cpu|cuda] [--rounds N]
local ty = require "tycho"
local training = require "bench.training"

local device, steps = require "bench.options"("long_training", 10000)

local MB, PARTS, MOST_GROWTH = 1e6, 10, 1.1
local SLACK_BYTES = 0.25 * MB -- by which Lua's heap swings between its full collections
local COLUMNS = {"in use", "reserved", "Lua's heap", "resident"}

local function resident_bytes()
  local status <close> = assert(io.open("/proc/self/status"))
  return status:read("a"):match("VmRSS:%s*(%d+)") * 1024
end

local function peaks_over(count, step)
  local arena, heap = ty.allocator(device), 0
  arena:reset_peak()
  for _ = 1, count do
    step()
    heap = math.max(heap, collectgarbage("count") * 1024)
  end
  return {arena:stats().peak_in_use, arena:stats().peak_reserved, heap, resident_bytes()}
end

local images, labels = ty.randn{8192, 784, device = device}, ty.randint(1, 10, {8192, device = device})
local step = training.stepper(training.mlp():to(device), images, labels)
local per_part, halves = math.max(1, steps // PARTS), {{}, {}}
peaks_over(per_part, step)

print(("%8s%12s%12s%12s%12s   (MB, on %s)"):format("step", COLUMNS[1], COLUMNS[2], COLUMNS[3], COLUMNS[4], device))
for part = 1, PARTS do
  local half, line = halves[part <= PARTS // 2 and 1 or 2], ("%8d"):format(part * per_part)
  for i, bytes in ipairs(peaks_over(per_part, step)) do
    half[i], line = math.max(half[i] or 0, bytes), line .. ("%12.2f"):format(bytes / MB)
  end
  print(line)
end

local is_flat = true
for i, name in ipairs(COLUMNS) do
  local growth = halves[2][i] / halves[1][i]
  print(("%s: the second half has %.3f times the peak of the first"):format(name, growth))
  is_flat = is_flat and halves[2][i] <= halves[1][i] * MOST_GROWTH + SLACK_BYTES
end
os.exit(is_flat)
