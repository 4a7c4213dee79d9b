-- Checks the `derivative` of a declaration.
--
-- It is one of the words below, or a table with an entry for each input that can be a float tensor. An entry is the
-- function that gives that input's gradient, "zero", or "none" to refuse. A key such as "a b" has one function for
-- both, which gives their gradients in that order. The function of a list of tensors gives a list.
--
-- A function asks for its arguments by name, and the tape saves only the tensors that it asks for:
--   g, g_NAME       the gradient of the first result, and of a further one; of several, those not reached are nil
--   NAME            a parameter or an option, with its default, or a result; a lone result is `result`
--   input_shape     of the input whose gradient this is; also `input_layout`, and `input_shapes` for a list
--   wanted          the set of the inputs that need a gradient
--   nested          whether this gradient is being differentiated in its turn
-- It must not change them. It may give nil for zero. What it gives is summed over broadcast dimensions, or expanded,
-- and gets the input's dtype and device. For a gradient that is mostly zeros it may give a function instead, which adds
-- it to a tensor of the input's shape and any float dtype, and returns that. Higher derivatives come from those of the
-- operations that it calls.
--
-- The gradient of a real loss by z is that by its real part plus i times that by its imaginary part. A call with a
-- complex tensor takes `complex_derivative` if there is one, which moves and sums do not need. It is a table like the
-- other, or "holomorphic": each function D of `derivative` also holds for complex numbers, and conj(D(conj(g))) is
-- taken. A real input gets the real part of what it is given.
local derivatives = {}

---@alias tycho.DerivativeWord
---| "zero" # the results do not vary smoothly with the inputs, or are no numbers at all
---| "view" # the tape needs only the layout of a view
---| "parts" # it is written in Lua, and the operations that it calls are differentiated
---| "reads" # it gives a Lua value, which would drop the gradient, so it refuses
---| "none" # it refuses

local WORDS = {zero = true, view = true, parts = true, reads = true, none = true}

---@class tycho.Derivative
---@field compute function
---@field asks string[] The names of its arguments.
---@field inputs string[] Those whose gradients it gives.
---@field conjugates? boolean It is to be given the conjugates of the gradients, and gives conjugates.
---@field kernel? string For an elementwise operation, the name of the kernel that the build may make of it.

local function refuse(format, ...)
  error(format:format(...), 0)
end

---@param f function
---@return string[]
function derivatives.parameters_of(f)
  local names = {}
  for position = 1, debug.getinfo(f, "u").nparams do
    names[position] = debug.getlocal(f, position) or refuse("it needs its debug information, which was stripped")
  end
  return names
end

local function can_ask_for(operation, inputs)
  local known = {g = true, wanted = true, nested = true}
  for name in pairs(operation.positions) do known[name] = true end
  for position, result in ipairs(operation.results) do
    known[result.name] = true
    if position > 1 then known["g_" .. result.name] = true end
  end
  if #inputs > 1 then return known end
  local is_list = operation.inputs[operation.positions[inputs[1]]].type_name == "Tensors"
  known.input_shapes, known.input_shape, known.input_layout = is_list, not is_list, not is_list
  return known
end

local function listed(set)
  local names = {}
  for name, is_member in pairs(set) do names[#names + 1] = is_member and name or nil end
  table.sort(names)
  return table.concat(names, ", ")
end

local function read_function(operation, inputs, compute)
  local derivative = {compute = compute, asks = derivatives.parameters_of(compute), inputs = inputs}
  local known = can_ask_for(operation, inputs)
  for _, name in ipairs(derivative.asks) do
    if not known[name] then
      refuse("the derivative by '%s' asks for '%s', but can have only %s", inputs[1], name, listed(known))
    end
  end
  if operation.formula and not operation.chooses_kernels then
    if inputs[2] then refuse("an elementwise derivative is by one input, but got '%s'", table.concat(inputs, " ")) end
    derivative.kernel = ("%s_by_%s"):format(operation.key, inputs[1])
  end
  return derivative
end

local function read_table(operation, entries)
  local by_input = {}
  for key, entry in pairs(entries) do
    local inputs = {}
    for name in tostring(key):gmatch("%S+") do
      local input = operation.inputs[operation.positions[name]]
      if not input or not (input.type.has_gradient or input.is_unchecked) then
        refuse("there is a derivative by '%s', which is no input that can have a gradient", name)
      end
      inputs[#inputs + 1] = name
    end
    if type(entry) == "function" then
      entry = read_function(operation, inputs, entry)
    elseif entry ~= "zero" and entry ~= "none" then
      refuse("expected a function, 'zero' or 'none' for the derivative by '%s', got %s", key, entry)
    end
    for _, name in ipairs(inputs) do
      if by_input[name] then refuse("there are two derivatives by '%s'", name) end
      by_input[name] = entry
    end
  end
  return by_input
end

---@param operation tycho.Operation
---@param given any
---@return tycho.DerivativeWord|table<string, tycho.Derivative|"zero"|"none">
function derivatives.read(operation, given)
  local by_input = type(given) == "table" and read_table(operation, given)
  if not by_input and given ~= nil then
    if not WORDS[given] or given == "parts" and not operation.lua then
      refuse("it cannot have the derivative %s", given)
    end
    return given
  end
  for _, input in ipairs(operation.inputs) do
    if input.type.has_gradient and not (by_input and by_input[input.name]) then
      refuse("it has no derivative by '%s': give one, or say 'zero' or 'none'", input.name)
    end
  end
  return by_input or "zero"
end

---The build's kernels take only reals, so these have none.
---@param operation tycho.Operation With its `derivative`.
---@param given any
---@return tycho.DerivativeWord|table<string, tycho.Derivative|"zero"|"none">
function derivatives.read_complex(operation, given)
  local is_holomorphic = given == "holomorphic"
  local usual = (given == nil or is_holomorphic) and operation.derivative or derivatives.read(operation, given)
  if type(usual) ~= "table" then return is_holomorphic and refuse("it has no derivative to conjugate") or usual end
  local by_input, copies = {}, {}
  for name, entry in pairs(usual) do
    copies[entry] = copies[entry] or type(entry) ~= "table" and entry
      or {compute = entry.compute, asks = entry.asks, inputs = entry.inputs, conjugates = is_holomorphic}
    by_input[name] = copies[entry]
  end
  return by_input
end

return derivatives
