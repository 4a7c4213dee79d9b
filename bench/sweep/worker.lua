-- Tycho's side of the sweep: worker.lua DEVICE THREADS POOL. Each line read is a call of one of `commands`, and gets
-- one line of JSON in reply. peer.py does the same things in PyTorch.
local ty = require "tycho"
local samples = require "spec.support.samples"

local device, threads, pool_path = arg[1], math.tointeger(arg[2]), arg[3]
ty.set_threads(threads)
local clock = device == "cpu" and threads == 1 and os.clock or ty.clock
local synchronize = device == "cpu" and function() end or ty.cuda.synchronize

local function json(value)
  if type(value) == "string" then
    return '"' .. value:gsub('[%c"\\]', function(char) return ("\\u%04x"):format(char:byte()) end) .. '"'
  elseif math.type(value) == "float" then
    return value - value == 0 and ("%.17e"):format(value) or "0"
  elseif type(value) ~= "table" then
    return value == nil and "null" or tostring(value)
  end
  local entries, is_list = {}, value[1] ~= nil or next(value) == nil
  for key, entry in (is_list and ipairs or pairs)(value) do
    entries[#entries + 1] = (is_list and "" or json(key) .. ":") .. json(entry)
  end
  return (is_list and "[%s]" or "{%s}"):format(table.concat(entries, ","))
end

local commands, functions = {math = math, select = select}, {}
for _, operation in ipairs(samples.operations()) do functions[operation.name] = samples.function_of(operation) end

-- ---- What the declarations say ----

-- The arguments that the first sample gives for the required parameters, with {tensor = true} for each tensor.
local function required_arguments(operation)
  local case, arguments = samples.cases_of(operation)[1], {}
  local given = not case.needs_gpu and samples.first_call(operation, case, samples.inputs(case.shapes, "cpu"), "cpu")
  for i, parameter in ipairs(given and operation.parameters or {}) do
    if parameter.is_optional or parameter.name:find("^dims?$") then break end
    local is_plain = type(given[i]) ~= "table" or type(given[i][1]) == "number"
    arguments[i] = (ty.is_tensor(given[i]) or not is_plain) and {tensor = true} or given[i]
  end
  return arguments
end

function commands.declarations()
  local list = {}
  for i, operation in ipairs(samples.operations()) do
    local arguments = required_arguments(operation)
    local following = operation.parameters[#arguments + 1]
    local takes_dim = following and following.name:find("^dims?$") ~= nil
    list[i] = {
      name = operation.name, arguments = arguments, rule = operation.formula and (operation.dtypes or "real"),
      domain = operation.domain, takes_dim = takes_dim, has_gradient = operation.derivative ~= "zero",
      takes_whole = takes_dim and not following.default and (following.is_optional or following.is_variadic),
    }
  end
  return list
end

-- ---- Operands ----

local pool = ty.load(pool_path):to(device)

local function drawn(shape, skip)
  return pool:narrow(1, skip + 1, ty.shape(shape):numel()):reshape(shape)
end

local layouts = {
  contiguous = ty.clone,
  transposed = function(x) return x:transpose(-2, -1):clone():transpose(-2, -1) end,
  strided = function(x) return ty.stack({x, x}, -1):select(-1, 1) end,
}

local function make_operand(shape, skip, recipe, dtype, layout, on_host)
  local values = assert(load("local u, first = ..., 1; return " .. recipe))(drawn(shape, skip))
  if dtype:find("complex") then values = ty.complex(values, drawn(shape, skip + 1) - 0.5) end
  return layouts[layout](values:to(dtype):to(on_host and "cpu" or device))
end

-- ---- Rows ----

local operands = {}

-- The text of a row makes its operands through this. Those that no call writes to are shared.
local function operand(key, ...)
  operands[key] = operands[key] or ty.scope(make_operand, ...)
  return operands[key]
end

local function sample_of(result)
  if type(result) == "table" and ty.is_tensor(result[1]) then result = result[1] end
  if not ty.is_tensor(result) then return end
  if result:is_complex() then result = result:view_as_real() end
  local values = result:flatten()[{{1, -1, result:numel() // 200 | 1}}]
  return {shape = {table.unpack(result:shape())}, dtype = result:dtype(), values = values:cpu():totable()}
end

local function pullback_of(call, inputs, wanted)
  local parameters = {}
  for i, position in ipairs(wanted) do parameters[i] = inputs[position] end
  local result, pullback = ty.vjp(function(tracked)
    local given = {table.unpack(inputs)}
    for i, position in ipairs(wanted) do given[position] = tracked[i] end
    local result = call(table.unpack(given))
    return ty.is_tensor(result) and result or result[1]
  end, parameters)
  local g = drawn(result:shape(), 7):to(result:dtype()):to(result:device())
  return function() return pullback(g) end
end

-- `make` gives the call and its operands. `wanted` lists those whose gradient is timed, in place of the call.
local function work_of(name, make, wanted)
  local call, inputs = make(functions[name], operand, device)
  if wanted[1] then return pullback_of(call, inputs, wanted) end
  return call, table.unpack(inputs)
end

local function time_batch(calls, work, a, b, c, d, e)
  synchronize()
  local started = clock()
  for _ = 1, calls do work(a, b, c, d, e) end
  synchronize()
  return math.max(clock() - started, 1e-6) / calls
end

-- Runs a row once, and gives some elements of its result.
function commands.sample(...)
  local work = {work_of(...)}
  return sample_of(work[1](table.unpack(work, 2)))
end

-- The least time of a call, in three batches that take about `seconds` together. The first call only sizes them.
function commands.time(seconds, ...)
  local work = {work_of(...)}
  local each, least = time_batch(1, table.unpack(work)), math.huge
  for _ = 1, each > 10 * seconds and 1 or 3 do
    each = time_batch(math.ceil(seconds / 3 / each), table.unpack(work))
    least = math.min(least, each)
  end
  return least
end

function commands.release()
  operands = {}
  collectgarbage()
end

io.stdout:setvbuf("line")
for line in io.lines() do
  local succeeded, reply = pcall(assert(load("return " .. line, "=request", "t", commands)))
  print(json(succeeded and {reply = reply or false} or {error = tostring(reply)}))
end
