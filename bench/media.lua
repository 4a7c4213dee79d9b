-- Tycho's side of media.py. A line has Lua that gives a function, and a number of calls, and gets their seconds.
local ty = require "tycho"

local device, threads = ...
ty.set_threads(tonumber(threads))

local function now()
  if device ~= "cpu" then ty.cuda.synchronize() end
  return ty.clock()
end

local current, step
for line in io.lines() do
  local source, calls = line:match("^(.*) (%d+)$")
  if source ~= current then
    current, step = source, assert(load("local ty, device = ...; " .. source))(ty, device)
    collectgarbage()
  end
  local start = now()
  for _ = 1, tonumber(calls) do step():free() end
  print(now() - start)
  io.stdout:flush()
end
