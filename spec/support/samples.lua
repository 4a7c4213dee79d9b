-- The declared operations and their samples, for the sweeps and for bench/sweep.
local ty = require "tycho"
local core = require "tycho.core"

local samples = {}

---The public operations, in the order of their files.
function samples.operations()
  local modules, operations = {}, {}
  for module in pairs(core.internal.sources()) do modules[#modules + 1] = module:match("^tycho%.ops%..+%..+") end
  table.sort(modules)
  for _, module in ipairs(modules) do
    for _, operation in ipairs(require(module)) do
      operations[#operations + 1] = operation.is_public and operation or nil
    end
  end
  return operations
end

function samples.function_of(operation)
  if operation.key:find("^__") then return core.tensor_metatable[operation.key] end
  if operation.namespace == "tensor" then return core.methods.tensor[operation.key] end
  return (operation.namespace == "ty" and ty or ty[operation.namespace])[operation.key]
end

-- ---- Cases: the text of a sample with its name and words filled in, and its shapes ----

local SHAPES_OF_OPERANDS = {{2, 1, 3}, {4, 1}, {3}, {}}

local function operand_text(operation, name)
  if operation.dtypes == "bits" or operation.dtypes == "shift" then
    return ("(%s * 9):abs():to('int32')"):format(name)
  end
  if not operation.domain then return name end
  local low, high = table.unpack(operation.domain)
  return ("(%s * %s + %s)"):format(name, (high - low) / 2, (high + low) / 2)
end

-- The tape refuses a twin that destroys what its derivative needs.
local function can_overwrite_input(operation)
  for _, derivative in pairs(type(operation.derivative) == "table" and operation.derivative or {}) do
    for _, name in ipairs(derivative.asks or {}) do
      if name == operation.parameters[1].name and name ~= operation.saves_copy then return false end
    end
  end
  return true
end

-- Tensors that broadcast, then each operand as a number, the operator and the twin.
local function samples_of_formula(operation)
  if operation.dtypes == "select" then return {} end
  local operands, texts, arity = {}, {}, #operation.parameters
  for i = 1, arity do operands[i] = operand_text(operation, ("abcd"):sub(i, i)) end
  local function add(template, list) texts[#texts + 1] = template:format(table.concat(list, ", ")) end
  add("ty.@(%s)", operands)
  for i = 1, arity > 1 and arity or 0 do
    local with_number = {table.unpack(operands)}
    with_number[i] = operands[i]:find("int32") and 2 or operation.domain and operation.domain[2] or 0.3
    add("ty.@(%s)", with_number)
  end
  if operation.operator then add(("getmetatable(a).%s(%%s)"):format(operation.operator), operands) end
  if operation.in_place and can_overwrite_input(operation) then
    add("ty.@_(%s)", {operands[1] .. ":expand(2, 4, 3):clone()", table.unpack(operands, 2)})
  end
  return {{table.concat(texts, ", "), table.unpack(SHAPES_OF_OPERANDS, 1, arity)}}
end

function samples.cases_of(operation)
  local cases = {}
  for _, list in ipairs{operation.formula and samples_of_formula(operation) or {}, operation.samples} do
    for _, sample in ipairs(list) do
      for word in (sample.each or "$"):gmatch("%S+") do
        cases[#cases + 1] = {
          text = sample[1]:gsub("%$", word):gsub("@", operation.key), shapes = {table.unpack(sample, 2)},
          reads_values = sample.reads_values, needs_gpu = sample.needs_gpu,
          is_right_on_average = sample.is_right_on_average,
        }
      end
    end
  end
  return cases
end

-- ---- Running ----

---Gives the function of a list of inputs that the text is. Text that is not an expression must return its results.
function samples.compiled(text, device)
  local scope = setmetatable({ty = ty, device = device}, {__index = _G})
  function scope.int(values) return ty.tensor(values, {device = device}) end
  function scope.invertible(a) return a + ty.eye(a:size(-1), {device = device}) * (a:size(-1) + 1) end
  function scope.symmetric(a) return a + a:transpose(-2, -1):conj() end
  local head = "local a, b, c, d = table.unpack((...)); "
  return load(head .. "return " .. text, text, "t", scope) or assert(load(head .. text, text, "t", scope))
end

function samples.uniform(shape, device, generator, dtype)
  return ty.rand(shape, {dtype = dtype or "float64", device = device, generator = generator}) * 2 - 1
end

function samples.inputs(shapes, device, dtype)
  local inputs, generator = {}, ty.generator(7)
  for position, shape in ipairs(shapes) do inputs[position] = samples.uniform(shape, device, generator, dtype) end
  return inputs
end

---Runs the case, and gives the arguments of its first call of the operation, if it gets that far.
function samples.first_call(operation, case, inputs, device)
  local target, arguments = samples.function_of(operation), nil
  debug.sethook(function()
    local call = debug.getinfo(2, "fr")
    if arguments or call.func ~= target then return end
    arguments = {n = call.ntransfer}
    for i = 1, call.ntransfer do arguments[i] = select(2, debug.getlocal(2, call.ftransfer + i - 1)) end
    if operation.key == "__index" and type(arguments[2]) == "string" then arguments = nil end
  end, "c")
  local succeeded, cause = pcall(samples.compiled(case.text, device), inputs)
  debug.sethook()
  if not (succeeded or arguments) then error(cause, 0) end
  return arguments
end

return samples
