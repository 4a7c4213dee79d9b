-- Tycho's side of fft.py. A line names a transform, a dtype, a shape and a number of calls, and gets their seconds.
local ty = require "tycho"

local device, threads = ...
ty.set_threads(tonumber(threads))
-- On one thread, the processor's time leaves out what other programs take.
local clock = device == "cpu" and threads == "1" and os.clock or ty.clock

local current, step

local function prepare(name, dtype, sizes)
  local shape = {}
  for size in sizes:gmatch("%d+") do shape[#shape + 1] = tonumber(size) end
  local x = ty.randn(shape, {dtype = dtype, device = device})
  local transform, options = ty.fft[name], {}
  if name:find("^irfft") then
    x, options = ty.fft[name:sub(2)](x), {n = name == "irfft" and shape[#shape] or {table.unpack(shape, #shape - 1)}}
  elseif not name:find("^rfft") then
    x = ty.complex(x, x:flip())
  end
  return function() transform(x, options):free() end
end

local function now()
  if device ~= "cpu" then ty.cuda.synchronize() end
  return clock()
end

for line in io.lines() do
  local case, calls = line:match("^(.*) (%d+)$")
  if case ~= current then
    current, step = case, prepare(case:match("(%S+) (%S+) (%S+)"))
    collectgarbage()
  end
  local start = now()
  for _ = 1, tonumber(calls) do step() end
  print(now() - start)
  io.stdout:flush()
end
