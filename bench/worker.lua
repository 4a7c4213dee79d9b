-- Tycho as compare.py sees it: each line read is a call of one of `commands`, and gets one line of JSON in reply.
-- The commands mirror the methods of Peer in libraries.py.
local ty = require "tycho"
local rows = require "bench.rows"

local pool_path, threads = arg[1], math.tointeger(arg[2])
ty.set_threads(threads)

local pool
do
  local file <close> = assert(io.open(pool_path, "rb"))
  local bytes = file:read("a")
  pool = ty.from_bytes(bytes, {#bytes // 4, dtype = "float32"})
end

local function make_input(input, device)
  local count = ty.shape(input.shape):numel()
  local source = pool:to(input.on_host and "cpu" or device)
  local repeated = source:expand((input.skip + count) // #pool + 1, #pool):flatten()
  local values = repeated:narrow(1, input.skip + 1, count):reshape(input.shape):to(input.dtype):clone()
  if input.positions_in > 0 then return (values:abs() * (1 << 20)):to("int64") % input.positions_in + 1 end
  return input.as_list and values:totable() or values
end

local function json_string(text)
  return '"' .. text:gsub('[%c"\\]', function(char) return ("\\u%04x"):format(char:byte()) end) .. '"'
end

local function json_numbers(numbers)
  local texts = {}
  for i, number in ipairs(numbers) do
    texts[i] = number - number == 0 and ("%.17g"):format(number) or "NaN"
  end
  return "[" .. table.concat(texts, ",") .. "]"
end

local commands = {}
local work, inputs, synchronize, arena

function commands.describe(device)
  if device == "cpu" then return json_string(ty.version) end
  return ty.cuda.is_available() and json_string(ty.version .. " on " .. ty.cuda.properties(0).name) or "null"
end

-- Gives the time of the first steps.
function commands.prepare(name, device, wanted, first_steps)
  work, inputs = assert(rows[name], "bench/rows.lua has no row " .. name), {}
  synchronize = device == "cuda" and ty.cuda.synchronize or function() end
  for i, input in ipairs(wanted) do inputs[i] = make_input(input, device) end
  if first_steps > 0 then work, inputs = work(table.unpack(inputs)), {} end
  collectgarbage()
  arena = ty.allocator(device)
  arena:reset_peak()
  return commands.time(first_steps)
end

function commands.peak_bytes()
  return arena:stats().peak_in_use
end

function commands.sample(count)
  local result = work(table.unpack(inputs))
  if result == nil then return end
  if not ty.is_tensor(result) then result = ty.tensor(result, {dtype = "float64"}) end
  local values = result:flatten()[{{1, -1, result:numel() // count | 1}}]
  return ('{"shape":%s,"dtype":"%s","values":%s}'):format(
    json_numbers(result:shape()), result:dtype(), json_numbers(values:totable()))
end

function commands.time(calls)
  local run, a, b, c = work, table.unpack(inputs)
  synchronize()
  local started = ty.clock()
  for _ = 1, calls do run(a, b, c) end
  synchronize()
  return ("%.17g"):format(ty.clock() - started)
end

-- Between rows only, so that one row's garbage is not collected on the next one's time.
function commands.release()
  work, inputs = nil, nil
  collectgarbage()
end

io.stdout:setvbuf("line")
for line in io.lines() do
  local succeeded, reply = pcall(assert(load("return " .. line, "=request", "t", commands)))
  print(succeeded and (reply or "null") or ('{"error":%s}'):format(json_string(reply)))
end
