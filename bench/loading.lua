-- Tycho's side of loading.py: "write PATH BYTES" makes the file, and "tycho PATH DEVICE LOADS" times it.
local ty = require "tycho"

local TENSORS_IN_A_TABLE = 64

local function write(path, bytes)
  local values = ty.rand(tonumber(bytes) // 4)
  ty.save(path, path:find("%.npy$") and values or values:chunk(TENSORS_IN_A_TABLE, 1))
end

local function resident_bytes(field)
  local status <close> = assert(io.open("/proc/self/status"))
  return (status:read("a"):match(field .. ":%s*(%d+)") or 0) * 1024
end

local function time(path, device, loads)
  ty.set_threads(tonumber(os.getenv("OMP_NUM_THREADS")))
  ty.ones(1):to(device)
  local before, seconds, values = resident_bytes("VmRSS"), {}, {}
  for load = 1, tonumber(loads) do
    ty.allocator(device):trim()
    ty.scope(function()
      local started = ty.clock()
      local loaded = ty.load(path, {device = device, nested = true})
      if device ~= "cpu" then ty.cuda.synchronize() end
      seconds[load] = ty.clock() - started
      for i, tensor in ipairs(ty.is_tensor(loaded) and {loaded} or loaded) do values[i] = tensor[-1] end
    end)
  end
  print(('{"seconds":[%s],"peak_bytes":%d,"values":[%s]}'):format(
    table.concat(seconds, ","), resident_bytes("VmHWM") - before, table.concat(values, ",")))
end

local command = arg[1] == "write" and write or time
command(table.unpack(arg, 2))
