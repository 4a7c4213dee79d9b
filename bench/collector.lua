-- Runs `y = x * 2 + 1` on 40 MB tensors with no call of collectgarbage, and prints the peak and the time collecting.
--
--   lua5.4 bench/collector.lua [--device cpu|cuda] [--rounds N]
local ty = require "tycho"
local collections = require("tycho.core").internal.collections

local device, rounds = require "bench.options"("collector", 2000)

local MB = 1e6
local TENSOR_BYTES = 40 * MB
local TABLE_BYTES = 200 * MB

local CASES = {
  {mode = "generational", frees = true},
  {mode = "incremental", most_peak = 512 * MB, most_share = 0.1},
  {mode = "generational", most_peak = 512 * MB, most_share = 0.1},
  {mode = "incremental", tables = true, most_peak = 512 * MB, most_share = 0.1},
  {mode = "generational", tables = true, most_peak = 512 * MB, most_share = 0.1},
  {mode = "incremental", kept = 50, most_ratio = 2.5},
  {mode = "generational", kept = 50, most_ratio = 2.5},
  -- On a GPU, full collections would take 80 times as long as the work, so garbage is let grow.
  {mode = "generational", kept = 50, tables = true, most_ratio = device == "cpu" and 2.5 or 5.5, most_slowdown = 10},
  {mode = "incremental", kept = 50, limit = 1.25, most_ratio = 1.25},
  {mode = "generational", kept = 50, limit = 1.25, most_ratio = 1.25},
}

local function live_tables()
  local tables = {}
  while collectgarbage("count") * 1024 < TABLE_BYTES do
    local group = {}
    for i = 1, 1000 do group[i] = {i} end
    tables[#tables + 1] = group
  end
  return tables
end

local function dropping(x)
  return x * 2 + 1
end

local function by_hand(x)
  local doubled <close> = x * 2
  local _ <close> = doubled + 1
end

local function churn(x, count, kept)
  for round = 1, count do
    local y = (kept.frees and by_hand or dropping)(x)
    if kept.count then kept[round % kept.count + 1] = y end
  end
  if x:is_cuda() then ty.cuda.synchronize() end
end

local function measure(case)
  collectgarbage(case.mode)
  local arena = ty.allocator(device)
  local kept = {count = case.kept, frees = case.frees, tables = case.tables and live_tables()}
  local x <close> = ty.ones{TENSOR_BYTES // 4, device = device}
  local live = (1 + (case.kept or 0)) * TENSOR_BYTES
  arena:set_limit(case.limit and case.limit * live // 1)
  churn(x, math.min(rounds, 200), kept)

  arena:reset_peak()
  local started, seconds_before, minor_before, full_before = ty.clock(), collections()
  churn(x, rounds, kept)
  local elapsed, seconds, minor, full = ty.clock() - started, collections()
  local peak = arena:stats().peak_in_use
  return {
    peak = peak, ratio = peak / live, elapsed = elapsed, share = (seconds - seconds_before) / elapsed,
    minor = minor - minor_before, full = full - full_before,
  }
end

local function title(case)
  if case.frees then return "freeing by hand" end
  return case.mode .. (case.kept and ", keeping " .. case.kept or "") .. (case.tables and ", beside tables" or "")
    .. (case.limit and ", limit " .. case.limit .. "x" or "")
end

print(("%d rounds on %s"):format(rounds, device == "cpu" and device or ty.cuda.properties().name))
print(("%-42s %8s %7s %8s %10s %6s %5s"):format("", "peak MB", "x live", "seconds", "collecting", "minor", "full"))
local all_met, by_hand_seconds = true, nil
for _, case in ipairs(CASES) do
  local got = measure(case)
  by_hand_seconds = by_hand_seconds or got.elapsed
  local met = got.peak < (case.most_peak or math.huge) and got.share <= (case.most_share or 1)
    and got.ratio <= (case.most_ratio or math.huge)
    and got.elapsed <= by_hand_seconds * (case.most_slowdown or math.huge)
  all_met = all_met and met
  print(("%-42s %8.0f %7.2f %8.2f %9.1f%% %6d %5d  %s"):format(title(case), got.peak / MB, got.ratio, got.elapsed,
    100 * got.share, got.minor, got.full, met and "ok" or "MISSED"))
  collectgarbage()
end
os.exit(all_met)
