-- Trains the MLP with no call of collectgarbage, and prints the peaks of memory in each tenth of the run. It fails if
-- the process holds more at the end than after a warm-up, or if more is live. The peaks in use and of the heap count
-- garbage, which in generational mode rises and falls over some 10,000 steps, so they are shown but not judged.
--
--   lua5.4 bench/long_training.lua [--device cpu|cuda] [--rounds N]
local ty = require "tycho"
local training = require "bench.training"

local device, steps = require "bench.options"("long_training", 10000)

local MB, PARTS = 1e6, 10
local MEASURES = {"reserved", "resident", "live tensors", "live heap"}
local MOST_GROWTH = {reserved = 1.1, resident = 1.1, ["live tensors"] = 1, ["live heap"] = 1.1}

local arena = ty.allocator(device)

local function heap_bytes() return collectgarbage("count") * 1024 end

local function resident_bytes()
  local status <close> = assert(io.open("/proc/self/status"))
  return status:read("a"):match("VmRSS:%s*(%d+)") * 1024
end

local function peaks_over(count, step)
  local heap = 0
  arena:reset_peak()
  for _ = 1, count do
    step()
    heap = math.max(heap, heap_bytes())
  end
  return arena:stats().peak_in_use / MB, arena:stats().peak_reserved / MB, heap / MB, resident_bytes() / MB
end

local function take_stock()
  local stock = {reserved = arena:stats().peak_reserved, resident = resident_bytes()}
  collectgarbage()
  collectgarbage() -- for what the finalizers of the first let go of
  stock["live tensors"], stock["live heap"] = arena:stats().in_use, heap_bytes()
  return stock
end

local images, labels = ty.randn{8192, 784, device = device}, ty.randint(1, 10, {8192, device = device})
local step = training.stepper(training.mlp():to(device), images, labels)
local per_part = math.max(1, steps // PARTS)
peaks_over(1000, step)
local before = take_stock()

print(("%8s%12s%12s%12s%12s   (MB, on %s)"):format("step", "in use", "reserved", "Lua's heap", "resident", device))
for part = 1, PARTS do
  print(("%8d%12.2f%12.2f%12.2f%12.2f"):format(part * per_part, peaks_over(per_part, step)))
end

local after, is_flat = take_stock(), true
for _, name in ipairs(MEASURES) do
  print(("%s: %.2f MB before, %.2f MB after"):format(name, before[name] / MB, after[name] / MB))
  is_flat = is_flat and after[name] <= before[name] * MOST_GROWTH[name]
end
os.exit(is_flat)
