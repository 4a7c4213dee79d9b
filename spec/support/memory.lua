-- What the specs on memory and streams share.
local ty = require "tycho"

local memory = {KIB = 1 << 10, MIB = 1 << 20}

-- Returns the default arena, with earlier specs' garbage gone, and the bytes still in use there.
function memory.settle(device)
  collectgarbage()
  collectgarbage()
  if device ~= "cpu" then ty.cuda.synchronize() end
  local arena = ty.allocator(device)
  return arena, arena:stats().in_use
end

-- Unlike `finally`, any number of these can be active in one spec.
function memory.on_close(action)
  return setmetatable({}, {__close = function() action() end})
end

function memory.limit(arena, bytes)
  arena:set_limit(bytes)
  return memory.on_close(function() arena:set_limit(nil) end)
end

function memory.stop_collector()
  collectgarbage("stop")
  return memory.on_close(function() collectgarbage("restart") end)
end

function memory.collector_mode(mode)
  local previous = collectgarbage(mode)
  return memory.on_close(function() collectgarbage(previous) end)
end

function memory.is_freed(tensor)
  return tostring(tensor) == "tensor (freed)"
end

-- Fills the current stream with work, so that what is queued next is still pending when the host moves on.
function memory.occupy_stream()
  local size = ty.cuda.context().cublas and 64 * memory.MIB or memory.KIB -- the mock defers everything anyway
  local ballast <close> = ty.zeros{size, device = "cuda"}
  for _ = 1, 40 do ballast:add_(1) end
end

return memory
