-- Times every declared operation, and its gradient, on its first sample: operations.lua [DEVICE [PATTERN]]
-- The sample is timed as it is, which shows the cost of a call, and with its inputs grown, if it still works then.
local ty = require "tycho"
local samples = require "spec.support.samples"

local device, pattern = arg[1] or "cpu", arg[2] or ""

local ELEMENTS, SECONDS = 1 << 20, 0.05

-- Every size but 1 grows by one factor, so that the inputs still fit each other.
local function grown(shapes)
  local factor = math.huge
  for _, shape in ipairs(shapes) do
    local count, growing = 1, 0
    for _, size in ipairs(shape) do count, growing = count * size, growing + (size > 1 and 1 or 0) end
    if growing > 0 then factor = math.min(factor, math.floor((ELEMENTS / count) ^ (1 / growing))) end
  end
  local larger = {}
  for i, shape in ipairs(shapes) do
    larger[i] = {}
    for dim, size in ipairs(shape) do larger[i][dim] = size > 1 and size * factor or 1 end
  end
  return larger
end

-- The operands of an elementwise operation broadcast in its sample, and are timed here at one shape.
local function large_shapes(operation, case)
  if not operation.formula then return grown(case.shapes) end
  local shapes = {}
  for i = 1, #case.shapes do shapes[i] = {ELEMENTS // 1024, 1024} end
  return shapes
end

local function microseconds(f)
  return ty.bench(function() ty.scope(function() f() end) end, {seconds = SECONDS}) * 1e6
end

-- The time of the backward pass alone, or nil if there is none.
local function time_pullback(f, arguments)
  local can_be_differentiated, result, pullback = pcall(ty.vjp, function(given)
    return (f(table.unpack(given, 1, arguments.n)))
  end, arguments)
  if not can_be_differentiated then return nil end
  local g = ty.tree.map(ty.ones_like, result)
  return microseconds(function() pullback(g) end)
end

local function measure(operation, case, shapes)
  local f = samples.function_of(operation)
  local arguments = samples.first_call(operation, case, samples.inputs(shapes, device, "float32"), device)
  local forward = microseconds(function() f(table.unpack(arguments, 1, arguments.n)) end)
  local writes = operation.key:find("_$") or operation.key == "__newindex"
  local backward = operation.derivative ~= "zero" and not writes and time_pullback(f, arguments)
  return ("%10.2f %10s"):format(forward, backward and ("%.2f"):format(backward) or "")
end

print(("%-22s %21s   %21s"):format("float32, in µs", "sample: call, gradient", "grown: call, gradient"))
for _, operation in ipairs(samples.operations()) do
  local case = samples.cases_of(operation)[1]
  if operation.name:find(pattern) and not (case.needs_gpu and device == "cpu") then
    local shapes = large_shapes(operation, case)
    local can_grow, large = pcall(ty.scope, measure, operation, case, shapes)
    print(("%-21s %s    %s"):format(operation.name, ty.scope(measure, operation, case, case.shapes),
      can_grow and shapes[1] and ("%s  %s"):format(large, ty.shape(shapes[1])) or ""))
  end
end
